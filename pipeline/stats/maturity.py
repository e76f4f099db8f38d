"""Whether a gap between two variants lasts, or comes from an outcome that only arrives sooner on one of them.

The outcome is split into bands of time since exposure. Each band is averaged over the users who have lived through
it, and the bands are added up, as in a life table. That gives the outcome per user after any given time.
"""

from dataclasses import dataclass, replace

import numpy as np

from pipeline.stats.contrast import Contrast
from pipeline.stats.estimates import quadratic
from pipeline.stats.gate import MIN_USERS
from pipeline.stats.moments import Floats, Moments
from pipeline.stats.stratified import stratum_weights

_FEWEST = 0.1  # of the weight of all users, who must have lived through a band for it to count
_SETTLED = 0.95  # of the outcome, which has arrived by the time at which users are judged
_STILL_ARRIVING = 0.1  # of the outcome, in the later half of the time that can be seen
_FAINT_SIGN = 1.0  # in standard errors; a false alarm only costs a second look, so it takes little
_AT_ONCE = 0.2  # of the outcome, in the first band
SHORTEST_SIGHT = 3  # days since exposure, before which an outcome that takes time cannot show a lasting gain
LONGEST_HOLD = 7  # days since exposure, after which users are judged even if the outcome keeps coming


@dataclass(frozen=True)
class Curves:
    """Of a variant and its baseline, which are the first axis, in the bands that enough users have lived through."""

    days: Floats  # where each band ends
    added: Floats  # (2, bands): the outcome per user in each
    covariance: Floats  # (2, bands, bands)
    users: int

    @property
    def totals(self) -> Floats:
        return self.added.cumsum(axis=1)

    @property
    def horizon(self) -> int:
        """The first band by whose end nearly all of both sides' outcome has arrived."""
        size = np.abs(self.added).cumsum(axis=1)
        return int(np.argmax((size >= _SETTLED * size[:, -1:]).all(axis=0)))

    @property
    def is_arriving(self) -> bool:
        """Whether the outcome is still coming in for the users who have had longest, and it is worth waiting."""
        size = np.abs(self.added)
        is_rising = (size[:, self._later_half].sum(axis=1) > _STILL_ARRIVING * size.sum(axis=1)).any()
        return bool(is_rising and self.days[-1] < LONGEST_HOLD)

    @property
    def is_blind(self) -> bool:
        """Whether too little time is in sight to tell sooner from more, for an outcome that does not come at once."""
        size = np.abs(self.added)
        # An outcome that trickles in evenly has a share in the first band too.
        if size[:, 0].sum() >= max(_AT_ONCE, 3 * self.days[0] / self.days[-1]) * size.sum():
            return False
        has_yet_to_begin = not size.any(axis=1).all() and self.days[-1] < LONGEST_HOLD
        return bool(has_yet_to_begin or (self.is_arriving and self.days[-1] < SHORTEST_SIGHT))

    def scaled(self, factors: Floats, design_effect: float) -> "Curves":
        """With each side multiplied by its factor, and the variance allowing for users who share an account."""
        covariance = self.covariance * factors[:, None, None] ** 2 * design_effect
        return Curves(self.days, self.added * factors[:, None], covariance, self.users)

    def is_sooner(self, lead: int) -> bool:
        """Whether the variant's outcome comes sooner (for a `lead` of 1) or later (for -1) than the baseline's.

        It compares the mean rank of the outcome's time, which a change in the amount alone leaves as it was.
        """
        total = self.added.sum(axis=1)
        if not (total[0] * total[1] > 0):
            return False
        shares = self.added / total[:, None]
        pooled = shares.mean(axis=0)
        # Late bands rest on few users, so the ranks stop rising once most of the outcome is in.
        rank = pooled.cumsum() - pooled / 2
        mean = shares @ rank
        error = np.sqrt(quadratic((rank - mean[:, None]) / total[:, None], self.covariance).sum())
        return bool(lead * np.sign(total[0]) * (mean[1] - mean[0]) > _FAINT_SIGN * error + 1e-9)

    def contrast(self) -> Contrast:
        """At the horizon."""
        return self._contrast((np.arange(len(self.days)) <= self.horizon).astype(np.float64))

    def projected(self, lead: int) -> Contrast:
        """At the horizon, less what the gap closes by afterwards, and less its latest closing, which may recur."""
        now, gaps = self.contrast(), lead * (self.added[0] - self.added[1])
        closing = min(gaps[self.horizon + 1 :].sum(), 0) + min(gaps[self._later_half].sum(), 0)
        return replace(now, difference=now.difference + lead * closing)

    @property
    def _later_half(self) -> np.ndarray:
        return np.asarray(self.days > self.days[-1] / 2)

    def _contrast(self, weights: Floats) -> Contrast:
        (own, base), (of_own, of_base) = self.added @ weights, quadratic(weights, self.covariance)
        variance = of_own + of_base
        return Contrast(*map(np.array, (self.users, own - base, variance, variance, base, of_base, of_base)))


def curves_of(variant: Moments, baseline: Moments, days: Floats) -> Curves | None:
    """Each side's moments are by step of entry, then by how many of `days` its users have completed.

    Their columns are the outcome up to each of `days`. None if too few users have completed the first.
    """
    bands = len(days)
    n = np.stack([variant.n, baseline.n])
    has_lived = np.arange(bands + 1)[:, None] > np.arange(bands)
    weights = stratum_weights(*n)[..., None] * has_lived
    total, users = weights.sum(axis=(0, 1)), (n[..., None] * (weights > 0)).sum(axis=(1, 2))
    seen = int(np.count_nonzero((users.min(axis=0) >= MIN_USERS) & (total >= _FEWEST * total[0])))
    if not seen:
        return None
    weights = weights[..., :seen] / total[:seen]
    steps = (np.eye(seen) - np.eye(seen, k=1)).astype(np.float64)  # from running totals to what each band adds
    mean = np.stack([side.mean[..., :seen] for side in (variant, baseline)]) @ steps
    spread = steps.T @ np.stack([side.covariance[..., :seen, :seen] for side in (variant, baseline)]) @ steps
    covariance = spread / np.maximum(n, 1)[..., None, None] * weights[..., :, None] * weights[..., None, :]
    return Curves(days[:seen], (weights * mean).sum(axis=(1, 2)), covariance.sum(axis=(1, 2)), int(n.sum()))


def is_too_early(curves: Curves, lead: int, *, is_gain: bool) -> bool:
    """Harm is acted on unless there is a sign that it will pass. A gain also waits until such a sign could be seen."""
    return (is_gain and curves.is_blind) or (curves.is_arriving and curves.is_sooner(lead))


def lasting(curves: Curves, lead: int, margin: float, width: Floats, *, is_gain: bool = True) -> bool:
    """Whether the variant stays above (for a `lead` of 1) or below (for -1) a relative change of `margin`."""
    if is_too_early(curves, lead, is_gain=is_gain):
        return False
    return not curves.is_sooner(lead) or int(curves.projected(lead).side_of(margin, width)) == lead
