"""One feature's report: each of its periods and tests is scanned, analysed and monitored."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from typing import TypeVar, cast

import polars as pl

from pipeline.store.cache import digest
from pipeline.traffic.accounts import unit_of_test
from pipeline.traffic.cache import CacheNamespace
from pipeline.traffic.daily.request_tables import HourlyTables
from pipeline.traffic.feature_logs import FeatureLogs, PeriodLogs, as_one_period
from pipeline.traffic.inference.report import feature_report
from pipeline.traffic.inference.results import analyse
from pipeline.traffic.monitoring.bases import chartables
from pipeline.traffic.monitoring.grid import MonitoredPeriod
from pipeline.traffic.monitoring.monitored import monitored
from pipeline.traffic.plan import ScanPlan, UnitKind
from pipeline.traffic.planner import Planner
from pipeline.traffic.power.plans import next_test
from pipeline.traffic.scan.runner import Scan
from pipeline.traffic.statistics import Circumstances, sufficient_statistics
from pipeline.traffic.times import Span, moment
from reports.models.base import Model
from reports.models.feature import FeatureReport
from reports.models.monitoring import Monitored
from reports.models.results import Results

M = TypeVar("M", bound=Model)


@dataclass(frozen=True)
class _Scanned:
    """A period, or the steps of a test up to its planned end."""

    steps: Sequence[PeriodLogs]
    scan: Scan
    planned_end: int | None = None
    step_scans: Sequence[Scan] = ()


class FeatureAnalysis:
    """Making one sets all of its scans going, so that the pool stays busy while earlier features are finished."""

    def __init__(self, logs: FeatureLogs, entries: CacheNamespace, pool: Executor) -> None:
        self._logs, self._entries, self._pool, self._planner = logs, entries, pool, Planner(logs)
        self._loaded: dict[str, Model] = {}
        self._all_time_is_short = self._planner.is_short(Span(logs.first, logs.now))
        tests = [logs.periods[places.start : places.stop] for places in logs.tests]
        units = [unit_of_test(logs, steps, entries) for steps in tests]
        unit_of_period = {place: unit for places, unit in zip(logs.tests, units, strict=True) for place in places}
        self._unit = units[-1] if units else logs.feature.unit
        self._before = [self._scan_period(logs.before, logs.feature.unit)] if logs.before.assignments else []
        self._periods = [
            self._scan_period(each, unit_of_period.get(place, logs.feature.unit))
            for place, each in enumerate(logs.periods)
        ]
        self._tests = [
            self._scan_test(steps, [each.scan for each in self._periods[places.start : places.stop]])
            for steps, places in zip(tests, logs.tests, strict=True)
        ]

    def report(self) -> FeatureReport:
        logs = self._logs
        before, during = ([self._to_monitor(each) for each in scans] for scans in (self._before, self._periods))
        sent = {name for each in (*before, *during) for name in each.events}
        charts = chartables(logs.feature, self._unit, sent)
        bases, periods = [chart.basis for chart in charts], []
        bases_key = digest(bases)
        for scanned, part in zip(self._periods, during, strict=True):
            hourly = self._planner.is_short(scanned.steps[0].span)
            monitor = partial(monitored, [part], charts, hourly=hourly)
            monitoring = self._cached(Monitored, monitor, scanned.scan.entry, bases_key, hourly)
            periods.append((as_one_period(scanned.steps), self._results(scanned), monitoring))
        all_time = periods[0][2]
        if before or during[1:] or self._all_time_is_short != self._planner.is_short(logs.periods[0].span):
            all_time = monitored([*before, *during], charts, hourly=self._all_time_is_short)
        report = feature_report(
            name=logs.name,
            feature=logs.feature,
            as_of=moment(logs.now),
            splits=logs.splits,
            variants=logs.variants_in_order(),
            bases=bases,
            periods=periods,
            tests=[
                (as_one_period(logs.periods[places.start : places.stop]), list(places), self._results(scanned))
                for places, scanned in zip(logs.tests, self._tests, strict=True)
            ],
            all_time=all_time,
            unit=self._unit,
        )
        report.planned_splits = logs.planned_splits
        report.next_test = next_test(logs, self._unit, self._entries)
        return report

    def _scan(self, plan: ScanPlan) -> Scan:
        return Scan(plan, self._logs.project_logs.aggregates.cache, self._entries, self._pool)

    def _scan_period(self, period: PeriodLogs, unit: UnitKind) -> _Scanned:
        hourly = self._all_time_is_short or self._planner.is_short(period.span)
        return _Scanned([period], self._scan(self._planner.plan([period], unit, hourly=hourly)))

    def _scan_test(self, steps: Sequence[PeriodLogs], scans: Sequence[Scan]) -> _Scanned:
        """A test of one step that no planned end has cut short needs no scan of its own."""
        planned_end, is_cut = self._logs.planned_end(steps), self._logs.is_cut_short(steps)
        if len(steps) == 1 and not is_cut:
            return _Scanned(steps, scans[0], planned_end)
        plan = self._planner.plan_test(steps, scans[0].plan.unit)
        return _Scanned(steps[: plan.days[-1].step + 1], self._scan(plan), planned_end, scans)

    def _results(self, scanned: _Scanned) -> Results:
        circumstances = Circumstances.of(self._logs, scanned.steps, scanned.planned_end)

        def analysed() -> Results:
            sums = self._request_sums(scanned)
            return analyse(sufficient_statistics(scanned.scan, circumstances, sums, scanned.step_scans))

        return self._cached(Results, analysed, scanned.scan.entry, circumstances)

    def _cached(self, model: type[M], make: Callable[[], M], *inputs: object) -> M:
        """What has not changed since the last run is only loaded, so a refresh works on no finished test."""
        entry = self._entries.entry(model.__name__.lower(), *inputs)
        if entry in self._loaded:  # a test of one step has its period's results
            return cast(M, self._loaded[entry])
        if self._entries.holds(entry):
            self._loaded[entry] = found = model.model_validate_json(self._entries.cache.get(entry))
        else:
            self._loaded[entry] = found = make()
            self._entries.put(entry, found.model_dump_json().encode())
        return found

    def _request_sums(self, scanned: _Scanned) -> pl.DataFrame | None:
        """The day of a planned end counts up to its hour."""
        plan, last = scanned.scan.plan, scanned.steps[-1]
        tables = [scanned.scan.activity.tables] if plan.joins_calls else [step.tables for step in scanned.steps]
        sums = [each.sums for each in tables if each]
        if last.tables and plan.end == scanned.planned_end and not plan.joins_calls:
            day = plan.days[-1].day.start
            sums[-1] = sums[-1].filter(pl.col("time") < day)
            if hours := self._logs.hourly(last, [day]):
                sums.append(hours.sums.filter(pl.col("time") < plan.end))
        return pl.concat(sums, how="diagonal") if sums else None

    def _to_monitor(self, scanned: _Scanned) -> MonitoredPeriod:
        (period,), found, plan = scanned.steps, scanned.scan.activity, scanned.scan.plan

        def hourly() -> HourlyTables | None:
            return found.hourly if plan.joins_calls else self._logs.hourly(period, period.days)

        tables = found.tables if plan.joins_calls else period.tables
        return MonitoredPeriod(plan, found.activity, list(found.events.matched), tables, hourly)
