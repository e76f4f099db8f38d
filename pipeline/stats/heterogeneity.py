"""Whether a change differs between groups of units, such as segments or the steps of a ramp."""

import numpy as np
from scipy.special import chdtrc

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
    return float(chdtrc(len(effects) - 1, spread))
