"""What a run of looks at one comparison comes to. Arrays are indexed by experiment, then look."""

import numpy as np

from benchmarks.simulation.methods import PLANNED_USERS
from pipeline.stats.contrast import Contrast, contrast
from pipeline.stats.moments import Floats, Ints, Moments
from pipeline.stats.sequential import ALPHA, Boundary

OPEN_ENDED = Boundary(ALPHA, PLANNED_USERS)
SIDES = np.array([1]), np.array([0])  # the variant, and its baseline


def compared(moments: Moments) -> Contrast:
    """Of the second variant against the first."""
    return contrast(moments, *SIDES)[0]


def of_conversions(hits: Ints, users: Ints) -> Moments:
    mean, scatter = np.ones((*hits.shape, 2)), np.zeros((*hits.shape, 2, 2))
    mean[..., 0] = hits / np.maximum(users, 1)
    scatter[..., 0, 0] = hits * (1 - mean[..., 0])
    return Moments(np.broadcast_to(users, hits.shape), mean, scatter)


def verdicts(found: Contrast, ready: np.ndarray | bool = True, boundary: Boundary = OPEN_ENDED) -> Ints:
    """1 where a rise is confirmed, and -1 where a fall is."""
    return found.direction(boundary.widths(found.effective_users)) * ready


def misses(found: Contrast, change: float, ready: np.ndarray | bool = True) -> np.ndarray:
    """Where the range leaves out the true relative change."""
    return np.asarray((found.side_of(change, OPEN_ENDED.widths(found.effective_users)) != 0) & ready)


def share_ever(wrong: np.ndarray) -> float:
    return float(wrong.any(axis=-1).mean())


def users_at_first(right: np.ndarray, users: Ints | Floats) -> float:
    """The mean. An experiment that never gets its verdict counts as its last look."""
    return float(users[np.where(right.any(axis=-1), right.argmax(axis=-1), -1)].mean())


def of_kinds(counts: Ints, columns: Floats) -> Moments:
    """Of users who come in a few kinds. The last axis of `counts` is the kind, and `columns` has a row for each."""
    n, sums = counts.sum(axis=-1), counts @ columns
    mean = sums / np.maximum(n, 1)[..., None]
    products = np.tensordot(counts, columns[:, :, None] * columns[:, None, :], axes=1)
    return Moments(n, mean, products - sums[..., :, None] * mean[..., None, :])
