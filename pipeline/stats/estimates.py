"""A variant's figure and its variance, from the moments of its users.

Column 0 is the numerator and column 1 the denominator, so a mean is a ratio whose denominator is always 1.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pipeline.stats.moments import Floats, Ints, Moments

_CONCENTRATED = 0.1  # as with ten equal units
ROUNDING = 1e-10  # two figures that differ by less than this share of their size are the same figure

# From the means of the columns to a figure, and its gradient in those means.
Linearisation = Callable[[Floats], tuple[Floats, Floats]]


@dataclass(frozen=True)
class Estimate:
    n: Ints
    value: Floats  # NaN where there are no users, or the denominator sums to zero
    variance: Floats  # per user, of (numerator - value * denominator) / mean denominator
    with_history: Floats  # (..., history columns): that same quantity's covariance with each


def estimate(moments: Moments) -> Estimate:
    """The delta method."""
    covariance = moments.covariance
    numerator, denominator = moments.mean[..., 0], moments.mean[..., 1]
    divides = (moments.n > 0) & (np.abs(denominator) > ROUNDING * np.sqrt(covariance[..., 1, 1]))
    denominator = np.where(divides, denominator, np.nan)
    value = numerator / denominator
    with_columns = (covariance[..., 0, :] - value[..., None] * covariance[..., 1, :]) / denominator[..., None]
    variance = (with_columns[..., 0] - value * with_columns[..., 1]) / denominator
    return Estimate(moments.n, value, np.maximum(variance, 0), with_columns[..., 2:])


def ratio(mean: Floats, numerator: int = 0, denominator: int = 1) -> tuple[Floats, Floats]:
    """The linearisation of one column over another. It is NaN where the denominator is zero."""
    below = np.where(mean[..., denominator] != 0, mean[..., denominator], np.nan)
    value = mean[..., numerator] / below
    gradient = np.zeros_like(mean)
    gradient[..., numerator], gradient[..., denominator] = 1 / below, -value / below
    return value, gradient


def concentration(moments: Moments) -> Floats:
    """The sum of the squares of the units' shares of the denominator: near 1 if one unit has nearly all of it."""
    squares = moments.n * moments.mean[..., 1] ** 2 + moments.scatter[..., 1, 1]
    total = (moments.n * moments.mean[..., 1]) ** 2
    return np.divide(squares, total, out=np.zeros_like(squares), where=total > 0)


def leverage_factor(concentration: Floats) -> Floats:
    """By how much to raise a ratio's variance when a few units hold most of its denominator.

    One huge account pulls the ratio to itself, so its residual, and with it the delta method's variance, is too small.
    For one such unit, this is close to what the jackknife gives.
    """
    return np.where(concentration > _CONCENTRATED, np.maximum(1 - concentration, 1e-3) ** -2.0, 1)


def quadratic(first: Floats, covariance: Floats, second: Floats | None = None) -> Floats:
    """The covariance of two weighted sums of the columns, or the variance of one."""
    return np.asarray(np.vecdot(np.matvec(covariance, first), first if second is None else second))
