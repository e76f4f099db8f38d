"""Means and co-variation of several columns, in a form that merges."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]

_NONE = np.empty(0, np.int64)
_ROWS_PER_GROUP = 200  # above this, a matrix product for each group is quicker than a pass for each pair of columns


@dataclass(frozen=True)
class Moments:
    """Of k columns. Leading axes, if any, hold separate samples: variants, looks or simulations."""

    n: Ints  # (...)
    mean: Floats  # (..., k); zero where n is zero
    scatter: Floats  # (..., k, k): sums of centred products

    @classmethod
    def of(cls, columns: Floats, without: Ints = _NONE) -> Self:
        """Of a (k, n) array, leaving out the places in `without`."""
        n = columns.shape[1] - len(without)
        centred = columns.astype(np.float64)
        centred[:, without] = 0
        mean = centred.sum(axis=1) / max(n, 1)
        centred -= mean[:, None]
        centred[:, without] = 0
        return cls(np.array(n), mean, np.dot(centred, centred.T))  # `@` would hold the interpreter's lock

    @classmethod
    def by_group(cls, columns: Floats, groups: Ints, count: int) -> Self:
        """Of each of `count` groups of a (k, n) array."""
        n, width = np.bincount(groups, minlength=count), len(columns)
        mean, scatter = np.zeros((count, width)), np.zeros((count, width, width))
        if len(groups) > _ROWS_PER_GROUP * np.count_nonzero(n):
            order, ends = np.argsort(groups.astype(np.min_scalar_type(count)), kind="stable"), n.cumsum()
            for group in np.flatnonzero(n):
                own = cls.of(columns.take(order[ends[group] - n[group] : ends[group]], axis=1))
                mean[group], scatter[group] = own.mean, own.scatter
            return cls(n, mean, scatter)
        mean = sums_by_group(columns.T, groups, count) / np.maximum(n, 1)[:, None]
        centred = columns - mean.T[:, groups]
        for first, second in combinations_with_replacement(range(width), 2):
            products = np.bincount(groups, centred[first] * centred[second], count)
            scatter[:, first, second] = scatter[:, second, first] = products
        return cls(n, mean, scatter)

    @classmethod
    def stack(cls, samples: Sequence["Moments"]) -> Self:
        return cls(*(np.array([getattr(each, name) for each in samples]) for name in ("n", "mean", "scatter")))

    def __getitem__(self, index: Any) -> "Moments":
        return Moments(self.n[index], self.mean[index], self.scatter[index])

    def pooled(self) -> "Moments":
        """The samples along the first axis as one. Centred sums keep their precision far from zero."""
        n = self.n.sum(axis=0)
        mean = (self.n[..., None] * self.mean).sum(axis=0) / np.maximum(n, 1)[..., None]
        gap = self.mean - mean
        between = self.n[..., None, None] * gap[..., :, None] * gap[..., None, :]
        return Moments(n, mean, (self.scatter + between).sum(axis=0))

    @property
    def covariance(self) -> Floats:
        return self.scatter / np.maximum(self.n - 1, 1)[..., None, None]


def sums_by_group(entries: Floats, groups: Ints, count: int) -> Floats:
    """Along the first axis."""
    if entries.ndim == 2 and entries.shape[1]:
        return np.stack([np.bincount(groups, column, count) for column in entries.T], axis=1, dtype=np.float64)
    sums = np.zeros((count, *entries.shape[1:]))
    np.add.at(sums, groups, entries.astype(np.float64, copy=False))  # matching types take a far faster loop
    return sums
