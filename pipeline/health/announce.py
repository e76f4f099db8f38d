"""What the webhook is told. Each change is said once, and waits for the next run if it cannot be delivered."""

from datetime import UTC, datetime

from pydantic import BaseModel

from pipeline.config.project import Project
from pipeline.health import webhook
from pipeline.health.alerts import alerts_of, healthy_subjects
from pipeline.health.record import FailedRun, failed_run, save_failed_run
from pipeline.store.store import Store
from reports.models.changes import Changes
from reports.models.health import Health

_STATE = "announcements"
_NEWS = ("recommendation", "guardrail", "verdict", "check", "answer", "shift", "decision")
_MOST_WAITING = 500


class _Announced(BaseModel):
    troubles: dict[str, str] = {}  # the state of each subject that has an alert
    waiting: list[str] = []


def announce_run(
    project: Project, store: Store, health: Health, changes: Changes | None, *, published: bool = True
) -> str | None:
    """Returns a warning if the message could not be delivered. Only a run that has `published` ends a failure."""
    failed = failed_run(project) if published else None
    if not project.notify:
        if failed:
            save_failed_run(project, None)
        return None
    before = _Announced.model_validate(store.catalog.get_state(_STATE) or {})
    states, lines = _health_news(health, before.troubles)
    if failed:
        missed = "" if failed.announced else f" The last one had failed: {failed.reason}"
        lines.insert(0, f"Runs succeed again.{missed}")
    if changes and changes.old:
        lines += [change.sentence for change in changes.changes if change.kind in _NEWS]
    after = _Announced(troubles=states, waiting=[*before.waiting, *lines][-_MOST_WAITING:])
    if after != before:
        store.catalog.set_state(_STATE, after.model_dump())
    if failed:
        save_failed_run(project, None)
    if after.waiting:
        try:
            webhook.post(project, after.waiting)
        except webhook.UndeliveredError as why:
            return f"The webhook was not told ({why}). The next run tries again; if this lasts, check `notify.webhook`."
        store.catalog.set_state(_STATE, _Announced(troubles=states).model_dump())
    return None


def announce_failed_run(project: Project, reason: str) -> None:
    """Records a run that ended before it had published. A string of failures is announced once."""
    earlier = failed_run(project)
    announced = bool(earlier and earlier.announced)
    if project.notify and not announced:
        try:
            webhook.post(project, [f"A run failed, and the site was not refreshed. {reason}"])
            announced = True
        except webhook.UndeliveredError:
            pass  # the next run says it, whether that fails or not
    save_failed_run(project, FailedRun(at=datetime.now(UTC), reason=reason, announced=announced))


def _health_news(health: Health, before: dict[str, str]) -> tuple[dict[str, str], list[str]]:
    """Returns the state of each subject that has an alert, and a line for each change since `before`."""
    alerts = alerts_of(health)
    lines = [alert.sentence for alert in alerts if before.get(alert.subject) != alert.state]
    lines += [f"{subject} is well again." for subject in healthy_subjects(health) if subject in before]
    return {alert.subject: alert.state for alert in alerts}, lines
