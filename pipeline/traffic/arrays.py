"""Grouping in NumPy, whose sums always add in the same order, so that reports come out the same to the last bit."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from pipeline.store import numpy_warmup  # noqa: F401

Array = NDArray[Any]

NO_KEY = 0  # stands for a missing id; a real one has one chance in 2**64 of that key
SCATTER = np.uint64(0x9E3779B97F4A7C15)  # multiplying by it spreads similar numbers over all keys


def floats(column: pl.Series) -> Array:
    """NaN where unknown. Filling first is several times as fast as leaving that to `to_numpy`."""
    return column.cast(pl.Float64).fill_null(np.nan).to_numpy()


def starts_of(*columns: Array) -> Array:
    """True at each row that differs from the one before it."""
    starts = np.zeros(len(columns[0]), bool)
    starts[:1] = True
    for column in columns:
        starts[1:] |= column[1:] != column[:-1]
    return starts


def distinct(values: Array) -> Array:
    """Sorted. For 64-bit keys this is several times as fast as np.unique, which hashes them."""
    ordered = np.sort(values)
    return ordered.compress(starts_of(ordered))


def may_repeat(keys: Array, others: Array) -> Array:
    """True for each key that occurs twice or is one of `others`, and for a very few more.

    It goes by half of each key's bits, which sort twice as fast.
    """
    halves = keys.astype(np.uint32)
    ordered = np.sort(halves)
    twice = distinct(ordered[1:].compress(ordered[1:] == ordered[:-1]))
    return _among(halves, np.concatenate([twice, others.astype(np.uint32)]))


def common(ours: Array, theirs: Array) -> Array:
    """The keys that are in both, sorted. Few should be."""
    # One sort of 31 bits of each key, above a bit that says whose it is, leaves only a few keys to compare in full.
    marked = np.concatenate([ours, theirs], dtype=np.uint32, casting="unsafe")
    marked &= ~np.uint32(1)
    marked[len(ours) :] |= 1
    marked.sort()
    both = marked[1:].compress(marked[1:] ^ marked[:-1] == 1)
    suspects = np.concatenate([both, both ^ 1])
    ours, theirs = (keys.compress(_among(keys.astype(np.uint32), suspects)) for keys in (ours, theirs))
    return np.intersect1d(ours, theirs)


def _among(halves: Array, few: Array) -> Array:
    """Whether each is one of a few. They are random, so a table of their last bits rules most out at once."""
    mask = np.uint32(min(1 << (len(few).bit_length() + 6), 1 << 24) - 1)
    possible = np.zeros(int(mask) + 1, bool)
    possible[few & mask] = True
    found: Array = possible.take(halves & mask)
    suspects = np.flatnonzero(found)
    found[suspects] = pl.Series(halves.take(suspects)).is_in(pl.Series(few).implode()).to_numpy()
    return found


def counted(values: Array) -> tuple[Array, Array]:
    """The distinct values, sorted, and how often each occurs."""
    ordered = np.sort(values)
    firsts = np.flatnonzero(starts_of(ordered))
    return ordered[firsts], np.diff(firsts, append=len(ordered))


def narrowed(counts: Array) -> Array:
    """Whole numbers, none negative, in the smallest type that holds them."""
    return counts.astype(np.min_scalar_type(counts.max(initial=0)))


def renumbered(columns: Sequence[Array], shape: tuple[int, ...]) -> tuple[Array, tuple[Array, ...]]:
    """A number from 0 for each combination that occurs, and per column what each number stands for."""
    cells = math.prod(shape)
    codes = columns[0].astype(np.min_scalar_type(-cells - 1))
    for column, size in zip(columns[1:], shape[1:], strict=True):
        codes *= size
        np.add(codes, column, out=codes, casting="unsafe")
    if cells > 4 * len(codes) + 100_000:
        used, dense = np.unique(codes, return_inverse=True)
    else:
        wide, present = codes.astype(np.intp), np.zeros(cells, bool)
        present[wide] = True
        used, dense = np.flatnonzero(present), (np.cumsum(present) - 1).take(wide)
    return dense, np.unravel_index(used, shape) if cells else (used,) * len(shape)


def by_user_and_time(users: Array, times: Array, source_order: pl.Series) -> Array:
    """The permutation that sorts one day's rows. It is quick because the store's parts come sorted by user."""
    order = np.argsort(users, kind="stable")
    place = user_and_time(np.cumsum(starts_of(users.take(order))), times.take(order) - times.min())
    if (place[1:] < place[:-1]).any():
        within = np.argsort(place, kind="stable")
        order, place = order.take(within), place.take(within)
    if (place[1:] != place[:-1]).all():
        return order
    # Rows at the same instant go in the order of their files. One that was merged across days has none.
    ranks = source_order.fill_null(2**63).to_numpy().take(order)
    in_order = ((place[1:] != place[:-1]) | (ranks[1:] >= ranks[:-1])).all()
    return order if in_order else order.take(np.lexsort((ranks, place)))


def user_and_time(user_rank: Array, microseconds: Array) -> Array:
    """One number that sorts by user, then by time within a day: 37 bits hold 38 hours."""
    return np.asarray((user_rank << 37) | microseconds)


def grown(array: Array, size: int, fill: int = 0) -> Array:
    """With room for `size` entries along the first axis. It grows by half, so that copies are rare."""
    if size <= len(array):
        return array
    larger = np.full((max(size, len(array) * 3 // 2), *array.shape[1:]), fill, array.dtype)
    larger[: len(array)] = array
    return larger
