"""Storing a file's batches, and keeping its record up to date."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import numpy as np
import polars as pl

from pipeline.ingest.batch import Batch, stacked
from pipeline.store.records import FileRecord
from pipeline.store.repeats import has_id
from pipeline.store.staging import Staging
from pipeline.store.status import EXAMPLES
from pipeline.tables import Table

# A source whose time zone is set wrong is at most this far ahead, and is alive. A row beyond that shows nothing.
_MOST_CLOCK_ERROR = timedelta(hours=14)


class _Summary(NamedTuple):
    """Of the rows that one batch adds."""

    rows: int = 0
    without_id: int = 0
    first: datetime | None = None
    last: datetime | None = None
    newest: datetime | None = None


def take_batch(staging: Staging, record: FileRecord, batch: Batch) -> FileRecord:
    """Stages the rows, and returns the record with them counted."""
    return take_batches(staging, [(record, batch)])[0]


def take_batches(staging: Staging, batches: Sequence[tuple[FileRecord, Batch]]) -> list[FileRecord]:
    """A batch for each of several files. Small ones cost far less together."""
    summaries: dict[int, _Summary] = {}
    if filled := [(record.id, batch.rows) for record, batch in batches if len(batch.rows)]:
        ids, frames = zip(*filled, strict=True)
        rows = stacked(frames, rechunk=True)
        file = pl.lit(ids[0], pl.Int64) if len(ids) == 1 else pl.Series(np.repeat(ids, list(map(len, frames))))
        rows = staging.add_rows(rows.with_columns(file=file))
        figures = _figures(staging.table)
        counted = rows.select(file, **figures) if len(ids) == 1 else rows.group_by("file").agg(**figures)
        summaries = {id_: _Summary(*rest) for id_, *rest in counted.rows()}
    return [_counted(record, batch, summaries.get(record.id, _Summary())) for record, batch in batches]


def _figures(table: Table) -> dict[str, pl.Expr]:
    figures = {"rows": pl.len(), "without_id": (~has_id(table.key)).sum() if table.key else pl.len()}
    if not table.timed:
        return figures
    time, now = pl.col("time"), datetime.now(UTC)
    newest = time.filter(time <= now + _MOST_CLOCK_ERROR).max().clip(upper_bound=now)
    return figures | {"first": time.min(), "last": time.max(), "newest": newest}


def _counted(record: FileRecord, batch: Batch, added: _Summary) -> FileRecord:
    given, rejected, position = len(batch.rows), len(batch.rejected), batch.position
    return replace(
        record,
        resume=list(vars(position).values()) if position else None,
        waiting=batch.waiting,
        due=min(filter(None, (record.due, batch.due)), default=None),
        first=min(filter(None, (record.first, added.first)), default=None),
        last=max(filter(None, (record.last, added.last)), default=None),
        newest=max(filter(None, (record.newest, added.newest)), default=None),
        rows_read=record.rows_read + batch.rows_read,
        rows_stored=record.rows_stored + added.rows,
        rows_without_id=record.rows_without_id + added.without_id,
        rows_removed=record.rows_removed + given - added.rows,
        rows_set_aside=record.rows_set_aside + rejected,
        rows_passed_over=record.rows_passed_over + max(batch.rows_read - given - rejected, 0),
        set_aside=_with_examples(record.set_aside, batch.rejected) if rejected else record.set_aside,
        passed_over=_added(record.passed_over, batch.passed_over),
        not_understood=_added(record.not_understood, batch.not_understood),
    )


def _with_examples(examples: list[tuple[int, str]], rejected: pl.DataFrame) -> list[tuple[int, str]]:
    return examples + rejected.sort("line").select("line", "reason").head(EXAMPLES - len(examples)).rows()


def _added(counts: dict[str, int], more: Counter[str]) -> dict[str, int]:
    return dict(more + Counter(counts)) if more else counts
