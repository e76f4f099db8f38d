"""Applying the `retention` setting to requests, events and exposures."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

from pipeline.config.project import Project
from pipeline.retention.frozen import freeze
from pipeline.store.erasures import Erasures
from pipeline.store.removal import older_than
from pipeline.store.store import Store
from pipeline.traffic.aggregate import from_aggregates
from pipeline.traffic.feature_logs import ProjectLogs
from pipeline.traffic.periods import periods_of, steps_of_tests
from pipeline.traffic.planner import HISTORY_DAYS
from pipeline.traffic.report import feature_reports
from reports import formats

# A test's figures also depend on what its users did in the days before it.
_HISTORY = timedelta(days=HISTORY_DAYS + 1)


@dataclass(frozen=True)
class Expiry:
    days: int  # the setting
    before: datetime
    rows: dict[str, int]  # by table, how many are older
    held_by: str | None  # the feature whose running test needs rows that would otherwise go

    def described(self, project: Project) -> str:
        counts = (f"{formats.count(count, 'row')} of {table}" for table, count in self.rows.items())
        return f"{formats.listed(counts)} from before {formats.day(self.before, project.zone)}"


def plan_expiry(project: Project, store: Store) -> Expiry:
    assert project.retention
    now = datetime.now(UTC)
    needs = [(now - project.retention, "")]
    if any(removal.count(store) for removal in older_than(now - project.retention)):
        needs += _running_tests(from_aggregates(project, store, ProjectLogs), now)
    oldest, feature = min(needs)
    before = project.instant(oldest.astimezone(project.zone).date())
    rows = {removal.table: count for removal in older_than(before) if (count := removal.count(store))}
    return Expiry(project.retention.days, before, rows, feature or None)


def _running_tests(logs: ProjectLogs, now: datetime) -> Iterator[tuple[datetime, str]]:
    """From when each needs its rows, and its feature. Until the logs reach its end, a test has no last figures."""
    for feature in logs.aggregates.splits:
        periods = periods_of(splits := logs.splits(feature)[0])
        for steps in steps_of_tests(splits, periods) if splits else ():
            if (end := periods[steps[-1]].end) is None or end > now:
                yield periods[steps[0]].start - _HISTORY, feature


def expire(project: Project, store: Store, expiry: Expiry) -> None:
    """Deletes the rows, and notes that this retention was agreed to. If a report cannot be made, nothing is deleted."""
    if expiry.rows:
        freeze(store, feature_reports(project, store), expiry.before + _HISTORY, datetime.now(UTC))
    erasures = Erasures.load(store.blobs)
    replace(erasures, before=expiry.before if expiry.rows else erasures.before, retention_days=expiry.days).save(
        store.blobs
    )
    for removal in older_than(expiry.before):
        if removal.table in expiry.rows:
            removal.apply(store)


def apply_retention(project: Project, store: Store, *, agreed: bool = False) -> list[str]:
    """A run's part in it, with what to say. A new or shorter retention deletes nothing until someone agrees to it."""
    if not project.retention:
        return []
    expiry, agreed_days = plan_expiry(project, store), Erasures.load(store.blobs).retention_days
    notes = [f"Retention keeps the rows that the running test of {expiry.held_by} needs."] if expiry.held_by else []
    if not expiry.rows:
        return notes
    if not agreed and (agreed_days is None or expiry.days < agreed_days):
        waiting = f"`retention: {expiry.days}d` would delete {expiry.described(project)}"
        return [*notes, f"{waiting}. Agree to that once with `readout forget --expired`, and runs will keep to it."]
    expire(project, store, expiry)
    return [*notes, f"Retention deleted {expiry.described(project)}."]
