"""Runs from a bare folder of GlossoGen's, with no store."""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import polars as pl

from pipeline.config.project import Project
from pipeline.dashboards.loading import LoadedRuns, revision_of, set_aside_note
from pipeline.dashboards.runs import Lists, Runs
from pipeline.ingest.glossogen import FolderBatch, RunFolder, find_runs, read_keyed, read_runs


class FolderRuns:
    """With `watch`, later loads read only the folders that changed."""

    def __init__(self, project: Project, root: Path, *, watch: bool) -> None:
        self._project, self._root, self._watch = project, root, watch
        self._main = _FolderCache(partial(read_runs, keyed=False))
        self._keyed = _FolderCache(read_keyed)
        self._last: tuple[dict[str, str], LoadedRuns] | None = None

    def load(self) -> LoadedRuns:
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

        room = self._project.server.memory_mb * 2**20 - int(rows.estimated_size())
        runs = Runs(self._project, rows.select, read_lists, cache_bytes=room)
        self._last = signatures, LoadedRuns(runs, revision_of(signatures), notes)
        return self._last[1]


class _FolderCache:
    """Keeps the rows that one reader gave, and reads only the folders that have changed since."""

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
            notes.append(set_aside_note(len(problems), *problems.select("file", "line", "reason").row(0)))
        return rows
