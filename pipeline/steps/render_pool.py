"""Renders reports in this process or, when there are many, in others too."""

import multiprocessing
import os
import signal
from collections.abc import Generator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from threading import Thread

from pipeline.config.project import Project
from pipeline.health.problems import Problem
from pipeline.workers import cores
from reports.kinds import ReportKind
from reports.site import SiteInfo, parse_report, render_report

# Starting another process and its chart engine costs as much as rendering five reports.
REPORTS_PER_PROCESS = 6
_WORK_WITHOUT_ENGINE = 0.1
_MOST_PROCESSES = 8

RenderResult = dict[str, bytes] | Problem


@dataclass(frozen=True)
class RenderJob:
    kind: ReportKind
    report: bytes  # its report.json, so that a page is the same whether the report was just made or was cached
    published: Sequence[str] = ()  # the paths of the page's last files, if this layout drew them


def render_all(project: Project, site: SiteInfo, jobs: Sequence[RenderJob]) -> Generator[RenderResult, None, None]:
    """Yields each job's files, in order. Close the generator to stop its processes."""
    render = partial(_render, project, site)
    work = sum(1 if job.kind.needs_chart_engine else _WORK_WITHOUT_ENGINE for job in jobs)
    worthwhile = min(int(work / REPORTS_PER_PROCESS), _MOST_PROCESSES)
    if worthwhile < 2 or (processes := cores(worthwhile)) < 2:
        yield from map(render, jobs)
        return
    # They are spawned because Polars has threads running, and a fork would also inherit the run's lock.
    pool = ProcessPoolExecutor(processes - 1, multiprocessing.get_context("spawn"), _watch_parent)
    try:
        theirs = pool.map(render, [job for place, job in enumerate(jobs) if place % processes])
        ours = iter(list(map(render, jobs[::processes])))
        yield from (next(theirs if place % processes else ours) for place in range(len(jobs)))
    finally:
        pool.shutdown(cancel_futures=True)


def _render(project: Project, site: SiteInfo, job: RenderJob) -> RenderResult:
    try:
        return render_report(parse_report(job.kind, job.report), site, text=job.report, published=job.published)
    except Exception as error:
        return Problem.of(error, project)


def _watch_parent() -> None:
    """Makes a worker stop when the run is killed, and leave Ctrl-C to the run."""

    def stop_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os.kill(os.getpid(), signal.SIGTERM)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    Thread(target=stop_with_parent, daemon=True).start()
