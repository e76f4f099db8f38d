"""The aggregates of all metrics at a look, and the further ones that only the last look needs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from pipeline.stats.capping import settle
from pipeline.stats.moments import Moments
from pipeline.traffic.aggregates.metric import MetricAggregate, count_units, merged_metric, over_looks
from pipeline.traffic.arrays import NO_ROW, Array, distinct
from pipeline.traffic.daily.user_hours import segment_keys
from pipeline.traffic.exposures.observations import Exposures
from pipeline.traffic.histograms import Histogram
from pipeline.traffic.metrics import CAME_BACK, MetricSet, UnitMetric
from pipeline.traffic.plan import ScanPlan
from pipeline.traffic.sufficient import MetricStatistics
from pipeline.traffic.unit_metrics.totals import AGE_LIMITS, UnitTotals, stratum_of
from pipeline.traffic.unit_metrics.values import UnitMetrics, is_kept

RETURNING = UnitMetric(((CAME_BACK, 1),))


@dataclass(frozen=True)
class LookAggregate:
    """Of one bucket."""

    units: Array  # by variant; in a ramp, by variant and step of entry
    metrics: dict[str, MetricAggregate]

    @classmethod
    def of(cls, units: UnitMetrics, plan: ScanPlan, metrics: MetricSet, look: int) -> "LookAggregate":
        counts = count_units(units, plan)[:, None]
        if plan.is_ramp:
            first = np.flatnonzero(units.step == units.entry)
            first = first.take(np.unique(units.cluster.take(first), return_index=True)[1])
            counts = np.zeros((len(plan.variants), plan.days[-1].step + 1), np.int64)
            np.add.at(counts, (units.variant.take(first), units.step.take(first)), 1)
        each = {
            key: MetricAggregate.of(units, one, plan, look, with_history=True) for key, one in metrics.declared.items()
        }
        return cls(counts, each)


@dataclass(frozen=True)
class Looks:
    """Of all buckets, at one look or several."""

    units: Array  # (variants, looks)
    metrics: dict[str, MetricStatistics]

    @classmethod
    def merged(cls, buckets: Sequence[LookAggregate], metrics: MetricSet) -> "Looks":
        units = np.sum([each.units for each in buckets], axis=0).cumsum(axis=1)
        return cls(units, _merged([each.metrics for each in buckets], metrics.declared))

    @classmethod
    def joined(cls, looks: Sequence["Looks"]) -> "Looks":
        metrics = {key: over_looks([each.metrics[key] for each in looks]) for key in looks[0].metrics}
        return cls(np.concatenate([each.units for each in looks], axis=1), metrics)


@dataclass(frozen=True)
class Census:
    """Counts that add up over buckets."""

    mixed: int
    moved: int  # units whose variant changed at a step
    people: Array  # users, by variant
    strata: Array  # the numbers of those that occur
    segments: dict[str, Array]  # by column: users with each listed value, with none, and with any other
    by_age: Moments | None
    histograms: dict[str, Histogram]

    @classmethod
    def of(
        cls, units: UnitMetrics, exposures: Exposures, totals: UnitTotals, plan: ScanPlan, metrics: MetricSet
    ) -> "Census":
        rows = slice(exposures.size)
        cluster, previous = exposures.cluster[rows], exposures.previous[rows]
        is_known, is_counted = cluster != NO_ROW, is_kept(exposures, plan)
        left_out = cluster[is_known & ~is_counted]
        if plan.unit == "account":  # an account is still there when only some of its users are not
            observation = cluster.astype(np.int64) << 20 | exposures.step[rows]
            left_out = cluster[is_known & ~np.isin(observation, observation[is_counted])]
        has_moved = (previous != NO_ROW) & (exposures.step.take(previous) != exposures.step[rows])
        has_moved &= is_known & (exposures.variant.take(previous) != exposures.variant[rows])
        return cls(
            mixed=len(distinct(left_out)),
            moved=len(distinct(cluster[has_moved])),
            people=np.bincount(units.variant[units.is_first], minlength=len(plan.variants)),
            strata=distinct(stratum_of(units.entry, units.step)) if plan.is_ramp else np.zeros(1, np.int64),
            segments={
                column: np.bincount(segment_numbers(units, column, values)[units.is_first], minlength=len(values) + 2)
                for column, values in plan.segments.items()
            },
            by_age=_by_age(units, metrics.by_age, totals, exposures.size, plan) if metrics.by_age else None,
            histograms={
                total.name: totals.histograms.get(total.name, Histogram()).compacted() for total in metrics.histograms
            },
        )

    @classmethod
    def merged(cls, buckets: Sequence["Census"]) -> "Census":
        first, ages = buckets[0], [each.by_age for each in buckets if each.by_age]
        return cls(
            mixed=sum(each.mixed for each in buckets),
            moved=sum(each.moved for each in buckets),
            people=np.sum([each.people for each in buckets], axis=0),
            strata=distinct(np.concatenate([each.strata for each in buckets])),
            segments={name: np.sum([each.segments[name] for each in buckets], axis=0) for name in first.segments},
            by_age=Moments.stack(ages).pooled() if ages else None,
            histograms={
                name: Histogram.merged([each.histograms[name] for each in buckets]) for name in first.histograms
            },
        )


def last_look_metrics(plan: ScanPlan, metrics: MetricSet) -> dict[str, dict[str, UnitMetric]]:
    """Those that get no graph, by what they are for. None is adjusted for history."""
    return {
        "built_in": metrics.built_in,
        "scored": metrics.scored,
        "unknown": metrics.unknown,
        "ramp": {"came_back": RETURNING} if plan.is_ramp else {},
        "moved": {key: UnitMetric(((total, 1),)) for key, total in metrics.moved.items() if plan.is_ramp},
        # A histogram does not know its units, so any total with the same window counts those who are waiting.
        "waiting": {key: UnitMetric(((metrics.moved[key], 1),)) for key in metrics.percentiles if key in metrics.moved},
    }


@dataclass(frozen=True)
class LastLookAggregate:
    """Of one bucket."""

    census: Census
    metrics: dict[str, dict[str, MetricAggregate]]  # as `last_look_metrics`

    @classmethod
    def of(
        cls, units: UnitMetrics, exposures: Exposures, totals: UnitTotals, plan: ScanPlan, metrics: MetricSet
    ) -> "LastLookAggregate":
        aggregates = {
            kind: {key: MetricAggregate.of(units, one, plan, plan.end, with_history=False) for key, one in own.items()}
            for kind, own in last_look_metrics(plan, metrics).items()
        }
        return cls(Census.of(units, exposures, totals, plan, metrics), aggregates)


def merged_last_look(
    buckets: Sequence[LastLookAggregate], plan: ScanPlan, metrics: MetricSet
) -> dict[str, dict[str, MetricStatistics]]:
    kinds = last_look_metrics(plan, metrics)
    return {kind: _merged([each.metrics[kind] for each in buckets], own) for kind, own in kinds.items()}


def segment_numbers(units: UnitMetrics, column: str, values: list[str]) -> Array:
    """Each unit's place in `values`. After those come units with no value, and then all others."""
    if column not in units.segments:
        return np.full(len(units), len(values))
    listed = segment_keys(pl.Series([*values, None], dtype=pl.String))
    keys = pl.Series(units.segments[column])
    return keys.replace_strict(listed, range(len(listed)), default=len(listed)).cast(pl.Int64).to_numpy()


def _merged(
    buckets: Sequence[dict[str, MetricAggregate]], metrics: dict[str, UnitMetric]
) -> dict[str, MetricStatistics]:
    return {key: merged_metric([each[key] for each in buckets], metric) for key, metric in metrics.items()}


def _by_age(units: UnitMetrics, metric: UnitMetric, totals: UnitTotals, size: int, plan: ScanPlan) -> Moments:
    """It only shows how a gap moves, so this bucket's own cap is near enough."""
    first = np.flatnonzero(units.is_first)
    columns = totals.up_to_each_age(metric, units.row.take(first), size)
    if metric.cap:
        capped = settle([MetricAggregate.of(units, metric, plan, plan.end, with_history=False).users])
        np.clip(columns, capped.floor, capped.caps[0], out=columns)
    completed = np.searchsorted(
        AGE_LIMITS, plan.complete_until(metric, plan.end) - units.time.take(first), side="right"
    )
    shape = (plan.days[-1].step + 1, len(plan.variants), len(columns))
    cell = np.ravel_multi_index((units.step.take(first), units.variant.take(first), completed), shape)
    cells = int(np.prod(shape))
    return Moments.by_group(columns, cell, cells)[np.arange(cells).reshape(shape)]
