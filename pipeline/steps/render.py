"""The render step: draws the page of each report that has changed. The cache holds each file under its digest."""

from contextlib import closing
from functools import partial

from pydantic import BaseModel, Field

from pipeline.config.project import Project
from pipeline.health.alerts import report_subject
from pipeline.health.problems import Problem
from pipeline.publish.files import SiteFile, digest_of
from pipeline.publish.transfer import for_each
from pipeline.steps.analyse import last_analysis, report_files
from pipeline.steps.context import RunContext
from pipeline.steps.index import read_entry, read_index, write_index
from pipeline.steps.render_pool import RenderJob, render_all
from pipeline.store.cache import Cache, digest
from pipeline.version import STAGE_VERSIONS
from reports.kinds import KINDS
from reports.site import UNCHANGED, SiteInfo, static_files
from reports.summary import Summary

_CACHE = "pages"


class RenderedPage(BaseModel):
    """One report's files. With a `problem`, they are its last good ones, or none."""

    key: str = ""  # a digest of all that they were drawn from
    layout: str = ""  # the same, without the report
    summary: Summary
    files: dict[str, str] = {}  # the digest at each path
    problem: Problem | None = None


class RenderedSite(BaseModel):
    pages: dict[str, RenderedPage] = {}  # by folder
    redone: int = Field(0, exclude=True)

    @property
    def summaries(self) -> list[Summary]:
        return [page.summary for page in self.pages.values() if page.files]

    @property
    def failures(self) -> dict[str, Problem]:
        return {
            report_subject(KINDS[page.summary.kind], page.summary.name): page.problem
            for page in self.pages.values()
            if page.problem
        }


def render(run: RunContext) -> RenderedSite:
    """A page that cannot be drawn is returned with its problem, and the next run tries it again."""
    run.lock.check()
    cache, before = run.store.cache(_CACHE), last_rendered(run)
    present = cache.names()
    usable = {folder: page for folder, page in before.pages.items() if present.issuperset(page.files.values())}
    analyses = {kind: last_analysis(run, kind) for kind in KINDS.values()}
    site = site_info(run.project, [kind.name for kind, analysis in analyses.items() if analysis.reports])
    layout = digest(STAGE_VERSIONS["render"], site, list(static_files()))

    pages, jobs = {}, {}
    for kind, analysis in analyses.items():
        files = report_files(run, kind, analysis)
        for folder, report in analysis.reports.items():
            key = digest(layout, report.entry)
            if (old := usable.get(folder)) and old.key == key:
                pages[folder] = old.model_copy(update={"problem": None})
            else:
                kept = old.files if old and old.layout == layout else {}
                pages[folder] = RenderedPage(key=key, layout=layout, summary=report.summary, files=kept)
                jobs[folder] = RenderJob(kind, files[folder].read(), list(kept))
    if jobs:
        run.log("Drawing pages")
    with closing(render_all(run.project, site, list(jobs.values()))) as results:
        for folder, result in zip(jobs, results, strict=True):
            if isinstance(result, Problem):
                old = usable.get(folder, RenderedPage(summary=pages[folder].summary))
                pages[folder] = old.model_copy(update={"problem": result})
            else:
                pages[folder].files = _save(cache, result, pages[folder].files, present)

    rendered = RenderedSite(pages=dict(sorted(pages.items())), redone=len(jobs))
    if rendered != before:
        write_index(cache, rendered, (entry for page in pages.values() for entry in page.files.values()))
    return rendered


def last_rendered(run: RunContext) -> RenderedSite:
    return read_index(run.store.cache(_CACHE), RenderedSite)


def site_files(run: RunContext, rendered: RenderedSite) -> dict[str, SiteFile]:
    read = partial(read_entry, run.store.cache(_CACHE))
    return {
        path: SiteFile(entry, partial(read, entry))
        for page in rendered.pages.values()
        for path, entry in page.files.items()
    }


def site_info(project: Project, kinds: list[str]) -> SiteInfo:
    """`kinds` are those that have reports, which alone appear in the navigation."""
    return SiteInfo(project.title, project.timezone, sections=tuple(name for name in KINDS if name in kinds))


def _save(cache: Cache, files: dict[str, bytes], before: dict[str, str], present: set[str]) -> dict[str, str]:
    entries = {path: before[path] if content == UNCHANGED else digest_of(content) for path, content in files.items()}
    new = [path for path, entry in entries.items() if entry not in present]
    for_each(lambda path: cache.put(entries[path], files[path]), new)
    present.update(entries.values())
    return entries
