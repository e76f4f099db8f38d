"""The statistical rules that name a better buy.

They work on arrays, so that the same rules serve a report, its estimate of the cards still needed, and the simulation.
"""

from dataclasses import dataclass

import numpy as np

from pipeline.stats.moments import Floats
from pipeline.stats.small_samples import Intervals

CLOSE = 0.1  # Two values are close when they differ by at most this share of the larger.


@dataclass(frozen=True)
class VariantIntervals:
    merge_rate: Intervals
    merged_of_all: Intervals  # the merge rate if no unfinished card ever merges
    cost: Intervals


def is_better_buy(one: VariantIntervals, other: VariantIntervals, margin: float) -> np.ndarray:
    is_cheaper = (one.cost - other.cost).high < 0
    gives_more = are_about_the_same(one.cost, other.cost) & ((one.merge_rate - other.merge_rate).low > 0)
    wins = (is_cheaper | gives_more) & (worst_shortfall(one, other) <= margin)
    return np.asarray(wins | has_lost(other.merge_rate, one.merge_rate, margin))


def has_lost(merge_rate: Intervals, rival: Intervals, margin: float) -> np.ndarray:
    """A variant has lost once it is shown to be behind by more than the margin, or behind with no merge at all."""
    gap = merge_rate - rival
    return np.asarray(gap.high < np.where(merge_rate.value == 0, 0, -margin))


def are_tied(one: VariantIntervals, other: VariantIntervals, margin: float) -> np.ndarray:
    shortfall = np.maximum(worst_shortfall(one, other), worst_shortfall(other, one))
    return np.asarray(are_about_the_same(one.cost, other.cost) & (shortfall <= margin))


def worst_shortfall(one: VariantIntervals, other: VariantIntervals) -> Floats:
    """Returns how much lower `one`'s merge rate may be. Holding it to a margin is a test of non-inferiority.

    Failures may be parked in a column that is not terminal, so the rate over all cards must pass too.
    """
    return np.maximum((other.merge_rate - one.merge_rate).high, (other.merged_of_all - one.merged_of_all).high)


def are_close(one: Intervals, other: Intervals) -> np.ndarray:
    return np.asarray(np.abs(one.value - other.value) <= _tolerance(one, other))


def are_about_the_same(one: Intervals, other: Intervals) -> np.ndarray:
    gap = one - other
    return np.asarray(np.maximum(-gap.low, gap.high) <= _tolerance(one, other))


def _tolerance(one: Intervals, other: Intervals) -> Floats:
    # Without the slack, rounding would put 0.72 more than 10% from 0.8.
    return CLOSE * (1 + 1e-9) * np.maximum(one.value, other.value)
