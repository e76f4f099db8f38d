"""Percentiles from counts of rounded values, which merge by adding."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pipeline.stats.moments import Floats, Ints

# A 32-bit float that keeps 8 of its 23 fraction bits is within 0.2% of the value, and exact for whole numbers to 512.
_DROPPED_BITS = 15
BIN_BITS = 32 - _DROPPED_BITS
BIN_ERROR = 2.0**-9
_LARGEST = 1e38
GROUPS = 128


@dataclass(frozen=True)
class GroupedHistogram:
    """Parallel arrays, in any order. Each unit falls at random into one of GROUPS groups, with all of its values.

    The spread between the groups gives a variance that is clustered by unit, and nothing is kept per unit.
    """

    stratum: Ints  # 0 outside a ramp
    variant: Ints
    group: Ints
    value: Floats  # as rounded by `bins_of` and `values_of`
    count: Ints


def bins_of(values: Floats) -> NDArray[np.uint32]:
    bits = np.clip(values, -_LARGEST, _LARGEST).astype(np.float32).view(np.uint32)
    return (bits + np.uint32(1 << (_DROPPED_BITS - 1))) >> np.uint32(_DROPPED_BITS)


def values_of(bins: Ints) -> Floats:
    return (bins.astype(np.uint32) << np.uint32(_DROPPED_BITS)).view(np.float32).astype(np.float64)


def quantiles(values: Floats, counts: Ints | Floats, levels: Sequence[float]) -> list[float | None]:
    """With linear interpolation between neighbours, as if each value were written out `count` times, whole or not."""
    order = np.argsort(values, kind="stable")
    return quantiles_of_sorted(values.take(order), counts.take(order).cumsum(dtype=np.float64), levels)


def quantiles_of_sorted(ordered: Floats, reached: Floats, levels: Sequence[float]) -> list[float | None]:
    """`reached` is the running total of the counts."""
    if not len(ordered):
        return [None] * len(levels)
    rank = np.array(levels) * (reached[-1] - 1)
    places = (np.searchsorted(reached, edge(rank) + 1e-6, side="right") for edge in (np.floor, np.ceil))
    below, above = (ordered.take(each, mode="clip") for each in places)
    return list(map(float, below + (above - below) * (rank % 1)))
