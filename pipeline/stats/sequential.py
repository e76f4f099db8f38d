"""How wide a range must be to hold at every look, and how many users it takes to narrow it."""

import math
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Literal

import numpy as np

from pipeline.stats.moments import Floats, Ints

ALPHA = 0.05
EARLY_SHARE = 0.2  # of alpha, which a test with a planned end spends on all looks before that end
# A true change this many standard errors beyond the range's half-width is confirmed four times in five.
_POWER = 0.8416


def alpha_for(variants: int, segments: int = 1) -> float:
    """Each comparison's share of the allowance for false verdicts (Bonferroni). `variants` counts the baseline."""
    return ALPHA / max(variants - 1, 1) / segments


def multiplier(users: Ints | Floats | float, alpha: float, planned_users: int) -> Floats:
    """Standard errors in half a range: the asymptotic confidence sequence of Waudby-Smith et al., arXiv 2103.06476."""
    twice_log = -2 * math.log(alpha)
    u = np.maximum(users, 1) * (twice_log + math.log1p(twice_log)) / planned_users
    return np.asarray(np.sqrt((1 + 1 / u) * (np.log1p(u) + twice_log)))


def detectable(standard_error: Floats, width: Floats) -> Floats:
    """The smallest true difference that a range of `width` standard errors confirms four times in five."""
    return standard_error * (width + _POWER)


@dataclass(frozen=True)
class Boundary:
    """How a comparison spends its allowance for false verdicts over its looks.

    An `open` test has no end. One with a planned end is `early` until then, and `final` from then on. A `single`
    look is the only one that anyone takes.
    """

    alpha: float
    planned_users: int
    stage: Literal["open", "early", "final", "single"] = "open"

    @property
    def is_final(self) -> bool:
        return self.stage in ("final", "single")

    def shared_by(self, comparisons: int) -> "Boundary":
        """Bonferroni's correction."""
        return replace(self, alpha=self.alpha / max(comparisons, 1))

    def width(self, users: Ints | Floats) -> Floats:
        """Standard errors in half a range, at the present look."""
        if not self.is_final:
            return self._sequence(users)
        alpha = self.alpha * (1 - EARLY_SHARE if self.stage == "final" else 1)
        return np.full(np.shape(users), NormalDist().inv_cdf(1 - alpha / 2))

    def widths(self, users: Ints | Floats) -> Floats:
        """At every look, which is the last axis."""
        return np.concatenate([self._sequence(users[..., :-1]), self.width(users[..., -1:])], axis=-1)

    def users_to_detect(self, difference: Floats, users: Floats, variance: Floats) -> Floats:
        """The users at which `difference` is detectable, if the `variance` at `users` falls as they grow."""
        spread = np.sqrt(variance * users)
        needed = users
        for _ in range(20):  # each round moves halfway, on a log scale, to the users that the present width calls for
            needed = np.sqrt(needed) * detectable(spread, self.width(needed)) / difference
        return needed

    def _sequence(self, users: Ints | Floats) -> Floats:
        return multiplier(
            users, self.alpha * (EARLY_SHARE if self.stage in ("early", "final") else 1), self.planned_users
        )
