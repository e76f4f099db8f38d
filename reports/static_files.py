"""The stylesheet, scripts and icon that every page shares, named by their content."""

from functools import cache
from importlib import import_module
from pathlib import Path

from reports import paths
from reports.disk_cache import cached

_FOLDER = Path(__file__).parent / "static"


def static_files() -> dict[str, bytes]:
    return dict(map(_published, ("site.css", "site.js", "icon.svg")))


def vega_files() -> dict[str, bytes]:
    """Only dashboards and their builder draw with Vega, so a site without them does not have it."""
    return dict([_published("vega.js")])


def static_path(name: str) -> str:
    return _published(name)[0]


@cache
def _published(name: str) -> tuple[str, bytes]:
    if name == "vega.js":
        content = cached(Path(__file__).read_text("utf-8"), _vega_bundle)
    elif name == "icon.svg":
        content = (_FOLDER / name).read_bytes()
    else:
        # Pages load one stylesheet and one script, each joined from its folder in name order.
        parts = sorted((_FOLDER / name.removeprefix("site.")).iterdir())
        content = b"\n".join(part.read_bytes() for part in parts)
    return paths.hashed(f"static/{name}", content), content


def _vega_bundle() -> bytes:
    notice = "/*! Vega, Vega-Lite, Vega-Embed: BSD-3-Clause, (c) UW Interactive Data Lab. D3: ISC, (c) Mike Bostock. */"
    # The bundle declares its names at the top level, where they would clash with the page's.
    return f"{notice}\n(() => {{{import_module('vl_convert').javascript_bundle()}}})();\n".encode()
