"""CUPED (Deng et al., 2013): least squares on each user's history, with one intercept per variant and shared slopes."""

from dataclasses import dataclass

import numpy as np

from pipeline.stats.estimates import ROUNDING, Estimate
from pipeline.stats.moments import Floats, Moments

_COLLINEAR = 1e-9  # of an eigenvalue of the history's correlation matrix


@dataclass(frozen=True)
class Adjustment:
    """Per variant, which is the first axis."""

    explained: Floats  # the part of its figure that its users' history accounts for
    variance: Floats  # per user, of what history leaves unexplained
    with_raw: Floats  # per user, the covariance of that remainder with the raw outcome
    position: Floats  # (..., columns): its mean history, scaled so that a squared distance is a leverage


def adjust(moments: Moments, raw: Estimate) -> Adjustment:
    """Columns from the third on are history. Those that are constant, or repeat others, drop out."""
    known = np.isfinite(raw.value)
    freedom = np.where(known, raw.n - 1, 0)
    mean, covariance = moments.mean[..., 2:], moments.covariance[..., 2:, 2:]
    cross = np.where(known[..., None], raw.with_history, 0)

    scatter = (freedom[..., None, None] * covariance).sum(axis=0)
    whiten, rank = whitening(scatter, size=(freedom[..., None] * mean**2).sum(axis=0))
    slopes = np.matvec(whiten, np.vecmat((freedom[..., None] * cross).sum(axis=0), whiten))

    shared = np.vecdot(cross, slopes)
    left = np.maximum(raw.variance - 2 * shared + np.vecdot(np.matvec(covariance, slopes), slopes), 0)
    total = freedom.sum(axis=0)
    for_fitting = np.where(total > rank, total / np.maximum(total - rank, 1), np.nan)
    left = left * for_fitting
    left += unclaimed_share(moments) * np.maximum(raw.variance - left, 0)
    return Adjustment(np.vecdot(mean, slopes), left, raw.variance - shared, np.vecmat(mean, whiten))


def without_history(moments: Moments) -> Moments:
    return Moments(moments.n, moments.mean[..., :2], moments.scatter[..., :2, :2])


def unclaimed_share(moments: Moments) -> Floats:
    """The share of the saving that is not claimed. It is zero for a mean, and fades as users arrive.

    When a few heavy users hold most of a ratio's denominator, the fit follows them and leaves too little over.
    """
    n = np.maximum(moments.n.sum(axis=0), 1)
    square = ((moments.n * moments.mean[..., 1]).sum(axis=0) / n) ** 2
    unevenness = moments.scatter[..., 1, 1].sum(axis=0) / n / np.where(square > 0, square, np.inf)
    return np.asarray(np.minimum(2 * unevenness / np.sqrt(n), 1))


def whitening(scatter: Floats, size: Floats) -> tuple[Floats, np.ndarray]:
    """W such that W Wᵀ inverts `scatter` as far as it can be inverted, and its rank."""
    squares = np.diagonal(scatter, axis1=-2, axis2=-1)
    # Dollars sit beside token counts, so collinearity is judged on correlations.
    scale = np.where(squares > ROUNDING**2 * size, squares, np.inf) ** -0.5
    strengths, directions = np.linalg.eigh(scatter * scale[..., :, None] * scale[..., None, :])
    kept = strengths > _COLLINEAR
    whiten = scale[..., :, None] * directions * np.where(kept, strengths, np.inf)[..., None, :] ** -0.5
    return whiten, kept.sum(axis=-1)
