"""The engine's cache entries: how they are named and cleared, and how they are written."""

import dataclasses
import json
import sys
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
import polars as pl
import pyarrow as pa

from pipeline.store.cache import Cache, digest
from pipeline.traffic.arrays import narrowed
from pipeline.version import STAGE_VERSIONS

_END_OF_STREAM = 8  # bytes

T = TypeVar("T")


class CacheNamespace:
    """Names entries by their inputs, and remembers which are in use, so that the rest can be cleared."""

    def __init__(self, cache: Cache, *stages: str) -> None:
        self.cache = cache
        self._versions = [STAGE_VERSIONS[stage] for stage in stages]
        self._held = cache.names()
        self.used: set[str] = set()

    def name(self, kind: str, *inputs: object) -> str:
        return f"{kind}-{digest(self._versions, *inputs)}"

    def entry(self, kind: str, *inputs: object) -> str:
        return self.use(self.name(kind, *inputs))

    def use(self, entry: str) -> str:
        """Keep this entry, and those named `<entry>.<anything>` that belong to it."""
        self.used.add(entry)
        return entry

    def holds(self, entry: str) -> bool:
        """An entry is written after all that belong to it, so a killed run leaves none that is incomplete."""
        return entry in self._held

    def put(self, entry: str, data: bytes | memoryview) -> None:
        self.cache.put(entry, data)
        self._held.add(entry)

    def clear_unused(self) -> None:
        unused = sorted(name for name in self.cache.names() if name.partition(".")[0] not in self.used)
        self.cache.delete([name for name in unused if "." not in name])
        self.cache.delete([name for name in unused if "." in name])


def healing(work: Callable[[], T], *caches: Cache) -> T:
    """Does the work again from empty caches if one of their entries turns out to be damaged or missing."""
    try:
        return work()
    except FileNotFoundError:
        for cache in caches:
            cache.delete([name for name in cache.names() if "." not in name])
        return work()


def encode(value: object) -> memoryview:
    """Our dataclasses, and the dicts, lists, arrays and frames in them, as an Arrow IPC stream.

    Each array or frame is a column, and the schema's metadata says where it belongs.
    """
    buffers: list[pa.Buffer] = []
    metadata = {"outline": json.dumps(_outline(value, buffers))}
    columns = [
        pa.Array.from_buffers(pa.large_binary(), 1, [None, pa.py_buffer(np.array([0, len(each)]).data), each])
        for each in buffers
    ]
    batch = pa.RecordBatch.from_arrays(columns, names=[""] * len(columns), metadata=metadata)
    # It has its size from the start, since a buffer that grew would be copied again and again.
    data = pa.allocate_buffer(pa.ipc.get_record_batch_size(batch) + batch.schema.serialize().size + _END_OF_STREAM)
    with pa.ipc.new_stream(pa.FixedSizeBufferWriter(data), batch.schema) as writer:
        writer.write(batch)
    return memoryview(data).cast("B")


def decode(data: bytes, kind: type[T]) -> T:
    """Unlike unpickling, this can make only the project's own dataclasses."""
    batch = pa.ipc.open_stream(data).read_next_batch()
    value = _built(json.loads(batch.schema.metadata[b"outline"]), batch)
    assert isinstance(value, kind)
    return value


def _outline(part: Any, buffers: list[pa.Buffer]) -> Any:
    if isinstance(part, np.ndarray):
        stored = narrowed(part) if part.dtype.kind in "iu" and part.size > 1000 else part
        buffers.append(pa.py_buffer(np.ascontiguousarray(stored).reshape(-1).view(np.uint8).data))
        return ["array", len(buffers) - 1, stored.dtype.str, part.dtype.str, part.shape]
    if isinstance(part, pl.DataFrame):
        buffers.append(pa.py_buffer(part.write_ipc_stream(None, compression="lz4").getbuffer()))
        return ["frame", len(buffers) - 1]
    if dataclasses.is_dataclass(part):
        fields = [_outline(getattr(part, field.name), buffers) for field in dataclasses.fields(part)]
        return ["dataclass", type(part).__module__, type(part).__name__, fields]
    if isinstance(part, dict):
        return ["dict", {key: _outline(each, buffers) for key, each in part.items()}]
    return ["list", [_outline(each, buffers) for each in part]] if isinstance(part, list) else part


def _built(part: Any, batch: pa.RecordBatch) -> Any:
    match part:
        case ["array", place, stored, dtype, shape]:
            numbers = np.frombuffer(batch.column(place)[0].as_buffer(), stored)
            return numbers.astype(dtype).reshape(shape)
        case ["frame", place]:
            return pl.read_ipc_stream(batch.column(place)[0].as_py())
        case ["dataclass", module, name, fields]:
            made = getattr(sys.modules[module], name)
            assert isinstance(made, type) and dataclasses.is_dataclass(made)
            assert made.__module__.startswith("pipeline.")
            return made(*(_built(each, batch) for each in fields))
        case ["dict", items]:
            return {key: _built(each, batch) for key, each in items.items()}
        case ["list", items]:
            return [_built(each, batch) for each in items]
    return part
