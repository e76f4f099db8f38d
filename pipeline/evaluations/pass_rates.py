"""pass@k and pass^k: the chances that any, and that all, of k attempts at a task pass."""

import numpy as np
from scipy.special import binom

from pipeline.stats.moments import Floats
from reports.models.evaluation import PassRate

_USUAL_KS = (1, 2, 3, 4, 5, 8, 10, 20, 50, 100)


def pass_rates(shares: Floats, attempts: Floats) -> list[PassRate]:
    """One variant's unbiased estimates (Chen et al., 2021), for each k that all its tasks have attempts for."""
    n = attempts[attempts > 0]
    passes = (shares[attempts > 0] * n).round()
    most = min(int(n.min()), _USUAL_KS[-1])

    def all_among(chosen: Floats, k: int) -> float:
        return float(np.mean(np.where(chosen >= k, binom(chosen, k), 0) / binom(n, k)))

    return [
        PassRate(k=k, any_passes=1 - all_among(n - passes, k), all_pass=all_among(passes, k))
        for k in sorted({most, *(k for k in _USUAL_KS if k < most)})
    ]
