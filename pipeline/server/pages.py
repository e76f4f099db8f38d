"""What the server shows a browser: the builder, the API's manual, and the published site."""

from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import quote

from fastapi import APIRouter, HTTPException, Request
from fastapi.responses import HTMLResponse, RedirectResponse, Response
from jinja2 import ChoiceLoader, Environment, PackageLoader

from pipeline.dashboards.saved import DEFAULT_GROUP
from pipeline.publish.files import headers_for
from pipeline.server.access import Visitor
from pipeline.server.dependencies import TheGroup, TheVisitor, TheWorkspace
from pipeline.server.published import published_file
from pipeline.server.workspace import Workspace
from reports import paths
from reports.page import Page
from reports.static_files import static_files, vega_files
from reports.templating import environment

router = APIRouter(include_in_schema=False)

_SCRIPTS = Path(__file__).parent / "static"
_FOR_GOOD = {"Cache-Control": "private, max-age=31536000, immutable"}
_BUILDER_LINK = b'<a href="/builder">Builder</a></nav>'


@cache
def _templates() -> Environment:
    return environment().overlay(loader=ChoiceLoader([PackageLoader("pipeline.server"), PackageLoader("reports")]))


def show(workspace: Workspace, template: str, status: int = 200, **context: Any) -> Response:
    page = Page(workspace.site_info, "builder")
    page.root = "/"
    html = _templates().get_template(template).render(page=page, has_site=workspace.site is not None, **context)
    return HTMLResponse(html.encode(errors="replace"), status)


def _groups(workspace: Workspace, visitor: Visitor) -> list[str]:
    return workspace.repository.groups() if visitor.sees_all else sorted(set(visitor.groups))


@router.get("/builder")
def to_the_builder(workspace: TheWorkspace, visitor: TheVisitor) -> Response:
    groups = sorted(_groups(workspace, visitor), key=lambda group: group != DEFAULT_GROUP)
    group = next((group for group in groups if workspace.repository.of_group(group)), groups[0])
    return RedirectResponse(f"/g/{quote(group, safe='')}/analysis")


@router.get("/g/{group}/analysis")
def builder(group: TheGroup, workspace: TheWorkspace, visitor: TheVisitor, request: Request) -> Response:
    groups = sorted({group, *_groups(workspace, visitor)})
    return show(workspace, "builder.html", group=group, groups=groups, signed_in=request.app.state.access.needs_token)


@router.get("/docs")
def manual(workspace: TheWorkspace, request: Request) -> Response:
    return show(workspace, "api.html", api=request.app.openapi())


@router.get("/builder/{name}")
def builder_file(name: str) -> Response:
    for path in _SCRIPTS.iterdir():
        if path.name == name:
            return Response(path.read_bytes(), media_type=headers_for(name)["ContentType"])
    raise HTTPException(404, "There is no such file.")


@router.api_route("/{path:path}", methods=["GET", "HEAD"])
def site_file(path: str, workspace: TheWorkspace, request: Request) -> Response:
    path += "index.html" if path.endswith("/") or not path else ""
    # The layout's files are public, so that the sign-in page can use them. They hold nothing of a project.
    content = (static_files() | vega_files()).get(path) if path.startswith("static/") else None
    visitor: Visitor | None = request.state.visitor
    if content is None and workspace.site and visitor:
        content = published_file(workspace.site, path, visitor)
    if content is None:
        if path == paths.HOME:
            return RedirectResponse("/builder")
        raise HTTPException(
            404, "Nothing is published here. A new dashboard gets its page with the next `readout run`."
        )
    if path.endswith(".html"):
        content = content.replace(b"</nav>", _BUILDER_LINK, 1)
    is_lasting = path.startswith("static/") and paths.is_hashed(path)
    return Response(content, media_type=headers_for(path)["ContentType"], headers=_FOR_GOOD if is_lasting else None)
