"""Lasting shifts, sudden or gradual, and one-day outliers in a daily series.

The series is on a log scale. It is modelled as a local level (a random walk) plus weekday effects, a linear trend,
noise from day to day, and each day's own sampling error. How large the noise and the drift are is not known, so the
likelihood is averaged over a grid of sizes. Shifts and outliers are added one at a time by their Bayes factor.
"""

from dataclasses import dataclass
from itertools import product
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

# Requests come in clusters, so the sampling variance may be a multiple of what independent ones would give.
_DISPERSIONS = (1, 2.5, 6, 15)
_DAILY_NOISE = (0.01, 0.03, 0.06, 0.12, 0.25, 0.5)
_DAILY_DRIFT = (0.003, 0.015, 0.04, 0.09)
# The standard deviations of the priors.
_WEEKEND, _WEEKDAY, _TREND_PER_DAY, _EVENT = 0.5, 0.25, 0.005, 1.0
_EVIDENCE_TO_FIT = 3.0
_FEWEST_DAYS_BEFORE = 3
_RAMP_DAYS = (3, 5, 7, 10, 14, 21, 28)
_RAMP_PENALTY = 2.0
_SMALLEST_RAMP = 0.3


class Event(NamedTuple):
    start: int  # a position in the series
    steps: int  # 0 for an outlier, 1 for a sudden shift, and more for one that is spread evenly over so many days

    def shape(self, length: int) -> Floats:
        since = np.arange(length) - self.start
        return _EVENT * np.asarray(((since + 1) / self.steps).clip(0, 1) if self.steps else since == 0, np.float64)


@dataclass(frozen=True)
class Changepoint:
    index: int  # of the outlier, or of the first day that moved
    end: int  # the index of the first day that is wholly at the new level
    lasting: bool
    size: float  # on the series' scale
    evidence: float  # the log of its Bayes factor, given the other changepoints


def changepoints(days: NDArray[np.int64], values: Floats, variances: Floats) -> list[Changepoint]:
    """`days` ascend, may have gaps, and count from 1 January 1970. On the last day a shift is given as an outlier.

    Weak changepoints are included, since they keep an odd day from hiding a shift. Choose by `evidence`.
    """
    model = LocalLevel.of(days, variances)
    weekday = (days + 3) % 7
    usual = [
        _WEEKEND * (weekday >= 5),
        *(_WEEKDAY * (weekday == each) for each in range(7)),
        _TREND_PER_DAY * (days - days.mean()),
    ]

    def fit(events: list[Event]) -> Regression:
        shapes = [event.shape(len(days)) for event in events]
        return Regression.of(model, np.column_stack([*usual, *shapes]), values - values.mean())

    weekly = np.convolve(values, np.full(7, 1 / 7), "valid")
    ramps = _RAMP_DAYS if np.ptp(weekly) > _SMALLEST_RAMP else ()
    events: list[Event] = []
    fitted = fit(events)
    while len(events) < 4 + len(days) // 10:
        candidates = _best_sudden(fitted, events) | _best_gradual(fitted, ramps)
        best = max(candidates.keys() - events, key=lambda event: (candidates[event], event))
        if candidates[best] < _EVIDENCE_TO_FIT:
            break
        events.append(best)
        fitted = fit(events)
    while True:
        sizes, evidence = (each[len(usual) :] for each in fitted.effects())
        if not events or evidence.min() >= _EVIDENCE_TO_FIT:
            break
        del events[evidence.argmin()]
        fitted = fit(events)
    points = [
        Changepoint(start, start + max(steps - 1, 0), steps > 0, _EVENT * size, weight)
        for (start, steps), size, weight in zip(events, sizes.tolist(), evidence.tolist(), strict=True)
    ]
    return sorted(points, key=lambda point: (point.index, not point.lasting))


def _best_sudden(fitted: "Regression", taken: list[Event]) -> dict[Event, float]:
    evidence = fitted.evidence_by_day()
    evidence[1, :_FEWEST_DAYS_BEFORE] = evidence[1, -1] = -np.inf
    for start, steps in taken:
        if steps <= 1:
            evidence[steps, start] = -np.inf
    return {Event(int(each.argmax()), steps): float(each.max()) for steps, each in enumerate(evidence)}


def _best_gradual(fitted: "Regression", lengths: tuple[int, ...]) -> dict[Event, float]:
    """For each length, the stretch over which the level moved most. These are less likely than a sudden shift."""
    moves = np.exp(fitted.log_weights) @ _from_here_on(fitted.residuals)
    sums = {steps: np.convolve(moves[_FEWEST_DAYS_BEFORE:], np.ones(steps), "valid") for steps in lengths}
    events = [
        Event(_FEWEST_DAYS_BEFORE + int(abs(each).argmax()), steps)
        for steps, each in sums.items()
        if steps + _FEWEST_DAYS_BEFORE <= len(moves)
    ]
    if not events:
        return {}
    evidence = fitted.evidence_for(np.column_stack([event.shape(len(moves)) for event in events]))
    return dict(zip(events, (evidence - _RAMP_PENALTY).tolist(), strict=True))


