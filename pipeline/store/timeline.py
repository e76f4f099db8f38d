"""A table's rows as they are stored, a stretch of time at a time."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time, timedelta
from functools import cached_property
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from pipeline.store.arrange import Positions
from pipeline.store.blobs import Blobs
from pipeline.store.cache import digest
from pipeline.store.parts import ORIGIN, concatenated, for_each_part, row_order, scan_part, selected
from pipeline.store.records import Contents, Part
from pipeline.tables import TABLES

_SECOND = 1_000_000


@dataclass(frozen=True)
class Window:
    """The rows from `start` up to, but without, `end`. It needs no catalog, so it can go to another machine."""

    blobs: Blobs
    table: str
    start: datetime
    end: datetime
    parts: tuple[Part, ...]
    files: tuple[int, ...]  # those that gave the parts' rows, in order of precedence

    @property
    def key(self) -> str:
        """Changes only with the bounds, the parts that overlap them, and the order among those parts' files."""
        return digest(self.start.timestamp(), self.end.timestamp(), [part.key for part in self.parts], self.files)

    @property
    def rows(self) -> int:
        """An upper bound."""
        return sum(part.rows for part in self.parts)

    def read(
        self,
        columns: Sequence[str] = ("*", "order"),
        where: pl.Expr | None = None,
        *,
        only: Positions | None = None,
        without: Positions | None = None,
    ) -> pl.DataFrame:
        """Part after part, each sorted by user, and with all repeats. `Day.read` gives the rows that count.

        `order` compares only within this window. `file`, `line` and `position` come only if named. A position is a
        row's place among those of the window's parts, by which `only` picks rows and `without` drops them. A name that
        ends with a dot, such as `segment.`, stands for every column that begins with it, and `*` for all the table's.
        """
        looked_at = () if where is None else where.meta.root_names()
        picked, dropped = self._by_part(only), self._by_part(without)
        ordered = ["line", "file"] if "order" in columns else []
        needed, starts = {*columns, *looked_at, *ordered, "time"}, self._starts

        def scan(place: int) -> pl.LazyFrame:
            part = self.parts[place]
            rows = scan_part(self.blobs, part, needed, picked[place] if picked else None)
            if "position" in columns:
                assert only is None
                rows = rows.with_row_index("position", int(starts[place]))
            if dropped and len(dropped[place]):
                is_kept = np.ones(part.rows, bool)
                is_kept[dropped[place]] = False
                rows = rows.filter(pl.Series(is_kept))
            return self._within(part, rows.with_columns(row_order(self.files, part.files)) if ordered else rows)

        scans = for_each_part(self.blobs, scan, range(len(self.parts)))
        whole = (
            concatenated(scans) if scans else pl.LazyFrame(schema={**ORIGIN, "order": pl.UInt64, "position": pl.UInt32})
        )
        rows = selected(whole, TABLES[self.table], [*columns, *looked_at])
        if where is not None:
            rows = selected(rows.filter(where), TABLES[self.table], columns)
        return rows.collect(engine="in-memory")

    def user_ids(self, where: pl.Expr | None = None) -> pl.DataFrame:
        """`user_key` and `user_id` of every user in the parts, whether or not their rows are within the bounds."""
        table, names, key = TABLES[self.table], ["user_key", "user_id"], pl.col("user_key")
        # Part by part, since a window may be a whole period.
        scans = (selected(scan_part(self.blobs, part, [*names, "line"]), table, names) for part in self.parts)
        distinct = (scan.filter(key.ne_missing(key.shift())) for scan in scans)
        firsts = [(each if where is None else each.filter(where)).collect().lazy() for each in distinct]
        return (
            selected(concatenated(firsts), table, names).drop_nulls().unique("user_key", maintain_order=True).collect()
        )

    def cuts(self, most_rows: int) -> list[int]:
        """The seconds after the start at which to cut, so that no slice has more rows, unless one second has."""
        start, seconds = int(self.start.timestamp()) * _SECOND, int((self.end - self.start).total_seconds())
        counts = np.zeros(seconds, np.int64)
        for piece in self.pieces(most_rows):
            times = piece.read(["time"])["time"].to_physical().to_numpy()
            counts += np.bincount((times - start) // _SECOND, minlength=seconds)
        cuts, before, reached = [], 0, counts.cumsum()
        while reached[-1] - before > most_rows:
            first, too_far = np.searchsorted(reached, [before, before + most_rows], side="right")
            cuts.append(int(max(too_far, first + 1)))
            before = reached[cuts[-1] - 1]
        return cuts if before < reached[-1] else cuts[:-1]

    def pieces(self, most_rows: int) -> Iterator["Window"]:
        """With the same bounds, and a few of the parts in each."""
        parts: list[Part] = []
        for part in self.parts:
            if parts and sum(each.rows for each in parts) + part.rows > most_rows:
                yield replace(self, parts=tuple(parts))
                parts = []
            parts.append(part)
        if parts:
            yield replace(self, parts=tuple(parts))

    def narrowed(self, start: datetime, end: datetime) -> "Window":
        """It keeps the files, so that `order` compares with that of this window."""
        start, end = max(start, self.start), min(end, self.end)
        parts = (part for part in self.parts if _span(part)[0] < end and _span(part)[1] >= start)
        return replace(self, start=start, end=end, parts=tuple(parts) if start < end else ())

    def positions_in(self, other: "Window", positions: Positions) -> Positions:
        """Where the rows at some ascending positions are in a window that has their parts too."""
        starts = {part.key: start for part, start in zip(other.parts, other._starts, strict=False)}
        shares = zip(self.parts, self._by_part(positions) or (), strict=True)
        return np.concatenate([positions[:0], *(share + starts[part.key] for part, share in shares if len(share))])

    @property
    def _starts(self) -> Positions:
        return np.cumsum([0, *(part.rows for part in self.parts)], dtype=np.uint32)

    def _by_part(self, positions: Positions | None) -> list[Positions] | None:
        """Ascending positions in this window as positions in each of its parts."""
        if positions is None or not self.parts:
            return None
        starts = self._starts
        shares = np.split(positions, np.searchsorted(positions, starts[1:-1]))
        return [share - start for share, start in zip(shares, starts, strict=False)]

    def _within(self, part: Part, rows: pl.LazyFrame) -> pl.LazyFrame:
        """Other rows are let go of at once, since a slice of a large day may take a little from each of many parts."""
        first, last = _span(part)
        if self.start <= first and last < self.end:
            return rows
        return rows.filter(pl.col("time").is_between(self.start, self.end, "left")).collect(engine="in-memory").lazy()


class Timeline:
    """A table that has times, as it stood when this was made."""

    def __init__(self, blobs: Blobs, table: str, contents: Contents, zone: ZoneInfo) -> None:
        self._blobs = blobs
        self.table = table
        self._zone = zone
        self._parts = sorted(contents.parts.values(), key=lambda part: (_span(part), part.key))
        self._ranks = {file: rank for rank, file in enumerate(contents.file_order())}
        self.first: datetime | None = min((_span(part)[0] for part in self._parts), default=None)
        self.last: datetime | None = max((_span(part)[1] for part in self._parts), default=None)

    @property
    def days(self) -> list[date]:
        """The dates that hold rows, in order."""
        return sorted(self._places_by_day)

    def on(self, day: date, margin: timedelta = timedelta()) -> Window:
        """One day, and so much of the days on either side."""
        start, end = (datetime.combine(each, time(), self._zone).astimezone(UTC) for each in (day, day + timedelta(1)))
        near = {place for offset in (-1, 0, 1) for place in self._places_by_day.get(day + timedelta(offset), ())}
        return self._window([self._parts[place] for place in sorted(near)], start - margin, end + margin)

    def between(self, start: datetime, end: datetime) -> Window:
        return self._window(self._parts, start, end)

    @cached_property
    def _places_by_day(self) -> dict[date, list[int]]:
        """A part that was stored under another time zone may touch several days."""
        places = defaultdict(list)
        for place, part in enumerate(self._parts):
            first, last = (moment.astimezone(self._zone).date() for moment in _span(part))
            for offset in range((last - first).days + 1):
                places[first + timedelta(offset)].append(place)
        return dict(places)

    def _window(self, candidates: list[Part], start: datetime, end: datetime) -> Window:
        parts = tuple(part for part in candidates if (span := _span(part))[0] < end and span[1] >= start)
        files = sorted({file for part in parts for file in part.files}, key=self._ranks.__getitem__)
        return Window(self._blobs, self.table, start, end, parts, tuple(files))


def _span(part: Part) -> tuple[datetime, datetime]:
    assert part.first and part.last, "only tables with times have timelines"
    return part.first, part.last
