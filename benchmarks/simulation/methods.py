"""Readout's ranges, and the usual ones. All get the same cap, gate and correction for the number of variants."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from benchmarks.simulation.experiments import Experiments
from pipeline.config.features import Feature
from pipeline.stats.contrast import contrast
from pipeline.stats.cuped import without_history
from pipeline.stats.estimates import estimate
from pipeline.stats.gate import enough
from pipeline.stats.moments import Floats, Ints
from pipeline.stats.sequential import alpha_for, multiplier

PLANNED_USERS = Feature().planned_users
READOUT, PLAIN, FIXED, DELTA = "Readout", "Readout, no history", "Fixed horizon", "Delta sequence"


@dataclass(frozen=True)
class Ranges:
    """Lower and upper bounds by comparison, experiment and look. They are NaN where no range is shown."""

    difference: Floats | None
    change: Floats

    def decided(self) -> np.ndarray:
        low, high = self.change if self.difference is None else self.difference
        return np.asarray((low > 0) | (high < 0))

    def missed(self, difference: float, change: float) -> np.ndarray:
        """Where either range is shown and leaves out the truth."""
        pairs = ((self.difference, difference), (self.change, change))
        return np.asarray(
            np.any([(ends[0] > truth) | (ends[1] < truth) for ends, truth in pairs if ends is not None], 0)
        )


def ranges_by_method(experiments: Experiments, segments: int = 1) -> dict[str, Ranges]:
    moments = experiments.moments
    variants = np.arange(1, len(moments.n))
    baselines = np.zeros_like(variants)
    ready = enough(moments.n, experiments.senders, variants, baselines)
    users = moments.n[variants] + moments.n[baselines]

    def shown(low: Floats, high: Floats) -> Floats:
        return np.where(ready, [low, high], np.nan)

    alpha = alpha_for(len(moments.n), segments)
    ranges = {}
    for name, columns in ((READOUT, moments), (PLAIN, without_history(moments))):
        ours = contrast(columns, variants, baselines)
        width = multiplier(ours.effective_users, alpha, PLANNED_USERS)
        ranges[name] = Ranges(shown(*ours.difference_range(width)), shown(*ours.change_range(width)[1:]))

    difference, error, change, change_error = _textbook(experiments, variants)
    z = NormalDist().inv_cdf(1 - alpha / 2)
    ranges[FIXED] = Ranges(shown(*_around(difference, z * error)), shown(*_around(change, z * change_error)))
    ranges[DELTA] = Ranges(None, shown(*_around(change, multiplier(users, alpha, PLANNED_USERS) * change_error)))
    return ranges


def _around(middle: Floats, half: Floats) -> tuple[Floats, Floats]:
    return middle - half, middle + half


def _textbook(experiments: Experiments, variants: Ints) -> tuple[Floats, Floats, Floats, Floats]:
    """The difference with Welch's standard error, and the change with the delta method's."""
    figures = estimate(experiments.moments)
    variance = figures.variance / np.maximum(figures.n, 1)
    baseline = np.where(figures.value[0] != 0, figures.value[0], np.nan)
    difference, ratio = figures.value[variants] - figures.value[0], figures.value[variants] / baseline
    change_error = np.sqrt(variance[variants] + ratio**2 * variance[0]) / np.abs(baseline)
    return difference, np.sqrt(variance[variants] + variance[0]), difference / np.abs(baseline), change_error
