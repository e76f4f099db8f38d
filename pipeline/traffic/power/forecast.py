"""How a test's users and precision grow with time, and when they suffice. The ranges are those of real verdicts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np

from pipeline.stats.contrast import Contrast, contrast
from pipeline.stats.gate import enough
from pipeline.stats.moments import Floats, Moments
from pipeline.stats.sequential import Boundary, alpha_for, detectable

LONGEST_TEST = 366  # days

_STEADY_SENDERS = 100  # Fewer leave the variance uncertain by over a tenth.
_SIDES = np.array([1]), np.array([0])
_ANY_SIZE = 10_000


@dataclass(frozen=True)
class Horizon:
    """What a test would have had, if it had taken in users for this many days."""

    days: float
    users: float  # scaled up from a sample, if there was one
    value: float
    variance: float  # per user, as a share of the value squared
    sender_share: float
    senders_seen: int  # in the sample
    variance_left: float | None = None  # the share of the variance that history does not explain, if measured


class Forecast:
    """Between horizons it interpolates. Beyond the last, users keep slowing down as they were, and the rest holds."""

    def __init__(self, horizons: Sequence[Horizon], shares: Sequence[float], *, is_share: bool) -> None:
        """`shares` are the variants' shares of users, with the baseline's first. `is_share` is of the metric."""
        self._horizons, self._is_share = horizons, is_share
        self._steady = [each for each in horizons if each.senders_seen >= _STEADY_SENDERS] or horizons[-1:]
        self._shares = np.array([shares[0], min(shares[1:])])  # The smallest variant takes longest.
        self._alpha = alpha_for(len(shares))

    def users(self, days: Floats) -> Floats:
        """Regulars are counted in the first days, so users grow more slowly than time does."""
        known_days = np.array([each.days for each in self._horizons])
        known = np.maximum.accumulate([each.users for each in self._horizons])
        before = int(np.argmin(np.abs(np.log(known_days[:-1] * 2 / known_days[-1])))) if len(known) > 1 else 0
        growth = (
            np.log(known[-1] / known[before]) / np.log(known_days[-1] / known_days[before]) if len(known) > 1 else 1
        )
        within = np.exp(np.interp(np.log(days), np.log(known_days), np.log(known)))
        return np.asarray(
            within * np.minimum(days / known_days[0], 1) * np.maximum(days / known_days[-1], 1) ** min(growth, 1)
        )

    def value(self, days: Floats) -> Floats:
        return _interpolated(self._steady, "value", days)

    def variance_left(self, days: Floats) -> Floats:
        measured = [each for each in self._steady if each.variance_left is not None]
        return _interpolated(measured, "variance_left", days) if measured else np.ones_like(days)

    def width(self, *, planned_end: bool) -> float:
        """An open-ended test is taken to have its `planned_users` set to the size that it needs."""
        boundary = Boundary(self._alpha, _ANY_SIZE, "final" if planned_end else "open")
        return float(boundary.width(np.array(_ANY_SIZE)))

    def expected(self, days: Floats, change: float | Floats) -> Contrast:
        """The comparison of the smallest variant with the baseline, whose value is taken as 1."""
        users = self._shares[:, None] * self.users(days)
        variance = _interpolated(self._steady, "variance", days)
        ratio, slope = self._effect_on_variance(days, change)
        explained = variance * (1 - self.variance_left(days))

        def compared(of_baseline: Floats, of_variant: Floats) -> Contrast:
            mean, scatter = np.ones((2, len(days), 2)), np.zeros((2, len(days), 2, 2))
            mean[1, :, 0] += change
            scatter[..., 0, 0] = np.stack([of_baseline, np.maximum(of_variant, 0)]) * np.maximum(users - 1, 1)
            return contrast(Moments(users, mean, scatter), *_SIDES)[0]

        adjusted = compared(variance - explained, variance * ratio - explained * slope**2)
        return replace(compared(variance, variance * ratio), variance=adjusted.variance)

    def days_to_detect(self, change: float, width: float) -> float | None:
        """None if it takes longer than the longest test."""
        days = np.geomspace(0.001, LONGEST_TEST, 8000)
        suffices = self._is_ready(days) & (self._detectable(days, change, width) <= abs(change))
        return float(days[np.argmax(suffices)]) if suffices.any() else None

    def users_to_detect(self, change: float, width: float, days: float) -> float:
        """If each user were as variable as in a test of this length."""
        at = np.array([days])
        return float(self.users(at)[0] * max(self._detectable(at, change, width)[0] / abs(change), 1) ** 2)

    def power(self, days: float, change: float, width: float) -> float:
        error = float(np.sqrt(self.expected(np.array([days]), change).variance[0]))
        return NormalDist().cdf(abs(change) / error - width) if error else 1

    def smallest_change(self, days: float, sign: float, width: float) -> float | None:
        """In the direction of `sign`. None if not even a doubling, or a fall to nothing, would be found."""
        changes = sign * np.geomspace(1e-5, 1, 4000)
        at = np.full(len(changes), days)
        is_possible = ~(self._is_share & (self.value(at) * (1 + changes) > 1))
        suffices = is_possible & self._is_ready(at) & (self._detectable(at, changes, width) <= abs(changes))
        return float(abs(changes[np.argmax(suffices)])) if suffices.any() else None

    def _detectable(self, days: Floats, change: float | Floats, width: float) -> Floats:
        return detectable(np.sqrt(self.expected(days, change).variance), np.array(width))

    def _is_ready(
        self,
        days: Floats,
    ) -> np.ndarray:
        """Whether there is enough data for any verdict."""
        users = self._shares[:, None] * self.users(days)
        senders = users * _interpolated(self._steady, "sender_share", days)
        return np.asarray(enough(users, senders, *_SIDES)[0])

    def _effect_on_variance(self, days: Floats, change: float | Floats) -> tuple[Floats, Floats]:
        """The factors by which a change moves the variance, and the outcome's slope on history.

        A share moves because some users switch at random, which no history predicts. An amount may move by more
        users or by larger ones, and this takes the noisier.
        """
        factor = 1 + change + np.zeros_like(days)
        if not self._is_share:
            return np.maximum(factor, factor**2), factor
        value = self.value(days)
        rest = np.maximum(1 - value * factor, 0) / np.maximum(1 - value, 1e-9)
        return factor * rest, np.minimum(factor, rest)


def _interpolated(horizons: Sequence[Horizon], field: str, days: Floats) -> Floats:
    """Variance often falls as a power of time, which is a straight line between logarithms."""
    values = np.array([getattr(each, field) for each in horizons])
    logs = np.interp(np.log(days), np.log([each.days for each in horizons]), np.log(np.maximum(np.abs(values), 1e-300)))
    return np.asarray(np.sign(values[-1]) * np.exp(logs))
