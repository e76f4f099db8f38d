"""Means and co-variation of several columns, in a form that merges."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]

_NONE = np.empty(0, np.int64)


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
        """Of each of `count` groups of a (k, n) array. It holds k² numbers per entry, so it is for a small n."""
        n = np.bincount(groups, minlength=count)
        mean = sums_by_group(columns.T, groups, count) / np.maximum(n, 1)[:, None]
        centred = columns.T - mean[groups]
        return cls(n, mean, sums_by_group(centred[:, :, None] * centred[:, None, :], groups, count))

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
    sums = np.zeros((count, *entries.shape[1:]))
    np.add.at(sums, groups, entries)
    return sums
