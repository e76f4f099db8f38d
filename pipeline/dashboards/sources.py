"""Runs from the project's sources, by way of its store."""

from functools import partial

from pipeline.config.project import Project
from pipeline.dashboards.loading import LoadedRuns, revision_of, set_aside_note
from pipeline.dashboards.runs import Lists, Runs
from pipeline.ingest.sync import sync_table
from pipeline.store.store import Store
from pipeline.store.whole import WholeTable
from pipeline.tables import CALLS, TABLES

_TABLES = ("runs", "usage")


def stored_runs(project: Project, store: Store) -> Runs:
    """The runs as the store has them now, also for a query that first asks for some of their columns later."""
    runs, usage = (WholeTable(store.blobs, TABLES[name], store.contents(name)) for name in _TABLES)

    def read_lists(family: str) -> Lists:
        return runs.as_stored([family]).to_series(), runs.order

    return Runs(
        project, runs.read, read_lists, usage.read, project.server.memory_mb * 2**20, partial(runs.read, [CALLS])
    )


class ProjectRuns:
    """Takes in what is new first, as a run of the pipeline would."""

    def __init__(self, project: Project, store: Store) -> None:
        self._project, self._store = project, store
        self._last: tuple[object, Runs] | None = None

    def load(self) -> LoadedRuns:
        project, store = self._project, self._store
        notes, failures = [], []
        for status in (sync_table(project, store, table) for table in _TABLES):
            failures += [f"The {status.table} source failed. {status.failure}"] if status.failure else []
            if status.set_aside:
                notes.append(set_aside_note(status.rows_set_aside, *status.set_aside[0]))
        heads = [head for name, head in sorted(store.catalog.heads().items()) if name in _TABLES]
        if not self._last or self._last[0] != heads:
            self._last = heads, stored_runs(project, store)
        return LoadedRuns(self._last[1], revision_of(heads), notes, failures)
