"""Ranges for percentiles, clustered by unit.

The share of values under a percentile is a ratio of sums over units, whose variance the delta method gives (Deng,
Knoblich and Lu, arXiv 1803.06336). Its range is carried through the distribution to one for the percentile, as
Woodruff did, so no density is estimated. Random groups of units stand in for the units themselves.
"""

from dataclasses import dataclass, field
from math import sqrt
from typing import NamedTuple

import numpy as np

from pipeline.stats.contrast import Contrast
from pipeline.stats.estimates import leverage_factor
from pipeline.stats.moments import Floats, Ints
from pipeline.stats.quantiles import BIN_ERROR, GROUPS, GroupedHistogram, quantiles_of_sorted
from pipeline.stats.stratified import stratum_weights

_FEWEST_GROUPS = 20


class _Weighted(NamedTuple):
    counts: Floats
    reached: Floats  # their running total
    by_group: Floats
    squares: float  # the sum of each value's squared weight


@dataclass(frozen=True)
class Distribution:
    """One variant's rows of a histogram, in order of value."""

    stratum: Ints
    group: Ints
    value: Floats
    count: Ints
    by_stratum: Floats  # how many values each holds
    _last: dict[bytes, _Weighted] = field(default_factory=dict)  # outside a ramp, all pairs weight it alike

    def quantile(self, level: float, weights: Floats | None = None) -> float:
        """With `weights` for the strata, of the standardised distribution. NaN if there are no values."""
        weighted = self._weighted(weights)
        found = quantiles_of_sorted(self.value, weighted.reached, [level])[0] if weighted.by_group.any() else None
        return np.nan if found is None else found

    def error(self, level: float, weights: Floats, width: float) -> float:
        """A standard error such that `width` of them span the longer side of the range. NaN if that has no end."""
        counts, reached, by_group, squares = self._weighted(weights)
        groups, total = np.count_nonzero(by_group), by_group.sum()
        if groups < _FEWEST_GROUPS:
            return np.nan
        # Among equal values, each counts as partly below, so that exactly `level` of all values are.
        middle = self.value[np.searchsorted(reached, level * total)]
        first, end = np.searchsorted(self.value, middle), np.searchsorted(self.value, middle, side="right")
        under, tied = (np.bincount(self.group[a:b], counts[a:b], GROUPS) for a, b in ((0, first), (first, end)))
        below = under + tied * (level * total - under.sum()) / tied.sum()
        clustered = ((below - level * by_group) ** 2).sum() * groups / (groups - 1)
        clustered *= leverage_factor(((by_group / total) ** 2).sum())
        independent = level * (1 - level) * squares
        # The variance rests on the groups alone, so the range is widened as Student's is.
        reach = width * (1 + (width**2 + 1) / (4 * (groups - 1))) * sqrt(max(clustered, independent)) / total
        if not reach < min(level, 1 - level):
            return np.nan
        low, high = self.value[np.searchsorted(reached, [(level - reach) * total, (level + reach) * total])]
        value = self.quantile(level, weights)
        # The root of two lets both sides' rounding add up in full when their errors are combined as squares.
        return float(max(high - value, value - low) + sqrt(2) * BIN_ERROR * abs(value)) / width

    def _weighted(self, weights: Floats | None) -> _Weighted:
        """The counts, as if the strata were as large as their weights. They add up to as many as before."""
        if weights is None:
            scale = np.ones(len(self.by_stratum))
        else:
            scale = weights / (weights.sum() or 1) * self.by_stratum[weights > 0].sum() / np.maximum(self.by_stratum, 1)
        if (key := scale.tobytes()) not in self._last:
            counts = self.count * scale.take(self.stratum)
            by_group = np.bincount(self.group, counts, GROUPS).astype(np.float64)
            self._last.clear()
            self._last[key] = _Weighted(counts, counts.cumsum(), by_group, float(scale**2 @ self.by_stratum))
        return self._last[key]


def distributions(histogram: GroupedHistogram, variants: int) -> list[Distribution]:
    order = np.lexsort((histogram.value, histogram.variant))
    strata = int(histogram.stratum.max(initial=0)) + 1
    found = []
    for rows in np.split(order, np.searchsorted(histogram.variant.take(order), np.arange(1, variants))):
        stratum, count = histogram.stratum.take(rows), histogram.count.take(rows)
        by_stratum = np.bincount(stratum, count, strata).astype(np.float64)
        found.append(Distribution(stratum, histogram.group.take(rows), histogram.value.take(rows), count, by_stratum))
    return found


def percentile_contrast(
    variant: Distribution, baseline: Distribution, level: float, users: int, width: float
) -> Contrast:
    """It holds only for ranges of this `width`. Its variance is NaN while either side has too few values."""
    weights = stratum_weights(variant.by_stratum, baseline.by_stratum)
    own, base = (side.quantile(level, weights) for side in (variant, baseline))
    of_own, of_base = (side.error(level, weights, width) ** 2 for side in (variant, baseline))
    return Contrast(*map(np.array, (users, own - base, of_own + of_base, of_own + of_base, base, of_base, of_base)))
