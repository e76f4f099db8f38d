"""Which variants are compared with which."""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from pipeline.stats.moments import Ints
from pipeline.traffic.periods import Period

# Up to this many routed variants, a reader can choose any baseline. Beyond, that would make the report quadratic.
MOST_BASELINES = 8


class Pair(NamedTuple):
    variant: str
    baseline: str


def baselines_of(period: Period) -> list[str]:
    return [name for name in period.routed if len(period.routed) <= MOST_BASELINES or name == period.baseline]


def ordered_pairs(period: Period) -> list[Pair]:
    return [Pair(name, baseline) for baseline in baselines_of(period) for name in period.routed if name != baseline]


def compared_pairs(variants: list[str], period: Period) -> Ints:
    """Each pair in one order only, as places among `variants`."""
    baselines = set(baselines_of(period))
    pairs = [pair for pair in combinations(period.routed, 2) if not baselines.isdisjoint(pair)]
    return np.array([[*map(variants.index, pair)] for pair in pairs], np.int64).reshape(-1, 2)
