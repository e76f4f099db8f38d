"""95% ranges that hold on a handful of observations: of a proportion, of a mean, and of the difference of two."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from math import hypot, sqrt

import numpy as np
from scipy.special import gammaincinv, ndtri, stdtrit

from pipeline.stats.moments import Floats

TAIL = 0.025
Z = float(ndtri(1 - TAIL))

Range = tuple[float, float]


class Sample(ABC):
    """Something with a value and, usually, a range."""

    @property
    @abstractmethod
    def value(self) -> float | None: ...

    @abstractmethod
    def ranges(self, growth: Floats) -> tuple[Floats, Floats] | None:
        """The lows and highs of samples like this one, but `growth` times as large."""

    def range(self) -> Range | None:
        return self._range

    @cached_property
    def _range(self) -> Range | None:
        ends = self.ranges(np.ones(1))
        return None if ends is None else (float(ends[0][0]), float(ends[1][0]))


@dataclass(frozen=True)
class Proportion(Sample):
    hits: int
    trials: int

    @property
    def value(self) -> float | None:
        return self.hits / self.trials if self.trials else None

    def ranges(self, growth: Floats) -> tuple[Floats, Floats] | None:
        """Wilson's score interval."""
        if (p := self.value) is None:
            return None
        pull = Z**2 / (self.trials * growth)
        centre = (p + pull / 2) / (1 + pull)
        reach = np.sqrt(pull * p * (1 - p) + pull**2 / 4) / (1 + pull)
        return np.where(p == 0, 0.0, centre - reach), np.where(p == 1, 1.0, centre + reach)


@dataclass(frozen=True)
class Mean(Sample):
    """Of values that cannot be negative."""

    n: int = 0
    mean: float = 0.0
    deviation: float = 0.0  # with n - 1; exactly zero if all values are equal
    skew: float = 0.0  # adjusted for n; zero if it cannot be told
    of_counts: bool = False

    @property
    def value(self) -> float | None:
        return self.mean if self.n else None

    def ranges(self, growth: Floats) -> tuple[Floats, Floats] | None:
        """Student's interval, with each end pushed out by the first Cornish-Fisher term of the t statistic."""
        if self.n < 2:
            return None
        n = self.n * growth
        if not self.deviation:
            return _poisson(self.mean * n, n) if self.of_counts else (np.full_like(n, self.mean),) * 2
        t = stdtrit(n - 1, 1 - TAIL)
        error = self.deviation / np.sqrt(n)

        def reach(skew: float) -> Floats:
            # The term is the start of a series in skew / sqrt(n). Unbounded, one freak value would blow it up.
            return error * (t + np.clip(skew / np.sqrt(n), 0, 3) * (2 * t**2 + 1) / 6)

        return np.maximum(self.mean - reach(-self.skew), 0), self.mean + reach(self._upper_skew)

    @property
    def _upper_skew(self) -> float:
        """The samples that mislead are those that missed the long tail, and they look less skewed than the truth.

        So add to the skew in sight that of a Poisson (for counts) or a log-normal with this spread.
        """
        spread = self.deviation / self.mean
        return max(self.skew, 0) + (spread if self.of_counts else 3 * spread + spread**3)


def difference_range(first: Sample, second: Sample) -> Range | None:
    """Of the second's value minus the first's: Welch's interval for means, and Newcombe's for proportions."""
    one, other = first.range(), second.range()
    if one is None or other is None or first.value is None or second.value is None:
        return None
    gap = second.value - first.value
    # Welch's would take five equal counts for certainty. Newcombe's builds on their Poisson range instead.
    if isinstance(first, Mean) and isinstance(second, Mean) and first.deviation and second.deviation:
        a, b = first.deviation**2 / first.n, second.deviation**2 / second.n
        share = a / (a + b)
        freedom = 1 / (share**2 / (first.n - 1) + (1 - share) ** 2 / (second.n - 1))
        reach = float(stdtrit(freedom, 1 - TAIL)) * sqrt(a + b)
        return gap - reach, gap + reach
    return (
        gap - hypot(second.value - other[0], one[1] - first.value),
        gap + hypot(other[1] - second.value, first.value - one[0]),
    )


def _poisson(total: Floats, n: Floats) -> tuple[Floats, Floats]:
    """Garwood's exact interval."""
    low = np.where(total > 0, gammaincinv(np.maximum(total, 1), TAIL), 0.0)
    return low / n, gammaincinv(total + 1, 1 - TAIL) / n
