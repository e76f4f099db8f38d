"""Turning batches of rows into parts of a good size, in bounded memory."""

import threading
from collections import defaultdict
from collections.abc import Collection, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import date
from zoneinfo import ZoneInfo

import polars as pl

from pipeline.store import arrange
from pipeline.store.blobs import Blobs
from pipeline.store.layout import new_part_key
from pipeline.store.parts import scan_part, write_part
from pipeline.store.records import Part
from pipeline.tables import Table

# Fewer rows than this wait in memory for more of their day, and such parts are merged once a day has too many.
SMALL_PART = 100_000
MOST_SMALL_PARTS = 4
MOST_HELD_ROWS = 1_000_000
_SMALL_BATCH = 20_000  # rows, which are sorted into days together with others
_ROW_BYTES = 150  # a larger row, such as a run with its scores, counts as several
_DAYS_AT_ONCE = 4


class PartWriter:
    """Safe across threads."""

    def __init__(self, blobs: Blobs, table: Table, zone: ZoneInfo, revision: int) -> None:
        self.keys: list[str] = []  # of every part begun
        self._blobs = blobs
        self._table = table
        self._zone = zone
        self._revision = revision
        self._lock = threading.Lock()
        self._arrived: list[pl.DataFrame] = []  # small batches, sorted into days together
        self._arrived_rows = 0
        self._held: dict[date | None, list[pl.DataFrame]] = defaultdict(list)
        self._held_rows = 0
        self._written: list[Part] = []
        self._disk = ThreadPoolExecutor(2)  # waits for the disk while the cores go on
        self._persisting: list[Future[None]] = []

    def add(self, rows: pl.DataFrame) -> None:
        if len(rows) >= _SMALL_BATCH:
            self._sort_into_days([rows])
        elif len(rows):
            with self._lock:
                self._arrived.append(rows)
                self._arrived_rows += len(rows)
                batches = self._take_arrived() if self._arrived_rows >= SMALL_PART else []
            self._sort_into_days(batches)

    def rewrite(self, part: Part, rows: pl.DataFrame) -> Part:
        """A part that holds these rows of another, in their order."""
        return self._write(part.day, rows)

    def finish(self, stored: dict[str, Part], files: Collection[int]) -> dict[str, Part]:
        """The table's parts from now on: those stored and those added, with only the rows of `files`."""
        self._sort_into_days(self._take_arrived())
        days: dict[date | None, list[Part]] = {day: [] for day in self._held}
        for part in (*stored.values(), *self._written):
            if any(file in files for file in part.files):
                days.setdefault(part.day, []).append(part)
        with ThreadPoolExecutor(_DAYS_AT_ONCE) as pool:
            parts = [part for parts in pool.map(lambda day: self._tidy(day, days[day], files), days) for part in parts]
        self._held.clear()
        self._written, self._held_rows = [], 0
        return {part.key: part for part in parts}

    def persist(self, key: str) -> None:
        self._persisting.append(self._disk.submit(self._blobs.persist, key))

    def wait_until_durable(self) -> None:
        for persisting in self._persisting:
            persisting.result()

    def close(self) -> None:
        self._disk.shutdown(wait=False, cancel_futures=True)

    def _take_arrived(self) -> list[pl.DataFrame]:
        batches, self._arrived, self._arrived_rows = self._arrived, [], 0
        return batches

    def _sort_into_days(self, batches: list[pl.DataFrame]) -> None:
        if not batches:
            return
        for day, rows in arrange.split_by_day(arrange.with_keys(_joined(batches), self._table), self._zone):
            if len(rows) >= SMALL_PART:
                self._written.append(self._write(day, rows))
            else:
                self._hold(day, rows)

    def _hold(self, day: date | None, rows: pl.DataFrame) -> None:
        with self._lock:
            self._held[day].append(rows)
            self._held_rows += _weight(rows)
            if self._held_rows <= MOST_HELD_ROWS:
                return
            day = max(self._held, key=lambda day: sum(map(len, self._held[day])))
            pieces = self._held.pop(day)
            self._held_rows -= sum(map(_weight, pieces))
        self._written.append(self._merge(day, pieces))

    def _tidy(self, day: date | None, parts: list[Part], files: Collection[int]) -> list[Part]:
        """Writes what is held for a day, with the parts that must lose rows or are too many for their size."""
        held = [rows for piece in self._held.get(day, []) if len(rows := _only_of(files, piece))]
        outdated = {part.key for part in parts if any(file not in files for file in part.files)}
        small = {part.key for part in parts if part.rows < SMALL_PART}
        redone = outdated | small if len(small) + bool(held) > MOST_SMALL_PARTS else outdated
        kept = [part for part in parts if part.key not in redone]
        pieces = (self._reread(part, files) for part in parts if part.key in redone)
        return kept + [self._merge(day, group) for group in _grouped(held, pieces)]

    def _reread(self, part: Part, files: Collection[int]) -> pl.DataFrame:
        return _only_of(files, scan_part(self._blobs, part).collect())

    def _merge(self, day: date | None, pieces: list[pl.DataFrame]) -> Part:
        rows = _joined(pieces)
        return self._write(day, rows.sort("file", "line", maintain_order=True) if len(pieces) > 1 else rows)

    def _write(self, day: date | None, rows: pl.DataFrame) -> Part:
        key = new_part_key(self._table.name, day, self._revision)
        self.keys.append(key)
        checksum = write_part(self._blobs, key, arrange.without_empty_columns(rows))
        self.persist(key)
        first, last = arrange.time_span(rows["time"]) if day else (None, None)
        file = rows["file"]
        files = [file[0]] if file.min() == file.max() else file.unique().sort().to_list()
        return Part(key, day, first, last, len(rows), files, checksum)


def _weight(rows: pl.DataFrame) -> int:
    return max(len(rows), int(rows.estimated_size()) // _ROW_BYTES)


def _joined(frames: list[pl.DataFrame]) -> pl.DataFrame:
    return frames[0] if len(frames) == 1 else pl.concat(frames, how="diagonal_relaxed").rechunk()


def _only_of(files: Collection[int], rows: pl.DataFrame) -> pl.DataFrame:
    dropped = [file for file in rows["file"].unique() if file not in files]
    return rows.filter(~pl.col("file").is_in(dropped)) if dropped else rows


def _grouped(first: list[pl.DataFrame], more: Iterator[pl.DataFrame]) -> Iterator[list[pl.DataFrame]]:
    group = list(first)
    for piece in more:
        if group and sum(map(len, group)) + len(piece) > MOST_HELD_ROWS:
            yield group
            group = []
        group.append(piece)
    if group:
        yield group
