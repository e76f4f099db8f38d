"""Drawing reports, in this process or, when there are many, in others too."""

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
from reports.site import SiteInfo, Summary, parse_report, render_report, summarise

# Starting another process and its chart engine costs as much as drawing five reports.
REPORTS_PER_PROCESS = 6
_WITHOUT_CHARTS = 0.1  # of the work of a report that has them
_MOST_PROCESSES = 8


@dataclass(frozen=True)
class Order:
    kind: ReportKind
    report: bytes  # its report.json, so that a page is the same whether the report was just made or was cached
    out_of_date: str | None = None


@dataclass(frozen=True)
class Drawing:
    summary: Summary
    files: dict[str, bytes]


def site_info(project: Project) -> SiteInfo:
    return SiteInfo(title=project.title, timezone=project.timezone)


def draw_all(project: Project, orders: Sequence[Order]) -> Generator[Drawing | Problem, None, None]:
    """One result for each order, in turn. Close it, since the garbage collector must not wait for its processes."""
    draw = partial(_draw, project)
    work = sum(1 if order.kind.has_charts else _WITHOUT_CHARTS for order in orders)
    worthwhile = min(int(work / REPORTS_PER_PROCESS), _MOST_PROCESSES)
    if worthwhile < 2 or (processes := cores(worthwhile)) < 2:
        yield from map(draw, orders)
        return
    # Spawned, not forked: Polars has threads running, and a fork would also inherit the run's lock.
    pool = ProcessPoolExecutor(processes - 1, multiprocessing.get_context("spawn"), _end_with_the_run)
    try:
        theirs = pool.map(draw, [order for place, order in enumerate(orders) if place % processes])
        ours = iter(list(map(draw, orders[::processes])))
        yield from (next(theirs if place % processes else ours) for place in range(len(orders)))
    finally:
        pool.shutdown(cancel_futures=True)


def _draw(project: Project, order: Order) -> Drawing | Problem:
    try:
        report = parse_report(order.kind, order.report)
        files = render_report(report, site_info(project), order.out_of_date, text=order.report)
        return Drawing(summarise(report), files)
    except Exception as error:
        return Problem.of(error, project)


def _end_with_the_run() -> None:
    def outlive_no_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the run's to handle
    Thread(target=outlive_no_parent, daemon=True).start()
