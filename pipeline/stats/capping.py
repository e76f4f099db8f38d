"""Moments of capped values, from one pass over each bucket of users.

The cap is a percentile of all buckets together, so no bucket knows it. Each hands over the moments of its
ordinary users, whom no cap can reach, and its few largest users as they are.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from pipeline.stats.moments import Floats, Ints, Moments, sums_by_group

CAP_QUANTILE = 0.999


@dataclass(frozen=True)
class Tail:
    positives: int
    largest: Floats


@dataclass(frozen=True)
class Tally:
    """One bucket of users, in groups."""

    ordinary: Moments  # (groups,)
    extremes: Floats  # (k, users)
    extreme_groups: Ints
    tails: list[Tail]  # per capped column
    sizes: Tail | None  # of the first column's absolute values, if it is capped at both ends


@dataclass(frozen=True)
class Capped:
    moments: Moments  # (groups,)
    uncapped_mean: Floats  # (groups, k)
    caps: list[float | None]  # per capped column; None if it has no positive value
    touched: int
    floor: float | None = None  # of the first column


def tally(columns: Floats, bounds: Sequence[int] | Ints, capped: int, *, both_ends: bool = False) -> Tally:
    """Reduce a (k, users) array, whose first `capped` columns take a cap. Group i is users bounds[i]:bounds[i + 1]."""
    tails, beyond = [], [np.empty(0, np.int64)]
    for values in [*columns[:capped], *np.abs(columns[: int(both_ends)])]:
        count = int(np.count_nonzero(values > 0))
        # Twice this bucket's fair share of the values above the cap, and then some.
        wanted = min(count, int(2 * (1 - CAP_QUANTILE) * count) + 64)
        places = _places_of_largest(values, wanted)
        top = values.take(places)
        beyond.append(places[top > top.min()] if wanted < count else places)
        tails.append(Tail(count, top))
    extremes = np.unique(np.concatenate(beyond))
    groups = np.searchsorted(bounds, extremes, side="right") - 1
    ordinary = [
        Moments.of(columns[:, start:end], without=extremes[groups == group] - start)
        for group, (start, end) in enumerate(pairwise(bounds))
    ]
    return Tally(
        Moments.stack(ordinary), columns[:, extremes], groups, tails[:capped], tails[-1] if both_ends else None
    )


def settle(tallies: Sequence[Tally]) -> Capped:
    """Merge buckets that users were spread over at random, and apply the exact caps."""
    moments = Moments.stack([each.ordinary for each in tallies]).pooled()
    caps = [_cap(tails) for tails in zip(*(each.tails for each in tallies), strict=True)]
    # Negative values are often too few to have a percentile of their own, so the floor goes by all values' sizes.
    size = _cap([each.sizes for each in tallies if each.sizes], np.floor)
    floor = -size if size else None
    if not any(caps) and not floor:
        return Capped(moments, moments.mean, caps, touched=0)
    extremes = np.concatenate([each.extremes for each in tallies], axis=1)
    groups, count = np.concatenate([each.extreme_groups for each in tallies]), len(moments.n)
    winsorised = extremes.copy()
    for column, cap in enumerate(caps):
        np.minimum(winsorised[column], cap or np.inf, out=winsorised[column])
    np.maximum(winsorised[0], floor or -np.inf, out=winsorised[0])
    moments = Moments.stack([moments, Moments.by_group(winsorised, groups, count)]).pooled()
    removed = sums_by_group((extremes - winsorised).T, groups, count) / np.maximum(moments.n, 1)[:, None]
    return Capped(moments, moments.mean + removed, caps, int((winsorised != extremes).any(axis=0).sum()), floor)


def _places_of_largest(values: Floats, count: int) -> Ints:
    if not count:
        return np.empty(0, np.int64)
    # A sample's `count` largest values set a floor that few others reach, and only those need ranking.
    sample = values[:: max(1, len(values) // count // 32)]
    floor = np.partition(sample, -count)[-count]
    places = np.flatnonzero(values >= floor if floor > 0 else values > 0)
    return places[np.argpartition(values.take(places), -count)[-count:]]


def _cap(tails: Sequence[Tail], rounded: Callable[[float], float] = float) -> float | None:
    """Between two users' values it is interpolated, unless `rounded` picks one of them."""
    count = sum(each.positives for each in tails)
    if not count:
        return None
    largest = np.sort(np.concatenate([each.largest for each in tails]))
    ranks = np.arange(count - len(largest), count)
    return float(np.interp(rounded(CAP_QUANTILE * (count - 1)), ranks, largest))
