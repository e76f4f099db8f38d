"""One metric's aggregate: how a bucket makes it, and how buckets merge."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from pipeline.stats.capping import Tally, settle, tally
from pipeline.stats.moments import Moments, sums_by_group
from pipeline.traffic.arrays import Array
from pipeline.traffic.metrics import UnitMetric
from pipeline.traffic.plan import ScanPlan
from pipeline.traffic.sufficient import MetricStatistics
from pipeline.traffic.unit_metrics.totals import stratum_of
from pipeline.traffic.unit_metrics.values import UnitMetrics


@dataclass(frozen=True)
class MetricAggregate:
    """One bucket's share of one metric. Arrays are by variant."""

    users: Tally  # the cap is a percentile of all buckets, so it is applied when they merge
    accounts: Moments | None  # where accounts were assigned, which puts all users in one bucket
    senders: Array
    waiting: Array
    lowest: Array

    @classmethod
    def of(
        cls, units: UnitMetrics, metric: UnitMetric, plan: ScanPlan, look: int, *, with_history: bool
    ) -> "MetricAggregate":
        variants = len(plan.variants)
        counted = units.matured(metric, plan.complete_until(metric, look))
        bounds = counted.bounds(variants)
        columns = counted.columns(metric, with_history=with_history and plan.unit != "account")
        users = tally(columns, bounds, metric.width if metric.cap else 0, both_ends=metric.cap == "both")
        lowest = np.array([columns[0, start:end].min(initial=np.inf) for start, end in pairwise(bounds)])
        accounts, sent, n = None, counted.senders(metric), np.diff(bounds)
        senders = np.array([np.count_nonzero(sent[start:end]) for start, end in pairwise(bounds)])
        if plan.unit == "account":
            caps = Caps.of(merged_metric([cls(users, None, senders, n, lowest)], metric))
            each = Observations.of(counted, metric, caps, plan, with_history=with_history)
            accounts = Moments.by_group(each.columns, each.variant, variants)
            senders, n = np.bincount(each.variant[each.sent], minlength=variants), accounts.n
        waiting = count_units(units.where(units.is_first), plan) - n if metric.window else np.zeros_like(n)
        return cls(users, accounts, senders, waiting, lowest)


def merged_metric(buckets: Sequence[MetricAggregate], metric: UnitMetric) -> MetricStatistics:
    """At one look."""
    capped = settle([each.users for each in buckets])
    moments, uncapped = capped.moments, capped.uncapped_mean
    if not metric.denominator:
        mean, uncapped = np.insert(moments.mean, 1, 1.0, axis=-1), np.insert(uncapped, 1, 1.0, axis=-1)
        moments = Moments(moments.n, mean, np.insert(np.insert(moments.scatter, 1, 0.0, axis=-1), 1, 0.0, axis=-2))
    cap, denominator_cap = (*capped.caps, None, None)[:2]
    lowest = np.min([each.lowest for each in buckets], axis=0)
    return MetricStatistics(
        moments=(buckets[0].accounts or moments)[:, None],
        senders=np.sum([each.senders for each in buckets], axis=0)[:, None],
        uncapped_mean=uncapped[:, :2],
        cap=cap,
        denominator_cap=denominator_cap,
        capped_users=capped.touched,
        floor=capped.floor,
        lowest=np.where(np.isfinite(lowest), lowest, 0),
        waiting=np.sum([each.waiting for each in buckets], axis=0) if metric.window else None,
    )


def over_looks(looks: Sequence[MetricStatistics]) -> MetricStatistics:
    """One metric's looks, in order, as one."""
    parts = zip(*(vars(each.moments).values() for each in looks), strict=True)
    senders = np.concatenate([each.senders for each in looks], axis=1)
    return replace(looks[-1], moments=Moments(*(np.concatenate(each, axis=1) for each in parts)), senders=senders)


def count_units(units: UnitMetrics, plan: ScanPlan) -> Array:
    """By variant: the observations of what was randomised."""
    variant = units.variant.take(units.accounts[1]) if plan.unit == "account" else units.variant
    return np.bincount(variant, minlength=len(plan.variants))


@dataclass(frozen=True)
class Caps:
    numerator: float | None
    denominator: float | None
    floor: float | None

    @classmethod
    def of(cls, metric: MetricStatistics) -> "Caps":
        return cls(metric.cap, metric.denominator_cap, metric.floor)


@dataclass(frozen=True)
class Observations:
    """One metric's winsorised columns, as in `MetricStatistics`, for each observation of what was randomised."""

    cluster: Array
    stratum: Array
    variant: Array
    columns: Array
    sent: Array
    uncapped: Array  # (variants, 2): the sums of the numerator and the denominator

    @classmethod
    def of(
        cls, units: UnitMetrics, metric: UnitMetric, caps: Caps, plan: ScanPlan, *, with_history: bool
    ) -> "Observations":
        columns = units.columns(metric, with_history=with_history)
        if not metric.denominator:
            columns = np.insert(columns, 1, 1.0, axis=0)
        uncapped = np.array(
            [columns[:2, start:end].sum(1) for start, end in pairwise(units.bounds(len(plan.variants)))]
        )
        sent = units.senders(metric)
        np.clip(columns[0], caps.floor, caps.numerator, out=columns[0])
        np.clip(columns[1], None, caps.denominator, out=columns[1])
        rows: Array | slice = slice(None)
        if plan.unit == "account":
            account, rows = units.accounts
            columns, sent = sums_by_group(columns.T, account, len(rows)).T, np.bincount(account, sent, len(rows)) > 0
        stratum = stratum_of(units.entry[rows], units.step[rows])
        return cls(units.cluster[rows], stratum, units.variant[rows].astype(np.intp), columns, sent, uncapped)
