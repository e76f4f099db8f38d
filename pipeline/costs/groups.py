"""Rows numbered by their distinct keys, so that work is done once for each key and not for each row."""

from typing import Any, cast

import numpy as np
import polars as pl
from numpy.typing import NDArray

from pipeline.stats.moments import sums_by_group

Indices = NDArray[np.intp]

_MOST_CELLS = 1 << 20  # a table of this many possible keys is quicker to fill than the keys are to sort


def group_rows(keys: pl.DataFrame) -> tuple[Indices, pl.DataFrame]:
    """Each row's position among the distinct rows, and those rows. Columns are categories, flags or small counts.

    The rows are sorted by value, since categories are numbered as a process meets them and sums need a fixed order.
    """
    cell: NDArray[np.unsignedinteger] = np.zeros(len(keys), np.uint32)
    cells = min(len(keys), 1)
    for column in (each for each in keys if each.null_count() < len(each)):
        codes = column.to_physical()
        lowest, highest = (int(cast(int, each)) for each in (codes.min(), codes.max()))
        if (width := highest - lowest + 1 + codes.has_nulls()) == 1:
            continue
        if cells * width > _MOST_CELLS:
            position, distinct = without_gaps(cell, cells)
            cell, cells = position.astype(np.uint64), len(distinct)
        code = (codes.cast(pl.UInt32).fill_null(highest + 1) if codes.has_nulls() else codes).to_numpy()
        cell *= width
        np.add(cell, code - lowest if lowest else code, out=cell, casting="unsafe")
        cells *= width
    group = cell.astype(np.intp)
    if cells > _MOST_CELLS:
        group, distinct = without_gaps(group, cells)
        cells = len(distinct)
    example = np.full(cells, -1, np.int32)
    example[group] = np.arange(len(group), dtype=np.int32)
    occurring = np.flatnonzero(example >= 0)
    groups = keys[example.take(occurring)]
    order = groups.select(pl.arg_sort_by(groups.columns)).to_series()
    rank = np.empty(cells, np.intp)
    rank[occurring.take(order.to_numpy())] = np.arange(len(order))
    return rank.take(group), groups[order]


def without_gaps(group: NDArray[np.integer], possible: int) -> tuple[Indices, Indices]:
    """Each number's position among those that occur, and those numbers. All are below `possible`."""
    if possible > _MOST_CELLS:
        distinct, position = np.unique(group, return_inverse=True)
        return position, distinct.astype(np.intp)
    occurs = np.zeros(possible, bool)
    occurs[group] = True
    return (np.cumsum(occurs) - 1).take(group), np.flatnonzero(occurs)


def added_up(amounts: pl.Series, group: Indices, sizes: Indices) -> NDArray[Any]:
    """Flags, or numbers without nulls, by group, given how many rows each group has."""
    if amounts.dtype != pl.Boolean:
        return sums_by_group(amounts.to_numpy(), group, len(sizes))
    # A flag is mostly the same on all rows, so only the exceptions are counted.
    count = int(amounts.sum())
    if count in (0, len(amounts)):
        return sizes * bool(count)
    is_usual = 2 * count > len(amounts)
    places = np.flatnonzero((~amounts if is_usual else amounts).to_numpy())
    exceptions = np.bincount(group.take(places), minlength=len(sizes))
    return sizes - exceptions if is_usual else exceptions
