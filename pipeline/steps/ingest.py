"""The ingest step: reads one table's sources into the store, and says what it took in."""

import time
from collections.abc import Iterator
from datetime import date

from pipeline.health.sources import account_of, row_notes
from pipeline.ingest.sync import sync_table
from pipeline.steps.context import RunContext
from pipeline.store.status import TableStatus
from pipeline.tables import TABLES
from reports import formats

DayRange = tuple[date, date]  # the first day and the last

_SECONDS_BETWEEN_LINES = 3
_NAMED = 3


def ingest(run: RunContext, table: str, days: DayRange | None = None, *, rebuild: bool = False) -> TableStatus:
    """Reads what is new or changed, and `days` again. A source that cannot be read is the status's `failure`."""
    last_line = time.monotonic()

    def progress(done: int, total: int) -> None:
        nonlocal last_line
        if 0 < done < total and time.monotonic() - last_line >= _SECONDS_BETWEEN_LINES:
            last_line = time.monotonic()
            run.log(f"Reading {table}: {100 * done // total}%")

    run.lock.check()
    days = days if TABLES[table].timed else None
    status = sync_table(run.project, run.store, table, days=days, rebuild=rebuild, progress=progress)
    run.statuses[table] = status
    for line in _log_lines(status, has_source=table in run.project.sources):
        run.log(line)
    return status


def _log_lines(status: TableStatus, has_source: bool) -> Iterator[str]:
    intake, account = status.intake, status.account
    all_stored = account.read == account.stored
    total = f" ({account.stored:,} stored)" if all_stored and account.read else ""
    if status.failure:
        yield f"Read {status.table}: failed"
    elif intake.rows_read:
        yield f"Read {status.table}: {formats.count(intake.rows_read, 'row')}{total}"
    elif has_source or status.vanished or intake.dropped:
        yield f"Read {status.table}: {'nothing new' if status.rows_stored else 'no rows'}{total}"
    if not all_stored and not status.failure:
        yield f"  In all, {account_of(status)}"
    yield from (f"  {note}" for note in row_notes(status))
    if days := [str(day or status.table) for day in intake.repaired]:
        yield f"  Read again, since their stored parts were damaged: {formats.some(days, _NAMED)}"
    if intake.unmatched:
        yield f"  No file matches {formats.some(intake.unmatched, _NAMED)}"
    if intake.dropped:
        yield f"  No source names these any more, so their rows are left out: {formats.some(intake.dropped, _NAMED)}"
    if intake.replaced:
        yield f"  Edited, and so read again: {formats.some(intake.replaced, _NAMED)}"
    if intake.vanished:
        yield f"  Gone, with the rows kept: {formats.some(intake.vanished, _NAMED)}"
    if earlier := len(status.vanished) - len(intake.vanished):
        yield f"  Rows are still kept from {formats.count(earlier, 'file')} that disappeared earlier"
    if intake.rows_set_aside:
        yield f"  {formats.count(status.rows_set_aside, 'row')} set aside; the Health page lists them"
        yield from (f"    {row.file}, line {row.line}: {row.reason}" for row in status.set_aside[:_NAMED])
    if status.waiting:
        yield f"  A half-written last line waits for the next run: {formats.some(status.waiting, _NAMED)}"
