"""Numbers for 64-bit keys, so that what is known of a user can sit at that place in plain arrays."""

import numpy as np

from pipeline.traffic.arrays import SCATTER, Array, distinct

UNKNOWN = -1


class Index:
    """Keys are numbered in order of arrival.

    It is a hash table that probes for many keys at once. Polars would build its own again for every day's keys.
    """

    def __init__(self, keys: Array | None = None) -> None:
        self.keys = np.empty(0, np.uint64)  # by number
        self._slots = np.full(2, UNKNOWN, np.int32)  # a number lies at its key's home, or at the next free slot
        if keys is not None:
            self._add(keys)

    def __len__(self) -> int:
        return len(self.keys)

    def find(self, keys: Array) -> Array:
        slots = self._homes(keys)
        numbers = self._slots.take(slots)
        searching = self._mistaken(numbers, keys)
        probes = 0
        while len(searching):
            probes += 1
            numbers[searching] = found = self._slots.take(slots.take(searching) + probes, mode="wrap")
            searching = searching.take(self._mistaken(found, keys.take(searching)))
        return numbers

    def admit(self, keys: Array) -> Array:
        """As `find`, but keys that are new get the next numbers."""
        numbers = self.find(keys)
        unknown = np.flatnonzero(numbers == UNKNOWN)
        if len(unknown):
            newcomers = keys.take(unknown)
            self._add(distinct(newcomers))
            numbers[unknown] = self.find(newcomers)
        return numbers

    def _add(self, new: Array) -> None:
        first, self.keys = len(self), np.concatenate([self.keys, new])
        if 3 * len(self) > len(self._slots):
            first, self._slots = 0, np.full(4 << len(self).bit_length(), UNKNOWN, np.int32)
        numbers, slots = np.arange(first, len(self), dtype=np.int32), self._homes(self.keys[first:])
        while len(numbers):
            free = np.flatnonzero(self._slots.take(slots) == UNKNOWN)
            self._slots[slots.take(free)] = numbers.take(free)
            homeless = np.flatnonzero(self._slots.take(slots) != numbers)
            numbers, slots = numbers.take(homeless), (slots.take(homeless) + 1) % len(self._slots)

    def _homes(self, keys: Array) -> Array:
        homes: Array = keys * SCATTER  # a bucket's keys share their first bits, and a request's are counted off
        homes >>= np.uint64(65 - len(self._slots).bit_length())
        return homes.view(np.int64)

    def _mistaken(self, numbers: Array, keys: Array) -> Array:
        """The places where a slot holds another key's number."""
        taken = numbers != UNKNOWN
        return np.flatnonzero(taken & (self.keys.take(numbers) != keys) if len(self) else taken)
