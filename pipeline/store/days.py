"""Requests, events and exposures a day at a time, with repeats dropped and attempts merged.

Few rows have repeats or retries. Those are found once and cached, and all others are read straight from their parts.
"""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import date, datetime, timedelta
from io import BytesIO
from itertools import pairwise, starmap
from typing import Any

import numpy as np
import polars as pl
import xxhash

from pipeline.store import attempts
from pipeline.store.arrange import Positions, without_empty_columns
from pipeline.store.cache import Cache, digest
from pipeline.store.parts import row_order, selected
from pipeline.store.repeats import GAPS, REQUEST, RepeatCounts, has_links
from pipeline.store.resolving import Resolution, resolve
from pipeline.store.timeline import Timeline, Window
from pipeline.tables import LINK, TABLES
from pipeline.version import STAGE_VERSIONS
from pipeline.workers import local_workers

_INDEX = "index"
_SECONDS_PER_ROW = 1e-7
_ROWS_AT_ONCE = 1_500_000  # days are looked into together, since a few rows cost about as much as thousands
_LINKED_ROWS_AT_ONCE = 200_000


@dataclass(frozen=True)
class DaySlice:
    """One day of a table, or a slice of a large one. It needs no catalog, so it can go to another machine."""

    date: date
    midnight: datetime  # at which the day began
    window: Window
    around: Window  # with the days on either side, where its rows may have repeats or retries
    copy_groups: dict[int, int]
    cache: Cache
    most_rows: int
    key: str = ""  # changes only when what `read` gives may have
    entry: str = ""  # the name of its `Resolution` in the cache; empty if all its rows count as they are
    repeats: RepeatCounts = field(default_factory=RepeatCounts)

    @property
    def start(self) -> datetime:
        return self.window.start

    @property
    def end(self) -> datetime:
        return self.window.end

    @property
    def rows(self) -> int:
        """An upper bound."""
        return self.window.rows

    def read(
        self,
        columns: Sequence[str],
        each_attempt: Callable[[pl.DataFrame], pl.DataFrame] = lambda rows: rows,
        where: pl.Expr | None = None,
    ) -> pl.DataFrame:
        """The rows that count: part after part, each sorted by user, and then the few that had retries.

        Columns are named as for `Window.read`. `each_attempt` is applied before attempts are merged, as prices must be,
        and the columns that it adds are kept. `where` may look at ids. `failed_usd` is null unless there was a retry.
        """
        failed = pl.Schema({attempts.FAILED_USD: pl.Float64} if attempts.FAILED_USD in columns else {})
        left_out, added = self._resolution()
        rows = each_attempt(self.window.read(columns, where, without=left_out).cast(failed))
        if added.is_empty():
            return rows
        is_retried = REQUEST in added.columns
        helpers = [*(() if where is None else where.meta.root_names()), *((REQUEST, *attempts.NEEDED) * is_retried)]
        # Only a first attempt needs a place in this day's order, and that is always of this day.
        own_file = pl.when(pl.col("file").is_in(self.window.files)).then("file")
        ordered = added.lazy().with_columns(own_file).with_columns(row_order(self.window.files))
        others = each_attempt(selected(ordered, TABLES[self.window.table], [*columns, *helpers]).collect().cast(failed))
        others = attempts.merge_attempts(others) if is_retried else others
        others = (others if where is None else others.filter(where)).drop(set(helpers) - set(rows.columns))
        # As literals on both sides, empty columns take no memory when they are joined.
        others = others.with_columns(pl.lit(None, each.dtype).alias(each.name) for each in others if not each.count())
        return pl.concat([rows, others], how="diagonal_relaxed")

    def _resolution(self) -> tuple[Positions | None, pl.DataFrame]:
        if not self.entry:
            return None, pl.DataFrame()
        try:
            return _decoded(self.cache.get(self.entry))
        except FileNotFoundError:
            return _decoded(_encoded(resolve([self.window], self.around, self.copy_groups, self.most_rows)[0]))


