"""Reading one table's sources, and saying how it goes."""

import time
from collections.abc import Callable, Iterator
from datetime import date

from pipeline.config.project import Project
from pipeline.ingest.sync import sync_table
from pipeline.store.status import TableStatus
from pipeline.store.store import Store
from reports import formats

Progress = Callable[[str], None]
Days = tuple[date, date]  # the first and the last

_SECONDS_BETWEEN_LINES = 3
_NAMED = 3


def take_in(
    project: Project,
    store: Store,
    table: str,
    progress: Progress,
    on_work: Callable[[], None],
    *,
    days: Days | None,
    rebuild: bool,
) -> TableStatus:
    last_line = time.monotonic()

    def advance(done: int, total: int) -> None:
        nonlocal last_line
        if not done:
            on_work()
        if 0 < done < total and time.monotonic() - last_line >= _SECONDS_BETWEEN_LINES:
            last_line = time.monotonic()
            progress(f"Reading {table}: {100 * done // total}%")

    status = sync_table(project, store, table, days=days, rebuild=rebuild, progress=advance)
    for line in _account(status, named=table in project.sources):
        progress(line)
    return status


def _account(status: TableStatus, named: bool) -> Iterator[str]:
    intake = status.intake
    if status.failure:
        yield f"Read {status.table}: failed"
    elif intake.rows_read:
        yield f"Read {status.table}: {formats.count(intake.rows_read, 'row')}"
    elif named or status.vanished or intake.dropped:
        yield f"Read {status.table}: {'nothing new' if status.rows_stored else 'no rows'}"
    if intake.unmatched:
        yield f"  No file matches {formats.some(intake.unmatched, _NAMED)}"
    if intake.dropped:
        yield f"  No source names these any more, so their rows are left out: {formats.some(intake.dropped, _NAMED)}"
    if intake.replaced:
        yield f"  Edited, and so read afresh: {formats.some(intake.replaced, _NAMED)}"
    if intake.vanished:
        yield f"  Gone, with the rows kept: {formats.some(intake.vanished, _NAMED)}"
    if earlier := len(status.vanished) - len(intake.vanished):
        yield f"  Rows are still kept from {formats.count(earlier, 'file')} that disappeared earlier"
    if status.rows_set_aside:
        yield f"  {formats.count(status.rows_set_aside, 'row')} set aside; the Health page lists them"
    if intake.rows_set_aside:
        yield from (f"    {row.file}, line {row.line}: {row.reason}" for row in status.set_aside[:_NAMED])
    if status.waiting:
        yield f"  A half-written last line waits for the next run: {formats.some(status.waiting, _NAMED)}"
