"""Many experiments, each looked at as it grows, reduced to what Readout's verdicts are made from."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.random import Generator

from benchmarks.simulation.populations import Population
from pipeline.stats.capping import settle, tally
from pipeline.stats.moments import Floats, Ints, Moments

LOOKS = 100
_FIRST_LOOK = 200  # users


@dataclass(frozen=True)
class Experiments:
    """Arrays are indexed by variant, experiment and look. Variant 0 is the baseline."""

    moments: Moments
    senders: Ints


def run(
    rng: Generator, population: Population, weights: Sequence[float], count: int, lift: float = 0, looks: int = LOOKS
) -> Experiments:
    """Looks are evenly spaced in the logarithm of users, so most come early, when a test is most easily fooled."""
    sizes = np.geomspace(_FIRST_LOOK, population.users, looks).round().astype(np.int64)
    each = [_one(rng, population, shares_of(weights), lift, sizes) for _ in range(count)]
    by_variant = _stacked_second([moments for moments, _ in each])
    return Experiments(by_variant, np.stack([senders for _, senders in each], axis=1))


def shares_of(weights: Sequence[float]) -> Floats:
    return np.array([weight / sum(weights) for weight in weights])


def _one(rng: Generator, population: Population, shares: Floats, lift: float, sizes: Ints) -> tuple[Moments, Ints]:
    variant = rng.choice(len(shares), population.users, p=shares)
    columns = population.draw(rng, np.where(variant > 0, float(lift), 0.0))
    members = [np.flatnonzero(variant == each) for each in range(len(shares))]
    arrived = np.array([np.searchsorted(each, sizes) for each in members])
    if not population.capped:
        sides = [running(columns.take(each, axis=1), counts) for each, counts in zip(members, arrived, strict=True)]
        moments = Moments.stack(sides)
        return moments, np.rint(moments.mean[..., 0] * moments.n).astype(np.int64)

    # The cap is found afresh at every look, from the users seen by then.
    looks, senders = [], []
    order, starts = np.concatenate(members), np.cumsum([0, *map(len, members)])[:-1]
    visits = _visits_by_look(rng, columns[0], sizes) if population.returning else None
    columns = columns.take(order, axis=1)
    for counts in arrived.T:
        if visits:
            columns[0] = next(visits)[order]
        seen = [columns[:, start : start + count] for start, count in zip(starts, counts, strict=True)]
        looks.append(settle([tally(np.hstack(seen), np.cumsum([0, *counts]).tolist(), population.capped)]).moments)
        senders.append([np.count_nonzero(side[0]) for side in seen])
    return _stacked_second(looks), np.array(senders).T


def _stacked_second(samples: list[Moments]) -> Moments:
    """The variant stays the first axis."""
    stacked = Moments.stack(samples)
    return Moments(stacked.n.swapaxes(0, 1), stacked.mean.swapaxes(0, 1), stacked.scatter.swapaxes(0, 1))


def running(columns: Floats, counts: Ints) -> Moments:
    """Of the first so many users. Raw sums are exact here, as conversions and request counts are whole numbers."""
    steps = [columns[:, start:end] for start, end in pairwise([0, *counts])]
    sums = np.cumsum([step.sum(axis=1) for step in steps], axis=0)
    mean = sums / np.maximum(counts, 1)[:, None]
    return Moments(counts, mean, np.cumsum([step @ step.T for step in steps], axis=0) - sums[..., None] * mean[:, None])


def _visits_by_look(rng: Generator, totals: Floats, sizes: Ints) -> Iterator[Floats]:
    """Each user's visits so far. Time is counted in arrivals, and visits fall anywhere after the user's own."""
    visitor = np.repeat(np.arange(len(totals)), totals.astype(np.int64))
    time = rng.uniform(visitor, len(totals))
    order = np.argsort(time)
    visitor, so_far = visitor[order], np.zeros(len(totals))
    for start, end in pairwise([0, *np.searchsorted(time[order], sizes)]):
        np.add.at(so_far, visitor[start:end], 1.0)
        yield so_far