def day_slices(timeline: Timeline, copy_groups: dict[int, int], cache: Cache, most_rows: int) -> list[DaySlice]:
    """In order. Only the days whose parts, or whose neighbours' parts, have changed are looked into."""
    saved: dict[str, Any] = {}
    with suppress(FileNotFoundError):
        saved = json.loads(cache.get(_INDEX))
    index: dict[str, Any] = {}
    days: dict[str, DaySlice] = {}
    for each in timeline.days:
        whole, around = timeline.on(each), timeline.on(each, timedelta(days=timeline.table in GAPS))
        bounds = [whole.start, whole.end]
        if whole.rows > most_rows:
            name = digest(whole.key, most_rows)
            index[name] = saved[name] if name in saved else whole.cuts(most_rows)
            bounds[1:1] = (whole.start + timedelta(seconds=cut) for cut in index[name])
        for window in starmap(timeline.between, pairwise(bounds)) if len(bounds) > 2 else [whole]:
            groups = {file: copy_groups[file] for file in window.files if file in copy_groups}
            name = digest(window.key, around.key, groups, STAGE_VERSIONS["ingest"])
            days[name] = DaySlice(each, whole.start, window, around, groups, cache, most_rows)
    index |= {name: saved[name] for name in days if name in saved}

    missing = {name: day for name, day in days.items() if name not in index}
    with local_workers(_SECONDS_PER_ROW * sum(day.rows for day in missing.values())) as pool:
        tasks = []
        for some in _batches(missing, min(most_rows, _ROWS_AT_ONCE)):
            around = timeline.between(days[some[0]].around.start, days[some[-1]].around.end)
            tasks.append(pool.submit(_look_into, {name: days[name] for name in some}, around, most_rows))
        index |= {name: found for task in tasks for name, found in task.result().items()}
    if index.keys() != saved.keys():
        cache.put(_INDEX, json.dumps(index, sort_keys=True).encode())
        cache.keep_only({_INDEX, *days})
    return [
        replace(day, key=found["key"], entry=found["entry"], repeats=RepeatCounts.from_json(found["repeats"]))
        for day, found in zip(days.values(), map(index.__getitem__, days), strict=True)
    ]


def _batches(days: dict[str, DaySlice], most_rows: int) -> Iterator[list[str]]:
    """The names of days or slices that follow each other."""
    batch: list[str] = []
    rows = 0
    for name, day in days.items():
        if batch and (days[batch[-1]].end != day.start or rows + day.rows > most_rows):
            yield batch
            batch, rows = [], 0
        batch.append(name)
        rows += day.rows
    if batch:
        yield batch


def _look_into(days: dict[str, DaySlice], around: Window, most_rows: int) -> dict[str, dict[str, Any]]:
    # Linking takes in whole rows, and all of them, so it has fewer at once.
    first, *_ = days.values()
    is_linked = has_links(first.window.read(["position", LINK]).columns)
    saved: dict[str, dict[str, Any]] = {}
    for names in _batches(days, _LINKED_ROWS_AT_ONCE) if is_linked else [list(days)]:
        groups = {file: group for name in names for file, group in days[name].copy_groups.items()}
        found = resolve(
            [days[name].window for name in names],
            around.narrowed(days[names[0]].around.start, days[names[-1]].around.end),
            groups,
            most_rows,
        )
        saved |= {name: _saved(name, days[name], each) for name, each in zip(names, found, strict=True)}
    return saved


def _saved(name: str, day: DaySlice, found: Resolution) -> dict[str, Any]:
    """Caches what was found, and returns the fields that the day gains."""
    hasher = xxhash.xxh3_128(found.left_out.tobytes())
    if len(found.added):
        # Which rows are one request follows from their content.
        hasher.update(found.added.select("#content", "file", "line").cast(pl.UInt64).to_numpy().tobytes())
    if len(found.left_out):
        day.cache.put(name, _encoded(found))
    key = digest(day.window.key, hasher.hexdigest(), STAGE_VERSIONS["ingest"])
    return {"key": key, "entry": name if len(found.left_out) else "", "repeats": found.counts.to_json()}


def _encoded(found: Resolution) -> bytes:
    """The number of positions, the positions, and then any rows in Arrow's format."""
    file = BytesIO()
    file.write(np.array([len(found.left_out)], "<u4").tobytes() + found.left_out.astype("<u4").tobytes())
    if len(found.added):
        without_empty_columns(found.added.drop("#content")).write_ipc_stream(file, compression="lz4")
    return file.getvalue()


def _decoded(data: bytes) -> tuple[Positions, pl.DataFrame]:
    positions = np.frombuffer(data, "<u4", int.from_bytes(data[:4], "little"), offset=4)
    rest = data[4 + positions.nbytes :]
    return positions, pl.read_ipc_stream(rest) if rest else pl.DataFrame()
