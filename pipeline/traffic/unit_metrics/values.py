"""Each observation's value of each metric, at one look."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np

from pipeline.costs.groups import without_gaps
from pipeline.stats.calibration import LABELLED
from pipeline.traffic.arrays import NO_ROW, Array, distinct, grown, starts_of
from pipeline.traffic.exposures.observations import Exposures
from pipeline.traffic.metrics import CAME_BACK, REQUESTS, MetricSet, Total, UnitMetric
from pipeline.traffic.plan import ScanPlan
from pipeline.traffic.times import Span
from pipeline.traffic.unit_metrics.history import HAS_HISTORY, History
from pipeline.traffic.unit_metrics.totals import UnitTotals


@dataclass(frozen=True)
class UnitMetrics:
    """The observations that count, sorted by variant. Where accounts were assigned, a row is still a user's."""

    row: Array  # in `Exposures`
    cluster: Array  # the number of what was randomised
    variant: Array
    entry: Array  # the step of the cluster's first observation
    step: Array
    time: Array
    is_first: Array  # of its unit, so that `time` is the exposure
    segments: dict[str, Array]
    totals: dict[str, Array]  # by the name of each total
    history: dict[str, Array]  # the same from before the test; empty without CUPED
    agreement: dict[str, list[Array]]  # by the name of a calibrated metric's scores and labels

    @classmethod
    def of(
        cls, exposures: Exposures, totals: UnitTotals, history: History | None, plan: ScanPlan, metrics: MetricSet
    ) -> "UnitMetrics":
        rows, size = np.flatnonzero(is_kept(exposures, plan)), exposures.size
        rows = rows.take(np.argsort(exposures.variant.take(rows), kind="stable"))
        unit, step = exposures.unit.take(rows), exposures.step.take(rows)
        sums = {total.name: totals.of(total, size).take(rows) for total in metrics.totals}
        if plan.is_ramp:
            sums[CAME_BACK.name] = exposures.step.take(exposures.newest.take(unit)) > step
        sums |= {total.name: _has_moved(exposures, total).take(rows) for total in metrics.moved.values()}
        earlier = {}
        if history:
            places = np.empty(len(exposures.users), np.intp)
            places[exposures.users.numbers] = history.users.find(exposures.users.keys)
            places = places.take(unit)
            earlier = {name: column.take(places) for name, column in history.totals.items()}
        return cls(
            row=rows,
            cluster=exposures.cluster.take(rows),
            variant=exposures.variant.take(rows),
            entry=exposures.entry.take(rows),
            step=step,
            time=exposures.time.take(rows),
            is_first=exposures.first.take(rows) == rows,
            segments={name: grown(column, size).take(rows) for name, column in exposures.segments.items()},
            totals=sums,
            history=earlier,
            agreement={
                _pairing(metric): [column.take(rows) for _, column in sorted(totals.agreement(metric, size).items())]
                for metric in metrics.declared.values()
                if metric.labels
            },
        )

    def __len__(self) -> int:
        return len(self.row)

    @cached_property
    def accounts(self) -> tuple[Array, Array]:
        """Where accounts were assigned: a number for each row's account and step, and one row for each number."""
        steps = int(self.step.max(initial=0)) + 1
        keys = self.cluster.astype(np.intp) * steps + self.step
        numbers, occurring = without_gaps(keys, int(keys.max(initial=0)) + 1)
        rows = np.empty(len(occurring), np.intp)
        rows[numbers] = np.arange(len(numbers))
        return numbers, rows

    def bounds(self, variants: int) -> Array:
        """Where each variant's rows begin, and where the last one's end."""
        return np.searchsorted(self.variant, np.arange(variants + 1, dtype=self.variant.dtype))

    def where(self, wanted: Array) -> "UnitMetrics":
        places = np.flatnonzero(wanted)
        return UnitMetrics(*(_mapped(getattr(self, each.name), lambda a: a.take(places)) for each in fields(self)))

    def matured(self, metric: UnitMetric, until: int) -> "UnitMetrics":
        """Those that count for a metric: with a window, the units that have had all of it."""
        return self.where(self.has_matured(metric.window, until)) if metric.window else self

    def has_matured(self, window: Span, until: int) -> Array:
        return np.asarray(self.is_first & (self.time + window.end <= until))

    def columns(self, metric: UnitMetric, *, with_history: bool) -> Array:
        """A row for the value, or for the numerator and the denominator, and then any covariates."""
        if metric.labels:
            return np.array(self.agreement[_pairing(metric)], np.float64)
        history = self.history if with_history else {}
        columns = np.empty((2 * metric.width + 2 if history else metric.width, len(self)))
        metric.fill(columns, self.totals)
        if history:
            metric.fill(columns[metric.width :], history, at_any_time=True)
            columns[-2], columns[-1] = history[REQUESTS.name], history[HAS_HISTORY]
        return columns

    def senders(self, metric: UnitMetric) -> Array:
        """Whether each sent anything that the metric counts, or has a label."""
        if metric.labels:
            return np.asarray(self.agreement[_pairing(metric)][LABELLED] > 0)
        if not metric.sent:
            return np.ones(len(self), bool)
        return np.asarray(np.logical_or.reduce([self.totals[total.name] > 0 for total in metric.sent]))


def is_kept(exposures: Exposures, plan: ScanPlan) -> Array:
    """Whether each observation counts: its unit, and any account that was assigned, saw one variant in its step."""
    kept = ~exposures.is_mixed[: exposures.size]
    if plan.unit != "account":
        return kept
    kept &= exposures.cluster[: exposures.size] != NO_ROW
    observation = exposures.cluster[: exposures.size].astype(np.int64) << 20 | exposures.step[: exposures.size]
    seen = distinct((observation << 8 | exposures.variant[: exposures.size])[kept]) >> 8
    return np.asarray(kept & ~np.isin(observation, seen[~starts_of(seen)]))


def _has_moved(exposures: Exposures, total: Total) -> Array:
    """By row of a unit's exposure: whether it had another variant before the window's end."""
    assert total.window
    first, variant, time = (each[: exposures.size] for each in (exposures.first, exposures.variant, exposures.time))
    is_other = (variant != variant.take(first)) & (time - time.take(first) < total.window.end)
    return np.bincount(first[is_other], minlength=exposures.size) > 0


def _pairing(metric: UnitMetric) -> str:
    return " with ".join(total.name for total in metric.totals)


def _mapped(part: Any, change: Callable[[Array], Array]) -> Any:
    if isinstance(part, dict):
        return {name: _mapped(each, change) for name, each in part.items()}
    return [change(each) for each in part] if isinstance(part, list) else change(part)
