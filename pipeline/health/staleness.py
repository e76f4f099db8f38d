"""Health by the clock. Fresh means that the newest row is recent: a good run over a dead source is stale."""

from datetime import datetime, timedelta

from pipeline.config.operations import next_tick
from pipeline.config.project import Project
from reports import formats
from reports.kinds import KINDS
from reports.models.health import Health, ReportHealth, SourceHealth


def health_at(
    now: datetime,
    project: Project,
    *,
    checked_at: datetime,
    sources: list[SourceHealth],
    reports: list[ReportHealth],
    notes: list[str],
) -> Health:
    """Returns what the run at `checked_at` found, with all that has gone stale by `now`."""
    sources = [source_at(now, project, source) for source in sources]
    quiet = {source.table for source in sources if source.state == "stale"}
    reports = [_report_given(quiet, report) for report in reports]
    states = {source.state for source in sources} | {report.state for report in reports}
    due = next_tick(project.schedule, checked_at.astimezone(project.zone))
    return Health(
        state="failed" if states & {"failed", "out_of_date"} else "stale" if "stale" in states else "ok",
        checked_at=checked_at,
        overdue_at=due and due + project.freshness.grace,
        schedule=project.schedule,
        sources=sources,
        reports=reports,
        notes=notes,
    )


def source_at(now: datetime, project: Project, source: SourceHealth) -> SourceHealth:
    limit = project.freshness.limit(source.table, project.schedule) if source.table in project.sources else None
    source = source.model_copy(update={"limit_hours": limit and limit / timedelta(hours=1)})
    if source.state == "failed":
        return source
    if not limit or not is_quiet(now, source):
        return source.model_copy(update={"state": "ok", "problem": None})
    cause = (
        f"Its newest row is from {formats.minute(source.newest_row, project.zone)}, over {formats.in_words(limit)} ago."
        if source.newest_row
        else "It has no rows."
    )
    fix = f"Check whatever writes it. If that is expected, raise `freshness.{source.table}` or set it to `never`."
    return source.model_copy(update={"state": "stale", "problem": f"{cause} {fix}"})


def is_quiet(now: datetime, source: SourceHealth) -> bool:
    if source.limit is None:
        return False
    return source.newest_row is None or now - source.newest_row > source.limit


def _report_given(quiet: set[str], report: ReportHealth) -> ReportHealth:
    if report.state in ("out_of_date", "failed"):
        return report
    tables = [table for table in KINDS[report.kind].tables if table in quiet]
    state = "stale" if tables else "invalid" if report.flaws else "ok"
    problem = f"No recent rows in {formats.listed(tables)}." if tables else " ".join(report.flaws) or None
    return report.model_copy(update={"state": state, "problem": problem})
