"""What a run found about its sources and reports, in the terms of the Health page."""

from collections.abc import Iterable, Mapping

from pipeline.build.analysis import Analysis
from pipeline.build.pages import Pages, Rendered
from pipeline.config.project import Project
from pipeline.health.problems import Problem, without_secrets
from pipeline.store.status import EXAMPLES, TableStatus
from reports import formats
from reports.kinds import ReportKind
from reports.models.health import ReportHealth, SetAside, SourceHealth


def source_health(project: Project, status: TableStatus) -> SourceHealth:
    """Before the clock is read."""
    return SourceHealth(
        table=status.table,
        state="failed" if status.failure else "ok",
        problem=status.failure and without_secrets(status.failure, project),
        files=status.files,
        rows_read=status.rows_read,
        rows_set_aside=status.rows_set_aside,
        set_aside=[SetAside(file=row.file, line=row.line, reason=row.reason) for row in status.set_aside],
        vanished=status.vanished[:EXAMPLES],
        vanished_count=len(status.vanished),
        oldest_row=status.oldest,
        newest_row=status.newest,
        limit_hours=None,
    )


def failed_sources(statuses: Iterable[TableStatus]) -> Problem | None:
    """A report on new requests without their events would be wrong, so one failed source holds up all of it."""
    failed = [status.table for status in statuses if status.failure]
    if not failed:
        return None
    return Problem.mistake(f"The {formats.listed(failed)} source{'s' if len(failed) > 1 else ''} could not be read.")


def emptied_sources(kind: ReportKind, project: Project, last_good: Mapping[str, Rendered]) -> Problem | None:
    """For a kind that has no rows now. An export that came out empty must not take its reports off the site."""
    named = [table for table in kind.main_tables if table in project.sources]
    if not named or not any(page.summary.kind == kind.name and page.summary.as_of for page in last_good.values()):
        return None
    return Problem.mistake(
        f"There are no rows in {formats.listed(named, 'or')} any more. Check whatever writes them; "
        "if that is meant, run `readout run --rebuild`."
    )


def report_health(pages: Pages, analyses: list[Analysis], project: Project) -> list[ReportHealth]:
    flaws = {report.folder: report.flaws for analysis in analyses for report in analysis.reports}
    reports = [
        ReportHealth(
            kind=shown.kind.name,
            name=shown.name,
            page=shown.rendered.summary.path if shown.rendered else None,
            state="ok" if not shown.problem else "out_of_date" if shown.rendered else "failed",
            problem=shown.problem.public if shown.problem else None,
            as_of=shown.rendered.summary.as_of if shown.rendered else None,
            flaws=flaws.get(folder, []),
        )
        for folder, shown in sorted(pages.shown.items())
    ]
    # A kind that failed before it ever gave a report has no names to list.
    listed = {report.kind for report in reports}
    reports += [
        ReportHealth(kind=kind.name, name=f"All {kind.folder}", page=None, state="failed", problem=why, as_of=None)
        for kind, why in ((a.kind, a.halted.public) for a in analyses if a.halted)
        if kind.name not in listed and any(table in project.sources for table in kind.main_tables)
    ]
    return reports
