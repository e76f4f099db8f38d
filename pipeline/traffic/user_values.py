"""Each kept user's value of each judged metric: the rows behind Results, for a notebook. Never published."""

from dataclasses import replace

import numpy as np
import polars as pl

from pipeline.config.project import Project
from pipeline.errors import UserError, did_you_mean
from pipeline.store.cache import Cache
from pipeline.store.store import Store
from pipeline.traffic.accounts import unit_of_test
from pipeline.traffic.aggregate import from_aggregates
from pipeline.traffic.arrays import Array
from pipeline.traffic.daily.blocks import UserBucket
from pipeline.traffic.daily.index import DailyAggregates
from pipeline.traffic.feature_logs import FeatureLogs, ProjectLogs
from pipeline.traffic.plan import ScanPlan
from pipeline.traffic.planner import Planner
from pipeline.traffic.scan.bucket import BucketScan, BucketState
from pipeline.traffic.times import moment
from pipeline.traffic.unit_metrics.values import UnitMetrics
from pipeline.workers import workers


def user_values(project: Project, store: Store, feature: str, period: int | None = -1) -> pl.DataFrame:
    """A row per user, with `user_id`, `variant`, and each metric before capping.

    With no `period`, they are of the latest test, and a ramp has a row for each `step` in which a user came. A ratio
    has two columns, `<metric>.numerator` and `<metric>.denominator`. A metric with a window is null where it does not
    count. Where accounts were assigned, `account` numbers them. Where the unit is the run or the request, `unit_key`
    takes the place of `user_id`, since the store keeps those ids as keys only.
    """

    def values_of(aggregates: DailyAggregates) -> tuple[ScanPlan, pl.DataFrame]:
        logs = ProjectLogs(aggregates)
        if feature not in logs.assigned:
            raise UserError(
                f"No request or exposure gives {feature!r} a variant.{did_you_mean(feature, logs.assigned)}"
            )
        plan = replace(_plan(FeatureLogs(logs, feature), period), is_monitored=False)
        with workers(project) as pool:
            buckets = (UserBucket(number, plan.buckets) for number in range(plan.buckets))
            tasks = [pool.submit(bucket_values, plan, aggregates.cache, bucket) for bucket in buckets]
            return plan, pl.concat(task.result() for task in tasks)

    plan, values = from_aggregates(project, store, values_of)
    if plan.unit in ("run", "request"):
        return values
    span = moment(plan.days[0].span.start), moment(plan.end)
    ids = pl.concat(store.timeline(table).between(*span).user_ids() for table in ("requests", "exposures"))
    named = values.join(ids.unique("user_key"), left_on="unit_key", right_on="user_key")
    return named.select("user_id", pl.exclude("user_id", "unit_key")).sort("user_id", *["step"] * plan.is_ramp)


def _plan(logs: FeatureLogs, period: int | None) -> ScanPlan:
    count, planner = len(logs.periods), Planner(logs)
    place = logs.tests[-1].start if period is None and logs.tests else -1 if period is None else period
    if not -count <= place < count:
        raise UserError(f"The periods of {logs.name!r} are numbered 0 to {count - 1}, oldest first.")
    test = next((logs.periods[each.start : each.stop] for each in logs.tests if place % count in each), [])
    unit = unit_of_test(logs, test)
    return (
        planner.plan_test(test, unit)
        if period is None and test
        else planner.plan([logs.periods[place]], unit, hourly=False)
    )


def bucket_values(plan: ScanPlan, cache: Cache, bucket: UserBucket) -> pl.DataFrame:
    assert plan.metrics
    scan = BucketScan(plan, cache, bucket, state := BucketState())
    for number, day in enumerate(plan.days):
        list(scan.through(day, number))
    exposures = state.exposures
    units = UnitMetrics.of(exposures, state.totals, None, plan, plan.metrics)
    columns: dict[str, Array] = {"account": units.cluster} if plan.unit == "account" else {}
    columns |= {"step": units.step} if plan.is_ramp else {}
    for key, metric in plan.metrics.declared.items():
        values = units.columns(metric, with_history=False)[: metric.width]
        if metric.window:
            values[:, ~units.has_matured(metric.window, plan.complete_until(metric, plan.end))] = np.nan
        columns |= dict(
            zip([f"{key}.numerator", f"{key}.denominator"] if metric.denominator else [key], values, strict=True)
        )
    index = exposures.units if plan.unit in ("run", "request") else exposures.users
    return pl.DataFrame(
        {
            "unit_key": index.by_number().take(exposures.unit.take(units.row)),
            "variant": pl.Series(plan.variants, dtype=pl.String).gather(units.variant),
            **columns,
        },
        nan_to_null=True,
    )
