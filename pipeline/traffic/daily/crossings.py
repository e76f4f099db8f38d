"""Ids that occur on two neighbouring days: a retry after midnight, a redelivered row, a long run.

Days are reduced one by one, so these few are found first and merged across days. An id that stays away for
a whole day of the project's calendar, and for at least 24 hours, comes back as a new one.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from dataclasses import dataclass

import numpy as np
import polars as pl
import xxhash

from pipeline.store.cache import Cache
from pipeline.store.timeline import Timeline, Window
from pipeline.traffic.arrays import Array, common, distinct, starts_of
from pipeline.traffic.daily.merging import Merge, has_key
from pipeline.traffic.packing import pack, unpack
from pipeline.traffic.shelf import Shelf
from pipeline.traffic.times import DAY, Span, moment

_NO_KEYS = np.empty(0, np.uint64)
_PAIRS_PER_TASK = 8  # within a task, a day that is in two pairs is read once


@dataclass(frozen=True)
class Crossing:
    """What one day must know of its neighbours."""

    keys: Array  # ids whose rows are replaced by `rows`
    rows: pl.DataFrame  # merged across days, and belonging to this one
    runs: Array  # runs that go on elsewhere

    def __repr__(self) -> str:
        """For cache keys. A day whose neighbour grew is redone only if this changed."""
        rows = self.rows.write_ndjson().encode()
        return xxhash.xxh3_128_hexdigest(b"\n".join([self.keys.tobytes(), rows, self.runs.tobytes()]))


def find_crossings(
    timeline: Timeline, days: list[Span], key: str, columns: list[str], merge: Merge, shelf: Shelf, pool: Executor
) -> dict[Span, Crossing]:
    def window(start: int, end: int) -> Window:
        return timeline.between(moment(start), moment(end))

    pairs = list(_neighbours(days))
    entries = [shelf.entry("crossing", key, columns, pair, window(pair[0].start, pair[1].end).key) for pair in pairs]
    missing = [
        (window(before.start, before.end), window(after.start, after.end), entry)
        for (before, after), entry in zip(pairs, entries, strict=True)
        if not shelf.holds(entry)
    ]
    chains = [missing[start : start + _PAIRS_PER_TASK] for start in range(0, len(missing), _PAIRS_PER_TASK)]
    for task in [pool.submit(_find_shared, chain, key, columns, shelf.cache) for chain in chains]:
        task.result()

    shared: dict[Span, list[dict[str, Array]]] = defaultdict(list)
    frames = []
    for pair, entry in zip(pairs, entries, strict=True):
        found = unpack(shelf.cache.get(entry))
        frames += [found["rows"]] if "rows" in found else []
        for day in pair:
            shared[day].append(found)
    share_of = _merged(timeline, frames, key, merge)

    def gathered(day: Span, column: str) -> Array:
        return distinct(np.concatenate([_NO_KEYS, *(found.get(column, _NO_KEYS) for found in shared[day])]))

    return {day: Crossing(gathered(day, key), share_of(day), gathered(day, "run_key")) for day in days}


def _neighbours(days: list[Span]) -> Iterator[tuple[Span, Span]]:
    # The day after next is a neighbour too when the one between lost an hour to daylight saving.
    for index, day in enumerate(days):
        yield from ((day, later) for later in days[index + 1 : index + 3] if later.start - day.end < DAY)


def _find_shared(pairs: list[tuple[Window, Window, str]], key: str, columns: list[str], cache: Cache) -> None:
    key_columns = [key, "run_key"] if "run_key" in columns else [key]

    def keys_of(window: Window) -> dict[str, Array]:
        return {keys.name: _keys(keys) for keys in window.read(key_columns).select(key_columns)}

    held: dict[str, dict[str, Array]] = {}
    for before, after, entry in pairs:
        earlier, later = held.get(before.key) or keys_of(before), keys_of(after)
        held = {after.key: later}
        shared = {column: common(earlier[column], later[column]) for column in key_columns}
        found: dict[str, Array | pl.DataFrame] = dict(shared)
        if len(shared[key]):
            rows = [day.read([*columns, "file", "line"], where=has_key(key, shared[key])) for day in (before, after)]
            found["rows"] = pl.concat(rows, how="diagonal_relaxed").drop("order", strict=False)
        cache.put(entry, pack(found))


def _keys(keys: pl.Series) -> Array:
    # A run's requests mostly lie side by side, and dropping those first leaves far fewer to sort.
    values = keys.drop_nulls().to_numpy()
    return values.compress(starts_of(values))


def _merged(timeline: Timeline, frames: list[pl.DataFrame], key: str, merge: Merge) -> Callable[[Span], pl.DataFrame]:
    if not frames:
        return lambda _: pl.DataFrame()
    rows = timeline.ordered(pl.concat(frames, how="diagonal_relaxed"))
    merged = merge(rows).drop("order", "file", "line").sort("time", key)
    times = merged["time"].dt.epoch("us").to_numpy()

    def share_of(day: Span) -> pl.DataFrame:
        start, end = np.searchsorted(times, [day.start, day.end])
        return merged[int(start) : int(end)]

    return share_of
