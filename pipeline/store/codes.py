"""Columns of names as small numbers."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray


def coded(names: pl.Series) -> tuple[NDArray[Any], list[str]]:
    """A column of names as positions in their sorted list. A missing name is the empty one."""
    if names.null_count() == len(names):
        return np.zeros(len(names), np.uint8), [""] if len(names) else []
    names = names.fill_null("") if names.has_nulls() else names
    numbers = names.to_physical().to_numpy()
    if numbers.min() == numbers.max():
        return np.zeros(len(names), np.uint8), [names[0]]
    distinct = names.unique()
    labels = distinct.to_list()
    positions = np.zeros(numbers.max() + 1, np.min_scalar_type(len(labels)))
    ranks = sorted(range(len(labels)), key=labels.__getitem__)
    positions[distinct.to_physical().to_numpy()[ranks]] = np.arange(len(labels))
    return positions.take(numbers), sorted(labels)
