"""Requests, events and exposures a day at a time, with repeats dropped and attempts merged.

Few rows have repeats. Those are found once and cached, and all others are read straight from their parts.
"""

import json
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import date, datetime, timedelta
from io import BytesIO
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import xxhash

from pipeline.store import attempts, repeats
from pipeline.store.arrange import Positions
from pipeline.store.blobs import Blobs
from pipeline.store.cache import Cache, digest
from pipeline.store.key_sets import common, may_repeat
from pipeline.store.linking import MARGIN
from pipeline.store.parts import row_order, selected
from pipeline.store.records import Contents
from pipeline.store.repeats import REQUEST, RepeatCounts
from pipeline.store.timeline import Timeline, Window
from pipeline.tables import LINK, TABLES
from pipeline.version import STAGE_VERSIONS
from pipeline.workers import MOST_THREADS, cores

_INDEX = "index"


@dataclass(frozen=True)
class Day:
    """One day of a table. It needs no catalog, so it can go to another machine."""

    date: date
    window: Window
    around: Window  # with the days on either side, where its rows may have repeats or retries
    copy_groups: dict[int, int]
    cache: Cache
    key: str = ""  # changes only when what `read` gives may have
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
        """The rows that count: part after part, each sorted by user, and then the few that had repeats or retries.

        Columns are named as for `Window.read`. `each_attempt` is applied before attempts are merged, as prices must be,
        and the columns that it adds are kept. `where` may look at ids. `failed_usd` is null unless there was a retry.
        """
        table = TABLES[self.window.table]
        failed = {attempts.FAILED_USD: pl.Float64} if attempts.FAILED_USD in columns else {}
        positions, resolved = self._resolved()
        rows = each_attempt(self.window.read(columns, where, without=positions).cast(failed))
        if resolved.is_empty():
            return rows
        helpers = [*(() if where is None else where.meta.root_names())]
        helpers += [REQUEST, *attempts.NEEDED] if table.name == "requests" else []
        # Only a first attempt needs a place in this day's order, and that is always of this day.
        own_file = pl.when(pl.col("file").is_in(self.window.files)).then("file")
        ordered = resolved.lazy().with_columns(own_file).with_columns(row_order(self.window.files))
        others = each_attempt(selected(ordered, table, [*columns, *helpers]).collect().cast(failed))
        if table.name == "requests":
            is_retried = pl.col(REQUEST).is_duplicated() & pl.col(REQUEST).is_not_null()
            others = pl.concat([others.filter(~is_retried), attempts.merge_attempts(others.filter(is_retried))])
        others = (others if where is None else others.filter(where)).drop(set(helpers) - set(rows.columns))
        return pl.concat([rows, others], how="diagonal_relaxed")

    @property
    def entry(self) -> str:
        """The name in the cache of what `resolve` found."""
        return digest(self.window.key, self.around.key, self.copy_groups, STAGE_VERSIONS["ingest"])

    def resolve(self) -> "Day":
        """Finds the repeats and retries, and caches them. Returns the day with its `key` and its counts."""
        positions, rows, counts = _resolve(self)
        # The positions to leave out go in the same table as the rows that take their place.
        both = pl.concat([pl.DataFrame({"position": positions}), rows], how="diagonal")
        file = BytesIO()
        both.write_ipc(file, compression="lz4")
        self.cache.put(self.entry, file.getbuffer())
        found = xxhash.xxh3_128_hexdigest(both.select(repeats.row_hash(both.schema, both.columns)).to_numpy().tobytes())
        return replace(self, key=digest(self.window.key, found, STAGE_VERSIONS["ingest"]), repeats=counts)

    def _resolved(self) -> tuple[Positions, pl.DataFrame]:
        try:
            both = pl.read_ipc(self.cache.get(self.entry))
        except FileNotFoundError:
            return _resolve(self)[:2]
        positions = both["position"].drop_nulls().to_numpy()
        return positions, both.slice(len(positions)).drop("position")


