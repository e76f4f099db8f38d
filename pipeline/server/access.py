"""Who is asking, and which groups' dashboards they may see."""

import hmac
import secrets
from dataclasses import dataclass

from cachetools import LRUCache
from starlette.requests import HTTPConnection

from pipeline.config.server import EVERY_GROUP, Token

COOKIE = "readout_session"
MAX_SESSIONS = 100_000  # Beyond this, the session that was used longest ago ends.


@dataclass(frozen=True)
class Visitor:
    groups: tuple[str, ...]

    @property
    def sees_all(self) -> bool:
        return EVERY_GROUP in self.groups

    def may_use(self, group: str) -> bool:
        return self.sees_all or group in self.groups


class Access:
    """Programs send a token with each request. A browser trades it for a session, which ends at sign-out."""

    def __init__(self, tokens: list[Token]) -> None:
        self._key = secrets.token_bytes(32)
        self._tokens: dict[str, tuple[str, ...]] = {}
        for token in tokens:
            digest = self._digest(token.token.get_secret_value())
            self._tokens[digest] = (*self._tokens.get(digest, ()), *token.groups)
        self._sessions: LRUCache[str, tuple[str, ...]] = LRUCache(MAX_SESSIONS)

    @property
    def needs_token(self) -> bool:
        return bool(self._tokens)

    def sign_in(self, token: str) -> str | None:
        """Starts a session and returns its cookie's value, or None if the token is unknown."""
        if (groups := self._tokens.get(self._digest(token.strip()))) is None:
            return None
        session = secrets.token_urlsafe(32)
        self._sessions[self._digest(session)] = groups
        return session

    def sign_out(self, request: HTTPConnection) -> None:
        self._sessions.pop(self._digest(request.cookies.get(COOKIE, "")), None)

    def visitor(self, request: HTTPConnection) -> Visitor | None:
        if not self.needs_token:
            return Visitor((EVERY_GROUP,))
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer":
            groups = self._tokens.get(self._digest(token.strip()))
        else:
            groups = self._sessions.get(self._digest(request.cookies.get(COOKIE, "")))
        return None if groups is None else Visitor(groups)

    def _digest(self, secret: str) -> str:
        """Looking up this keyed digest, in place of the secret, leaks nothing through timing."""
        return hmac.new(self._key, secret.encode(errors="replace"), "sha256").hexdigest()
