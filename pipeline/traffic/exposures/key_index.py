"""Numbers for 64-bit keys, so that what is known of a user can sit at that place in plain arrays."""

from dataclasses import dataclass, field
from functools import partial

import numpy as np

from pipeline.traffic.arrays import NO_KEY, NO_ROW, Array, distinct


@dataclass
class KeyIndex:
    """Keys are numbered in order of arrival, and found by binary search."""

    keys: Array = field(default_factory=partial(np.empty, 0, np.uint64))  # sorted
    numbers: Array = field(default_factory=partial(np.empty, 0, np.int32))

    def __len__(self) -> int:
        return len(self.keys)

    def find(self, keys: Array) -> Array:
        """NO_ROW for an unknown key. It is quickest for keys that come sorted."""
        if not len(self):
            return np.full(len(keys), NO_ROW, np.int32)
        places = np.searchsorted(self.keys, keys)
        return np.where(self.keys.take(places, mode="clip") == keys, self.numbers.take(places, mode="clip"), NO_ROW)

    def add(self, keys: Array) -> Array:
        """As `find`, but new keys get the next numbers. NO_KEY gets none."""
        numbers = self.find(keys)
        unknown = np.flatnonzero((numbers == NO_ROW) & (keys != NO_KEY))
        if len(unknown):
            new = distinct(keys.take(unknown))
            numbers[unknown] = len(self) + np.searchsorted(new, keys.take(unknown))
            places = np.searchsorted(self.keys, new)
            self.numbers = np.insert(self.numbers, places, len(self) + np.arange(len(new)))
            self.keys = np.insert(self.keys, places, new)
        return numbers

    def by_number(self) -> Array:
        keys = np.empty_like(self.keys)
        keys[self.numbers] = self.keys
        return keys
