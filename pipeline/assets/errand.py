"""A run in the command line's own process. Dagster is slow to load, so the run's first steps are taken meanwhile."""

import sys
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

from pipeline.build.intake import Days, Progress
from pipeline.build.refresh import Outcome, Refresh, refreshing
from pipeline.config.project import Project
from pipeline.health.problems import Problem
from pipeline.tables import TABLES
from reports.kinds import KINDS

if TYPE_CHECKING:
    from dagster import DagsterInstance

THE_RUN = "The run"


@dataclass
class Errand:
    """What the command line asks of a run, and what it gets back."""

    days: Days | None = None
    rebuild: bool = False
    begun: AbstractContextManager[Refresh] | None = None  # for the assets to carry on with
    outcome: Outcome | None = None
    faults: dict[str, Problem] = field(default_factory=dict)


def carry_out(project: Project, errand: Errand, progress: Progress) -> None:
    """Materialises every asset, and fills in the errand with how it went."""
    with closing(_Loader()) as dagster:
        try:
            with ExitStack() as opened:
                refresh = opened.enter_context(refreshing(project, progress, rebuild=errand.rebuild))
                # No sooner, since only work on tables leaves the interpreter free for another thread.
                refresh.on_work = dagster.start
                for step in _first_steps(refresh, errand.days):
                    if not dagster.is_loaded:
                        step()
                held = opened.pop_all()
        except Exception as error:
            errand.faults = {THE_RUN: Problem.of(error, project)}
            return
        with held:  # in case the assets never run
            instance = dagster.start().result()
            from pipeline.assets.wiring import materialise_here

            errand.begun = _carried_on(refresh, held)
            materialise_here(project, errand, instance)


class _Loader:
    """Imports Dagster and makes an instance on a thread of its own, which SQLite wants to close it too."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1)
        self._instance: Future[DagsterInstance] | None = None

    @property
    def is_loaded(self) -> bool:
        return self._instance is not None and self._instance.done()

    def start(self) -> Future["DagsterInstance"]:
        self._instance = self._instance or self._thread.submit(self._load)
        return self._instance

    def close(self) -> None:
        with self._thread:
            if instance := self._instance:
                self._thread.submit(lambda: instance.result().dispose())

    @staticmethod
    def _load() -> "DagsterInstance":
        # After each call to NumPy or Polars, the run's threads would wait 5 ms for this one to give way.
        usual = sys.getswitchinterval()
        sys.setswitchinterval(0.0003)
        try:
            from pipeline.assets.wiring import passing_instance

            return passing_instance()
        finally:
            sys.setswitchinterval(usual)


def _first_steps(refresh: Refresh, days: Days | None) -> Iterator[Callable[[], object]]:
    """In the assets' order. A refresh does each step once, so the assets find these done. Only they publish."""
    yield from (partial(refresh.ingest, table, days) for table in TABLES)
    yield from (partial(refresh.analysis, kind) for kind in KINDS.values())
    yield lambda: refresh.pages


@contextmanager
def _carried_on(refresh: Refresh, held: ExitStack) -> Iterator[Refresh]:
    with held:
        yield refresh
