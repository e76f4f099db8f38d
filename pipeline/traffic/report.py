"""Feature reports from the daily aggregates, and what to say of features that get none."""

import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import TypeVar

from pipeline.config.project import Project
from pipeline.errors import UserError, did_you_mean
from pipeline.store.store import Store
from pipeline.traffic.aggregate import call_sources, from_aggregates
from pipeline.traffic.cache import CacheNamespace
from pipeline.traffic.daily.index import DailyAggregates
from pipeline.traffic.feature_analysis import FeatureAnalysis
from pipeline.traffic.feature_logs import FeatureLogs, ProjectLogs
from pipeline.workers import MOST_WORKERS, cores, uses_processes, workers
from reports.models.feature import FeatureReport

NAMESPACE = "traffic"

_SECONDS_PER_FEATURE = 0.08
_FEATURES_PER_TASK = 8  # at most, since their tables are copied several times on the way to a worker
_SMALL_FEATURE = 1_000_000  # rows of its daily aggregates

T = TypeVar("T")
Outcomes = dict[str, T | Exception]  # by feature
Transform = Callable[[FeatureReport], T]


def feature_reports(
    project: Project,
    store: Store,
    on_error: Callable[[str, Exception], None] | None = None,
) -> list[FeatureReport]:
    """A report for each feature whose users are assigned. With `on_error`, one that fails does not stop the others."""
    return map_feature_reports(project, store, _unchanged, on_error, lambda _: None)


def map_feature_reports(
    project: Project,
    store: Store,
    transform: Transform[T],
    on_error: Callable[[str, Exception], None] | None,
    on_note: Callable[[str], None],
) -> list[T]:
    """Each of `feature_reports` after `transform`, which may run in a worker process and so must be picklable."""

    def reports_of(aggregates: DailyAggregates) -> list[T]:
        logs, entries = ProjectLogs(aggregates), CacheNamespace(store.cache(NAMESPACE), "aggregate", "analyse")
        outcomes = _of_all(logs, entries, transform)
        entries.clear_unused()
        for name in _unassigned(logs, meant_as_tests=True):
            outcomes[name] = UserError(f"Nothing assigns the requests of {name!r} to a variant. {_HOW_TO_ASSIGN}")
        reports = []
        for name, outcome in sorted(outcomes.items()):
            if not isinstance(outcome, Exception):
                reports.append(outcome)
            elif on_error:
                on_error(name, outcome)
            else:
                raise outcome
        for note in _notes(logs):
            on_note(note)
        return reports

    return from_aggregates(project, store, reports_of, store.cache(NAMESPACE))


def _unchanged(report: FeatureReport) -> FeatureReport:
    return report


def _of_all(logs: ProjectLogs, entries: CacheNamespace, transform: Transform[T]) -> Outcomes[T]:
    """Workers share the buckets of a large feature, but many small ones are quicker to hand out whole."""
    project, small, count = logs.project, _small_features(logs), cores(MOST_WORKERS)
    outcomes: Outcomes[T] = {}
    seconds = _SECONDS_PER_FEATURE * len(small)
    is_shared_out = len(small) >= 2 * count and not project.cluster and uses_processes(seconds)
    with workers(project, seconds) as pool:
        tasks = count * -(-len(small) // (count * _FEATURES_PER_TASK)) if is_shared_out else 0
        shares = [small[start::tasks] for start in range(tasks)]
        read = ([*names, *(each for name in names for each in call_sources(project, name))] for names in shares)
        tables = [logs.aggregates.with_tables_of(names) for names in read]
        for made, used in pool.map(partial(_of_share, entries, transform), tables, shares):
            outcomes |= made
            entries.used |= used
        rest = [name for name in logs.assigned if name not in outcomes]
        return outcomes | _of_features(logs, rest, entries, pool, transform)


def _of_share(
    entries: CacheNamespace, transform: Transform[T], aggregates: DailyAggregates, names: list[str]
) -> tuple[Outcomes[T], set[str]]:
    """Runs in a worker process. It also returns the cache entries that were used."""
    logs = ProjectLogs(aggregates)
    outcomes: Outcomes[T] = {}
    with ThreadPoolExecutor(1) as pool:
        for name in names:
            outcomes |= _of_features(logs, [name], entries, pool, transform)
    for error in outcomes.values():
        if isinstance(error, Exception):  # Its traceback stays behind in this process.
            error.add_note("".join(traceback.format_tb(error.__traceback__)))
    return outcomes, entries.used


def _of_features(
    logs: ProjectLogs, names: list[str], entries: CacheNamespace, pool: Executor, transform: Transform[T]
) -> Outcomes[T]:
    pending = {}
    outcomes: Outcomes[T] = {}

    @contextmanager
    def on_its_own(name: str) -> Iterator[None]:
        try:
            yield
        except FileNotFoundError:  # a damaged cache, which is mended for all features at once
            raise
        except Exception as error:
            outcomes[name] = error

    for name in names:
        with on_its_own(name):
            pending[name] = FeatureAnalysis(FeatureLogs(logs, name), entries, pool)
    for name in list(pending):
        with on_its_own(name):
            outcomes[name] = transform(pending.pop(name).report())
    return outcomes


def _small_features(logs: ProjectLogs) -> list[str]:
    def rows(name: str) -> int:
        days = (day for table in (logs.requests, logs.exposures) for day in table.periods.get(name, []))
        return sum(day.block.rows for day in days)

    return [name for name in logs.assigned if rows(name) < _SMALL_FEATURE]


_HOW_TO_ASSIGN = (
    "Log `variant` with each request, or name its column under the source's `columns`. "
    "If a flag tool assigns users, add its log as the `exposures` source, and set the test's `calls`."
)


def _unassigned(logs: ProjectLogs, *, meant_as_tests: bool) -> list[str]:
    """Features whose requests have no variant and serve no other's test: those with metrics or a split, or the rest."""
    features = logs.project.features
    taken = {source for name, feature in features.items() for source in feature.calls if source != name}
    tests = {name for name, feature in features.items() if feature.metrics}.union(logs.aggregates.splits)
    return [name for name in logs.unassigned if name not in taken and (name in tests) == meant_as_tests]


def _notes(logs: ProjectLogs) -> Iterator[str]:
    features, seen = logs.project.features, [*logs.assigned, *logs.unassigned]
    for name, feature in features.items():
        if name not in seen:
            yield f"The project file has a feature {name!r}, and no request names it.{did_you_mean(name, seen)}"
        requested = list(logs.requests.periods)
        for source in (each for each in feature.calls if each not in requested):
            near = did_you_mean(source, requested)
            yield f"Feature {name!r} takes the calls of {source!r}, and no request names that feature.{near}"
    if names := _unassigned(logs, meant_as_tests=False):
        which = ", ".join(map(repr, names[:5])) + (f" and {len(names) - 5:,} more" if len(names) > 5 else "")
        yield f"The requests of {which} have no variant, so they count in Spend and in no test. {_HOW_TO_ASSIGN}"
