"""Ranges for percentiles, clustered by unit.

The share of values under a percentile is a ratio of sums over units, whose variance the delta method gives (Deng,
Knoblich and Lu, arXiv 1803.06336). Its range is carried through the distribution to one for the percentile, as
Woodruff did, so no density is estimated. Random groups of units stand in for the units themselves.
"""

from dataclasses import dataclass
from math import sqrt

import numpy as np

from pipeline.stats.contrast import Contrast
from pipeline.stats.estimates import leverage_factor
from pipeline.stats.moments import Floats, Ints
from pipeline.stats.quantiles import BIN_ERROR, GROUPS, GroupedHistogram, quantiles
from pipeline.stats.stratified import stratum_weights

_FEWEST_GROUPS = 20


@dataclass(frozen=True)
class Distribution:
    """One variant's rows of a histogram, in order of value."""

    stratum: Ints
    group: Ints
    value: Floats
    count: Ints
    by_stratum: Floats  # how many values each holds

    def quantile(self, level: float, weights: Floats | None = None) -> float:
        """With `weights` for the strata, of the standardised distribution. NaN if there are no values."""
        counts = self.count if weights is None else self._reweighted(weights)
        if not counts.any():
            return np.nan
        found = quantiles(self.value, counts, [level])[0]
        return np.nan if found is None else found

    def error(self, level: float, weights: Floats, width: float) -> float:
        """A standard error such that `width` of them span the longer side of the range. NaN if that has no end."""
        counts = self._reweighted(weights)
        by_group = np.bincount(self.group, counts, GROUPS)
        groups, total = np.count_nonzero(by_group), counts.sum()
        if groups < _FEWEST_GROUPS:
            return np.nan
        # Among equal values, each counts as partly below, so that exactly `level` of all values are.
        reached = np.cumsum(counts)
        middle = self.value[np.searchsorted(reached, level * total)]
        under, tied = counts * (self.value < middle), counts * (self.value == middle)
        below = np.bincount(self.group, under + tied * (level * total - under.sum()) / tied.sum(), GROUPS)
        clustered = ((below - level * by_group) ** 2).sum() * groups / (groups - 1)
        clustered *= leverage_factor(((by_group / total) ** 2).sum())
        independent = level * (1 - level) * (counts**2 / self.count).sum()
        # The variance rests on the groups alone, so the range is widened as Student's is.
        reach = width * (1 + (width**2 + 1) / (4 * (groups - 1))) * sqrt(max(clustered, independent)) / total
        if not reach < min(level, 1 - level):
            return np.nan
        low, high = self.value[np.searchsorted(reached, [(level - reach) * total, (level + reach) * total])]
        value = self.quantile(level, weights)
        # The root of two lets both sides' rounding add up in full when their errors are combined as squares.
        return float(max(high - value, value - low) + sqrt(2) * BIN_ERROR * abs(value)) / width

    def _reweighted(self, weights: Floats) -> Floats:
        """The counts, as if the strata were as large as their weights. They add up to as many as before."""
        used = weights > 0
        if not used.any():
            return np.zeros(len(self.count))
        scale = weights / weights.sum() * self.by_stratum[used].sum() / np.maximum(self.by_stratum, 1)
        return np.asarray(self.count * scale.take(self.stratum))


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
