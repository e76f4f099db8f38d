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
    # A sample nearly always holds every name, and spares a sort of the whole column.
    codes, labels = _positions(numbers, names.gather_every(101).unique())
    return (codes, labels) if codes.max() < len(labels) else _positions(numbers, names.unique())


def _positions(numbers: NDArray[Any], distinct: pl.Series) -> tuple[NDArray[Any], list[str]]:
    """A name that is not among the distinct ones gets the position after the last."""
    labels, known = distinct.to_list(), distinct.to_physical().to_numpy()
    positions = np.full(known.max() + 2, len(labels), np.min_scalar_type(len(labels)))
    positions[known[sorted(range(len(labels)), key=labels.__getitem__)]] = np.arange(len(labels))
    return positions.take(numbers, mode="clip"), sorted(labels)
