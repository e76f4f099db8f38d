"""What tests of several lengths would have measured, had they ended with the last whole day of the logs."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from pipeline.stats import calibration
from pipeline.stats.cuped import adjust
from pipeline.stats.estimates import estimate
from pipeline.stats.percentiles import distributions
from pipeline.stats.quantiles import GROUPS, GroupedHistogram
from pipeline.traffic.aggregates.metric import MetricAggregate, count_units, merged_metric
from pipeline.traffic.daily.blocks import UserBucket
from pipeline.traffic.feature_logs import FeatureLogs
from pipeline.traffic.metrics import MetricSet, UnitMetric
from pipeline.traffic.plan import ScanPlan
from pipeline.traffic.planner import Planner
from pipeline.traffic.power.forecast import Horizon
from pipeline.traffic.scan.bucket import BucketScan, BucketState
from pipeline.traffic.times import DAY, Span, days_over, without_strays
from pipeline.traffic.unit_metrics.history import History
from pipeline.traffic.unit_metrics.values import UnitMetrics

WEEKS = (1, 2, 4, 8)

_SAMPLE_ROWS = 300_000  # in each replay, whatever the size of the logs
_SAMPLE_SENDERS = 2000  # A sample with fewer is enlarged.
_USUAL_WIDTH = 2.5  # standard errors; a percentile's error depends a little on it
_WHOLE_FROM = DAY // 24  # A first day counts as whole if its rows begin this soon.


def whole_days(logs: FeatureLogs) -> list[Span]:
    """From the feature's first assignment to its last, or to where a log that it reads has stopped."""
    days = [day for each in (logs.before, *logs.periods) for day in each.days.values()]
    if not days:
        return []
    rows = dict.fromkeys((day.day for day in days), 0)
    for day in days:
        rows[day.day] += sum(day.variants.values())
    last_day = without_strays(rows)[-1]
    last = min(max(day.last for day in days if day.day == last_day), *logs.logged_until.values())
    spans = days_over(Span(logs.first, last + 1), logs.project_logs.project.zone) if logs.first <= last else []
    return [day for day in spans[:-1] if logs.first <= day.start + _WHOLE_FROM]


def replayed(logs: FeatureLogs, key: str, days: list[Span], wait: float, *, quickly: bool) -> list[Horizon]:
    """`wait` is the metric's window in days. Each length is replayed apart, so that each has the latest traffic.

    Accounts cannot be sampled, so `quickly` leaves out their longer replays where the logs are large.
    """
    planner, full_history = Planner(logs), 0
    horizons: list[Horizon] = []
    for length in sorted({min(7 * weeks + int(wait), len(days)) for weeks in WEEKS}):
        plan = _of_one_metric(planner.plan_as_one_variant(Span(days[-length].start, days[-1].end)), key)
        full_history = full_history or len(plan.history)
        if 2 * len(plan.history) < full_history:  # Much less than a real test would have says little of its gain.
            plan = replace(plan, history=[])
        blocks = (block for day in (*plan.history, *plan.days) for block in (day.assignments, *day.calls))
        parts = 1 + sum(block.rows for block in blocks if block) // _SAMPLE_ROWS
        if quickly and horizons and parts > 1 and plan.unit == "account":
            break
        looks = {day.end: number - wait for number, day in enumerate(days[-length:], 1) if number > wait}
        if horizons or (plan.metrics and any(total.window for total in plan.metrics.histograms)):
            looks = dict(list(looks.items())[-1:])
        horizons += _of_sample(logs, plan, key, looks, 1 if plan.unit == "account" else parts)
    return horizons


def _of_one_metric(plan: ScanPlan, key: str) -> ScanPlan:
    assert plan.metrics
    means, percentiles = plan.metrics.built_in | plan.metrics.declared, plan.metrics.percentiles
    if key in percentiles:
        return replace(plan, metrics=MetricSet({}, {key: percentiles[key]}, {}, {}, None), history=[], segments={})
    history = plan.history if key in plan.metrics.declared and not means[key].labels else []
    return replace(plan, metrics=MetricSet({key: means[key]}, {}, {}, {}, None), history=history, segments={})


def _of_sample(logs: FeatureLogs, plan: ScanPlan, key: str, looks: dict[int, float], parts: int) -> list[Horizon]:
    """Of one of so many `parts` of all users, or of more if few of those did what the metric counts."""
    while True:
        found = list(_horizons(logs, plan, key, looks, UserBucket(0, parts)))
        senders = found[-1].senders_seen if found else 0
        if parts == 1 or senders >= _SAMPLE_SENDERS:
            return [replace(each, users=each.users * parts) for each in found]
        parts = max(min(parts // 2, parts * senders // _SAMPLE_SENDERS), 1)


def _horizons(
    logs: FeatureLogs, plan: ScanPlan, key: str, looks: dict[int, float], bucket: UserBucket
) -> Iterator[Horizon]:
    """`looks` gives, for each time at which to look, for how many days users have been taken in."""
    assert plan.metrics
    cache, state, waiting = logs.project_logs.aggregates.cache, BucketState(), dict(looks)
    history = History.read(plan, plan.metrics.covariates, cache, bucket) if plan.history else None
    scan = BucketScan(plan, cache, bucket, state)
    for number, day in enumerate(plan.days):
        list(scan.through(day, number))
        if day.span.end in waiting:
            units = UnitMetrics.of(state.exposures, state.totals, history, plan, plan.metrics)
            days = waiting.pop(day.span.end)
            if key in plan.metrics.percentiles:
                found = _of_percentile(units, state, plan, key, day.span.end, days)
            else:
                found = _of_mean(units, plan, plan.metrics.declared[key], day.span.end, days)
            if found and np.isfinite(found.variance):
                yield found


def _of_mean(units: UnitMetrics, plan: ScanPlan, metric: UnitMetric, look: int, days: float) -> Horizon | None:
    found = merged_metric([MetricAggregate.of(units, metric, plan, look, with_history=True)], metric)
    moments = found.moments
    if metric.labels:
        moments = calibration.as_mean(moments, calibration.best_weight(moments))
    raw = estimate(moments)
    users, value, variance, senders = (each.item() for each in (raw.n, raw.value, raw.variance, found.senders))
    if users < 2 or not value:
        return None
    left = None
    if moments.mean.shape[-1] > 2 and variance:
        left = float(np.fmin(adjust(moments, raw).variance.item() / variance, 1))
    return Horizon(days, users, value, variance / value**2, senders / users, int(senders), left)


def _of_percentile(
    units: UnitMetrics, state: BucketState, plan: ScanPlan, key: str, look: int, days: float
) -> Horizon | None:
    assert plan.metrics
    total, level = plan.metrics.percentiles[key], plan.feature.metrics[key].quantile or 0
    if total.name not in state.totals.histograms:
        return None
    cell, values, counts = state.totals.histograms[total.name].columns()
    zeros, metric = np.zeros_like(cell), UnitMetric(((total, 1),))
    (spread,) = distributions(GroupedHistogram(zeros, zeros, cell % GROUPS, values, counts), 1)
    users = int(count_units(units.matured(metric, plan.complete_until(metric, look)), plan).sum())
    value, error = spread.quantile(level), spread.error(level, spread.by_stratum, _USUAL_WIDTH)
    return Horizon(days, users, value, users * (error / value) ** 2, 1, users) if users and value else None
