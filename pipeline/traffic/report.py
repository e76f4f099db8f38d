"""Feature reports from the daily aggregates, and what to say of features that get none."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial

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
_SMALL_FEATURE = 1_000_000  # rows of its daily aggregates


def feature_reports(
    project: Project,
    store: Store,
    on_error: Callable[[str, Exception], None] | None = None,
    on_note: Callable[[str], None] = lambda _: None,
) -> list[FeatureReport]:
    """A report for each feature whose users are assigned. With `on_error`, one that fails does not stop the others."""

    @contextmanager
    def on_its_own(name: str) -> Iterator[None]:
        try:
            yield
        except FileNotFoundError:  # a damaged cache, which is mended for all features at once
            raise
        except Exception as error:
            if on_error is None:
                raise
            on_error(name, error)

    def reports_of(aggregates: DailyAggregates) -> list[FeatureReport]:
        logs, pending, reports = ProjectLogs(aggregates), {}, dict[str, FeatureReport]()
        entries = CacheNamespace(store.cache(NAMESPACE), "aggregate", "analyse")
        small, count = _small_features(logs), cores(MOST_WORKERS)
        seconds = _SECONDS_PER_FEATURE * len(small)
        # Workers share the buckets of a large feature, but many small ones are quicker to hand out whole.
        is_shared_out = len(small) >= 2 * count and not project.cluster and uses_processes(seconds)
        with workers(project, seconds) as pool:
            shares = [small[start::count] for start in range(count * is_shared_out)]
            read = ([*names, *(each for name in names for each in call_sources(project, name))] for names in shares)
            tables = [aggregates.with_tables_of(names) for names in read]
            for made, used in pool.map(partial(_reports_of_share, entries), tables, shares):
                reports |= made
                entries.used |= used
            for name in (name for name in logs.assigned if name not in reports):
                with on_its_own(name):
                    pending[name] = FeatureAnalysis(FeatureLogs(logs, name), entries, pool)
            for name in list(pending):
                with on_its_own(name):
                    reports[name] = pending.pop(name).report()
        entries.clear_unused()
        for name in _unassigned(logs, meant_as_tests=True):
            with on_its_own(name):
                raise UserError(f"Nothing assigns the requests of {name!r} to a variant. {_HOW_TO_ASSIGN}")
        for note in _notes(logs):
            on_note(note)
        return [reports[name] for name in sorted(reports)]

    return from_aggregates(project, store, reports_of, store.cache(NAMESPACE))


def _small_features(logs: ProjectLogs) -> list[str]:
    def rows(name: str) -> int:
        days = (day for table in (logs.requests, logs.exposures) for day in table.periods.get(name, []))
        return sum(day.block.rows for day in days)

    return [name for name in logs.assigned if rows(name) < _SMALL_FEATURE]


def _reports_of_share(
    entries: CacheNamespace, aggregates: DailyAggregates, names: list[str]
) -> tuple[dict[str, FeatureReport], set[str]]:
    """With the cache entries that they used. A feature that fails is left for the run, which can say why."""
    logs, reports = ProjectLogs(aggregates), {}
    with ThreadPoolExecutor(1) as pool:
        for name in names:
            with suppress(Exception):
                reports[name] = FeatureAnalysis(FeatureLogs(logs, name), entries, pool).report()
    return reports, entries.used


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
