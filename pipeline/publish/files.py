"""A site as the publisher takes it: paths, digests, and bytes that are loaded only when they must be written."""

import hashlib
import posixpath
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass

from reports.paths import is_hashed

_CONTENT_TYPES = {
    ".html": "text/html; charset=utf-8",
    ".css": "text/css; charset=utf-8",
    ".js": "text/javascript; charset=utf-8",
    ".csv": "text/csv; charset=utf-8",
    ".txt": "text/plain; charset=utf-8",
    ".json": "application/json",
    ".svg": "image/svg+xml",
    ".png": "image/png",
    ".ico": "image/x-icon",
    ".woff2": "font/woff2",
}


def digest_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


@dataclass(frozen=True)
class SiteFile:
    digest: str
    read: Callable[[], bytes]  # called from several threads

    @classmethod
    def of(cls, data: bytes) -> "SiteFile":
        return cls(digest_of(data), lambda: data)


SiteFiles = Mapping[str, SiteFile]


def is_page(path: str) -> bool:
    return path.endswith(".html")


def is_report(path: str) -> bool:
    return path.endswith("/report.json")


def carries_clock(path: str) -> bool:
    """Tells whether this is Health or a status file, which differ after every run."""
    return path.startswith(("health/", "status."))


def report_folders(paths: Iterable[str]) -> set[str]:
    return {posixpath.dirname(path) for path in paths if is_report(path)}


def is_within(path: str, folders: set[str]) -> bool:
    while path := posixpath.dirname(path):
        if path in folders:
            return True
    return False


def health_paths(paths: Collection[str]) -> set[str]:
    """Returns Health and the status files, with the styles and scripts that they may load."""
    reports = report_folders(paths)
    return {path for path in paths if carries_clock(path) or (is_hashed(path) and not is_within(path, reports))}


def headers_for(path: str) -> dict[str, str]:
    # Never "public": that would let a shared cache keep a page that needed a login.
    return {
        "ContentType": _CONTENT_TYPES.get(posixpath.splitext(path)[1], "application/octet-stream"),
        "CacheControl": "max-age=31536000, immutable" if is_hashed(path) else "no-cache",
    }
