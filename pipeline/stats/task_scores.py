"""Ranges for scores between 0 and 1 on a sample of tasks, and for paired differences between such scores.

Arrays have a row per variant or pair and a column per task, with NaN for a task that was not run. Pairing and
clustering follow Miller, "Adding Error Bars to Evals" (2024). His normal intervals fail on few tasks and near 0 and 1,
so each interval here also allows for a task unlike any that was seen.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaincinv, ndtri, stdtr, stdtrit

from pipeline.stats.moments import Floats, Ints

ALPHA = 0.05
POWER = 0.8
_GROWTHS = np.geomspace(1.05, 10_000, 190)
_NO_SPREAD = 1e-18  # a sum of squares that is only rounding


@dataclass(frozen=True)
class TaskSample:
    """The sufficient statistics of each row."""

    n: Floats
    mean: Floats  # NaN for a row with no tasks
    squares: Floats  # the sum of squared deviations
    largest: Floats  # absolute value
    design_effect: Floats  # the variance of the mean with clusters, over that without
    freedom: Floats  # the degrees of freedom of the clustered variance

    @classmethod
    def of(cls, values: Floats, cluster_starts: Ints | None = None) -> Self:
        """Tasks of one cluster are adjacent, and `cluster_starts` has the column at which each cluster begins."""
        ran = ~np.isnan(values)
        n = ran.sum(axis=1).astype(float)
        filled = np.where(ran, values, 0)
        mean = filled.sum(axis=1) / np.where(n > 0, n, np.nan)
        deviations = np.where(ran, values - mean[:, None], 0)
        squares = (deviations**2).sum(axis=1)
        effect, freedom = np.ones_like(n), np.maximum(n - 1, 1)
        if cluster_starts is not None:
            sizes = np.add.reduceat(ran.astype(float), cluster_starts, axis=1)
            rows = (sizes > 0).sum(axis=1) > 1
            effect[rows], freedom[rows] = _clustered(deviations[rows], sizes[rows], cluster_starts)
        return cls(n, mean, squares, np.abs(filled).max(axis=1, initial=0), effect, freedom)


def _clustered(deviations: Floats, sizes: Floats, starts: Ints) -> tuple[Floats, Floats]:
    """The design effect by the leave-one-cluster-out jackknife, and Bell and McCaffrey's degrees of freedom.

    The usual sandwich estimate is too small when clusters are few or one of them is large.
    """
    n, clusters = sizes.sum(axis=1), (sizes > 0).sum(axis=1)
    sums, shares = np.add.reduceat(deviations, starts, axis=1), sizes / n[:, None]
    variance = (clusters - 1) / clusters * ((sums / (n[:, None] - sizes)) ** 2).sum(axis=1)
    # A few unusual tasks show little of how alike a cluster's tasks are. So the estimate starts from the worst case,
    # in which a cluster is worth one task, and gives that as much weight as the most unusual task has.
    prior = np.maximum((deviations**2).max(axis=1), _NO_SPREAD)
    effect = (variance * n * (n - 1) + prior * n / clusters) / ((deviations**2).sum(axis=1) + prior)
    leverage = shares**2 / (1 - shares)
    return effect, 1 / ((shares**2).sum(axis=1) + leverage.sum(axis=1) ** 2 - (leverage**2).sum(axis=1))


def score_range(sample: TaskSample) -> tuple[Floats, Floats]:
    """95% ranges of the mean scores. For one pass or fail per independent task, they are Clopper and Pearson's.

    Each end is a quantile of the mean under Dirichlet weights, with one more task at that end of the scale (Gaffke's
    bound), from the beta distribution of the same mean and variance. Clusters shrink the number of tasks as in Korn
    and Graubard's interval.
    """
    tail = ALPHA / 2
    few_clusters = (stdtrit(sample.freedom, tail) / stdtrit(np.maximum(sample.n - 1, 1), tail)) ** 2
    shrink = np.maximum(sample.design_effect * few_clusters, 1)
    n, squares = sample.n / shrink, sample.squares / shrink

    def lower_end(mean: Floats) -> Floats:
        centre = np.clip(mean * n / (n + 1), 1e-12, None)
        variance = (squares + n * (mean - centre) ** 2 + centre**2) / ((n + 1) * (n + 2))
        size = centre * (1 - centre) / variance - 1
        return np.where(mean > 1e-12, betaincinv(centre * size, (1 - centre) * size, tail), mean * 0)

    return lower_end(sample.mean), 1 - lower_end(1 - sample.mean)


@dataclass(frozen=True)
class PairedTest:
    """Student's test of mean differences. Each array has two layers, without and with clusters, and the wider counts.

    For passes and fails it is Bonett and Price's adjusted interval, which adds one task won by each side. For finer
    scores the two added tasks differ by the most that any did.
    """

    centre: Floats
    error: Floats
    freedom: Floats

    @classmethod
    def of(cls, differences: TaskSample) -> Self:
        shrink = np.stack([np.ones_like(differences.n), differences.design_effect])
        n, mean = differences.n / shrink, differences.mean
        centre = mean * n / (n + 2)
        squares = differences.squares / shrink + n * (mean - centre) ** 2 + 2 * (differences.largest**2 + centre**2)
        # However alike the scores seen, a rare task may be wholly won or lost.
        error = np.sqrt(np.maximum(squares, 2)) / (n + 2)
        return cls(centre, error, np.stack([np.maximum(differences.n - 1, 1), differences.freedom]))

    def __getitem__(self, rows: int | Ints | NDArray[np.bool_]) -> "PairedTest":
        return PairedTest(self.centre[:, rows], self.error[:, rows], self.freedom[:, rows])

    def range(self, alpha: float = ALPHA) -> tuple[Floats, Floats]:
        reach = -stdtrit(self.freedom, alpha / 2) * self.error
        return np.maximum((self.centre - reach).min(axis=0), -1), np.minimum((self.centre + reach).max(axis=0), 1)

    def p_value(self) -> Floats:
        """Two-sided, of no difference. It is 1 where there are no tasks."""
        both: Floats = np.nan_to_num(2 * stdtr(self.freedom, -np.abs(self.centre) / self.error), nan=1).max(axis=0)
        return both

    def growth_needed(self, distance: Floats, alpha: float = ALPHA) -> Floats:
        """How many times the tasks would show a true `distance` four times in five. NaN if no likely number would."""
        # The quantile barely moves past 200 degrees of freedom, and is slow to compute.
        freedom, places = np.unique(np.minimum(self.freedom[..., None] * _GROWTHS, 200).round(), return_inverse=True)
        quantiles = (ndtri(POWER) - stdtrit(freedom, alpha / 2))[places]
        enough = (quantiles * self.error[..., None] / np.sqrt(_GROWTHS)).max(axis=0) <= distance[..., None]
        return np.where(enough.any(axis=-1), _GROWTHS[enough.argmax(axis=-1)], np.nan)


def holm_level(p_values: Floats, alpha: float = ALPHA) -> float:
    """The level at which Holm's step-down procedure stops. It rejects the p-values that are at most this."""
    levels = alpha / np.arange(len(p_values), 0, -1)
    return float(next(iter(levels[np.sort(p_values) > levels]), alpha))
