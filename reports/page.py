"""One page being rendered, and the files that it gathers on the way."""

import base64
import json
import re
import zlib
from collections.abc import Callable, Hashable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from typing import Any
from urllib.parse import quote
from zoneinfo import ZoneInfo

from markupsafe import Markup

from reports import formats, paths
from reports.charts.figure import Figure
from reports.charts.svg import to_svg
from reports.charts.theme import Spec
from reports.kinds import KINDS
from reports.spreadsheet import csv_file
from reports.static_files import static_path
from reports.templating import environment

_PACK_SIZE = 400_000  # characters, before compression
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

    Only the default view is in the page itself. Every other view is rendered here too, and packed into scripts that
    the browser loads on need: unlike fetch, a script tag works from file://. Views repeat each other's markup, so
    a compressed pack takes a tenth of the room.
    """

    def __init__(self, site: SiteInfo, path: str) -> None:
        self.site = site
        self.zone = ZoneInfo(site.timezone)
        self.path = path
        self.root = "../" * path.count("/")
        self.first_view = True  # false while rendering a view that is loaded on need
        self._files: dict[str, bytes] = {}
        self._charts: list[Future[Markup]] = []
        self._shared: dict[Hashable, str] = {}
        self._view_numbers: dict[str, int] = {}
        self._pack: list[str] = []
        self._pack_size = 0
        self._packs: list[tuple[int, str]] = []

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
        self._files[self.path.removesuffix("index.html") + link] = content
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
        content = caller(default) if inline else ""  # first, since it has the charts that the engine must draw
        outer = self.first_view
        self.first_view = False
        views = {str(value): self._add_view(caller(value)) for value in values if value != default or not inline}
        self.first_view = outer
        shown = Markup(' data-shown="{}"').format(default) if inline else ""
        tag = Markup('<div data-slot="{}" data-default="{}" data-views="{}"{}>{}</div>')
        return tag.format(param, default, _compact(views), shown, content)

    def once(self, *key: Hashable, caller: Callable[[], str]) -> str:
        """Renders a part that several views share, only the first time: `{% call page.once(...) %}`."""
        if key not in self._shared:
            self._shared[key] = caller()
        return self._shared[key]

    def packs(self) -> str:
        """Returns the number of each pack's first view, and its file. The page's footer calls it once."""
        self._close_pack()
        return _compact(self._packs)

    def _add_view(self, html: str) -> int:
        if html not in self._view_numbers:
            self._view_numbers[html] = len(self._view_numbers)
            self._pack.append(html)
            self._pack_size += len(html)
            if self._pack_size > _PACK_SIZE:
                self._close_pack()
        return self._view_numbers[html]

    def _close_pack(self) -> None:
        if self._pack:
            first = len(self._view_numbers) - len(self._pack)
            packed = base64.b64encode(zlib.compress(_compact(self._pack).encode())).decode()
            script = f'readout.addViews({first},"{packed}");\n'
            self._packs.append((first, self.attach("views.js", script.encode())))
            self._pack, self._pack_size = [], 0


@lru_cache
def _quoted(run: bytes) -> bytes:
    """`quote` is slow on a whole CSV, in which little but the line ends needs it."""
    return quote(run, safe="").encode()


def _compact(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))
