"""The mean of labels that only a random sample has, with a judge's scores as the predictor.

This is prediction-powered inference with a tuned weight (Angelopoulos, Duchi and Zrnic, PPI++, arXiv 2311.01453):

    mean label + weight * (mean score of all - mean score of the labelled)

Each mean is a ratio of sums over units, so the delta method clusters the variance by unit.
"""

from dataclasses import replace

import numpy as np

from pipeline.stats.contrast import Contrast
from pipeline.stats.estimates import quadratic, ratio
from pipeline.stats.moments import Floats, Ints, Moments

# A unit's columns. The last five are sums over its requests that have both a score and a label.
SCORE, SCORED, LABEL, LABELLED_SCORE, LABELLED, GAP, AGREED = range(7)
_UNSEEN = 8  # in variances of one label; for labels of 0 and 1, about two disagreements


def calibrated(mean: Floats, weight: Floats | float) -> tuple[Floats, Floats]:
    """The linearisation of the estimate. With a weight of zero, it is the mean of the labels alone."""
    labels, of_labels = ratio(mean, LABEL, LABELLED)
    shift, of_shift = _shift(mean)
    return labels + weight * shift, of_labels + np.asarray(weight)[..., None] * of_shift


def best_weight(moments: Moments) -> Floats:
    """The one that leaves the least variance. It is zero for a judge that tells nothing, or if all are labelled."""
    of_labels, (_, of_shift) = ratio(moments.mean, LABEL, LABELLED)[1], _shift(moments.mean)
    spread = quadratic(of_shift, moments.covariance)
    is_partial = moments.mean[..., LABELLED] < moments.mean[..., SCORED]
    of_scores = quadratic(ratio(moments.mean, LABELLED_SCORE, LABELLED)[1], moments.covariance)
    varies = is_partial & (spread > 0) & (of_scores > 1e-12 * spread)
    return np.divide(
        -quadratic(of_labels, moments.covariance, of_shift), spread, out=np.zeros_like(spread), where=varies
    )


def as_mean(moments: Moments, weight: Floats) -> Moments:
    """The moments of a plain mean that has the estimate's value and variance."""
    value, gradient = calibrated(moments.mean, weight)
    known = np.isfinite(value)
    scatter = np.zeros((*value.shape, 2, 2))
    scatter[..., 0, 0] = np.where(known, quadratic(gradient, moments.scatter), 0)
    return Moments(moments.n, np.stack([np.where(known, value, 0), known * 1.0], axis=-1), scatter)


def widened(contrast: Contrast, moments: Moments, labelled_units: Ints, variants: Ints, baselines: Ints) -> Contrast:
    """With a little more variance, since a judge that has agreed with every label so far may yet differ."""
    labels_alone = quadratic(ratio(moments.mean, LABEL, LABELLED)[1], moments.covariance) / np.maximum(moments.n, 1)
    unseen = _UNSEEN * labels_alone / np.maximum(labelled_units, 1)
    variance = contrast.variance + unseen[variants] + unseen[baselines]
    of_baseline, overlap = (each + unseen[baselines] for each in (contrast.baseline_variance, contrast.overlap))
    return replace(contrast, variance=variance, raw_variance=variance, baseline_variance=of_baseline, overlap=overlap)


def labels_growth(variance: Floats, labels_alone: Floats, share: Floats, target: Floats) -> Floats:
    """By what factor the labels must grow for `variance` to fall to `target`. NaN if labelling all would not do.

    `share` of the scored requests have labels, and `labels_alone` is the variance without the judge.
    """
    least = labels_alone * share  # with every request labelled
    room = np.where((target > least) & (variance > least), target - least, np.nan)
    return np.asarray(1 / (share + (1 - share) * room / np.where(variance > least, variance - least, np.nan)))


def _shift(mean: Floats) -> tuple[Floats, Floats]:
    (everyone, of_everyone), (sample, of_sample) = ratio(mean, SCORE, SCORED), ratio(mean, LABELLED_SCORE, LABELLED)
    return everyone - sample, of_everyone - of_sample
