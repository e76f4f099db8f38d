"""The published site, as far as a visitor may see it."""

import re
from collections.abc import Collection
from html.parser import HTMLParser

from pipeline.server.access import Visitor
from pipeline.store.blobs import Blobs
from reports import paths
from reports.kinds import KINDS

# What has nothing of any dashboard, and the pages that mark what they have with `data-group`.
_OPEN_FOLDERS = ("guide/", "static/", *(f"{kind.folder}/" for kind in KINDS.values() if kind.name != "dashboard"))
_SHARED = (paths.HOME, KINDS["dashboard"].page, paths.HEALTH, paths.CHANGES, paths.STATUS_SCRIPT)

_STEP = r"[A-Za-z0-9_-][A-Za-z0-9_.-]{0,250}"  # so never hidden, and never `..`
_PATH = re.compile(rf"{_STEP}(/{_STEP}){{0,8}}")
_MARK = re.compile(r' data-group="[^"]*"')  # which may name other groups too


def published_file(site: Blobs, path: str, visitor: Visitor) -> bytes | None:
    """None both for what is not there and for what the visitor may not see, so that neither gives a name away."""
    groups = {paths.slug(group) for group in visitor.groups}
    is_open = path.startswith((*_OPEN_FOLDERS, *(f"dashboards/{group}/" for group in groups)))
    if not _PATH.fullmatch(path) or not (visitor.sees_all or is_open or path in _SHARED):
        return None
    try:
        content = site.get(path)
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError):
        return None
    if visitor.sees_all or is_open or not path.endswith(".html"):
        return content
    return without_other_groups(content.decode(), groups).encode()


def without_other_groups(html: str, groups: Collection[str]) -> str:
    parser = _Dropper(groups)
    parser.feed(html)
    parser.close()
    return "".join(parser.kept)


class _Dropper(HTMLParser):
    """Copies a page, less the elements whose `data-group` lists none of the groups."""

    def __init__(self, groups: Collection[str]) -> None:
        super().__init__(convert_charrefs=False)
        self.kept: list[str] = []
        self._groups = groups
        self._dropping, self._depth = "", 0

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        mask_of = dict(attrs).get("data-group")
        if self._depth:
            self._depth += tag == self._dropping
        elif mask_of is not None and not any(group in self._groups for group in mask_of.split()):
            self._dropping, self._depth = tag, 1
        self._keep(_MARK.sub("", self.get_starttag_text() or ""))

    def handle_startendtag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._keep(self.get_starttag_text() or "")

    def handle_endtag(self, tag: str) -> None:
        self._keep(f"</{tag}>")
        self._depth -= bool(self._depth) and tag == self._dropping

    def handle_data(self, data: str) -> None:
        self._keep(data)

    def handle_entityref(self, name: str) -> None:
        self._keep(f"&{name};")

    def handle_charref(self, name: str) -> None:
        self._keep(f"&#{name};")

    def handle_decl(self, decl: str) -> None:
        self._keep(f"<!{decl}>")

    def _keep(self, text: str) -> None:
        if not self._depth:
            self.kept.append(text)
