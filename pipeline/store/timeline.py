"""Requests and events, a stretch of time at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from functools import cached_property
from zoneinfo import ZoneInfo

import polars as pl
import xxhash

from pipeline.store.blobs import Blobs
from pipeline.store.parts import ORIGIN, chosen_columns, damage_explained, row_order, scan_each, stacked
from pipeline.store.records import Contents, Part
from pipeline.tables import TABLES


@dataclass(frozen=True)
class Window:
    """The rows from `start` up to, but without, `end`. It needs no catalog, so it can go to another machine."""

    blobs: Blobs
    table: str
    start: datetime
    end: datetime
    parts: tuple[Part, ...]
    files: tuple[int, ...]  # those that gave the parts' rows, in name order

    @property
    def key(self) -> str:
        """Changes only with the bounds, the parts that overlap them, and the order among those parts' files."""
        identity = (self.start.timestamp(), self.end.timestamp(), [part.key for part in self.parts], self.files)
        return xxhash.xxh3_128_hexdigest(repr(identity).encode())

    @property
    def rows(self) -> int:
        """An upper bound."""
        return sum(part.rows for part in self.parts)

    def read(self, columns: Sequence[str] | None = None, where: pl.Expr | None = None) -> pl.DataFrame:
        """Part after part, each sorted by user. Rows that share a key are not merged: the highest `order` wins.

        `order` compares only within this window. `file` and `line` come only if named, and a name that ends with a
        dot, such as `segment.`, stands for every column that begins with it.
        """
        table = TABLES[self.table]
        needed = columns and {*columns, "time", *ORIGIN, *(() if where is None else where.meta.root_names())}
        with damage_explained(self.blobs, table):
            scans = scan_each(self.blobs, table, self.parts, needed or None)
            scans = list(map(self._within, self.parts, scans)) or [stacked([], table).with_columns(row_order([]))]
            schemas = [scan.collect_schema() for scan in scans]
            families = {name: dtype for schema in schemas for name, dtype in schema.items() if name != "order"}
            names = chosen_columns(table, families, columns) + (["order"] if columns is None else [])
            frames = []
            for scan, schema in zip(scans, schemas, strict=True):
                absent = (pl.lit(None, dtype).alias(name) for name, dtype in families.items() if name not in schema)
                rows = scan.with_columns(absent)
                frames.append((rows if where is None else rows.filter(where)).select(names).collect())
            return pl.concat(frames, rechunk=False)

    def user_ids(self) -> pl.DataFrame:
        """`user_key` and `user_id` of every user in the parts, whether or not their rows are within the bounds."""
        table, names, key = TABLES[self.table], ["user_key", "user_id"], pl.col("user_key")
        with damage_explained(self.blobs, table):
            # Part by part, since a window may be a whole period.
            scans = (scan for part in self.parts for scan in scan_each(self.blobs, table, [part], [*names, "line"]))
            firsts = [scan.select(names).filter(key.ne_missing(key.shift())).collect().lazy() for scan in scans]
            return stacked(firsts, table).select(names).drop_nulls().unique("user_key", maintain_order=True).collect()

    def _within(self, part: Part, rows: pl.LazyFrame) -> pl.LazyFrame:
        rows = rows.with_columns(row_order(self.files, part.files))
        first, last = _span(part)
        if first < self.start:
            rows = rows.filter(pl.col("time") >= self.start)
        return rows.filter(pl.col("time") < self.end) if last >= self.end else rows


class Timeline:
    """A table as it stood when this was made."""

    def __init__(self, blobs: Blobs, table: str, contents: Contents, zone: ZoneInfo) -> None:
        self._blobs = blobs
        self._table = table
        self._zone = zone
        self._parts = sorted(contents.parts.values(), key=lambda part: (_span(part), part.key))
        self._ranks = {file: rank for rank, file in enumerate(contents.file_order())}
        self.first: datetime | None = min((_span(part)[0] for part in self._parts), default=None)
        self.last: datetime | None = max((_span(part)[1] for part in self._parts), default=None)

    @cached_property
    def days(self) -> list[date]:
        """The dates that hold rows, in order. A part that was stored under another time zone may touch several."""
        days: set[date] = set()
        for part in self._parts:
            first, last = (moment.astimezone(self._zone).date() for moment in _span(part))
            days.update(first + timedelta(offset) for offset in range((last - first).days + 1))
        return sorted(days)

    def between(self, start: datetime, end: datetime) -> Window:
        parts = tuple(part for part in self._parts if (span := _span(part))[0] < end and span[1] >= start)
        files = sorted({file for part in parts for file in part.files}, key=self._ranks.__getitem__)
        return Window(self._blobs, self._table, start, end, parts, tuple(files))

    def ordered(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Adds an `order` that compares across windows to rows that have `file` and `line`."""
        return rows.with_columns(row_order(list(self._ranks)))


def _span(part: Part) -> tuple[datetime, datetime]:
    assert part.first and part.last, "only tables with times have timelines"
    return part.first, part.last
