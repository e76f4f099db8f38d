"""Renders reports in this process or, when there are many, in others too."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass
from functools import partial

from pipeline.config.project import Project
from pipeline.health.problems import Problem
from pipeline.workers import local_workers, uses_processes
from reports.kinds import ReportKind
from reports.site import SiteInfo, parse_report, render_report

_SECONDS_TO_LOAD = 1.5  # of work that is lost while other processes load the models and templates

RenderResult = dict[str, bytes] | Problem


@dataclass(frozen=True)
class RenderJob:
    kind: ReportKind
    report: bytes  # its report.json, so that a page is the same whether the report was just made or was cached
    published: Sequence[str] = ()  # the paths of the page's last files, if this layout drew them

    @property
    def seconds(self) -> float:
        """About how long it takes."""
        return (0.15 if self.kind.needs_chart_engine else 0.005) + len(self.report) / 1e7


def render_all(project: Project, site: SiteInfo, jobs: Sequence[RenderJob]) -> Generator[RenderResult, None, None]:
    """Yields each job's files, in order. Close the generator to stop the rest."""
    render = partial(_render, project, site)
    seconds = sum(job.seconds for job in jobs) - _SECONDS_TO_LOAD
    if len(jobs) < 2 or seconds < 0 or not uses_processes(seconds):  # threads would only wait for each other
        yield from map(render, jobs)
        return
    with local_workers(seconds) as pool:
        yield from pool.map(render, jobs)


def _render(project: Project, site: SiteInfo, job: RenderJob) -> RenderResult:
    try:
        return render_report(parse_report(job.kind, job.report), site, text=job.report, published=job.published)
    except Exception as error:
        return Problem.of(error, project)
