"""Each report's files, rendered again only when it changed. They are also its last good page."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial

from pydantic import BaseModel

from pipeline.build.analysis import Analysis
from pipeline.build.drawing import Drawing, Order, draw_all, site_info
from pipeline.build.shelf import read_index, write_index
from pipeline.config.project import Project
from pipeline.health.problems import Problem
from pipeline.publish.files import SiteFile, digest_of
from pipeline.store.cache import Cache, digest
from reports import paths
from reports.kinds import ReportKind
from reports.site import Summary


class Rendered(BaseModel):
    """One report's files, packed end to end in one entry of the shelf."""

    entry: str
    report: str  # the digest of its report.json
    summary: Summary
    files: dict[str, tuple[str, int, int]]  # by path: its digest, and where it starts and ends


class _Index(BaseModel):
    pages: dict[str, Rendered] = {}  # by folder


@dataclass(frozen=True)
class Shown:
    """A report as the site will have it. With a problem, `rendered` is its last good page, if it has one."""

    kind: ReportKind
    name: str
    rendered: Rendered | None
    problem: Problem | None = None


@dataclass
class Pages:
    shelf: Cache
    shown: dict[str, Shown] = field(default_factory=dict)  # by folder
    redone: int = 0

    @property
    def rendered(self) -> dict[str, Rendered]:
        return {folder: shown.rendered for folder, shown in self.shown.items() if shown.rendered}

    def files(self) -> dict[str, SiteFile]:
        return {
            path: SiteFile(content, partial(self.shelf.get, rendered.entry, start, end))
            for rendered in self.rendered.values()
            for path, (content, start, end) in rendered.files.items()
        }


def last_good_pages(shelf: Cache) -> dict[str, Rendered]:
    shelved = shelf.names()
    return {folder: page for folder, page in read_index(shelf, _Index).pages.items() if page.entry in shelved}


def render_pages(project: Project, shelf: Cache, before: dict[str, Rendered], analyses: list[Analysis]) -> Pages:
    pages = Pages(shelf)
    wanted = {
        report.folder: _Wanted(analysis.kind, report.name, report.entry, partial(analysis.shelf.get, report.entry))
        for analysis in analyses
        for report in analysis.reports
    }
    behind = {folder: shown for analysis in analyses for folder, shown in _behind(analysis, before).items()}
    for folder, drawn in _bring_up_to_date(project, pages, before, wanted).items():
        kind, name = wanted[folder].kind, wanted[folder].name
        if isinstance(drawn, Problem):
            behind[folder] = Shown(kind, name, before.get(folder), drawn)
        else:
            pages.shown[folder] = Shown(kind, name, drawn)

    marked = {
        folder: _Wanted(old.kind, old.name, page.report, partial(_report_of, shelf, folder, page), old.problem.public)
        for folder, old in behind.items()
        if (page := old.rendered) and old.problem
    }
    pages.shown |= behind
    for folder, redrawn in _bring_up_to_date(project, pages, before, marked).items():
        # If even the old report cannot be drawn, its page stays as it is. Home and Health still mark it.
        if isinstance(redrawn, Rendered):
            pages.shown[folder] = replace(behind[folder], rendered=redrawn)

    if pages.rendered != before:
        write_index(shelf, _Index(pages=pages.rendered), (page.entry for page in pages.rendered.values()))
    return pages


@dataclass(frozen=True)
class _Wanted:
    kind: ReportKind
    name: str
    report: str  # the digest of its report.json
    read: Callable[[], bytes]
    out_of_date: str | None = None


def _behind(analysis: Analysis, before: dict[str, Rendered]) -> dict[str, Shown]:
    """The reports that the analysis should have given, and could not."""
    kind, broken = analysis.kind, analysis.broken
    if halted := analysis.halted:
        broken = {
            folder: (page.summary.name, halted) for folder, page in before.items() if page.summary.kind == kind.name
        }
    return {folder: Shown(kind, name, before.get(folder), problem) for folder, (name, problem) in broken.items()}


def _bring_up_to_date(
    project: Project, pages: Pages, before: dict[str, Rendered], wanted: dict[str, _Wanted]
) -> dict[str, Rendered | Problem]:
    entries = {folder: digest(one.report, site_info(project), one.out_of_date) for folder, one in wanted.items()}
    found: dict[str, Rendered | Problem] = {
        folder: page for folder, page in before.items() if page.entry == entries.get(folder)
    }
    due = {folder: one for folder, one in wanted.items() if folder not in found}
    orders = [Order(one.kind, one.read(), one.out_of_date) for one in due.values()]
    with closing(draw_all(project, orders)) as drawings:
        for folder, drawing in zip(due, drawings, strict=True):
            if isinstance(drawing, Problem):
                found[folder] = drawing
            else:
                found[folder] = _shelve(pages.shelf, entries[folder], due[folder].report, drawing)
            pages.redone += 1
    return found


def _shelve(shelf: Cache, entry: str, report: str, drawing: Drawing) -> Rendered:
    files, start = {}, 0
    for path, content in drawing.files.items():
        files[path] = (digest_of(content), start, start + len(content))
        start += len(content)
    shelf.put(entry, b"".join(drawing.files.values()))
    return Rendered(entry=entry, report=report, summary=drawing.summary, files=files)


def _report_of(shelf: Cache, folder: str, page: Rendered) -> bytes:
    _, start, end = page.files[paths.report_of(folder)]
    return shelf.get(page.entry, start, end)
