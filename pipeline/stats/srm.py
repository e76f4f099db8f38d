"""Sample ratio mismatch (SRM): the sequential test of Lindon and Malek, arXiv 2011.03567."""

import math

import numpy as np

from pipeline.stats.moments import Floats, Ints

FAILING_ODDS = 1000  # a healthy split ever reaches these odds with a probability of at most 1 in 1000
_PRIOR_USERS = 100
_log_gamma = np.vectorize(math.lgamma, otypes=[float])


def log_bayes_factor(counts: Ints, shares: Floats) -> Floats:
    """The evidence against `shares`. The last axis of both is the variant."""
    prior = _PRIOR_USERS * shares
    each = _log_gamma(prior + counts) - _log_gamma(prior) - counts * np.log(shares)
    return np.asarray(math.lgamma(_PRIOR_USERS) - _log_gamma(_PRIOR_USERS + counts.sum(axis=-1)) + each.sum(axis=-1))


def mismatched(counts: Ints, shares: Floats, tests: int = 1) -> np.ndarray:
    """Whether the split fails, as one of so many `tests`."""
    return log_bayes_factor(counts, shares) >= math.log(FAILING_ODDS * tests)


def mismatched_over_steps(counts: Ints, shares: Floats) -> bool:
    """Whether any step's split fails, or all of them together, which shows a small loss in each of many steps."""
    tests = len(counts) + (len(counts) > 1)
    expected = np.average(shares, axis=0, weights=counts.sum(axis=1) + 1e-9)
    return bool(mismatched(counts, shares, tests).any() or mismatched(counts.sum(axis=0), expected, tests))
