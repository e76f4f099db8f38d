"""The plan for a feature's next test, for `readout plan` and for the feature's page."""

import math
from datetime import timedelta

import numpy as np
import polars as pl
import yaml

from pipeline.config.features import Metric
from pipeline.config.project import Project
from pipeline.errors import UserError, did_you_mean
from pipeline.stats.gate import MIN_SENDERS, MIN_USERS
from pipeline.store.store import Store
from pipeline.traffic.accounts import unit_of_test
from pipeline.traffic.aggregate import call_sources, from_aggregates
from pipeline.traffic.cache import CacheNamespace
from pipeline.traffic.daily.index import DailyAggregates
from pipeline.traffic.feature_logs import FeatureLogs, ProjectLogs
from pipeline.traffic.inference.comparisons import MOST_LACKING, per_noun
from pipeline.traffic.inference.wording import definition_of, label_of, length_of, unit_of
from pipeline.traffic.metrics import COST, REQUESTS, column_total
from pipeline.traffic.periods import periods_of
from pipeline.traffic.plan import UnitKind
from pipeline.traffic.planner import HISTORY_DAYS
from pipeline.traffic.power.forecast import LONGEST_TEST, Forecast, Horizon
from pipeline.traffic.power.replay import WEEKS, replayed, whole_days
from pipeline.traffic.power.request import PlanRequest
from pipeline.traffic.times import DAY, Span, moment
from reports import formats
from reports.models.power import AbTestPlan, DetectableChange, NextTest, SampleSize

COST_PER_USER = "cost_per_user"

_TOO_FEW = "The logs are too few to plan from: they have"
_FEWEST_DAYS = 2
_PRECISE_SENDERS = 400
_CLEAR_GAIN = 0.9  # of the variance left
_WEEKLY_FROM = 28  # days of logs, from which a page's plan is made once a week


def plan_test(project: Project, store: Store, feature: str, request: PlanRequest) -> AbTestPlan:
    def of(aggregates: DailyAggregates) -> AbTestPlan:
        logs = ProjectLogs(aggregates)
        known = [*logs.assigned, *logs.unassigned]
        if feature not in known and not set(call_sources(project, feature)) & set(known):
            hint = did_you_mean(feature, known) or f" The logs have {formats.some(known, 10)}."
            raise UserError(
                f"No stored request names the feature {feature!r}.{hint if known else ' Run `readout run`.'}"
            )
        unit = None
        if feature in known and (own := FeatureLogs(logs, feature)).tests:
            entries, steps = CacheNamespace(store.cache("plan"), "aggregate"), own.tests[-1]
            unit = unit_of_test(own, own.periods[steps.start : steps.stop], entries)
            entries.clear_unused()
        traffic = _traffic_of(logs, feature, unit)
        return _Planning(feature, traffic, whole_days(traffic), request, has_tests=unit is not None).plan()

    return from_aggregates(project, store, of)


def next_test(logs: FeatureLogs, unit: UnitKind, entries: CacheNamespace) -> NextTest | None:
    """None while a test is running. It rests on whole days, and in time whole weeks, so most refreshes only load it."""
    if logs.tests and logs.tests[-1].stop == len(logs.periods):
        return None
    traffic = _traffic_of(logs.project_logs, logs.name, unit)
    days = whole_days(traffic)
    days = days[: len(days) - len(days) % 7] if len(days) >= _WEEKLY_FROM else days
    inputs = _inputs_before(traffic, days[-1].end if days else 0)
    entry = entries.entry("next-test", logs.name, bool(logs.tests), logs.splits, days, inputs)
    if entries.holds(entry):
        return NextTest.model_validate_json(entries.cache.get(entry))
    try:
        planning = _Planning(logs.name, traffic, days, PlanRequest(), has_tests=bool(logs.tests))
        found = NextTest(plan=planning.plan(quickly=True))
    except UserError as refusal:
        found = NextTest(reason=str(refusal))
    entries.put(entry, found.model_dump_json().encode())
    return found


def _inputs_before(logs: FeatureLogs, end: int) -> list[object]:
    """All that a plan from the days before `end` depends on."""
    calls = [day for own in logs.calls.values() for day in own]
    return [
        logs.feature,
        [(each.span.start, each.served_one_variant) for each in (logs.before, *logs.periods) if each.span.start < end],
        [day.block for day in (*logs.own_days, *calls) if day.day < end],
        [day.block for day in logs.events.days if day.day < end],
        [day.block for day in logs.events.scores if day.day < end],
    ]


