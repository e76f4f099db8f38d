"""Rows sorted by user, stored so that a bucket of users is one range of bytes, on disk or on S3."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
import polars as pl
import pyarrow as pa

from pipeline.store.blobs import Folder
from pipeline.store.cache import Cache
from pipeline.store.codes import coded
from pipeline.traffic.arrays import NO_KEY, Array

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
class Extent:
    """Where some rows lie in a cache entry. They are in chunks, and each is an Arrow IPC stream."""

    entry: str
    offsets: list[int]  # of each chunk, and of the end of the last
    first_users: list[int]  # of each chunk
    labels: dict[str, list[str]]  # what the numbers in each column of names stand for; "" is a missing name

    def read(self, cache: Cache, bucket: UserBucket) -> pl.DataFrame | None:
        chunks = bucket.slice_of(np.array(self.first_users, np.uint64))
        offsets = self.offsets[max(chunks.start - 1, 0) : chunks.stop + 1]
        if len(offsets) < 2:
            return None
        data, base = pa.py_buffer(cache.get(self.entry, offsets[0], offsets[-1])), offsets[0]
        batches = (
            pa.ipc.open_stream(data[start - base : end - base]).read_next_batch() for start, end in pairwise(offsets)
        )
        rows = pa.concat_batches(
            [
                batch[bucket.slice_of(np.frombuffer(batch["user"].buffers()[1], np.uint64, len(batch)))]
                for batch in batches
            ]
        )
        return pl.DataFrame(rows) if len(rows) else None


@dataclass(frozen=True)
class Block:
    """Some of one day's rows, by user and time."""

    extents: list[Extent]  # one for each slice of the day, in order
    rows: int

    def __repr__(self) -> str:
        """For cache keys: an entry's name stands for its rows."""
        return "+".join(f"{each.entry}@{each.offsets[0]}" for each in self.extents)

    @classmethod
    def joined(cls, slices: Sequence["Block"]) -> "Block":
        return cls([extent for each in slices for extent in each.extents], sum(each.rows for each in slices))

    @cached_property
    def labels(self) -> dict[str, list[str]]:
        """What the numbers that `read` gives stand for."""
        return {
            column: sorted({name for each in self.extents for name in each.labels[column]})
            for column in self.extents[0].labels
        }

    def read(self, cache: Cache, bucket: UserBucket) -> pl.DataFrame | None:
        if len(self.extents) == 1:
            return self.extents[0].read(cache, bucket)
        read = ((each, each.read(cache, bucket)) for each in self.extents)
        frames = [self._renumbered(rows, each) for each, rows in read if rows is not None]
        if not frames:
            return None
        rows = pl.concat(frames, how="diagonal_relaxed").sort("user", maintain_order=True)
        # A slice in which no row has an account, or some segment, lacks that column of keys.
        lacking = {name for name in rows.columns for frame in frames if name not in frame}
        return rows.with_columns(pl.col(lacking).fill_null(NO_KEY))

    def names(self, column: str, numbers: Array) -> pl.Series:
        return pl.Series(column, [name or None for name in self.labels[column]], pl.Categorical).gather(numbers)

    def _renumbered(self, rows: pl.DataFrame, extent: Extent) -> pl.DataFrame:
        return rows.with_columns(
            pl.Series(column, list(map(self.labels[column].index, own)), pl.UInt32).gather(rows[column])
            for column, own in extent.labels.items()
        )


def write_blocks(cache: Cache, entry: str, frames: Sequence[pl.DataFrame]) -> list[Block]:
    """A block for each frame, which must be sorted by its `user` column."""
    file, blocks = pa.BufferOutputStream(), []
    options = pa.ipc.IpcWriteOptions(compression=None if isinstance(cache.blobs, Folder) else "lz4")
    for frame in frames:
        codes = {column.name: coded(column) for column in frame if column.dtype == pl.Categorical}
        offsets, table = (
            [file.tell()],
            frame.with_columns(**{name: each[0] for name, each in codes.items()}).rechunk().to_arrow(),
        )
        for chunk in table.to_batches(_CHUNK_ROWS) if len(frame) else ():
            with pa.ipc.new_stream(file, chunk.schema, options=options) as writer:
                writer.write(chunk)
            offsets.append(file.tell())
        first_users = frame["user"].to_numpy()[::_CHUNK_ROWS].tolist()
        extent = Extent(entry, offsets, first_users, {name: each[1] for name, each in codes.items()})
        blocks.append(Block([extent], len(frame)))
    cache.put(entry, memoryview(file.getvalue()))
    return blocks
