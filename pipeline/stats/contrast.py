"""The difference between two variants, and the ranges around it and around the relative change."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from pipeline.stats.cuped import adjust
from pipeline.stats.estimates import ROUNDING, concentration, estimate, leverage_factor
from pipeline.stats.moments import Floats, Ints, Moments

_MOST_GAIN = 100  # a history that predicts perfectly must not count as endless users


@dataclass(frozen=True)
class Contrast:
    """The first axis is the pair of variants. A `width` is half a range, in standard errors."""

    users: Ints  # of both sides
    difference: Floats
    variance: Floats  # of the difference
    raw_variance: Floats  # what that would be without history
    baseline: Floats
    baseline_variance: Floats
    overlap: Floats  # minus the covariance of the difference and the baseline

    @property
    def effective_users(self) -> Floats:
        """How many users it would take to be as precise without history. The width is tuned to these."""
        helped = self.variance < self.raw_variance
        least = np.maximum(self.variance, self.raw_variance / _MOST_GAIN)
        gain: Floats = np.divide(self.raw_variance, least, out=np.ones_like(least), where=helped)
        return gain * self.users

    @classmethod
    def stack(cls, contrasts: Sequence["Contrast"]) -> "Contrast":
        return cls(*(np.array([getattr(each, field.name) for each in contrasts]) for field in fields(cls)))

    def __getitem__(self, index: Any) -> "Contrast":
        return Contrast(*(getattr(self, field.name)[index] for field in fields(self)))

    def latest(self) -> "Contrast":
        """At the last look, which is the last axis."""
        return self[..., -1]

    def difference_range(self, width: Floats) -> tuple[Floats, Floats]:
        half = width * np.sqrt(self.variance)
        return self.difference - half, self.difference + half

    def direction(self, width: Floats) -> Ints:
        """1 where the whole range is above zero, -1 where it is below, else 0."""
        low, high = self.difference_range(width)
        return (low > 0).astype(np.int64) - (high < 0)

    def change_range(self, width: Floats) -> tuple[Floats, Floats, Floats]:
        """The change, then Fieller's bounds: the roots of (d - θ|c|)² = m² (V + 2 θ sign(c) overlap + θ² v).

        All are NaN where the baseline cannot be told from zero.
        """
        m2, d = width**2, self.difference
        curve = self.baseline**2 - m2 * self.baseline_variance
        curve = np.where(curve > 0, curve, np.nan)
        size = np.where(curve > 0, np.abs(self.baseline), np.nan)
        lean = np.sign(self.baseline) * self.overlap
        # Multiplied out, so that the large d²c² terms never have to cancel.
        spread = curve * self.variance + 2 * d * size * lean + m2 * lean**2 + d**2 * self.baseline_variance
        middle, half = d * size + m2 * lean, width * np.sqrt(np.maximum(spread, 0))
        return d / size, (middle - half) / curve, (middle + half) / curve

    def side_of(self, change: float | Floats, width: Floats) -> Ints:
        """1 where the change is shown above `change`, -1 where below, else 0. It holds for a baseline near zero too."""
        gap, variance = self.beyond(change)
        half = width * np.sqrt(variance)
        return (gap > half).astype(np.int64) - (gap < -half)

    def beyond(self, change: float | Floats) -> tuple[Floats, Floats]:
        """How far the difference is above what a relative `change` would make it, and the variance of that."""
        variance = self.variance + 2 * change * np.sign(self.baseline) * self.overlap
        variance = np.maximum(variance + change**2 * self.baseline_variance, 0)
        return self.difference - change * np.abs(self.baseline), variance


def contrast(moments: Moments, variants: Ints, baselines: Ints) -> Contrast:
    """Compare each of `variants` with the baseline at the same place. Both index the first axis of the moments."""
    moments = replace(moments, scatter=moments.scatter * leverage_factor(concentration(moments))[..., None, None])
    raw = estimate(moments)
    n = np.maximum(raw.n, 1)
    n_variant, n_baseline = n[variants], n[baselines]

    def floored(per_user: Floats) -> tuple[Floats, Floats]:
        # A small side that has yet to meet its rare large users looks steadier than it is. The pooled variance knows.
        of_variant, of_baseline = per_user[variants], per_user[baselines]
        pooled = (n_variant - 1) * of_variant + (n_baseline - 1) * of_baseline
        pooled /= np.maximum(n_variant + n_baseline - 2, 1)
        separate = of_variant / n_variant + of_baseline / n_baseline
        return np.maximum(separate, pooled * (1 / n_variant + 1 / n_baseline)), pooled

    baseline = raw.value[baselines]
    difference = raw.value[variants] - baseline
    variance = raw_variance = floored(raw.variance)[0]
    overlap = baseline_variance = raw.variance[baselines] / n_baseline

    if moments.mean.shape[-1] > 2:
        fit = adjust(moments, raw)
        reduced, pooled = floored(fit.variance)
        # The slopes are estimates too, and their error grows with the gap between the two sides' histories.
        reduced += pooled * ((fit.position[variants] - fit.position[baselines]) ** 2).sum(axis=-1)
        helps = reduced < raw_variance
        difference = np.where(helps, difference - (fit.explained[variants] - fit.explained[baselines]), difference)
        variance = np.where(helps, reduced, variance)
        overlap = np.where(helps, fit.with_raw[baselines] / n_baseline, overlap)

    difference = np.where(np.abs(difference) <= ROUNDING * np.abs(baseline), 0, difference)
    users = raw.n[variants] + raw.n[baselines]
    return Contrast(users, difference, variance, raw_variance, baseline, baseline_variance, overlap)
