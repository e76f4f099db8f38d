"""Grouping in NumPy, whose sums always add in the same order, so that reports come out the same to the last bit."""

from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from pipeline.store import numpy_warmup  # noqa: F401
from pipeline.store.arrow_parts import series_of

Array = NDArray[Any]

NO_KEY = 0  # stands for a missing id; a real one has one chance in 2**64 of that key
NO_ROW = -1
SCATTER = np.uint64(0x9E3779B97F4A7C15)  # multiplying by it spreads similar numbers over all keys


def floats(column: pl.Series) -> Array:
    """NaN where unknown. Filling first is several times as fast as leaving that to `to_numpy`."""
    return column.cast(pl.Float64).fill_null(np.nan).to_numpy()


def as_lists(values: pl.Series, sizes: Array) -> pl.Series:
    """Cut into lists of these sizes, without a copy."""
    items, offsets = values.rechunk().to_arrow(), pa.py_buffer(np.append(0, sizes.cumsum()).data)
    lists = pa.Array.from_buffers(pa.large_list(items.type), len(sizes), [None, offsets], children=[items])
    return series_of(lists).alias(values.name)


def starts_of(*columns: Array) -> Array:
    """True at each row that differs from the one before it."""
    starts = np.zeros(len(columns[0]), bool)
    starts[:1] = True
    for column in columns:
        starts[1:] |= column[1:] != column[:-1]
    return starts


def first_of_group(starts: Array) -> Array:
    """For each row, the position of the latest start."""
    return np.asarray(np.flatnonzero(starts).take(np.cumsum(starts) - 1))


def distinct(values: Array) -> Array:
    """Sorted. For 64-bit keys this is several times as fast as np.unique, which hashes them."""
    ordered = np.sort(values)
    return ordered.compress(starts_of(ordered))


def counted(values: Array) -> tuple[Array, Array]:
    """The distinct values, sorted, and how often each occurs."""
    ordered = np.sort(values)
    firsts = np.flatnonzero(starts_of(ordered))
    return ordered[firsts], np.diff(firsts, append=len(ordered))


def narrowed(numbers: Array) -> Array:
    """Whole numbers in the smallest type that holds them."""
    lowest, highest = int(numbers.min(initial=0)), int(numbers.max(initial=0))
    return numbers.astype(np.min_scalar_type(min(lowest, -highest - 1) if lowest else highest), copy=False)


def by_user_and_time(users: Array, times: Array, source_order: pl.Series) -> Array:
    """The permutation that sorts one day's rows. It is quick because the store's parts come sorted by user."""
    order = np.argsort(users, kind="stable")
    place = user_and_time(np.cumsum(starts_of(users.take(order))), times.take(order) - times.min())
    if (place[1:] < place[:-1]).any():
        within = np.argsort(place, kind="stable")
        order, place = order.take(within), place.take(within)
    if (place[1:] != place[:-1]).all():
        return order
    # Rows at the same instant go in the order of their files.
    ranks = source_order.fill_null(2**63).to_numpy().take(order)
    in_order = ((place[1:] != place[:-1]) | (ranks[1:] >= ranks[:-1])).all()
    return order if in_order else order.take(np.lexsort((ranks, place)))


def user_and_time(user_rank: Array, microseconds: Array) -> Array:
    """One number that sorts by user, then by time within a day: 37 bits hold 38 hours."""
    return np.asarray((user_rank << 37) | microseconds)


def grown(array: Array, size: int, fill: int = 0) -> Array:
    """With room for `size` entries along the first axis, and some to spare so that copies are rare."""
    if size <= len(array):
        return array
    larger = np.full((max(size, len(array) * 5 // 4), *array.shape[1:]), fill, array.dtype)
    larger[: len(array)] = array
    return larger
