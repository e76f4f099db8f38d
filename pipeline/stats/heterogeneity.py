"""Whether a change differs between groups of units, such as segments or the steps of a ramp."""

import math

import numpy as np

from pipeline.stats.contrast import Contrast

# The test is repeated at every look. This is about the level at which one look of a confidence sequence decides.
DIFFERS_BELOW = 0.002


def heterogeneity(groups: Contrast) -> float | None:
    """The p-value of Cochran's Q, or None for fewer than two groups.

    It compares relative changes, as the pages do, unless a baseline cannot be told from zero.
    """
    groups = groups[groups.variance > 0]
    if len(groups.variance) < 2:
        return None
    if (groups.baseline**2 > 9 * groups.baseline_variance).all():
        size = np.abs(groups.baseline)
        gaps, variances = groups.beyond(float(np.average(groups.difference / size, weights=size**2 / groups.variance)))
        effects, variances = gaps / size, variances / size**2
    else:
        effects, variances = groups.difference, groups.variance
    spread = ((effects - np.average(effects, weights=1 / variances)) ** 2 / variances).sum()
    return chi_squared_tail(float(spread), len(effects) - 1)


def chi_squared_tail(value: float, degrees: int) -> float:
    """The chance of a larger value, by the finite sums of Abramowitz and Stegun, 26.4.4 and 26.4.5.

    SciPy has this too, but importing it would add a tenth to every refresh.
    """
    if (half := value / 2) <= 0:
        return 1.0
    powers = (number / 2 for number in range(degrees % 2, degrees, 2))
    terms = (math.exp(power * math.log(half) - half - math.lgamma(power + 1)) for power in powers)
    return min(degrees % 2 * math.erfc(math.sqrt(half)) + sum(terms), 1.0)
