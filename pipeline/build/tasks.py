"""How each kind of report is worked out, and what it depends on. The analyses are imported only when they run."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import xxhash

from pipeline.config.project import Project
from pipeline.dashboards.saved import saved_dashboards
from pipeline.errors import did_you_mean
from pipeline.health.kinds import DASHBOARDS, EXPERIMENTS, FEATURES, Kind
from pipeline.store.cache import digest
from pipeline.store.store import Store
from reports import paths

if TYPE_CHECKING:
    from reports.site import Report


@dataclass
class Made:
    """What one task gave. Both mappings are by the report's folder on the site."""

    reports: dict[str, "Report"] = field(default_factory=dict)
    errors: dict[str, tuple[str, Exception]] = field(default_factory=dict)  # the report's name, and why
    notes: list[str] = field(default_factory=list)  # about the project as a whole
    flaws: list[str] = field(default_factory=list)  # about these reports, for their own readers alone


@dataclass(frozen=True)
class Tasks:
    """A task's key is a digest of all that it reads. `run` does those whose keys it is given."""

    keys: list[str]
    run: Callable[[Sequence[str]], dict[str, Made]]


def tasks_of(kind: Kind, project: Project, store: Store, has_rows: bool) -> Tasks:
    if kind == DASHBOARDS:  # with no rows, each still has a page that says so
        return _dashboards(project, store)
    if not has_rows:
        return Tasks([], lambda _: {})
    return _experiments(project, store) if kind == EXPERIMENTS else _features(project, store)


def dashboards_fingerprint(project: Project, store: Store) -> str:
    """Of their definitions alone, and the same in every version of Readout."""
    saved = sorted((one.group, one.id, one.version) for one in saved_dashboards(project, store))
    return xxhash.xxh3_64_hexdigest(repr(saved).encode())


def _inputs(kind: Kind, project: Project, store: Store) -> tuple[object, ...]:
    return store.fingerprint(*kind.tables), project.prices, project.timezone


def _experiments(project: Project, store: Store) -> Tasks:
    def key() -> str:
        from pipeline.cards.analyst import answers_fingerprint

        answers = answers_fingerprint(store.blobs)
        return digest(_inputs(EXPERIMENTS, project, store), project.board, project.analyst, answers)

    def run(_: Sequence[str]) -> dict[str, Made]:
        from pipeline.cards.analyst import with_agent_analyses
        from pipeline.cards.board import BoardTables
        from pipeline.cards.report import experiment_reports
        from pipeline.cards.statuses import unexpected_statuses

        made = Made()
        tables = BoardTables.read(store.read)
        reports = experiment_reports(project, tables, on_error=_noting(made, paths.experiment_folder))
        reports, made.notes = with_agent_analyses(project, store.blobs, reports)
        made.reports = {paths.experiment_folder(report.name): report for report in reports}
        made.notes += _status_notes(unexpected_statuses(tables.runs))
        return {key(): made}  # afresh, since the agent may just have answered

    return Tasks([key()], run)


def _status_notes(statuses: dict[str, int], most: int = 10) -> list[str]:
    if not statuses:
        return []
    named = [f"{status[:40]!r} ({count:,})" for status, count in list(statuses.items())[:most]]
    more = f" and {len(statuses) - most:,} more" if len(statuses) > most else ""
    return [
        f"Some experiment runs have a status that Readout does not know: {', '.join(named)}{more}. "
        "They count toward no stop rate. If one is misspelt, map it under the source's `values`."
    ]


def _features(project: Project, store: Store) -> Tasks:
    key = digest(_inputs(FEATURES, project, store), project.features)

    def run(_: Sequence[str]) -> dict[str, Made]:
        from pipeline.traffic.report import feature_reports

        made = Made()
        reports = feature_reports(project, store, on_error=_noting(made, paths.feature_folder))
        made.reports = {paths.feature_folder(report.name): report for report in reports}
        seen = [*(report.name for report in reports), *(name for name, _ in made.errors.values())]
        made.notes = [
            f"The project file has a feature {name!r}, and no request names it.{did_you_mean(name, seen)}"
            for name in project.features
            if name not in seen
        ]
        return {key: made}

    return Tasks([key], run)


def _dashboards(project: Project, store: Store) -> Tasks:
    inputs = _inputs(DASHBOARDS, project, store)
    saved = {digest(inputs, one.group, one.id, one.version): one for one in saved_dashboards(project, store)}

    def run(keys: Sequence[str]) -> dict[str, Made]:
        from pipeline.dashboards.report import dashboard_reports

        reports = dashboard_reports(project, store, [saved[key] for key in keys])
        return {
            key: Made({paths.dashboard_folder(report.group, report.id): report}, flaws=report.problems)
            for key, report in zip(keys, reports, strict=True)
        }

    return Tasks(list(saved), run)


def _noting(made: Made, folder_of: Callable[[str], str]) -> Callable[[str, Exception], None]:
    def note(name: str, error: Exception) -> None:
        made.errors[folder_of(name)] = (name, error)

    return note
