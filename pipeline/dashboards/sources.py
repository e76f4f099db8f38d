"""Where the runs come from when someone asks now: the project's sources by way of its store, or a bare folder."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

import polars as pl

from pipeline.config.project import Project
from pipeline.dashboards.memory import Memory
from pipeline.dashboards.runs import Lists, Runs
from pipeline.ingest.glossogen import FolderBatch, RunFolder, find_runs, read_keyed, read_runs
from pipeline.tables import TABLES

if TYPE_CHECKING:
    from pipeline.store.store import Store

_TABLES = ("runs", "usage")


@dataclass
class Loaded:
    runs: Runs
    notes: list[str] = field(default_factory=list)  # on what could not be read
    failures: list[str] = field(default_factory=list)  # why the runs may be out of date


class RunSource(Protocol):
    def load(self) -> Loaded:
        """The runs as they are now: the same `Runs` as last time if nothing has changed."""


def stored_runs(project: Project, store: "Store") -> Runs:
    """The runs as the store has them now, also for a query that first asks for some of their columns later."""
    from pipeline.store.whole import WholeTable

    runs, usage = (WholeTable(store.blobs, TABLES[name], store.contents(name)) for name in _TABLES)

    def read_lists(family: str) -> Lists:
        return runs.as_stored([family]).to_series(), runs.order

    return Runs(project, runs.read, read_lists, usage.read, Memory(project.server.memory_mb * 2**20))


class ProjectRuns:
    """Takes in what is new first, as a run of the pipeline would."""

    def __init__(self, project: Project, store: "Store") -> None:
        self._project, self._store = project, store
        self._last: tuple[object, Runs] | None = None

    def load(self) -> Loaded:
        from pipeline.ingest.sync import sync_table

        project, store = self._project, self._store
        notes, failures = [], []
        for status in (sync_table(project, store, table) for table in _TABLES):
            failures += [f"The {status.table} source failed. {status.failure}"] if status.failure else []
            if status.set_aside:
                notes.append(_set_aside(status.rows_set_aside, *status.set_aside[0]))
        heads = [head for name, head in sorted(store.catalog.heads().items()) if name in _TABLES]
        if not self._last or self._last[0] != heads:
            self._last = heads, stored_runs(project, store)
        return Loaded(self._last[1], notes, failures)


class FolderRuns:
    """With `watch`, later loads read only the folders that changed."""

    def __init__(self, project: Project, root: Path, *, watch: bool) -> None:
        self._project, self._root, self._watch = project, root, watch
        self._main = _Kept(partial(read_runs, keyed=False))
        self._keyed = _Kept(read_keyed)
        self._last: tuple[dict[str, str], Loaded] | None = None

    def load(self) -> Loaded:
        folders = find_runs(self._root, self._project.keyed_files)
        signatures = {folder.run_id: folder.signature if self._watch else "" for folder in folders}
        if self._last and self._last[0] == signatures:
            return self._last[1]
        notes: list[str] = []
        rows = self._main.rows(folders, signatures, notes)
        keyed = cache(partial(self._keyed.rows, folders, signatures, notes))

        def read_lists(family: str) -> Lists:
            # Keyed files are read apart from the logs, and may come in another order.
            table = keyed() if family == "keyed_scores" else rows
            places = table.select("run_id").with_row_index("place")
            return table[family], rows.select("run_id").join(places, "run_id", "left", maintain_order="left")["place"]

        memory = Memory(max(self._project.server.memory_mb * 2**20 - int(rows.estimated_size()), 0))
        self._last = signatures, Loaded(Runs(self._project, rows.select, read_lists, memory=memory), notes)
        return self._last[1]


class _Kept:
    """What one reader made of the folders."""

    def __init__(self, read: Callable[[list[RunFolder]], FolderBatch]) -> None:
        self._read = read
        self._last: tuple[dict[str, str], list[pl.DataFrame], list[pl.DataFrame]] = ({}, [], [])

    def rows(self, folders: list[RunFolder], signatures: dict[str, str], notes: list[str]) -> pl.DataFrame:
        before, old_rows, old_problems = self._last
        same = {run_id for run_id, signature in signatures.items() if before.get(run_id) == signature}
        changed = [folder for folder in folders if folder.run_id not in same]
        batch = self._read(changed)
        run_ids = pl.Series([folder.run_id for folder in changed], dtype=pl.String).gather(batch.problems["folder"])

        def merged(old: list[pl.DataFrame], new: pl.DataFrame) -> pl.DataFrame:
            kept = [part.filter(pl.col("run_id").is_in(list(same))) for part in old]
            return pl.concat([*kept, new]).sort("run_id", maintain_order=True) if kept else new

        rows, problems = merged(old_rows, batch.rows), merged(old_problems, batch.problems.with_columns(run_id=run_ids))
        self._last = signatures, [rows], [problems]
        if len(problems):
            notes.append(_set_aside(len(problems), *problems.select("file", "line", "reason").row(0)))
        return rows


def _set_aside(count: int, file: str, line: int | None, reason: str) -> str:
    what = "1 line, score or file was" if count == 1 else f"{count:,} lines, scores or files were"
    where = f"{file}, line {line}" if line else file
    return f"{what} set aside. {'It' if count == 1 else 'The first'} is in {where}: {reason}."
