"""Rows sorted by user, stored so that a bucket of users is one range of bytes, on disk or on S3."""

from collections.abc import Sequence
from dataclasses import dataclass
from io import BytesIO
from itertools import pairwise

import numpy as np
import polars as pl

from pipeline.store.cache import Cache
from pipeline.store.codes import coded
from pipeline.traffic.arrays import Array

_CHUNK_ROWS = 16_384


@dataclass(frozen=True)
class UserBucket:
    """One of `count` equal ranges of user keys."""

    number: int
    count: int

    def slice_of(self, sorted_keys: Array) -> slice:
        first, last = self.number * 2**64 // self.count, (self.number + 1) * 2**64 // self.count - 1
        return slice(
            int(np.searchsorted(sorted_keys, np.uint64(first))),
            int(np.searchsorted(sorted_keys, np.uint64(last), side="right")),
        )


@dataclass(frozen=True)
class Block:
    """Where some of one day's rows lie in a cache entry. They are in chunks, and each is an Arrow IPC stream."""

    entry: str
    offsets: list[int]  # of each chunk, and of the end of the last
    first_users: list[int]  # of each chunk
    labels: dict[str, list[str]]  # what the numbers in each column of names stand for; "" is a missing name
    rows: int

    def __repr__(self) -> str:
        """For cache keys: an entry's name stands for its rows."""
        return f"{self.entry}@{self.offsets[0]}"

    def read(self, cache: Cache, bucket: UserBucket) -> pl.DataFrame | None:
        chunks = bucket.slice_of(np.array(self.first_users, np.uint64))
        offsets = self.offsets[max(chunks.start - 1, 0) : chunks.stop + 1]
        if len(offsets) < 2:
            return None
        data, base = cache.get(self.entry, offsets[0], offsets[-1]), offsets[0]
        frames = [pl.read_ipc_stream(data[start - base : end - base]) for start, end in pairwise(offsets)]
        rows = pl.concat([frame[bucket.slice_of(frame["user"].to_numpy())] for frame in frames], rechunk=True)
        return rows if len(rows) else None

    def names(self, column: str, numbers: Array) -> pl.Series:
        return pl.Series(column, [name or None for name in self.labels[column]], pl.Categorical).gather(numbers)


def write_blocks(cache: Cache, entry: str, frames: Sequence[pl.DataFrame]) -> list[Block]:
    """A block for each frame, which must be sorted by its `user` column."""
    file, blocks = BytesIO(), []
    for frame in frames:
        codes = {column.name: coded(column) for column in frame if column.dtype == pl.Categorical}
        offsets = [file.tell()]
        for chunk in frame.with_columns(**{name: each[0] for name, each in codes.items()}).iter_slices(_CHUNK_ROWS):
            chunk.write_ipc_stream(file, compression="lz4")
            offsets.append(file.tell())
        first_users = frame["user"].gather_every(_CHUNK_ROWS).to_list()
        blocks.append(Block(entry, offsets, first_users, {name: each[1] for name, each in codes.items()}, len(frame)))
    cache.put(entry, file.getbuffer())
    return blocks
