"""Means that are standardised over strata, with a covariance that is clustered by unit.

For a pair of variants, a stratum weighs nt nc / (nt + nc), so both sides are averaged over the same mix of times
and users. It takes two passes, each of which merges over buckets of units: the moments of each cell (a variant in a
stratum), and then `cluster_scatter`. A unit has at most one observation in each step.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from pipeline.stats.moments import Floats, Ints, Moments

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
    """
    width, count = len(columns), int(steps.max(initial=0)) + 1
    scatter = np.zeros((len(pairs), count, 2 * width, 2 * width))
    step = steps.take(stratum)
    order = np.argsort(step.astype(np.uint16), kind="stable")
    ids, unit = np.unique(unit, return_inverse=True)
    for place, (first, second) in enumerate(pairs):
        rows = order[np.isin(variant.take(order), (first, second))]
        # Dividing by the root of n (n - 1), and not by n, makes up for centring on the cell's own mean.
        weights = stratum_weights(cells.n[:, first], cells.n[:, second])[:, None]
        scale = weights / np.sqrt(np.maximum(cells.n * (cells.n - 1.0), 1))
        totals = np.zeros((len(ids), 2, width))
        for number, (start, end) in enumerate(pairwise(np.searchsorted(step.take(rows), np.arange(count + 1)))):
            at = rows[start:end]
            cell, units = (stratum.take(at), variant.take(at)), unit.take(at)
            before = totals[units].reshape(len(at), 2 * width)
            totals[units, (cell[1] == second) * 1] += (columns[:, at].T - cells.mean[cell]) * scale[cell][:, None]
            after = totals[units].reshape(before.shape)
            scatter[place, number] = np.dot(after.T, after) - np.dot(before.T, before)
    return scatter
