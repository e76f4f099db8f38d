"""One page being rendered, and the files that it gathers on the way."""

import json
import re
from collections.abc import Callable, Hashable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from typing import Any
from urllib.parse import quote
from zoneinfo import ZoneInfo

from markupsafe import Markup, escape

from reports import formats, paths
from reports.charts.figure import Figure
from reports.charts.svg import to_svg
from reports.charts.theme import Spec
from reports.kinds import KINDS
from reports.packs import Address, Pack
from reports.spreadsheet import csv_file
from reports.static_files import static_path
from reports.templating import environment

UNCHANGED = b""  # stands for the content of a file that is published already

_PACK_SIZE = 400_000  # characters, before compression
_FINISHED = "finished-"
_CHART = re.compile(r"<!--chart (\d+)-->")  # no data can pass for this, since all of it is escaped
_UNSAFE_IN_LINK = re.compile(rb"[^\w,:.~-]+")

_chart_thread = ThreadPoolExecutor(1)


@dataclass(frozen=True)
class SiteInfo:
    title: str = "Readout"
    timezone: str = "UTC"
    sections: tuple[str, ...] = ()  # the kinds that have reports, which alone are in the navigation
    one_off: bool = False  # no pipeline keeps it up to date, so it has no Health or Changes

    def navigation(self) -> dict[str, str]:
        """Returns the label of each page in the top bar."""
        sections = {KINDS[name].page: KINDS[name].title for name in self.sections}
        pipeline = {} if self.one_off else {paths.CHANGES: "Changes", paths.HEALTH: "Health"}
        return sections | pipeline | {paths.GUIDE: "How to read this"}


class Page:
    """Templates know it as `page`.

    Only the default view is in the page itself. Every other view is rendered here too, and goes into a `Pack`.
    `published` are the paths of the files that the same code drew for this page last time.
    """

    def __init__(self, site: SiteInfo, path: str, published: Iterable[str] = ()) -> None:
        self.site = site
        self.zone = ZoneInfo(site.timezone)
        self.path = path
        self.root = "../" * path.count("/")
        self.first_view = True  # false while rendering a view that is loaded on need
        self._files: dict[str, bytes] = {}
        self._charts: list[Future[Markup]] = []
        self._shared: dict[Hashable, str] = {}
        self._pack = self._open = Pack("0")  # the first is where views go now, which may be a finished part's own
        self._links: dict[str, str] = {}  # by pack
        self._folder = path.removesuffix("index.html")
        self._published = {
            found[1]: each for each in published if (found := re.search(rf"/{_FINISHED}(\w+)[^/]*$", each))
        }

    def render(self, template: str, **context: Any) -> dict[str, bytes]:
        """Returns the page and all its files, by path."""
        html = self.html(template, **context)
        return {**self._files, self.path: html.encode(errors="replace")}

    def html(self, template: str, **context: Any) -> str:
        html = environment().get_template(template).render(page=self, **context)
        return _CHART.sub(lambda found: self._charts[int(found[1])].result(), html)

    def svg(self, spec: Spec, width: int) -> Markup:
        """Holds a chart's place in the first view, so that rendering goes on while the engine draws."""
        self._charts.append(_chart_thread.submit(to_svg, spec, width))
        return Markup(f"<!--chart {len(self._charts) - 1}-->")

    def link(self, path: str) -> str:
        return self.root + path

    def static(self, name: str) -> str:
        return self.link(static_path(name))

    def day(self, moment: datetime | None) -> str:
        return formats.day(moment, self.zone)

    def minute(self, moment: datetime | None) -> str:
        return formats.minute(moment, self.zone)

    def attach(self, name: str, content: bytes) -> str:
        """Publishes a file beside the page, and returns the link to it."""
        link = paths.hashed(f"data/{name}", content)
        self._files[self._folder + link] = content
        return link

    def csv_link(self, figure: Figure) -> str:
        return self.download(figure.title, csv_file(figure.csv_head, figure.csv_rows))

    def download(self, title: str, content: bytes) -> str:
        """Links to a CSV file in the first view. The many other views carry their CSV in the link."""
        if self.first_view:
            return self.attach(f"{paths.readable(title)}.csv", content)
        return "data:text/csv," + _UNSAFE_IN_LINK.sub(lambda found: _quoted(found[0]), content).decode()

    def slot(
        self, param: str, values: Iterable[Any], default: Any, *, inline: bool = True, caller: Callable[[Any], str]
    ) -> Markup:
        """Renders a part of the page that follows a parameter of the URL: `{% call(value) page.slot(...) %}`."""
        content = caller(default) if inline else None  # first, since it has the charts that the engine must draw
        outer = self.first_view
        self.first_view = False
        views = {str(value): self._add_view(caller(value)) for value in values if value != default or not inline}
        self.first_view = outer
        return _slot(param, default, views, content)

    def finished(self, key: str | None, caller: Callable[[], str]) -> Markup:
        """Renders a part into a file of its own, unless that is published already: `{% call page.finished(key) %}`.

        `key` is a digest of all that the part shows, or None for a part that will change anyway.
        """
        if key is None or self.first_view:
            return Markup(caller())
        if path := self._published.get(key):
            self._files[path], self._links[key] = UNCHANGED, path.removeprefix(self._folder)
        elif key not in self._links:
            outer = self._pack, self._shared
            self._pack, self._shared = Pack(key), {}
            self._pack.add(caller())
            self._links[key] = self.attach(f"{_FINISHED}{key}.js", self._pack.script())
            self._pack, self._shared = outer
        return _slot("", "", {"": (key, -1)}, None)

    def once(self, *key: Hashable, caller: Callable[[], str]) -> str:
        """Renders a part that several views share, only the first time: `{% call page.once(...) %}`."""
        if key not in self._shared:
            self._shared[key] = caller()
        return self._shared[key]

    def packs(self) -> str:
        """Returns the link to each pack, by its name. The page's footer calls it once."""
        self._close_pack()
        return _compact(self._links)

    def _add_view(self, html: str) -> Address:
        address = self._pack.add(html)
        if self._pack is self._open and self._pack.size > _PACK_SIZE:
            self._close_pack()
        return address

    def _close_pack(self) -> None:
        if self._open.places:
            self._links[self._open.name] = self.attach("views.js", self._open.script())
            self._pack = self._open = Pack(str(int(self._open.name) + 1))


def _slot(param: str, default: object, views: dict[str, Address], content: str | None) -> Markup:
    shown = "" if content is None else f' data-shown="{escape(default)}"'
    return Markup(
        f'<div data-slot="{escape(param)}" data-default="{escape(default)}" data-views="{escape(_compact(views))}"'
        f"{shown}>{escape(content or '')}</div>"
    )


@lru_cache
def _quoted(run: bytes) -> bytes:
    """`quote` is slow on a whole CSV, in which little but the line ends needs it."""
    return quote(run, safe="").encode()


def _compact(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))
