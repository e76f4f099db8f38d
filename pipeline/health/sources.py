"""What a table's status means for health."""

from collections.abc import Iterable

from pipeline.config.project import Project
from pipeline.health.alerts import source_subject
from pipeline.health.problems import Problem, without_secrets
from pipeline.store.status import EXAMPLES, TableStatus
from reports import formats
from reports.models.health import SetAsideRow, SourceHealth


def source_health(project: Project, status: TableStatus) -> SourceHealth:
    """Returns a source as ok or failed. Whether it is stale depends on the clock, and `source_at` adds that."""
    return SourceHealth(
        table=status.table,
        state="failed" if status.failure else "ok",
        problem=status.failure and without_secrets(status.failure, project),
        files=status.files,
        rows_read=status.rows_read,
        rows_set_aside=status.rows_set_aside,
        set_aside=[SetAsideRow(file=row.file, line=row.line, reason=row.reason) for row in status.set_aside],
        vanished=status.vanished[:EXAMPLES],
        vanished_count=len(status.vanished),
        oldest_row=status.oldest,
        newest_row=status.newest,
        limit_hours=None,
    )


def source_failures(project: Project, status: TableStatus) -> dict[str, Problem]:
    """Returns the table's failure, if it has one, under its subject."""
    if not status.failure:
        return {}
    return {source_subject(status.table): Problem.mistake(without_secrets(status.failure, project))}


def failed_sources(statuses: Iterable[TableStatus]) -> Problem | None:
    """A report on new requests without their events would be wrong, so one failed source holds up all of it."""
    failed = [status.table for status in statuses if status.failure]
    if not failed:
        return None
    return Problem.mistake(f"The {formats.listed(failed)} source{'s' if len(failed) > 1 else ''} could not be read.")
