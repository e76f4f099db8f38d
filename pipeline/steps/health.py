"""Works out health from what the steps left in the store, and puts it on the site between publishes."""

from collections.abc import Iterator
from contextlib import nullcontext, suppress
from datetime import UTC, datetime

from pipeline.config.project import Project
from pipeline.health.announce import announce_failed_run, announce_run
from pipeline.health.problems import Problem, fit_to_publish
from pipeline.health.record import last_health, save_health
from pipeline.health.sources import failed_sources, source_health
from pipeline.health.staleness import health_at
from pipeline.health.status import current_health
from pipeline.publish.files import SiteFile, health_paths, report_folders
from pipeline.publish.lock import RunLock, run_lock
from pipeline.publish.target import open_target
from pipeline.steps.analyse import Analysis, last_analysis
from pipeline.steps.context import RunContext
from pipeline.steps.render import RenderedSite, last_rendered, site_info
from pipeline.tables import TABLES
from reports.kinds import KINDS, ReportKind, kind_at
from reports.models.health import Health, ReportHealth
from reports.site import render_health, static_files


def tables_in_use(run: RunContext) -> list[str]:
    return [table for table in TABLES if table in run.project.sources or run.status(table).rows_stored]


def measure_health(run: RunContext, rendered: RenderedSite, checked_at: datetime | None = None) -> Health:
    now = datetime.now(UTC).replace(microsecond=0)
    analyses = {kind: last_analysis(run, kind) for kind in KINDS.values()}
    notes = (note for analysis in analyses.values() for task in analysis.tasks.values() for note in task.notes)
    return health_at(
        now,
        run.project,
        checked_at=checked_at or now,
        sources=[source_health(run.project, run.status(table)) for table in tables_in_use(run)],
        reports=[one for kind, analysis in analyses.items() for one in _reports(run, kind, analysis, rendered)],
        notes=sorted(fit_to_publish(note, run.project) for note in notes),
    )


def report_failed_step(run: RunContext) -> None:
    """Tells Health, `readout status` and the webhook what a run found, when that run will not publish."""
    last = last_health(run.project)
    # The reports were not refreshed, so this must not put off the warning that the pipeline has stopped.
    health = measure_health(run, last_rendered(run), last.checked_at if last else None)
    save_health(run.project, health)
    announce_run(run.project, run.store, health, None, published=False)
    publish_health(run.project, run.lock)


def report_failed_run(project: Project, reason: str, lock: RunLock | None = None) -> None:
    """Tells the same three of a run that broke off. It never raises, since the store or the site may be the cause."""

    def give_up(message: str) -> None:
        raise TimeoutError(message)  # The run that holds the lock publishes health itself.

    announce_failed_run(project, reason)
    with suppress(Exception):
        if last_health(project):
            with nullcontext(lock) if lock else run_lock(project, on_wait=give_up) as held:
                publish_health(project, held)


def publish_health(project: Project, lock: RunLock) -> None:
    """Rewrites Health and the status files as things stand now, and leaves the rest of the site as it is."""
    if health := current_health(project, datetime.now(UTC)):
        target = open_target(project, lock)
        kinds = [kind.name for kind in map(kind_at, report_folders(target.paths)) if kind]
        files = static_files() | render_health(health, site_info(project, kinds))
        fresh = {path: SiteFile.of(files[path]) for path in health_paths(files)}
        target.update(fresh, keep=target.paths, held=target.manifest.held)


def _reports(run: RunContext, kind: ReportKind, analysis: Analysis, rendered: RenderedSite) -> Iterator[ReportHealth]:
    shared = failed_sources(map(run.status, kind.tables)) or analysis.problem
    reports, failed = analysis.reports, analysis.failed

    def never_built(name: str, problem: Problem) -> ReportHealth:
        return ReportHealth(kind=kind.name, name=name, page=None, state="failed", problem=problem.public, as_of=None)

    for folder in sorted(reports.keys() | failed.keys()):
        page, failure = rendered.pages.get(folder), failed.get(folder)
        problem = shared or (failure and failure.problem) or (page and page.problem)
        if page and page.files:
            yield ReportHealth(
                kind=kind.name,
                name=page.summary.name,
                page=page.summary.path,
                state="out_of_date" if problem else "ok",
                problem=problem.public if problem else None,
                as_of=page.summary.as_of,
                flaws=reports[folder].flaws if folder in reports else [],
            )
        elif problem:
            yield never_built(failure.name if failure else reports[folder].summary.name, problem)
    # A kind that failed before it was ever analysed has no names to list.
    if shared and not analysis.version and any(table in run.project.sources for table in kind.main_tables):
        yield never_built(kind.title, shared)
