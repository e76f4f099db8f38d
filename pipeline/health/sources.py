"""What a table's status means for health."""

from collections.abc import Iterable
from dataclasses import asdict
from functools import partial

from pipeline.config.project import Project
from pipeline.health.alerts import source_subject
from pipeline.health.problems import Problem, fit_to_publish, without_secrets
from pipeline.store.status import EXAMPLES, TableStatus
from reports import formats
from reports.models.health import SetAsideRow, SourceHealth


def source_health(project: Project, status: TableStatus) -> SourceHealth:
    """Returns a source as ok or failed. Whether it is stale depends on the clock, and `source_at` adds that."""
    clean = partial(fit_to_publish, project=project)
    return SourceHealth(
        table=status.table,
        state="failed" if status.failure else "ok",
        problem=status.failure and clean(status.failure),
        files=status.files,
        rows_read=status.account.read,
        rows_set_aside=status.rows_set_aside,
        rows=asdict(status.account),
        account=account_of(status),
        notes=list(map(clean, row_notes(status))),
        warnings=list(map(clean, reader_warnings(status))),
        set_aside=[
            SetAsideRow(file=clean(row.file), line=row.line, reason=clean(row.reason)) for row in status.set_aside
        ],
        vanished=list(map(clean, status.vanished[:EXAMPLES])),
        vanished_count=len(status.vanished),
        oldest_row=status.oldest,
        newest_row=status.newest,
        limit_hours=None,
    )


def account_of(status: TableStatus) -> str:
    """Returns a sum such as: 2,400 rows read = 2,000 stored + 400 merged as repeats."""
    terms = " + ".join(f"{count:,} {label}" for label, count in status.account.terms())
    return f"{formats.count(status.account.read, 'row')} read = {terms}"


def row_notes(status: TableStatus) -> list[str]:
    """Returns what explains the account: repeats that disagree, and what the readers left out on purpose."""
    notes = _counts("Passed over", status.passed_over)
    if example := status.repeats.example:
        dropped, kept = (f"{place.file}, line {place.line:,}" for place in example)
        differing = formats.count(status.repeats.differing, "repeat")
        notes.insert(0, f"{differing} with other content: the last one counts. For example, {kept} replaces {dropped}.")
    return notes


def reader_warnings(status: TableStatus) -> list[str]:
    return _counts("Not understood", status.not_understood)


def source_failures(project: Project, status: TableStatus) -> dict[str, Problem]:
    """Returns the table's failure, if it has one, under its subject."""
    if not status.failure:
        return {}
    problem = Problem.mistake(without_secrets(status.failure, project))
    problem.transient = status.transient
    return {source_subject(status.table): problem}


def failed_sources(statuses: Iterable[TableStatus]) -> Problem | None:
    """A report on new requests without their events would be wrong, so one failed source holds up all of it."""
    failed = [status.table for status in statuses if status.failure]
    if not failed:
        return None
    return Problem.mistake(f"The {formats.listed(failed)} source{'s' if len(failed) > 1 else ''} could not be read.")


def _counts(heading: str, by_source: dict[str, dict[str, int]]) -> list[str]:
    return [
        f"{heading} in {source}: {'; '.join(f'{what} ({count:,})' for what, count in counts.items())}."
        for source, counts in by_source.items()
    ]
