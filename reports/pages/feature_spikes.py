"""Finds the days or hours on which a node's or a variant's error rate stood far above its usual level."""

import math
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

_TIMES_USUAL = 2  # a real rate wanders, so a spike must be beyond chance even at this multiple of the usual one
_LEAST_RISE = 0.01
_FEWEST_ERRORS = 5
_FEWEST_STEPS = 3
_FALSE_ALARMS = 0.001  # the most that chance may add to a chart


@dataclass(frozen=True)
class ErrorSpike:
    name: str
    first: int  # steps of the trend
    last: int
    rate: float
    usual: float  # the median over all steps
    requests: int

    @property
    def extra_errors(self) -> float:
        return (self.rate - self.usual) * self.requests


def error_spikes(
    rates: Mapping[str, Sequence[float | None]], requests: Mapping[str, Sequence[int]]
) -> list[ErrorSpike]:
    """Both are by name, then step. Consecutive steps make one spike, and the one with most errors comes first."""
    tried = sum(map(len, rates.values()))
    spikes = [spike for name, own in rates.items() for spike in _spikes_of(name, own, requests[name], tried)]
    return sorted(spikes, key=lambda spike: -spike.extra_errors)


def _spikes_of(name: str, rates: Sequence[float | None], requests: Sequence[int], tried: int) -> list[ErrorSpike]:
    known = {step: rate for step, rate in enumerate(rates) if rate is not None}
    if len(known) < _FEWEST_STEPS:
        return []
    usual = statistics.median_low(known.values())
    errors = {step: rate * requests[step] for step, rate in known.items()}
    # With few requests a step, the median is 0 even where errors are common. The rate of all other steps is not.
    all_errors, all_requests = sum(errors.values()), sum(requests[step] for step in known)

    def stands_out(step: int) -> bool:
        if errors.get(step, 0) < _FEWEST_ERRORS:
            return False
        level = usual or (all_errors - errors[step]) / max(all_requests - requests[step], 1)
        limit = max(_TIMES_USUAL * level, level + _LEAST_RISE)
        return known[step] > limit and _surprise(known[step], limit, requests[step]) > math.log(tried / _FALSE_ALARMS)

    spikes = []
    for steps in (list(steps) for is_spike, steps in groupby(range(len(rates)), stands_out) if is_spike):
        count = sum(requests[step] for step in steps)
        spikes.append(ErrorSpike(name, steps[0], steps[-1], sum(errors[step] for step in steps) / count, usual, count))
    return spikes


def _surprise(rate: float, expected: float, requests: int) -> float:
    """Minus the log of Chernoff's bound on the chance of so high a rate."""
    rest = (1 - rate) * math.log((1 - rate) / (1 - expected)) if rate < 1 else 0
    return requests * (rate * math.log(rate / expected) + rest)
