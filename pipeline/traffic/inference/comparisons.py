"""The comparisons to make in one test or period, and what they all share."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pipeline.config.features import FileFeature
from pipeline.stats.moments import Floats, Ints
from pipeline.stats.sequential import Boundary, alpha_for
from pipeline.traffic.inference.pairs import Pair
from pipeline.traffic.sufficient import RequestTotals, SufficientStatistics

MOST_LACKING = 0.01  # of a variant's successful requests, before a sum of that column means nothing


@dataclass(frozen=True)
class Comparisons:
    stats: SufficientStatistics
    pairs: list[Pair]
    paused: str | None = None  # the reason
    failing: frozenset[Pair] = frozenset()  # where the failure rate is shown harmful
    segments: int = 0  # how many share the allowance for false verdicts, if these are a segment's comparisons

    @property
    def boundary(self) -> Boundary:
        return boundary_of(self.stats).shared_by(self.segments)

    @property
    def is_over(self) -> bool:
        """Whether no more users will come."""
        return self.boundary.is_final or self.stats.period.end is not None

    @property
    def unit(self) -> str:
        return self.stats.unit

    @property
    def metric_count(self) -> int:
        return len(self.stats.metrics) + len(self.stats.percentiles)

    @property
    def default_pairs(self) -> list[Pair]:
        return [pair for pair in self.pairs if pair.baseline == self.stats.period.baseline]

    @cached_property
    def sides(self) -> tuple[Ints, Ints]:
        """The places of each pair's variant and baseline among the variants."""
        place = {name: index for index, name in enumerate(self.stats.variants)}
        variants, baselines = (
            np.array([[place[name] for name in pair] for pair in self.pairs], np.int64).reshape(-1, 2).T
        )
        return variants, baselines


def boundary_of(stats: SufficientStatistics) -> Boundary:
    feature, end, planned_end = stats.feature, stats.period.end, stats.planned_end
    alpha = alpha_for(len(stats.period.routed))
    if isinstance(feature, FileFeature) and feature.final:
        return Boundary(alpha, feature.planned_users, "single")
    if planned_end is None:
        return Boundary(alpha, feature.planned_users)
    # A test that was stopped early may have been stopped for how it looked, so it never gets the last look's share.
    has_run = min(end or stats.now, stats.now) >= planned_end
    return Boundary(alpha, feature.planned_users, "final" if has_run else "early")


def is_of_file(stats: SufficientStatistics) -> bool:
    return isinstance(stats.feature, FileFeature)


def per_noun(unit: str) -> str:
    """What figures are per. Metrics stay per user where accounts are assigned."""
    return "user" if unit == "account" else unit


def routed_rows(stats: SufficientStatistics) -> Ints:
    """Where the routed variants are in the arrays."""
    return np.array([stats.variants.index(name) for name in stats.period.routed], np.int64)


def planned_shares(stats: SufficientStatistics) -> Floats:
    """By step, then routed variant."""
    periods = stats.ramp.periods if stats.ramp else [stats.period]
    return np.array([[period.shares[name] for name in stats.period.routed] for period in periods])


def calls_of(stats: SufficientStatistics, variant: str) -> RequestTotals:
    return stats.calls.get(variant) or RequestTotals()


def share_lacking(stats: SufficientStatistics, variant: str, column: str) -> float:
    """The share of the variant's successful requests that have no value in `column`. For `status`, of all requests."""
    calls = calls_of(stats, variant)
    return calls.lacking.get(column, 0) / max(calls.requests if column == "status" else calls.successful, 1)
