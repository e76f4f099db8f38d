"""Bringing a table of the store in step with its sources."""

from collections.abc import Callable
from dataclasses import replace
from datetime import date, timedelta

from pipeline.config.project import Project
from pipeline.errors import UserError
from pipeline.ingest.tracking.databases import sync_databases
from pipeline.ingest.tracking.entries import Origin
from pipeline.ingest.tracking.files import sync_files
from pipeline.ingest.tracking.inline import sync_inline
from pipeline.ingest.tracking.reconciling import Reconciler
from pipeline.ingest.tracking.run_folders import sync_run_folders
from pipeline.store.blobs import Conflict
from pipeline.store.change import Change
from pipeline.store.outages import is_outage
from pipeline.store.parts import DamagedPartError
from pipeline.store.records import Contents, FileKind
from pipeline.store.status import Intake, TableStatus, status_of
from pipeline.store.store import Store
from pipeline.tables import TABLES

Progress = Callable[[int, int], None]

_ATTEMPTS = 5


def sync_table(
    project: Project,
    store: Store,
    table: str,
    *,
    days: tuple[date, date] | None = None,
    rebuild: bool = False,
    progress: Progress = lambda done, total: None,
) -> TableStatus:
    """Reads what is new or changed, whatever its days. A bad source is returned as `failure`, and changes no rows.

    `days`, the first and the last, are read again even if they seem unchanged. `rebuild` reads everything again, and
    forgets the files that are gone. `progress` is told how many of the files to be read are done.
    """
    attempts = _ATTEMPTS
    while True:
        attempts -= 1
        # Without `retention`, a backfill brings back the rows that it once deleted.
        with Change(store, TABLES[table], from_nothing=rebuild, admit_expired=not project.retention) as change:
            try:
                return _sync(project, change, days, progress)
            except (Conflict, FileNotFoundError):  # another run committed first, or a log was rotated as we read it
                if not attempts:
                    raise


def _sync(project: Project, change: Change, days: tuple[date, date] | None, progress: Progress) -> TableStatus:
    try:
        damaged = change.damaged_parts()
        change.distrust(damaged)
        intake = _read_sources(project, change, days, progress)
        for part in damaged:
            if not change.files.keys().isdisjoint(part.files):
                raise DamagedPartError(part)
        after = change.commit()
    except UserError as failure:
        status = status_of(change.table.name, change.commit_failure(str(failure)))
        return replace(status, transient=is_outage(failure))
    intake = replace(_counted(intake, change.before, after), repaired=list(dict.fromkeys(part.day for part in damaged)))
    return replace(status_of(change.table.name, after), intake=intake)


def _read_sources(project: Project, change: Change, days: tuple[date, date] | None, progress: Progress) -> Intake:
    origins = Origin.all_of(project, change.table.name)
    backfill = (project.instant(days[0]), project.instant(days[1] + timedelta(days=1))) if days else None

    def of_kind(kind: FileKind) -> list[Origin]:
        return [origin for origin in origins if origin.kind == kind]

    dropped = sync_databases(project, change, of_kind("database"), backfill)
    sync_inline(project, change, of_kind("inline"))
    folders = sync_run_folders(project, change, of_kind("folder"), backfill, progress)
    intake = sync_files(project, change, of_kind("file"), backfill, progress)
    Reconciler(change, change.files.keys() - change.before.files.keys()).replace_purged_rows()
    return replace(
        intake, vanished=intake.vanished + folders.vanished, dropped=intake.dropped + dropped + folders.dropped
    )


def _counted(intake: Intake, before: Contents, after: Contents) -> Intake:
    files = rows = set_aside = 0
    for record in after.files.values():
        old = before.files.get(record.id)
        if not record.gone and (more := record.rows_read - (old.rows_read if old else 0)):
            files, rows = files + 1, rows + more
            set_aside += record.rows_set_aside - (old.rows_set_aside if old else 0)
    return replace(intake, files_read=files, rows_read=rows, rows_set_aside=set_aside)
