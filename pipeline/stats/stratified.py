"""Means that are standardised over strata, with a covariance that is clustered by unit.

For a pair of variants, a stratum weighs nt nc / (nt + nc), so both sides are averaged over the same mix of times
and users. It takes two passes, each of which merges over buckets of units: the moments of each cell (a variant in a
stratum), and then `cluster_scatter`. A unit has at most one observation in each step.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np

from pipeline.stats.contrast import Contrast
from pipeline.stats.cuped import unclaimed_share, whitening
from pipeline.stats.estimates import ROUNDING, Linearisation, concentration, leverage_factor, quadratic, ratio
from pipeline.stats.moments import Floats, Ints, Moments, sums_by_group

MIN_CELL = 2  # a stratum counts for a pair once each side has enough observations to show a spread


@dataclass(frozen=True)
class Stratified:
    steps: Ints  # (strata,): the step in which each stratum's observations begin
    cells: Moments  # (strata, variants), of k columns
    pairs: Ints  # (pairs, 2): places among the variants, with each pair in one order only
    scatter: Floats  # (pairs, steps, 2k, 2k): the sum of `cluster_scatter` over all buckets

    @classmethod
    def of(
        cls, steps: Ints, variants: int, pairs: Ints, unit: Ints, stratum: Ints, variant: Ints, columns: Floats
    ) -> "Stratified":
        """Both passes, for observations that are all in memory."""
        flat = Moments.by_group(columns, stratum * variants + variant, len(steps) * variants)
        cells = flat[np.arange(len(steps) * variants).reshape(len(steps), variants)]
        return cls(steps, cells, pairs, cluster_scatter(cells, steps, pairs, unit, stratum, variant, columns))


def stratum_weights(first: Ints | Floats, second: Ints | Floats) -> Floats:
    """From the two sides' counts."""
    return np.where(np.minimum(first, second) >= MIN_CELL, first * (second / np.maximum(first + second, 1)), 0)


def cluster_scatter(
    cells: Moments, steps: Ints, pairs: Ints, unit: Ints, stratum: Ints, variant: Ints, columns: Floats
) -> Floats:
    """What each step adds to the covariance of a pair's weighted totals, which stand side by side in 2k columns.

    `columns` is (k, observations), and must hold all observations of its units. `cells` is that of all buckets.
    Units are numbered from 0.
    """
    width, count, variants = len(columns), int(steps.max(initial=0)) + 1, cells.n.shape[1]
    group = steps.take(stratum) * variants + variant
    order = np.argsort(group.astype(np.min_scalar_type(count * variants)), kind="stable")
    bounds = np.searchsorted(group.take(order), np.arange(count * variants + 1))
    unit, stratum, cell = (each.take(order) for each in (unit, stratum, stratum * variants + variant))
    residuals = columns.T.take(order, axis=0) - cells.mean.reshape(-1, width).take(cell, axis=0)
    # Dividing by the root of n (n - 1), and not by n, makes up for centring on the cell's own mean.
    roots = np.sqrt(np.maximum(cells.n * (cells.n - 1.0), 1))
    scatter = np.zeros((len(pairs), count, 2, width, 2, width))
    totals = np.zeros((len(unit) + 1, width))  # a unit's sum on one side, as of each observation; the last stays zero
    for place, pair in enumerate(pairs):
        weights = stratum_weights(*cells.n[:, pair].T)
        latest = np.full((2, int(unit.max(initial=0)) + 1), len(unit), np.int32)  # by side and unit: a row of `totals`
        for step, (side, own) in product(range(count), enumerate(pair)):
            start, end = bounds[step * variants + own :][:2]
            added, units = totals[start:end], unit[start:end]
            np.multiply(residuals[start:end], (weights / roots[:, own]).take(stratum[start:end])[:, None], out=added)
            scatter[place, step, side, :, side] += np.dot(added.T, added)
            if step:
                before = totals.take(latest.take(units, axis=1), axis=0)
                for other in range(2):
                    crossed = np.dot(added.T, before[other])
                    scatter[place, step, side, :, other] += crossed
                    scatter[place, step, other, :, side] += crossed.T
                added += before[side]
            latest[side, units] = np.arange(start, end)
    return scatter.reshape(len(pairs), count, 2 * width, 2 * width)


