"""Shares of requests, events or users that are no metric, but say how far one can be trusted."""

import numpy as np

from pipeline.traffic.inference.comparisons import Comparisons
from pipeline.traffic.inference.estimators import estimates_of
from pipeline.traffic.inference.pairs import Pair
from pipeline.traffic.inference.specs import MetricSpec
from pipeline.traffic.sufficient import MetricStatistics

_SHARE = MetricSpec("share", "Share", "", "share", None)


class Shares:
    """Each variant's share, and the pairs whose shares are confirmed to differ."""

    def __init__(self, comparisons: Comparisons, data: MetricStatistics) -> None:
        estimates = estimates_of(comparisons, _SHARE, data)
        now = estimates.contrast.latest()
        differs = estimates.ready[:, -1] & (now.direction(comparisons.boundary.width(now.effective_users)) != 0)
        self.shares: dict[str, float | None] = {
            name: float(share) if np.isfinite(share) else None
            for name, share in zip(comparisons.stats.variants, estimates.values[:, -1], strict=True)
        }
        self.differing = [pair for pair, is_uneven in zip(comparisons.pairs, differs, strict=True) if is_uneven]

    def of(self, pair: Pair) -> tuple[float, float]:
        return self.shares[pair.variant] or 0, self.shares[pair.baseline] or 0
