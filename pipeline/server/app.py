"""The server behind `readout serve`."""

from collections.abc import Collection
from typing import Annotated

from fastapi import APIRouter, Body, Depends, FastAPI, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.security import HTTPBearer
from starlette.exceptions import HTTPException as StarletteException

from pipeline.dashboards.refusals import Refusal
from pipeline.errors import UserError
from pipeline.server import analysis, dashboards, pages
from pipeline.server.access import COOKIE, Access
from pipeline.server.bodies import SignIn
from pipeline.server.dependencies import in_plain_words
from pipeline.server.guard import SESSION, Guard
from pipeline.server.problems import problem, refused
from pipeline.server.workspace import Workspace
from pipeline.version import VERSION

LARGEST_BODY = 2**20

_sessions = APIRouter(include_in_schema=False)


def create_app(workspace: Workspace, own_names: Collection[str] = ()) -> FastAPI:
    """`own_names` may be a request's Host, beside loopback and the project's `server.hosts`."""
    settings = workspace.project.server
    app = FastAPI(
        title="Readout",
        version=VERSION,
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        max_body_size=LARGEST_BODY,
    )
    app.state.workspace, app.state.access = workspace, Access(settings.tokens)
    # The guard checks tokens. This only tells the OpenAPI schema about them.
    bearer = [Depends(HTTPBearer(auto_error=False))] if settings.tokens else []
    for router in (analysis.router, dashboards.router):
        app.include_router(router, dependencies=bearer)
    app.include_router(_sessions)
    app.include_router(pages.router)
    for kind in (UserError, RequestValidationError, StarletteException):
        app.add_exception_handler(kind, _explain)
    app.add_middleware(
        Guard,
        access=app.state.access,
        hosts=settings.hosts,
        own_names=own_names,
        sign_in=lambda: pages.show(workspace, "sign_in.html", 401),
    )
    return app


# These two are async so that sessions are only ever touched from the event loop, as the guard touches them.
@_sessions.post(SESSION, status_code=204)
async def sign_in(
    request: Request, response: Response, body: Annotated[SignIn, Body(), in_plain_words(SignIn)]
) -> None:
    access: Access = request.app.state.access
    if (session := access.sign_in(body.token)) is None:
        raise HTTPException(401, "That is not one of this server's tokens.")
    access.sign_out(request)  # The new cookie replaces any older one, which must not outlive it.
    is_https = request.headers.get("origin", request.url.scheme).startswith("https")
    response.set_cookie(COOKIE, session, httponly=True, samesite="lax", secure=is_https)


@_sessions.delete(SESSION, status_code=204)
async def sign_out(request: Request, response: Response) -> None:
    request.app.state.access.sign_out(request)
    response.delete_cookie(COOKIE)


def _explain(request: Request, error: Exception) -> Response:
    if isinstance(error, Refusal):
        return refused(error)
    if isinstance(error, RequestValidationError):
        return problem(400, "The body must be a JSON object, sent as `Content-Type: application/json`.")
    if not isinstance(error, StarletteException):
        return problem(503, str(error))  # the store or the database, which no change to the request can mend
    if "text/html" in request.headers.get("accept", "") and not request.url.path.startswith("/api/"):
        return pages.show(request.app.state.workspace, "refusal.html", error.status_code, detail=error.detail)
    return problem(error.status_code, error.detail, headers=error.headers)