class StratifiedPair:
    """One variant against one baseline. Each has a linearisation, since a calibrated figure has its own."""

    def __init__(
        self,
        data: Stratified,
        variant: int,
        baseline: int,
        figures: tuple[Linearisation, Linearisation] = (ratio, ratio),
    ) -> None:
        self._data, self._sides, self._figures = data, [variant, baseline], figures
        self._cells = data.cells[:, self._sides]
        self._weights = stratum_weights(*self._cells.n.T)

    @property
    def observations(self) -> Ints:
        """Those that count, by side, up to each step."""
        return self._by_step(self._cells.n * (self._weights > 0)[:, None]).cumsum(axis=0).T.astype(np.int64)

    @property
    def weight(self) -> float:
        return float(self._weights.sum())

    def means(self, *, cumulative: bool = True) -> Floats:
        """The standardised means, by step, side and column."""
        totals = self._by_step(self._weights[:, None, None] * self._cells.mean, cumulative)
        return totals / self._total_weights(cumulative)[:, None, None]

    def values(self) -> Floats:
        """Each side's figure, up to each step."""
        return self._linearised(self.means())[0].T

    def contrast(self, *, cuped: bool = False) -> Contrast:
        """Up to each step. With `cuped`, the columns from the third on are covariates."""
        means = self.means()
        values, gradients = self._linearised(means)
        covariance = self._scatter().cumsum(axis=0) / self._total_weights(True)[:, None, None] ** 2
        # A huge unit is taken to be the same one in every stratum.
        shares = self._by_step(self._weights[:, None] * np.sqrt(concentration(self._cells)), True)
        scale = np.sqrt(leverage_factor((shares / self._total_weights(True)[:, None]) ** 2)).repeat(
            means.shape[-1], axis=1
        )
        covariance *= scale[:, :, None] * scale[:, None, :]
        of_difference = (gradients * [[1], [-1]]).reshape(len(means), -1)
        of_baseline = (gradients * [[0], [1]]).reshape(len(means), -1)
        difference = values[:, 0] - values[:, 1]
        variance = raw_variance = np.maximum(quadratic(of_difference, covariance), 0)
        users = self.observations.sum(axis=0)
        if cuped and means.shape[-1] > 2:
            difference, variance, of_difference = self._adjusted(means, covariance, of_difference, difference, users)
        # As in one period, a small side that has yet to meet its rare large users must not look steadier for it.
        separate, pooled = (each.sum(axis=1) for each in self._unclustered(gradients[-1], cumulative=True))
        floor = np.maximum(np.divide(pooled, separate, out=np.ones_like(pooled), where=separate > 0), 1)
        return Contrast(
            users,
            np.where(np.abs(difference) <= ROUNDING * np.abs(values[:, 1]), 0, difference),
            variance * floor,
            raw_variance * floor,
            values[:, 1],
            np.maximum(quadratic(of_baseline, covariance), 0),
            -quadratic(of_difference, covariance, of_baseline),
        )

    def step_contrasts(self) -> Contrast:
        """Of each step alone, in which no unit is seen twice."""
        values, gradients = self._linearised(self.means(cumulative=False))
        separate, pooled = self._unclustered(gradients[self._data.steps], cumulative=False)
        variance, of_baseline = np.maximum(separate.sum(axis=1), pooled.sum(axis=1)), separate[:, 1]
        users = np.diff(self.observations.min(axis=0), prepend=0) * 2
        return Contrast(users, values[:, 0] - values[:, 1], variance, variance, values[:, 1], of_baseline, of_baseline)

    def _adjusted(
        self, means: Floats, covariance: Floats, weights: Floats, difference: Floats, users: Ints
    ) -> tuple[Floats, Floats, Floats]:
        """CUPED: the gap in the covariates is zero but for chance, so what it predicts can be taken away."""
        history = np.eye(means.shape[-1])[2:]
        gaps = np.concatenate([history, -history], axis=1)
        among = np.nan_to_num(gaps @ covariance @ gaps.T)
        whiten, rank = whitening(among, size=np.nan_to_num(means[:, 1, 2:]) ** 2 / np.maximum(users, 1)[:, None])
        slopes = np.matvec(whiten, np.vecmat(np.matvec(gaps @ covariance, weights), whiten))
        adjusted = weights - slopes @ gaps
        raw = np.maximum(quadratic(weights, covariance), 0)
        # Fitting makes the residuals too small, and the slopes' own error adds as much again.
        left = np.maximum(quadratic(adjusted, covariance), 0) * (users / np.maximum(users - rank, 1)) ** 2
        left += unclaimed_share(self._cells.pooled()) * np.maximum(raw - left, 0)
        helps = left < raw
        predicted = np.vecdot(means[:, 0, 2:] - means[:, 1, 2:], slopes)
        return (
            np.where(helps, difference - predicted, difference),
            np.where(helps, left, raw),
            np.where(helps[:, None], adjusted, weights),
        )

    def _unclustered(self, gradients: Floats, *, cumulative: bool) -> tuple[Floats, Floats]:
        """By step and side, the variance from each cell's own spread, and from its stratum's pooled spread."""
        n = np.maximum(self._cells.n, MIN_CELL)
        own = np.nan_to_num(quadratic(gradients, self._cells.covariance))
        pooled = ((n - 1) * own).sum(axis=1, keepdims=True) / (n - 1).sum(axis=1, keepdims=True)
        scale, total = self._weights[:, None] ** 2 / n, self._total_weights(cumulative)[:, None] ** 2
        return self._by_step(own * scale, cumulative) / total, self._by_step(pooled * scale, cumulative) / total

    def _linearised(self, means: Floats) -> tuple[Floats, Floats]:
        values, gradients = zip(*(figure(means[:, side]) for side, figure in enumerate(self._figures)), strict=True)
        return np.stack(values, axis=1), np.stack(gradients, axis=1)

    def _scatter(self) -> Floats:
        """With the variant's columns first."""
        pairs = self._data.pairs.tolist()
        if self._sides in pairs:
            return np.asarray(self._data.scatter[pairs.index(self._sides)])
        scatter = self._data.scatter[pairs.index(self._sides[::-1])]
        return np.asarray(np.roll(scatter, scatter.shape[-1] // 2, axis=(1, 2)))

    def _total_weights(self, cumulative: bool) -> Floats:
        total = self._by_step(self._weights, cumulative)
        return np.where(total > 0, total, np.nan)

    def _by_step(self, entries: Floats | Ints, cumulative: bool = False) -> Floats:
        sums = sums_by_group(entries.astype(np.float64), self._data.steps, self._data.scatter.shape[1])
        return sums.cumsum(axis=0) if cumulative else sums