@dataclass(frozen=True)
class LocalLevel:
    """A random walk seen through noise, at each point of the grid. Arrays are by grid point, then by day.

    With W the noise's precision and Q the walk's, the series has precision P = W - W (W + Q)^-1 W. W + Q is
    tridiagonal, so the work is linear in the days (the Thomas algorithm), and the whole grid is solved at once.
    """

    weights: Floats
    pivots: Floats  # of W + Q
    links: Floats  # minus its entries beside the diagonal
    log_scale: Floats  # the log of the density's constant
    information: Floats  # x' P x for an outlier on each day, and for a shift

    @classmethod
    def of(cls, days: NDArray[np.int64], variances: Floats) -> Self:
        dispersion, noise, drift = np.array(list(product(_DISPERSIONS, _DAILY_NOISE, _DAILY_DRIFT))).T[:, :, None]
        weights = 1 / (dispersion * variances + noise**2)
        links = 1 / (drift**2 * np.diff(days))
        to_previous, to_next = np.pad(links, ((0, 0), (1, 0))), np.pad(links, ((0, 0), (0, 1)))
        diagonal = weights + to_previous + to_next
        forward, backward = _pivots(diagonal, links), _pivots(diagonal[:, ::-1], links[:, ::-1])[:, ::-1]
        outlier = weights - weights**2 / (forward + backward - diagonal)
        # A shift is the level after it less the level before it, each known from the days on its side alone.
        shift = 1 / (1 / links + 1 / (forward[:, :-1] - links) + 1 / (backward[:, 1:] - links))
        log_scale = (np.log(weights / forward).sum(1) + np.log(links).sum(1)) / 2
        return cls(weights, forward, links, log_scale, np.stack([outlier, np.pad(shift, ((0, 0), (1, 0)))]))

    def precision_times(self, columns: Floats) -> Floats:
        weighted = self.weights[:, :, None] * columns
        level = weighted.transpose(1, 2, 0).copy()
        days, steps = list(level), list((self.links / self.pivots[:, :-1]).T.copy())
        for before, day, step in zip(days, days[1:], steps, strict=False):
            day += step * before
        level /= self.pivots.T[:, None]
        for after, day, step in zip(days[::-1], days[-2::-1], steps[::-1], strict=False):
            day += step * after
        return np.asarray(weighted - self.weights[:, :, None] * level.transpose(2, 0, 1))


@dataclass(frozen=True)
class Regression:
    """The series on regressors whose coefficients have standard normal priors, with `LocalLevel` errors."""

    model: LocalLevel
    weighted: Floats  # P X
    residuals: Floats  # P (y - X b)
    coefficients: Floats
    covariance: Floats
    log_weights: Floats  # the posterior of each grid point

    @classmethod
    def of(cls, model: LocalLevel, regressors: Floats, values: Floats) -> Self:
        both = model.precision_times(np.column_stack([regressors, values]))
        weighted, weighted_values = both[:, :, :-1], both[:, :, -1]
        information = regressors.T @ weighted + np.eye(regressors.shape[1])
        covariance = np.linalg.inv(information).astype(np.float64)
        coefficients = np.matvec(covariance, weighted_values @ regressors)
        residuals = weighted_values - np.matvec(weighted, coefficients)
        likelihood = model.log_scale - (np.linalg.slogdet(information)[1] + residuals @ values) / 2
        return cls(model, weighted, residuals, coefficients, covariance, likelihood - _log_sum_exp(likelihood, 0))

    def evidence_by_day(self) -> Floats:
        """The log Bayes factor of one more outlier on each day, and of one more sudden shift."""
        scores, shared = (np.stack([each, _from_here_on(each)]) for each in (self.residuals, self.weighted))
        return self._evidence(_EVENT * scores, _EVENT * shared, _EVENT**2 * self.model.information)

    def evidence_for(self, regressors: Floats) -> Floats:
        """The log Bayes factor of adding each of these alone."""
        information = (self.model.precision_times(regressors) * regressors).sum(axis=1)
        return self._evidence(self.residuals @ regressors, regressors.T @ self.weighted, information)

    def _evidence(self, scores: Floats, shared: Floats, information: Floats) -> Floats:
        precision = 1 + (information - np.vecdot(shared @ self.covariance, shared)).clip(0)
        factors = (scores**2 / precision - np.log(precision)) / 2
        return _log_sum_exp(factors + self.log_weights[:, None], -2)

    def effects(self) -> tuple[Floats, Floats]:
        """Each coefficient, and the log Bayes factor for having it (the Savage-Dickey ratio)."""
        variances = np.diagonal(self.covariance, axis1=1, axis2=2)
        factors = (self.coefficients**2 / variances + np.log(variances)) / 2
        evidence = -_log_sum_exp(self.log_weights[:, None] - factors, 0)
        return np.exp(self.log_weights) @ self.coefficients, evidence


def _pivots(diagonal: Floats, links: Floats) -> Floats:
    pivots, squares = diagonal.T.copy(), links.T**2
    for before, day, square in zip(pivots, pivots[1:], squares, strict=False):
        day -= square / before
    return pivots.T


def _log_sum_exp(logs: Floats, axis: int) -> Floats:
    largest = logs.max(axis, keepdims=True)
    return np.asarray(np.log(np.exp(logs - largest).sum(axis)) + largest.squeeze(axis))


def _from_here_on(by_day: Floats) -> Floats:
    return by_day[:, ::-1].cumsum(axis=1)[:, ::-1]
