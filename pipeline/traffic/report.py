"""Feature reports from the daily aggregates: each period and test is scanned, analysed and monitored."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import contextmanager
from functools import partial
from typing import TypeVar

import polars as pl

from pipeline.config.project import Project
from pipeline.errors import UserError, did_you_mean
from pipeline.store.store import Store
from pipeline.traffic.accounts import unit_of_test
from pipeline.traffic.aggregate import DailyAggregates, from_aggregates
from pipeline.traffic.cache import CacheNamespace
from pipeline.traffic.daily.request_tables import HourlyTables, RequestTables
from pipeline.traffic.feature_logs import FeatureLogs, PeriodLogs, ProjectLogs
from pipeline.traffic.inference.report import feature_report
from pipeline.traffic.inference.results import analyse
from pipeline.traffic.monitoring.bases import chartables
from pipeline.traffic.monitoring.grid import MonitoredPeriod
from pipeline.traffic.monitoring.monitored import monitored
from pipeline.traffic.periods import Period
from pipeline.traffic.plan import UnitKind
from pipeline.traffic.planner import Planner
from pipeline.traffic.scan import Scan
from pipeline.traffic.statistics import Setting, sufficient_statistics
from pipeline.traffic.times import DAY, Span, moment
from pipeline.workers import workers
from reports.models.base import Model
from reports.models.feature import FeatureReport
from reports.models.monitoring import Monitored
from reports.models.results import Results

NAMESPACE = "traffic"

M = TypeVar("M", bound=Model)


def feature_reports(
    project: Project,
    store: Store,
    on_error: Callable[[str, Exception], None] | None = None,
    on_note: Callable[[str], None] | None = None,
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
        logs, pending, reports = ProjectLogs(aggregates), {}, []
        entries = CacheNamespace(store.cache(NAMESPACE), "aggregate", "analyse")
        with workers(project) as pool:
            for name in logs.assigned:
                with on_its_own(name):
                    pending[name] = _PendingReport(FeatureLogs(logs, name), entries, pool)
            for name in list(pending):
                with on_its_own(name):
                    reports.append(pending.pop(name).finish())
        entries.clear_unused()
        for name in _unassigned(logs):
            if name in project.features or name in aggregates.splits:
                with on_its_own(name):
                    raise UserError(f"Nothing assigns the requests of {name!r} to a variant. {_HOW_TO_ASSIGN}")
        for note in _notes(logs) if on_note else ():
            assert on_note
            on_note(note)
        return reports

    return from_aggregates(project, store, reports_of, store.cache(NAMESPACE))


_HOW_TO_ASSIGN = (
    "Log `variant` with each request, or name its column under the source's `columns`. "
    "If a flag tool assigns users, add its log as the `exposures` source, and set the test's `calls`."
)


def _unassigned(logs: ProjectLogs) -> list[str]:
    """The features whose requests have no variant, and serve no other feature's test."""
    taken = {source for feature in logs.project.features.values() for source in feature.calls}
    return [name for name in logs.unassigned if name not in taken]


def _notes(logs: ProjectLogs) -> Iterator[str]:
    features, seen = logs.project.features, [*logs.assigned, *logs.unassigned]
    for name, feature in features.items():
        if name not in seen:
            yield f"The project file has a feature {name!r}, and no request names it.{did_you_mean(name, seen)}"
        requested = list(logs.requests.periods)
        for source in (each for each in feature.calls if each not in requested):
            near = did_you_mean(source, requested)
            yield f"Feature {name!r} takes the calls of {source!r}, and no request names that feature.{near}"
    if names := [name for name in _unassigned(logs) if name not in features and name not in logs.aggregates.splits]:
        which = ", ".join(map(repr, names[:5])) + (f" and {len(names) - 5:,} more" if len(names) > 5 else "")
        yield f"The requests of {which} have no variant, so they count in Spend and in no test. {_HOW_TO_ASSIGN}"


