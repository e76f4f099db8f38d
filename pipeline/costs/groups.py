"""Rows numbered by their distinct keys, so that work is done once for each key and not for each row."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

Indices = NDArray[np.intp]

_MOST_CELLS = 1 << 20  # a table of this many possible keys is quicker to fill than the keys are to sort


def group_rows(keys: pl.DataFrame) -> tuple[Indices, pl.DataFrame]:
    """Each row's position among the distinct rows, and those rows. Columns are categories, flags or small counts."""
    group, groups = np.zeros(len(keys), np.intp), min(len(keys), 1)
    for column in keys:
        if column.null_count() == len(column):
            continue
        codes = column.to_physical().cast(pl.UInt32)
        code = (codes.fill_null(codes.max() + 1) if codes.has_nulls() else codes).to_numpy()  # type: ignore[operator]
        lowest = int(code.min())
        if (width := int(code.max()) - lowest + 1) == 1:
            continue
        if groups * width > _MOST_CELLS:
            group, distinct = without_gaps(group, groups)
            groups = len(distinct)
        group *= width
        group += code
        group -= lowest
        groups *= width
    group, distinct = without_gaps(group, groups)
    example = np.empty(len(distinct), np.intp)
    example[group] = np.arange(len(group))
    return group, keys[example]


def without_gaps(group: Indices, possible: int) -> tuple[Indices, Indices]:
    """Each number's position among those that occur, and those numbers. All are below `possible`."""
    if possible > _MOST_CELLS:
        distinct, position = np.unique(group, return_inverse=True)
        return position, distinct
    occurs = np.zeros(possible, bool)
    occurs[group] = True
    return (np.cumsum(occurs) - 1).take(group), np.flatnonzero(occurs)
