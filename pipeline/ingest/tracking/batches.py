"""Storing a file's batches, and keeping its record up to date."""

from collections import Counter
from dataclasses import astuple, replace
from datetime import UTC, datetime, timedelta
from typing import cast

import polars as pl

from pipeline.ingest.batch import Batch
from pipeline.store.arrange import time_span
from pipeline.store.change import Change
from pipeline.store.records import FileRecord
from pipeline.store.status import EXAMPLES

# A source whose time zone is set wrong is at most this far ahead, and is alive. A row beyond that shows nothing.
_MOST_CLOCK_ERROR = timedelta(hours=14)


def take_batch(change: Change, record: FileRecord, batch: Batch) -> FileRecord:
    """Adds the rows to the change, and returns the record with them counted."""
    rows, without_id = change.admitted(batch.rows), 0
    if len(rows):
        change.add_rows(rows, file=record.id)
        without_id = min(sum(rows[name].null_count() for name in change.table.key), len(rows))
        if change.table.timed:
            record = _with_times(record, rows["time"])
    return replace(
        record,
        resume=list(astuple(batch.position)) if batch.position else None,
        waiting=batch.waiting,
        due=min(filter(None, (record.due, batch.due)), default=None),
        rows_read=record.rows_read + batch.rows_read,
        rows_stored=record.rows_stored + len(rows),
        rows_without_id=record.rows_without_id + (without_id if change.table.key else len(rows)),
        rows_removed=record.rows_removed + len(batch.rows) - len(rows),
        rows_set_aside=record.rows_set_aside + len(batch.rejected),
        rows_passed_over=record.rows_passed_over + max(batch.rows_read - len(batch.rows) - len(batch.rejected), 0),
        set_aside=_with_examples(record.set_aside, batch.rejected),
        passed_over=_added(record.passed_over, batch.passed_over),
        not_understood=_added(record.not_understood, batch.not_understood),
    )


def _with_times(record: FileRecord, times: pl.Series) -> FileRecord:
    now, (first, last) = datetime.now(UTC), time_span(times)
    newest: datetime | None = last
    if last > now:
        plausible = cast(datetime | None, times.filter(times <= now + _MOST_CLOCK_ERROR).max())
        newest = plausible and min(plausible, now)
    return replace(
        record,
        first=min(first, record.first or first),
        last=max(last, record.last or last),
        newest=max(filter(None, (record.newest, newest)), default=None),
    )


def _with_examples(examples: list[tuple[int, str]], rejected: pl.DataFrame) -> list[tuple[int, str]]:
    if rejected.is_empty():
        return examples
    return examples + rejected.sort("line").select("line", "reason").head(EXAMPLES - len(examples)).rows()


def _added(counts: dict[str, int], more: Counter[str]) -> dict[str, int]:
    return dict(more + Counter(counts)) if more else counts
