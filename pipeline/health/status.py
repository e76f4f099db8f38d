"""Health between runs. It reads no source and no catalog, and changes nothing."""

from datetime import datetime

from pipeline.config.project import Project
from pipeline.health.alerts import alerts_of
from pipeline.health.record import failed_run, last_health
from pipeline.health.staleness import health_at
from pipeline.publish.hold import held_notice, read_hold
from pipeline.store.blobs import open_blobs
from reports import formats
from reports.models.health import Health


def current_health(project: Project, now: datetime) -> Health | None:
    """Returns what the last run found, with what has happened since: time passing, a failed run, a rollback."""
    last = last_health(project)
    if not last:
        return None
    health = health_at(
        now, project, checked_at=last.checked_at, sources=last.sources, reports=last.reports, notes=last.notes
    )
    if failure := _run_failure(project, last):
        health.state, health.failed_run = "failed", failure
    return with_hold(project, health)


def with_hold(project: Project, health: Health) -> Health:
    """A rollback comes and goes between runs, so it is looked up each time and never saved."""
    if not (hold := read_hold(open_blobs(project.locate(project.store)))):
        return health
    return health.model_copy(update={"held": hold.snapshot, "notes": [held_notice(hold.snapshot), *health.notes]})


def alert_sentences(project: Project, health: Health | None, now: datetime) -> list[str]:
    """Returns all that needs a person now."""
    if not health:
        return [_run_failure(project, None) or "Nothing has been published yet. Start with `readout run`."]
    sentences = [health.failed_run] if health.failed_run else []
    if health.overdue_at and now > health.overdue_at:
        sentences.append(
            f"The pipeline has stopped: it last ran on {formats.minute(health.checked_at, project.zone)}, and its "
            f'schedule is "{project.schedule}". Start `readout ui`, or whatever calls `readout run`. '
            "If you run it by hand, set `schedule: manual`."
        )
    return sentences + [alert.sentence for alert in alerts_of(health)]


def _run_failure(project: Project, last: Health | None) -> str | None:
    failed = failed_run(project)
    if not failed or (last and last.checked_at > failed.at):  # Another machine may have run since this one failed.
        return None
    return f"The run of {formats.minute(failed.at, project.zone)} failed. {failed.reason}"