def days_of(blobs: Blobs, table: str, contents: Contents, zone: ZoneInfo, cache: Cache) -> list[Day]:
    """The days that hold rows. Only those whose parts, or whose neighbours' parts, have changed are looked into."""
    timeline, groups = Timeline(blobs, table, contents, zone), contents.copy_groups()
    days = []
    for each in timeline.days:
        window, around = timeline.on(each), timeline.on(each, timedelta(days=table in repeats.GAPS))
        days.append(Day(each, window, around, {file: groups[file] for file in window.files if file in groups}, cache))
    index = {}
    with suppress(FileNotFoundError):
        index = json.loads(cache.get(_INDEX))
    entries = [day.entry for day in days]
    if set(entries) != index.keys():
        with ThreadPoolExecutor(cores(MOST_THREADS)) as pool:
            new = pool.map(Day.resolve, [day for day, entry in zip(days, entries, strict=True) if entry not in index])
            index |= {day.entry: [day.key, day.repeats.to_json()] for day in new}
        cache.put(_INDEX, json.dumps({entry: index[entry] for entry in entries}).encode())
        cache.keep_only({_INDEX, *entries})
    found = (index[entry] for entry in entries)
    return [
        replace(day, key=key, repeats=RepeatCounts.from_json(counts))
        for day, (key, counts) in zip(days, found, strict=True)
    ]


def _resolve(day: Day) -> tuple[Positions, pl.DataFrame, RepeatCounts]:
    """The positions of the day's rows that may have repeats or retries, and the rows that count in their place."""
    table, is_own = TABLES[day.window.table], pl.col("time").is_between(day.start, day.end, closed="left")
    neighbours = [_part_of(day.around, day.around.start, day.start), _part_of(day.around, day.end, day.around.end)]
    windows = [replace(day.window, files=day.around.files), *neighbours]
    positions = _suspects(day, neighbours)
    if not len(positions[0]):
        return positions[0], pl.DataFrame(), RepeatCounts()
    rows = pl.concat(
        [
            window.read(["*", "file", "line", "order"], only=some)
            for window, some in zip(windows, positions, strict=True)
            if len(some)
        ],
        how="diagonal_relaxed",
    )
    rows, linked = repeats.with_links_followed(rows, table, is_own)
    rows = repeats.marked(rows, table, day.copy_groups)
    counts, rows = RepeatCounts.total([linked, repeats.counted(rows, is_own)]), rows.filter("#counts")
    if table.name == "requests":  # a request belongs to the day of its first attempt
        began = pl.col("time").sort_by("attempt").first().over(REQUEST).is_between(day.start, day.end, closed="left")
        rows = rows.filter(pl.col(REQUEST).is_null() | began).with_columns(pl.col(REQUEST).rank("dense"))
    else:
        rows = rows.filter(is_own).drop(REQUEST, strict=False)
    return positions[0], rows.drop("#content", "#group", "#counts", "order"), counts


def _suspects(day: Day, neighbours: list[Window]) -> list[Positions]:
    """The positions, in the day and in each neighbour, of the rows that may be the same as another or its retry."""
    table, time = TABLES[day.window.table], pl.col("time")
    ids, gap = repeats.id_columns(table)[:1], repeats.GAPS.get(table.name, timedelta())
    columns = [*ids, "position", "time", LINK]
    own = day.window.read([*columns, *(["file"] if day.copy_groups else [])])
    theirs = [window.read(columns) for window in neighbours]
    if any(repeats.has_links(rows.columns) for rows in (own, *theirs)):  # any row may turn out to belong with another
        is_near = time.is_between(day.start - gap - MARGIN, day.end + gap + MARGIN)
        return [rows["position"].filter(rows.select(is_near).to_series()).to_numpy() for rows in (own, *theirs)]
    found = [own.clear()]
    if day.copy_groups:
        found.append(own.filter(~repeats.has_id(ids), pl.col("file").is_in(list(day.copy_groups))))
    beyond = [np.empty(0, np.uint32) for _ in neighbours]
    if ids and len(own := own.drop_nulls(ids)):
        key, shared = pl.col(ids[0]), []
        for place, midnight in enumerate((day.start, day.end)):
            near = key.filter(time.is_between(midnight - gap, midnight + gap)).drop_nulls()
            shared.append(common(*(rows.select(near).to_series().to_numpy() for rows in (own, theirs[place]))))
            if len(shared[-1]):
                is_shared = key.is_in(pl.Series(shared[-1]).implode())
                beyond[place] = theirs[place].select(pl.col("position").filter(is_shared)).to_series().to_numpy()
        found.append(own.filter(may_repeat(own[ids[0]].to_numpy(), np.concatenate(shared))))
    return [pl.concat(found)["position"].sort().to_numpy(), *beyond]


def _part_of(window: Window, start: datetime, end: datetime) -> Window:
    parts = tuple(part for part in window.parts if part.first and part.last and part.first < end and part.last >= start)
    return replace(window, start=start, end=end, parts=parts)
