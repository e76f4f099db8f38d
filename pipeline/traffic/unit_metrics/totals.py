"""The running totals of one bucket's observations, from which `UnitMetrics` are taken at each look."""

from dataclasses import dataclass, field, replace

import numpy as np

from pipeline.stats.calibration import AGREED, GAP, LABEL, LABELLED, LABELLED_SCORE, SCORE, SCORED
from pipeline.stats.quantiles import GROUPS
from pipeline.traffic.arrays import NO_ROW, SCATTER, Array, grown
from pipeline.traffic.exposures.observations import Exposures
from pipeline.traffic.exposures.rows import Attributed
from pipeline.traffic.histograms import Histogram
from pipeline.traffic.metrics import MetricSet, Total, UnitMetric
from pipeline.traffic.plan import ScanPlan
from pipeline.traffic.sufficient import AGES
from pipeline.traffic.times import length
from pipeline.traffic.unit_metrics.history import add_to, new_totals

AGE_LIMITS = np.array([length(age) for age in AGES])
_BANDS = len(AGES) + 1


def stratum_of(entry: Array, step: Array) -> Array:
    """A number for each step of entry and step. It rises with the step, and stays the same as steps are added."""
    return np.asarray(step.astype(np.int64) * (step + 1) // 2 + entry)


@dataclass(frozen=True)
class Scores:
    """A judge's scores, or labels, one by one."""

    rows: Array
    scored: Array  # a key for the observation and the request or run
    value: Array


@dataclass(frozen=True)
class WindowValues:
    """A percentile's values, which count only once their unit has had the whole window."""

    due: Array
    cells: Array
    bins: Array


@dataclass
class UnitTotals:
    """Each dictionary is keyed by the name of a total."""

    totals: dict[str, Array] = field(default_factory=dict)  # by row of `Exposures`
    histograms: dict[str, Histogram] = field(default_factory=dict)  # by stratum, variant and random group
    waiting: dict[str, list[WindowValues]] = field(default_factory=dict)  # not yet in `histograms`
    by_age: dict[str, Array] = field(default_factory=dict)  # by row and band of age; of a conversion, see `_add_ages`
    scores: dict[str, list[Scores]] = field(default_factory=dict)  # of calibrated metrics

    def add(self, total: Total, rows: Attributed, exposures: Exposures, plan: ScanPlan, metrics: MetricSet) -> None:
        if total in metrics.histograms:
            self._add_values(total, rows, exposures, plan)
        if total.name not in metrics.total_names:
            return
        amounts, kept = rows.amounts(total), self.totals.get(total.name, new_totals(total))
        self.totals[total.name] = add_to(kept, exposures.size, rows.rows, amounts)
        if metrics.by_age and total in dict(metrics.by_age.numerator):
            self._add_ages(total, rows.where(amounts != 0), exposures, metrics.by_age)
        if total in metrics.calibrating:
            valued = rows.where(rows.amounts(replace(total, kind="known")))
            key = valued.source.keys("link") + valued.rows.astype(np.uint64) * SCATTER
            self.scores.setdefault(total.name, []).append(Scores(valued.rows, key, valued.amounts(total)))

    def count_matured(self, plan: ScanPlan, metrics: MetricSet, time: int) -> None:
        """Values cannot be taken out of a histogram again, so they go in only when their window has passed."""
        for total in (each for each in metrics.histograms if each.name in self.waiting):
            parts = zip(*(vars(part).values() for part in self.waiting[total.name]), strict=True)
            due, cells, bins = map(np.concatenate, parts)
            is_due = due <= plan.complete_until(total, time)
            self.histograms.setdefault(total.name, Histogram()).add(cells[is_due], bins[is_due])
            self.waiting[total.name] = [WindowValues(due[~is_due], cells[~is_due], bins[~is_due])]

    def of(self, total: Total, size: int) -> Array:
        return grown(self.totals.get(total.name, new_totals(total)), size)

    def up_to_each_age(self, metric: UnitMetric, rows: Array, size: int) -> Array:
        """The numerator of these rows, up to each of AGES and then in all."""
        columns = np.zeros((_BANDS, len(rows)))
        for total, weight in metric.numerator:
            if total.name in self.by_age:
                kept = grown(self.by_age[total.name], size).take(rows, axis=0)
                reached = (
                    kept >= np.arange(_BANDS, 0, -1, dtype=np.uint8)[:, None]
                    if metric.is_conversion
                    else kept.T.cumsum(axis=0)
                )
                for column, each in zip(columns, reached, strict=True):
                    column += each * float(weight)
        return columns

    def agreement(self, metric: UnitMetric, size: int) -> dict[int, Array]:
        """By row: the columns of `stats.calibration`, which are sums over scored and labelled requests."""
        assert metric.labels
        scores, labels = (self._means(total) for total in (metric.numerator[0][0], metric.labels))
        _, scored, labelled = np.intersect1d(scores.scored, labels.scored, assume_unique=True, return_indices=True)
        score, label = scores.value.take(scored), labels.value.take(labelled)
        amounts = {
            LABEL: label,
            LABELLED_SCORE: score,
            LABELLED: None,
            GAP: np.abs(score - label),
            AGREED: score == label,
        }
        of_all = {SCORE: np.bincount(scores.rows, scores.value, size), SCORED: np.bincount(scores.rows, None, size)}
        return of_all | {column: np.bincount(scores.rows.take(scored), each, size) for column, each in amounts.items()}

    def _means(self, total: Total) -> Scores:
        """A request that was scored several times counts once, at their mean."""
        parts = [Scores(np.empty(0, np.intp), np.empty(0, np.uint64), np.empty(0)), *self.scores.get(total.name, [])]
        rows, scored, value = (
            np.concatenate(each) for each in zip(*(vars(part).values() for part in parts), strict=True)
        )
        keys, firsts, group = np.unique(scored, return_index=True, return_inverse=True)
        return Scores(rows.take(firsts), keys, np.bincount(group, value) / np.bincount(group))

    def _add_values(self, total: Total, rows: Attributed, exposures: Exposures, plan: ScanPlan) -> None:
        if plan.unit == "account":
            rows = rows.where(exposures.cluster.take(rows.rows) != NO_ROW)
        cells = exposures.variant.take(rows.rows).astype(np.int32)
        if plan.is_ramp:
            stratum = stratum_of(exposures.entry.take(rows.rows), exposures.step.take(rows.rows))
            cells = cells + stratum * len(plan.variants)
        cells = cells * GROUPS + exposures.group.take(rows.rows) // (256 // GROUPS)
        if total.window:
            due, _ = rows.binned(total, exposures.time.take(rows.rows) + total.window.end)
            self.waiting.setdefault(total.name, []).append(WindowValues(due, *rows.binned(total, cells)))
        else:
            self.histograms.setdefault(total.name, Histogram()).add(*rows.binned(total, cells))

    def _add_ages(self, total: Total, rows: Attributed, exposures: Exposures, metric: UnitMetric) -> None:
        """A conversion needs only how many bands there are from its first event on."""
        band = np.searchsorted(AGE_LIMITS, rows.ages(exposures), side="right")
        if metric.is_conversion:
            kept = self.by_age[total.name] = grown(self.by_age.get(total.name, np.zeros(0, np.uint8)), exposures.size)
            np.maximum.at(kept, rows.rows, (_BANDS - band).astype(np.uint8))
        else:
            empty = new_totals(total).reshape(0, _BANDS)
            kept = self.by_age[total.name] = grown(self.by_age.get(total.name, empty), exposures.size)
            add_to(kept.reshape(-1), 0, rows.rows * _BANDS + band, rows.amounts(total))
