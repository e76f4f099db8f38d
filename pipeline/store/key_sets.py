"""Finding the few 64-bit keys that occur twice among millions, several times as fast as a hash table would."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from pipeline.store import numpy_warmup  # noqa: F401

Keys = NDArray[np.uint64]
NO_KEYS: Keys = np.empty(0, np.uint64)


def may_repeat(keys: Keys, others: Keys = NO_KEYS) -> NDArray[np.bool_]:
    """True for each key that occurs twice or is one of `others`, and for a very few more.

    It goes by half of each key's bits, which sort twice as fast.
    """
    halves = keys.astype(np.uint32)
    ordered = np.sort(halves)
    twice = ordered[1:].compress(ordered[1:] == ordered[:-1])
    return _among(halves, np.concatenate([twice, others.astype(np.uint32)]))


def common(ours: Keys, theirs: Keys) -> Keys:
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


def numbered(keys: Keys) -> Keys:
    """Hashes made to differ where they repeat: the second of some equal ones gains 1, the third 2, and so on."""
    places = np.flatnonzero(may_repeat(keys))
    places = places[np.argsort(keys[places], kind="stable")]
    ordered, result = keys[places], keys.copy()
    result[places] += (np.arange(len(places)) - np.searchsorted(ordered, ordered)).astype(np.uint64)
    return result


def _among(halves: NDArray[Any], few: NDArray[Any]) -> NDArray[np.bool_]:
    """Whether each is one of a few. They are random, so a table of their last bits rules most out at once."""
    mask = np.uint32(min(1 << (len(few).bit_length() + 6), 1 << 24) - 1)
    possible = np.zeros(int(mask) + 1, bool)
    possible[few & mask] = True
    found: NDArray[np.bool_] = possible.take(halves & mask)
    suspects = np.flatnonzero(found)
    found[suspects] = pl.Series(halves.take(suspects)).is_in(pl.Series(few).implode()).to_numpy()
    return found
