"""Each kept user's value of each judged metric: the rows behind Results, for a notebook or a plan. Never published."""

from collections.abc import Callable
from dataclasses import replace
from datetime import datetime

import numpy as np
import polars as pl

from pipeline.config.project import Project
from pipeline.errors import UserError, did_you_mean
from pipeline.store.cache import Cache
from pipeline.store.store import Store
from pipeline.traffic.aggregate import DailyAggregates, from_aggregates
from pipeline.traffic.arrays import Array
from pipeline.traffic.daily.blocks import Bucket
from pipeline.traffic.feature_logs import FeatureLogs, ProjectLogs
from pipeline.traffic.plan import ScanPlan
from pipeline.traffic.planner import Planner
from pipeline.traffic.scan.bucket import BucketScan, BucketState
from pipeline.traffic.times import Span, micros, moment
from pipeline.traffic.unit_metrics.values import UnitMetrics
from pipeline.workers import workers


def user_values(project: Project, store: Store, feature: str, period: int = -1) -> pl.DataFrame:
    """A row per user, with `user_id`, `variant`, and each metric before capping.

    A ratio has two columns, `<metric>.numerator` and `<metric>.denominator`. A metric with a window is null until
    the user has had all of it. Where the unit is the run or the request, `unit_key` takes the place of `user_id`,
    since the store keeps those ids as keys only.
    """

    def of_period(logs: FeatureLogs) -> ScanPlan:
        if not -len(logs.periods) <= period < len(logs.periods):
            raise UserError(f"The periods of {feature!r} are numbered 0 to {len(logs.periods) - 1}, oldest first.")
        return Planner(logs).plan([logs.periods[period]], logs.feature.unit, hourly=False)

    plan, values = _values(project, store, feature, of_period)
    values = values.drop("exposed", "account", strict=False)
    if plan.unit in ("run", "request"):
        return values
    span = moment(plan.days[0].span.start), moment(plan.end)
    ids = pl.concat(store.timeline(table).between(*span).user_ids() for table in ("requests", "exposures"))
    named = values.join(ids.unique("user_key"), left_on="unit_key", right_on="user_key")
    return named.select("user_id", pl.exclude("user_id", "unit_key")).sort("user_id")


def unit_values(project: Project, store: Store, feature: str, start: datetime, end: datetime) -> pl.DataFrame:
    """As `user_values`, had a test begun at `start` and ended at `end`, whatever the splits and variants were.

    Each row has a `unit_key`, and the time at which the unit first came as `exposed`. If the project file says that
    accounts are assigned, a row is still a user's, and `account` numbers their accounts. A feature needs only
    requests for this, and no variants.
    """
    span = Span(micros(start), micros(end))
    return _values(project, store, feature, lambda logs: Planner(logs).plan_as_one_variant(span))[1].drop("variant")


def _values(
    project: Project, store: Store, feature: str, plan_of: Callable[[FeatureLogs], ScanPlan]
) -> tuple[ScanPlan, pl.DataFrame]:
    def of(aggregates: DailyAggregates) -> tuple[ScanPlan, pl.DataFrame]:
        logs = ProjectLogs(aggregates)
        if feature not in (known := [*logs.assigned, *logs.unassigned]):
            raise UserError(f"No request or exposure names the feature {feature!r}.{did_you_mean(feature, known)}")
        plan = replace(plan_of(FeatureLogs(logs, feature)), is_monitored=False)
        with workers(project) as pool:
            buckets = (Bucket(number, plan.buckets) for number in range(plan.buckets))
            tasks = [pool.submit(bucket_values, plan, aggregates.cache, bucket) for bucket in buckets]
            return plan, pl.concat(task.result() for task in tasks)

    return from_aggregates(project, store, of)


def bucket_values(plan: ScanPlan, cache: Cache, bucket: Bucket) -> pl.DataFrame:
    assert plan.metrics
    scan = BucketScan(plan, cache, bucket, state := BucketState())
    for number, day in enumerate(plan.days):
        list(scan.through(day, number))
    exposures = state.exposures
    units = UnitMetrics.of(exposures, state.totals, None, plan, plan.metrics)
    columns: dict[str, Array] = {"account": units.cluster} if plan.unit == "account" else {}
    for key, metric in plan.metrics.declared.items():
        values = units.columns(metric, with_history=False)[: metric.width]
        if metric.window:
            values[:, units.time + metric.window.end > plan.complete_until(metric, plan.end)] = np.nan
        columns |= dict(
            zip([f"{key}.numerator", f"{key}.denominator"] if metric.denominator else [key], values, strict=True)
        )
    index = exposures.units if plan.unit in ("run", "request") else exposures.users
    return pl.DataFrame(
        {
            "unit_key": index.by_number().take(exposures.unit.take(units.row)),
            "variant": pl.Series(plan.variants, dtype=pl.String).gather(units.variant),
            "exposed": pl.Series(units.time).cast(pl.Datetime("us", "UTC")),
            **columns,
        },
        nan_to_null=True,
    )
