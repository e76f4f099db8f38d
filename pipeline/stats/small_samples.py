"""95% ranges that hold on a handful of observations: of a proportion, of a mean, and of the difference of two."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from math import isnan, nan

import numpy as np
from scipy.special import gammaincinv, ndtri, stdtrit

from pipeline.stats.moments import Floats

TAIL = 0.025
Z = float(ndtri(1 - TAIL))


@dataclass(frozen=True)
class Intervals:
    """Values with their ranges, as arrays. An unknown end is NaN, so every comparison with it is false."""

    value: Floats
    low: Floats
    high: Floats

    def __sub__(self, other: "Intervals") -> "Intervals":
        """The range of a difference runs between the far ends of the two ranges.

        It excludes zero exactly when they do not touch. It is up to 1.4 times as wide as a 95% range for one look,
        and that is what lets a reader look again after every observation.
        """
        rounding = 1e-9 * np.maximum(self.high, other.high)  # Sums of equal costs can differ in their last digits.
        gaps = (self.value - other.value, self.low - other.high, self.high - other.low)
        return Intervals(*(np.where(np.abs(gap) <= rounding, 0.0, gap) for gap in gaps))

    def known_where(self, is_known: np.ndarray) -> "Intervals":
        return Intervals(self.value, np.where(is_known, self.low, nan), np.where(is_known, self.high, nan))


def wilson(share: Floats, trials: Floats) -> Intervals:
    """Wilson's score interval."""
    pull = Z**2 / trials
    centre = (share + pull / 2) / (1 + pull)
    reach = np.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    return Intervals(share, np.where(share == 0, 0.0, centre - reach), np.where(share == 1, 1.0, centre + reach))


def skewed_student(n: Floats, mean: Floats, deviation: Floats, skew: Floats, of_counts: bool = False) -> Intervals:
    """Student's interval, with each end pushed out by the first Cornish-Fisher term of the t statistic."""
    t = stdtrit(n - 1, 1 - TAIL)

    def reach(skew: Floats) -> Floats:
        # The term is the start of a series in skew / sqrt(n). Unbounded, one freak value would blow it up.
        return deviation / np.sqrt(n) * (t + np.clip(skew / np.sqrt(n), 0, 3) * (2 * t**2 + 1) / 6)

    # The samples that mislead are those that missed the long tail, and they look less skewed than the truth. So the
    # high end also gets the skew of a Poisson (for counts) or a log-normal with this spread.
    spread = deviation / mean
    upper_skew = np.maximum(skew, 0) + (spread if of_counts else 3 * spread + spread**3)
    return Intervals(mean, np.maximum(mean - reach(-skew), 0), mean + reach(upper_skew))


def _garwood(mean: Floats, n: Floats) -> Intervals:
    """Garwood's exact Poisson interval."""
    total = mean * n
    low = np.where(total > 0, gammaincinv(np.maximum(total, 1), TAIL), 0.0)
    return Intervals(mean, low / n, gammaincinv(total + 1, 1 - TAIL) / n)


class SampleSummary(ABC):
    """A summary of a sample, which has a value and usually a range."""

    @property
    @abstractmethod
    def value(self) -> float | None: ...

    @abstractmethod
    def intervals(self, growth: Floats) -> Intervals:
        """Returns the ranges of samples like this one, but `growth` times as large."""

    def range(self) -> tuple[float, float] | None:
        return self._range

    @cached_property
    def _range(self) -> tuple[float, float] | None:
        now = self.intervals(np.ones(1))
        return None if isnan(now.low[0]) else (float(now.low[0]), float(now.high[0]))


@dataclass(frozen=True)
class Proportion(SampleSummary):
    hits: int
    trials: int

    @property
    def value(self) -> float | None:
        return self.hits / self.trials if self.trials else None

    def intervals(self, growth: Floats) -> Intervals:
        return wilson(np.full_like(growth, nan if self.value is None else self.value), max(self.trials, 1) * growth)


@dataclass(frozen=True)
class Mean(SampleSummary):
    """The mean of values that cannot be negative."""

    n: int = 0
    mean: float = 0.0
    deviation: float = 0.0  # with n - 1; exactly zero if all values are equal
    skew: float = 0.0  # adjusted for n; zero if it cannot be told
    of_counts: bool = False

    @property
    def value(self) -> float | None:
        return self.mean if self.n else None

    def intervals(self, growth: Floats) -> Intervals:
        n, mean = self.n * growth, np.full_like(growth, self.mean if self.n else nan)
        if self.n < 2:
            return Intervals(mean, mean * nan, mean * nan)
        if not self.deviation:
            return _garwood(mean, n) if self.of_counts else Intervals(mean, mean, mean)
        return skewed_student(n, mean, np.array(self.deviation), np.array(self.skew), self.of_counts)