def _traffic_of(logs: ProjectLogs, name: str, unit: UnitKind | None) -> FeatureLogs:
    """The logs that show who would enter the test. For a flag that exposes nobody now, those of its busiest calls."""

    def last_of(feature: str) -> int:
        return max(
            (day.last for each in (logs.requests, logs.exposures) for day in each.periods.get(feature, [])), default=0
        )

    def rows_of(feature: str) -> int:
        return sum(day.block.rows for day in logs.requests.periods.get(feature, []))

    source = max(call_sources(logs.project, name), key=rows_of)
    is_idle = last_of(source) - last_of(name) > 2 * DAY
    traffic = FeatureLogs(logs, source if is_idle else name)
    feature = logs.project.features.get(name, traffic.feature)
    traffic.feature = feature.model_copy(update={"unit": unit or feature.unit})
    return traffic


class _Planning:
    def __init__(
        self, name: str, logs: FeatureLogs, days: list[Span], request: PlanRequest, *, has_tests: bool
    ) -> None:
        self._name, self._logs, self._days, self._has_tests = name, logs, days, has_tests
        self._key, self._metric = _metric_of(name, logs, request.metric)
        self._shares = list(request.shares)
        self._change = request.change or logs.feature.smallest_change
        if self._metric.better == "lower" and not request.is_signed:
            self._change = -self._change
        if self._change <= -1:
            raise UserError(f"“{label_of(self._key)}” cannot fall by 100% or more. Plan for a smaller change.")
        self._wait = (self._metric.within or timedelta()) / timedelta(days=1)

    def plan(self, *, quickly: bool = False) -> AbTestPlan:
        unit, zone = self._logs.feature.unit, self._logs.project_logs.project.zone
        horizons = self._replay(quickly)
        forecast = Forecast(horizons, self._shares, is_share=unit_of(self._metric) == "share")
        seen, sign = horizons[-1].days, math.copysign(1, self._change)
        widths = [forecast.width(planned_end=True), forecast.width(planned_end=False)]
        at = np.array([forecast.days_to_detect(self._change, widths[0]) or seen])
        value = float(forecast.value(at)[0])
        self._refuse_impossible(value)
        planned, open_ended = (self._sample_size(forecast, seen, planned_end=each) for each in (True, False))
        detectable = []
        for weeks in WEEKS:
            days = 7 * weeks - self._wait
            changes = [forecast.smallest_change(days, sign, width) if days > 0 else None for width in widths]
            users = round(forecast.users(np.array([days]))[0]) if days > 0 else 0
            detectable.append(
                DetectableChange(
                    weeks=weeks, users=users, planned_end=changes[0], open_ended=changes[1], extrapolated=days > seen
                )
            )
        return AbTestPlan(
            feature=self._name,
            metric=self._key,
            label=f"Cost per {per_noun(unit)}" if self._key == COST_PER_USER else label_of(self._key),
            definition=definition_of(self._metric, per_noun(unit)),
            metric_unit=unit_of(self._metric),
            value=value,
            change=self._change,
            shares=self._shares,
            unit=unit,
            first_day=moment(self._days[-round(seen + self._wait)].start).astimezone(zone).date(),
            last_day=moment(self._days[-1].start).astimezone(zone).date(),
            variance_removed=1 - float(forecast.variance_left(at)[0]),
            planned_end=planned,
            open_ended=open_ended,
            detectable=detectable,
            notes=self._notes(horizons, planned, open_ended),
        )

    def _replay(self, quickly: bool) -> list[Horizon]:
        label, unit, within = f"“{label_of(self._key)}”", self._logs.feature.unit, self._metric.within
        if len(self._days) < (needed := _FEWEST_DAYS + math.floor(self._wait)):
            window = f", with the window of {length_of(within)} for {label}" if within and self._wait >= 1 else ""
            raise UserError(f"{_TOO_FEW} {formats.count(len(self._days), 'whole day')}. A plan needs {needed}{window}.")
        reads_cost = "cost_usd" in self._metric.call_columns
        if reads_cost and self._daily_cost() is None:
            raise UserError(f"{label} cannot be planned for, since the cost of recent requests is not all known.")
        horizons = replayed(self._logs, self._key, self._days, self._wait, quickly=quickly)
        users, senders = (horizons[-1].users, horizons[-1].senders_seen) if horizons else (0, 0)
        if senders < MIN_SENDERS:
            having = f"{formats.count(senders, f'recent {unit}')} with something to count for {label}"
            raise UserError(f"{_TOO_FEW} {having}. A plan needs {MIN_SENDERS}.")
        if users < MIN_USERS:
            raise UserError(f"{_TOO_FEW} {formats.count(users, f'recent {unit}')}. A plan needs {MIN_USERS}.")
        return horizons

    def _refuse_impossible(self, value: float) -> None:
        if unit_of(self._metric) == "share" and value * (1 + self._change) > 1:
            raise UserError(
                f"“{label_of(self._key)}” is {formats.percent(value)} today, so it cannot rise by "
                f"{formats.percent(self._change)} of that. Plan for a smaller change or for a fall, as with "
                "`readout plan --change=-2%`."
            )

    def _sample_size(self, forecast: Forecast, seen: float, *, planned_end: bool) -> SampleSize:
        width = forecast.width(planned_end=planned_end)
        taking_in = forecast.days_to_detect(self._change, width)
        if taking_in is None or taking_in + self._wait > LONGEST_TEST:
            users = math.ceil(forecast.users_to_detect(self._change, width, LONGEST_TEST))
            return SampleSize(users=users, days=None, power=None, extrapolated=True, cost_usd=None, settings=None)
        days, daily_cost = math.ceil(taking_in + self._wait), self._daily_cost()
        compared = forecast.expected(np.array([days - self._wait]), self._change).effective_users[0]
        settings: dict[str, object] = {"planned_users": int(float(f"{compared:.2g}"))}
        if planned_end:
            settings = self._planned_days(days)
        return SampleSize(
            users=math.ceil(forecast.users(np.array([taking_in]))[0]),
            days=days,
            power=forecast.power(days - self._wait, self._change, width),
            extrapolated=taking_in > seen,
            cost_usd=daily_cost and daily_cost * days,
            settings=yaml.safe_dump({"features": {self._name: settings}}, allow_unicode=True),
        )

    def _planned_days(self, days: int) -> dict[str, object]:
        """From the first day on which a new test could begin, so that earlier tests keep their ends, or have none."""
        logs, lengths = self._logs.project_logs, self._logs.feature.planned_lengths
        steps = [each for each in periods_of(logs.splits(self._name)[0]) if len(each.routed) > 1]
        if not steps:
            return {"planned_days": days}
        times = (steps[0].start, steps[-1].end or steps[-1].start + timedelta(days=1))
        first, since = (time.astimezone(logs.project.zone).date() for time in times)
        if earlier := {max(day, first): length for day, length in lengths.items() if day < since}:
            cleared = {"planned_from": None} if self._logs.feature.planned_from else {}
            return {"planned_days": earlier | {since: days}, **cleared}
        return {"planned_days": days, "planned_from": since}

    def _daily_cost(self) -> float | None:
        """Of the last week's calls. None if too many that succeeded have no cost."""
        logs, week = self._logs.project_logs, [day.start for day in self._days[-7:]]
        sources = [name for name in call_sources(logs.project, self._name) if name in logs.requests.tables]
        if not sources:
            return None
        sums = pl.concat(logs.requests.tables[name].sums for name in sources).filter(pl.col("time").is_in(week))
        successful = sums.filter((pl.col("status") == "ok").fill_null(True))
        known, requests = (
            float(successful[each.amounts].sum()) for each in (column_total("known", "cost_usd"), REQUESTS)
        )
        return (
            float(sums[COST.amounts].to_numpy().sum()) / len(week)
            if known and known >= (1 - MOST_LACKING) * requests
            else None
        )

    def _notes(self, horizons: list[Horizon], planned: SampleSize, open_ended: SampleSize) -> list[str]:
        notes, unit, longest = [], self._logs.feature.unit, horizons[-1]
        if self._logs.name != self._name:
            notes.append(
                f"This flag has no recent exposures, so the plan takes every {unit} of {self._logs.name} to be exposed."
            )
        if len(self._days) < 7:
            notes.append(
                f"This is rough: the logs have only {len(self._days)} whole days, and traffic differs over a week."
            )
        if longest.senders_seen < _PRECISE_SENDERS:
            notes.append(
                f"This is rough: it rests on {formats.count(longest.senders_seen, unit)} with something to count, so "
                f"the {unit}s needed may be off by {2 / math.sqrt(longest.senders_seen):.0%} or more."
            )
        helped = [each.days for each in horizons if (each.variance_left or 1) < _CLEAR_GAIN]
        if helped and (open_ended.days or 0) - self._wait > helped[-1] and len(self._days) < 2 * HISTORY_DAYS:
            notes.append("The logs are too short to show all that history will gain, so a test may need fewer days.")
        if self._metric.within:
            notes.append(f"The days include {length_of(self._metric.within)} for the last {unit}s’ window to close.")
        if planned.days and planned.days < 7:
            notes.append("A test shorter than a week sees only some weekdays. Run a whole week if those differ.")
        if self._has_tests:
            notes.append("`planned_users` also applies to earlier tests, so record any decision on those first.")
        return notes


def _metric_of(name: str, logs: FeatureLogs, key: str | None) -> tuple[str, Metric]:
    metrics = {COST_PER_USER: Metric(value="sum(call.cost_usd)")} | logs.feature.metrics
    if (key := key or logs.feature.primary) is None:
        raise UserError(
            f"{name} has no primary metric to plan for. Add one to the project file, or name another metric, as with "
            f"`readout plan --metric {COST_PER_USER}`."
        )
    if key not in metrics:
        raise UserError(
            f"{name} has no metric {key!r}.{did_you_mean(key, metrics) or f' It has {formats.some(metrics, 10)}.'}"
        )
    if reason := metrics[key].not_judged_because:
        raise UserError(f"“{label_of(key)}” gets no verdict, so no test can be planned for it. {reason}")
    return key, metrics[key]
