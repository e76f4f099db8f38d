"""A feature's cost per request, error rate and p95 latency by day, in the form that the search for changes needs.

Each figure is computed from a row of amounts that add up over days, nodes and models.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pipeline.spend.daily import LATENCY_BINS_PER_E
from pipeline.stats.changepoints import Floats
from reports.models.spend import WatchedFigure

_MEDIAN_CHI_SQUARE = 0.455


@dataclass(frozen=True)
class Threshold:
    """The least that is worth telling anyone."""

    ratio: float
    difference: float = 0

    def is_passed(self, before: float, after: float) -> bool:
        low, high = sorted((before, after))
        return high > low and high >= self.ratio * low and high - low >= self.difference


@dataclass(frozen=True)
class FigureSpec:
    name: WatchedFigure
    requests: Callable[[Floats], Floats]
    value: Callable[[Floats], Floats]
    on_log_scale: Callable[[Floats], tuple[Floats, Floats]]  # each day's value and its sampling variance
    excess: Callable[[Floats, float], Floats]  # what a rise adds to, given the lower of the two levels
    fewest_requests: int  # on a day that counts
    shift: Threshold
    spike: Threshold


def _first(amounts: Floats) -> Floats:
    return amounts[..., 0]


def _ratio(amounts: Floats) -> Floats:
    return amounts[..., 1] / amounts[..., 0]


def _second(amounts: Floats, _: float) -> Floats:
    return amounts[..., 1]


def _log_cost(amounts: Floats) -> tuple[Floats, Floats]:
    """From requests, dollars and squared dollars. A day that one dear request dominates gets a large variance."""
    requests, usd, squares = amounts.T[:3]
    mean = np.maximum(usd / requests, usd.sum() / requests.sum() / 1000 + 1e-12)  # a free day has no logarithm
    own = (squares / requests / mean / mean - 1).clip(0)
    usual = np.quantile(own, 0.75) / requests
    # The log of a mean of few requests is too low by half its variance, which a change in volume would expose.
    return np.log(mean) + usual / 2, np.maximum(own / requests, usual)


def _log_errors(amounts: Floats) -> tuple[Floats, Floats]:
    """From requests and errors. The offset makes the scale linear where errors are rare, so that none has a log."""
    rate = amounts[:, 1] / amounts[:, 0]
    requests = amounts[:, 0] / _clustering(amounts[:, 0], rate)
    ordinary = rate <= np.quantile(rate, 0.9, method="higher")
    usual = (np.sum(rate * requests, where=ordinary) + 1) / (requests[ordinary].sum() + 2)
    offset = max(2 / np.median(requests), 0.001)
    own, expected = (each * (1 - each) / requests / (each + offset) ** 2 for each in (rate, usual))
    return np.log(rate + offset), np.maximum(own, expected)


def _clustering(requests: Floats, rate: Floats) -> float:
    """How many errors tend to come together, as when one user tries again and again: the dispersion of the counts.

    It is measured between neighbouring days, without the largest differences, so that a change does not inflate it.
    """
    both = requests[1:] + requests[:-1]
    pooled = ((rate * requests)[1:] + (rate * requests)[:-1]) / both
    variance = pooled * (1 - pooled) * both / (requests[1:] * requests[:-1])
    squares = np.sort(np.diff(rate)[variance > 0] ** 2 / variance[variance > 0])[:-2]
    return max(float(np.median(squares)) / _MEDIAN_CHI_SQUARE / 1.5, 1) if len(squares) >= 4 else 1


def _log_quantile(histograms: Floats, level: Floats | float) -> Floats:
    """Interpolated within its bin."""
    reached = histograms.cumsum(axis=-1)
    rank = np.asarray(level * reached[..., -1])[..., None]
    within = np.divide(rank - reached + histograms, histograms, out=(rank > reached) * 1.0, where=histograms > 0)
    return np.asarray(within.clip(0, 1).sum(axis=-1) / LATENCY_BINS_PER_E)


def _log_p95(histograms: Floats) -> tuple[Floats, Floats]:
    """The variance comes from the quantiles on either side, so a p95 between a fast and a slow group is unsure."""
    step = np.sqrt(0.95 * 0.05 / histograms.sum(axis=1)).clip(0.005)
    low, high = (0.95 - 2 * step), (0.95 + 2 * step).clip(None, 0.999)
    own = ((_log_quantile(histograms, high) - _log_quantile(histograms, low)) / (high - low)) ** 2
    return _log_quantile(histograms, 0.95), np.maximum(own, np.quantile(own, 0.75)) * step**2


def _slower_than(histograms: Floats, milliseconds: float) -> Floats:
    return np.asarray(histograms[..., int(np.log(milliseconds) * LATENCY_BINS_PER_E) + 1 :].sum(axis=-1))


COST = FigureSpec("cost_per_request", _first, _ratio, _log_cost, _second, 5, Threshold(1.15), Threshold(2))
ERRORS = FigureSpec("error_rate", _first, _ratio, _log_errors, _second, 5, Threshold(1.5, 0.005), Threshold(3, 0.02))
LATENCY = FigureSpec(
    "p95_latency_ms",
    lambda histograms: histograms.sum(axis=-1),
    lambda histograms: np.exp(_log_quantile(histograms, 0.95)),
    _log_p95,
    _slower_than,
    20,
    Threshold(1.2, 20),
    Threshold(2, 50),
)
