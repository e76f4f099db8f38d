"""What every request passes first: its Host, its Origin and its token."""

import ipaddress
from collections.abc import Callable, Collection
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from pipeline.server.access import Access
from pipeline.server.problems import problem

SESSION = "/api/session"

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def host_name(authority: str) -> str | None:
    """The name in `name:port` or in a whole address, in lower case."""
    try:
        parts = urlsplit(authority if "//" in authority else f"//{authority}")
    except ValueError:
        return None
    return None if parts.username is not None else parts.hostname


class Guard:
    def __init__(
        self,
        app: ASGIApp,
        access: Access,
        hosts: Collection[str],
        own_names: Collection[str],
        sign_in: Callable[[], Response],
    ) -> None:
        self._app, self._access, self._sign_in = app, access, sign_in
        names = set(filter(None, map(host_name, hosts)))
        # An Origin carries the proxy's port, unless that is the usual one.
        self._proxies = names | {host.lower().rpartition("//")[2].partition("/")[0] for host in hosts} - {""}
        self._hosts = names | {name.lower() for name in own_names if name}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        answer = self._refusal(Request(scope)) or self._app
        return await answer(scope, receive, send_with_headers)

    def _refusal(self, request: Request) -> Response | None:
        host, origin, path = request.headers.get("host", ""), request.headers.get("origin"), request.scope["path"]
        name = host_name(host) or ""
        own_address = (request.scope.get("server") or [None])[0]
        # A foreign name that resolves to us would give that site's scripts the run of the server.
        if "/" in host or not (is_loopback(name) or name == own_address or name in self._hosts):
            return problem(400, "This Host is not the server's. If it should be, list it under `server.hosts`.")
        # A proxy in front of us may have rewritten Host.
        if origin is not None and origin.partition("://")[2] not in (host, *self._proxies):
            return problem(
                403,
                "Requests from another site's pages are refused. If this is the server's own address, "
                "list it, with its port, under `server.hosts`.",
            )
        request.state.visitor = self._access.visitor(request)
        if request.state.visitor or path == SESSION or path.startswith(("/static/", "/builder/")):
            return None
        if "text/html" in request.headers.get("accept", "") and not path.startswith("/api/"):
            return self._sign_in()
        return problem(401, "Send a token, as `Authorization: Bearer <token>`.", headers={"WWW-Authenticate": "Bearer"})
