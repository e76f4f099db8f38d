"""What in a Health needs a person, with each thing said once."""

from reports import paths
from reports.kinds import KINDS, ReportKind
from reports.models.health import Alert, Health

AGGREGATES_SUBJECT = "The daily aggregates"


def alerts_of(health: Health) -> list[Alert]:
    """A source's alert is not repeated for each report that reads it."""
    alerts = [
        Alert(subject=source_subject(source.table), state=source.state, problem=source.problem, page=paths.HEALTH)
        for source in health.sources
        if source.state != "ok"
    ]
    failed = {source.table for source in health.sources if source.state == "failed"}
    return alerts + [
        Alert(
            subject=report_subject(kind, report.name),
            state="failed",
            problem=report.problem,
            page=report.page or kind.page,
        )
        for report in health.reports
        if report.state in ("out_of_date", "failed") and failed.isdisjoint((kind := KINDS[report.kind]).tables)
    ]


def remarks_on(health: Health) -> list[str]:
    """Returns what is worth a look, though nothing failed."""
    flaws = [f"{report_subject(KINDS[one.kind], one.name)}: {flaw}" for one in health.reports for flaw in one.flaws]
    unread = [warning for source in health.sources for warning in source.warnings]
    return [*health.notes, *unread, *flaws]


def healthy_subjects(health: Health) -> list[str]:
    sources = [source_subject(source.table) for source in health.sources if source.state == "ok"]
    built = (report for report in health.reports if report.state not in ("out_of_date", "failed"))
    return sources + [report_subject(KINDS[report.kind], report.name) for report in built]


def source_subject(table: str) -> str:
    return f"The {table} source"


def kind_subject(kind: ReportKind) -> str:
    return f"The {kind.noun}" if kind.single else f"The {kind.noun} reports"


def report_subject(kind: ReportKind, name: str) -> str:
    return kind_subject(kind) if kind.single or name == kind.title else f"The {kind.noun} {name!r}"