class _PendingReport:
    """Sets all of a feature's scans going, so that the pool stays busy while earlier features are finished."""

    def __init__(self, logs: FeatureLogs, entries: CacheNamespace, pool: Executor) -> None:
        self._logs, self._entries, self._planner = logs, entries, Planner(logs)
        self._aggregates = logs.project_logs.aggregates
        self._all_time_is_short = self._planner.is_short(Span(logs.first, logs.now))
        self._unit: UnitKind = logs.feature.unit
        units: dict[int, UnitKind] = {}
        for steps in logs.tests:
            self._unit = unit_of_test(logs, logs.periods[steps.start : steps.stop], entries)
            units |= dict.fromkeys(steps, self._unit)
        start = partial(Scan, days=self._aggregates.cache, entries=entries, pool=pool)

        def monitor(period: PeriodLogs, unit: UnitKind) -> tuple[PeriodLogs, Scan]:
            hourly = self._all_time_is_short or self._planner.is_short(period.span)
            return period, start(self._planner.plan([period], unit, hourly=hourly))

        self._before = [monitor(logs.before, logs.feature.unit)] if logs.before.assignments else []
        self._periods = [monitor(each, units.get(place, logs.feature.unit)) for place, each in enumerate(logs.periods)]
        self._tests: list[tuple[range, Setting, Scan]] = []
        for places in logs.tests:
            steps, planned_end = self._planned(logs.periods[places.start : places.stop])
            scan, is_cut = self._periods[places.start][1], planned_end is not None and planned_end <= logs.now
            if len(steps) > 1 or is_cut:
                until = planned_end if is_cut and planned_end and planned_end < steps[-1].span.end + 1 else None
                scan = start(self._planner.plan(steps, units[places.start], hourly=False, until=until))
            self._tests.append((places, Setting.of(logs, steps, planned_end), scan))

    def finish(self) -> FeatureReport:
        logs = self._logs
        parts = [self._monitored_period(*each) for each in (*self._before, *self._periods)]
        own, others = {name for each in parts for name in each.events}, logs.project_logs.project.features.values()
        charts = chartables(logs.feature, self._unit, own, others)
        periods = []
        for (each, scan), part in zip(self._periods, parts[len(self._before) :], strict=True):
            assert each.period
            hourly = self._planner.is_short(each.span)
            shown = partial(monitored, [part], charts, hourly=hourly)
            monitoring = self._kept(Monitored, shown, scan.entry, [chart.basis for chart in charts], hourly)
            periods.append((each.period, self._results(scan, Setting.of(logs, [each]), [each]), monitoring))
        tests = [self._test(places, setting, scan) for places, setting, scan in self._tests]
        all_time = monitored(parts, charts, hourly=self._all_time_is_short)
        bases = [chart.basis for chart in charts]
        return feature_report(
            logs.name,
            logs.feature,
            moment(logs.now),
            logs.splits,
            self._variants(),
            bases,
            periods,
            tests,
            all_time,
            self._unit,
        )

    def _planned(self, steps: list[PeriodLogs]) -> tuple[list[PeriodLogs], int | None]:
        """The steps that begin before a test's planned end, and that end. Its days run from its first traffic."""
        days, planned_days = [day for step in steps for day in step.days.values()], self._logs.feature.planned_days
        if not planned_days:
            return steps, None
        first_day = min((day.day for day in days), default=steps[0].span.start)
        end = max(steps[0].span.start, first_day) + planned_days * DAY
        return [step for step in steps if step.span.start < end], end

    def _test(self, places: range, setting: Setting, scan: Scan) -> tuple[Period, list[int], Results]:
        steps = self._logs.periods[places.start : places.stop]
        whole = Setting.of(self._logs, steps).period
        return whole, list(places), self._results(scan, setting, steps[: len(setting.periods)])

    def _results(self, scan: Scan, setting: Setting, steps: Sequence[PeriodLogs]) -> Results:
        def analysed() -> Results:
            return analyse(sufficient_statistics(scan, setting, self._sums(scan, steps, setting.planned_end)))

        return self._kept(Results, analysed, scan.entry, setting)

    def _kept(self, model: type[M], make: Callable[[], M], *inputs: object) -> M:
        """What has not changed since the last run is only loaded, so a refresh works on no finished test."""
        entries = self._entries
        entry = entries.entry(model.__name__.lower(), *inputs)
        if entries.holds(entry):
            return model.model_validate_json(entries.cache.get(entry))
        made = make()
        entries.put(entry, made.model_dump_json().encode())
        return made

    def _sums(self, scan: Scan, steps: Sequence[PeriodLogs], until: int | None) -> pl.DataFrame | None:
        """Of the requests of a period or test. The day of a planned end counts up to its hour."""
        if scan.plan.joins_calls:
            return scan.activity.tables.sums if scan.activity.tables else None
        if not (tables := [step.tables.sums for step in steps if step.tables]):
            return None
        sums, last_day = pl.concat(tables), scan.plan.days[-1].day
        if until is None or until > self._logs.now:
            return sums
        hours = self._hourly(steps[-1], [last_day.start]) if last_day.start in steps[-1].days else None
        is_whole = (pl.col("time") < last_day.start) | (pl.col("since") != steps[-1].span.start)
        parts = [sums.filter(is_whole), *([hours.sums.filter(pl.col("time") < until)] if hours else [])]
        return pl.concat(parts, how="diagonal")

    def _hourly(self, period: PeriodLogs, days: list[int]) -> HourlyTables:
        def own(day: int) -> HourlyTables:
            return self._aggregates.hourly(day).map(
                lambda rows: rows.filter(feature=self._logs.name, since=period.days[day].since)
            )

        return HourlyTables.concat([own(day) for day in days])

    def _monitored_period(self, period: PeriodLogs, scan: Scan) -> MonitoredPeriod:
        found, plan = scan.activity, scan.plan
        tables: RequestTables | None = found.tables if plan.joins_calls else period.tables

        def hourly() -> HourlyTables | None:
            return found.hourly if plan.joins_calls or not period.days else self._hourly(period, list(period.days))

        return MonitoredPeriod(plan, found.activity, list(found.events.matched), tables, hourly)

    def _variants(self) -> list[str]:
        """In order of first appearance."""
        logs = self._logs
        arrivals = sorted((day.day, name) for day in logs.own_days for name in day.variants if name)
        routed = (name for each in logs.periods if each.period and logs.splits for name in each.period.routed)
        named = (name for split in logs.splits for name in split.weights)
        return list(dict.fromkeys([*routed, *(name for _, name in arrivals), *named]))
