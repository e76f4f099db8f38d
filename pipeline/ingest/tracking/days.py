"""The days of a database source, each of which is stored as one file is."""

from dataclasses import replace
from datetime import date, datetime
from zoneinfo import ZoneInfo

import polars as pl

from pipeline.ingest.batch import Batch
from pipeline.ingest.database.source import Fetched, Span
from pipeline.ingest.tracking.batches import take_batch
from pipeline.store.arrange import split_by_day
from pipeline.store.cache import digest
from pipeline.store.change import Change
from pipeline.store.records import FileRecord
from pipeline.store.repeats import row_hash

_UNDATED = "undated"


class DayReader:
    """Stores what one reading of a source gives. Rows without a time are one more day."""

    def __init__(self, change: Change, label: str, zone: ZoneInfo) -> None:
        self._change, self._label, self._zone = change, label, zone
        self._days: dict[date | None, FileRecord] = {}
        self._sums: dict[date | None, int] = {}

    def take(self, fetched: Fetched, span: Span | None) -> None:
        """Only the rows within the span, since the days around it have not come whole."""
        rows = self._by_day(fetched.batch.rows, span)
        rejected = self._by_day(fetched.batch.rejected.with_columns(time=fetched.rejected_times), span)
        for day in {**rows, **rejected}:
            good = rows.get(day, fetched.batch.rows.clear())
            bad = rejected.get(day, fetched.batch.rejected.clear())
            name = f"{self._label}/{day or _UNDATED}" if self._change.table.timed else self._label
            record = self._days.get(day) or FileRecord(self._change.new_file_id(), name, "database")
            # Numbered within the day, so that nothing depends on where the reading began.
            lines = pl.concat([good["line"], bad["line"]]).rank("ordinal").cast(pl.Int64) + record.rows_read
            good, bad = good.with_columns(line=lines.head(len(good))), bad.with_columns(line=lines.slice(len(good)))
            self._days[day] = take_batch(self._change, record, Batch(good, bad, len(lines)))
            self._sums[day] = (self._sums.get(day, 0) + _checksum(good)) % 2**64

    def replacing(
        self, stored: list[FileRecord], earliest: datetime | None, spans: list[Span | None], *, is_edited: bool
    ) -> list[FileRecord]:
        """The source's records from now on. `earliest` is the time of the database's oldest row, if it is known.

        Rows older than that were purged, and stay. So does a day that did not come back, unless the query was edited.
        A day that came back as it was is left as it is stored, which keeps what was worked out from it.
        """
        fresh = {_day_of(record): replace(record, digest=self._digest(day)) for day, record in self._days.items()}
        earliest = min(filter(None, (earliest, *(record.first for record in fresh.values()))), default=None)
        is_whole, kept = spans == [None], []
        for old in stored:
            new = fresh.get(_day_of(old))
            if new and not is_whole and _day_of(old) == _UNDATED and new.rows_read < old.rows_read:
                fresh[_UNDATED] = old  # a window holds only some of the rows whose time cannot be read
            elif new and (old.name, old.digest) == (new.name, new.digest) and not (old.gone and old.rows_replaced):
                fresh[_day_of(old)] = replace(old, state="present")
            elif old.gone and not is_edited:
                kept.append(old)
            elif old.last and (earliest is None or old.last < earliest):
                kept.append(replace(old, state="purged") if earliest else old)
            elif not (new or is_edited or (is_whole and old.last is None)):
                was_asked_for = any(_covers(span, old) for span in spans)
                kept.append(replace(old, state="purged") if was_asked_for else old)
            elif old.first and earliest and old.first < earliest:
                kept.append(self._purged_part(old, earliest))
        return [*kept, *fresh.values()]

    def _purged_part(self, old: FileRecord, earliest: datetime) -> FileRecord:
        """A purge that stopped within a day must not take that day's first rows from the store."""
        rest = self._change.split_off(old, FileRecord(self._change.new_file_id(), old.name, "database"), earliest)
        return replace(rest, state="purged", digest=digest(old.digest, earliest), rows_read=rest.rows_stored)

    def _digest(self, day: date | None) -> str:
        return digest(self._sums[day], self._days[day].rows_read)

    def _by_day(self, rows: pl.DataFrame, span: Span | None) -> dict[date | None, pl.DataFrame]:
        if not self._change.table.timed:
            return {None: rows} if len(rows) else {}
        if span:
            start, end = span
            time = pl.col("time")
            rows = rows.filter(time.is_between(start, end, closed="left") if end else (time >= start) | time.is_null())
        undated = rows.filter(pl.col("time").is_null())
        dated = rows.drop_nulls("time") if len(undated) else rows
        return dict(split_by_day(dated, self._zone) if len(dated) else ()) | ({None: undated} if len(undated) else {})


def _covers(span: Span | None, day: FileRecord) -> bool:
    start, end = span or (day.first, None)
    return bool(start and day.first and day.last and start <= day.first and (end is None or day.last < end))


def _day_of(record: FileRecord) -> str:
    return record.name.rpartition("/")[2]


def _checksum(rows: pl.DataFrame) -> int:
    """The same in any order of rows, and whether an empty column is there or not.

    Polars may hash otherwise after an upgrade, which only makes a day be stored once more.
    """
    return int(rows.select(row_hash(rows.schema, set(rows.columns) - {"line"}).hash().sum()).item())
