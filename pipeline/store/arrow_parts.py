"""Parts of requests and events as Arrow files, which are written and read at the speed of a copy.

Their keys are random, so Parquet's encodings would cost much and save little.
"""

from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from pipeline.store.arrange import Positions
from pipeline.store.codes import coded


def write_arrow(file: BinaryIO, rows: pl.DataFrame, *, compressed: bool) -> None:
    """Each user's rows must lie together."""
    arrays = {column.name: _array(column) for column in rows.drop("user_id", strict=False)}
    if "user_id" in rows.columns:
        arrays["user_id"] = _once_each(rows["user_id"], rows["user_key"])
    batch = pa.RecordBatch.from_arrays(list(arrays.values()), names=list(arrays))
    options = pa.ipc.IpcWriteOptions(compression="zstd" if compressed else None)
    with pa.ipc.new_file(file, batch.schema, options=options) as writer:
        writer.write(batch)


def read_arrow(source: Path | bytes, is_wanted: Callable[[str], bool], only: Positions | None = None) -> pl.DataFrame:
    """All rows, or `only` some. Numbers keep their narrow types, and share the file's memory."""
    with pa.memory_map(str(source)) if isinstance(source, Path) else pa.BufferReader(source) as file:
        whole = pa.ipc.open_file(file)
        wanted = [place for place, name in enumerate(whole.schema.names) if is_wanted(name)]
        if isinstance(source, Path):  # asking for some columns would copy them
            batch = whole.get_batch(0).select(wanted)
        else:  # a bucket's parts are compressed, so only the wanted columns are unpacked
            batch = pa.ipc.open_file(file, options=pa.ipc.IpcReadOptions(included_fields=wanted)).get_batch(0)
    batch.validate()
    return pl.DataFrame({name: _column(batch[name], only) for name in batch.schema.names})


def _array(column: pl.Series) -> pa.Array:
    """In the narrowest type that keeps every value."""
    if column.dtype == pl.Categorical:
        codes, labels = coded(column)
        indices = pl.Series(codes).set(column.is_null(), None) if column.has_nulls() else pl.Series(codes)
        return pa.DictionaryArray.from_arrays(indices.to_arrow(), pl.Series(labels).to_arrow(), safe=False)
    if column.dtype == pl.Float64:
        narrow = column.cast(pl.Float32, wrap_numerical=True)
        return (narrow if (narrow.cast(pl.Float64) == column).all() else column).to_arrow()
    if column.dtype.is_signed_integer():
        extremes = pl.Series([column.min(), column.max()])
        return column.cast(extremes.shrink_dtype().dtype, wrap_numerical=True).to_arrow()
    return column.to_arrow()


def _once_each(ids: pl.Series, keys: pl.Series) -> pa.Array:
    """Each user's text, and the place where their rows end."""
    changes = keys.slice(1).ne_missing(keys.head(-1)).to_numpy()
    ends = pl.Series(np.append(np.flatnonzero(changes) + 1, len(keys)), dtype=pl.Int32)
    texts = ids.gather(ends - 1).to_arrow()
    # `RunEndEncodedArray.from_arrays` would import pandas.
    kind = pa.run_end_encoded(pa.int32(), texts.type)
    return pa.Array.from_buffers(kind, len(keys), [None], children=[ends.to_arrow(), texts])


def _column(array: pa.Array, only: Positions | None) -> pl.Series:
    if pa.types.is_dictionary(array.type):
        return _texts(array.dictionary).cast(pl.Categorical).gather(_column(array.indices, only))
    if pa.types.is_run_end_encoded(array.type):
        ends = pl.Series(array.run_ends).to_numpy()
        if only is not None:
            return _texts(array.values, np.searchsorted(ends, only, side="right"))
        return _texts(array.values).gather(np.repeat(np.arange(len(ends), dtype=np.uint32), np.diff(ends, prepend=0)))
    return pl.Series(array) if only is None else pl.Series(array).gather(only)


def _texts(array: pa.Array, only: NDArray[np.intp] | None = None) -> pl.Series:
    array.validate(full=True)  # Polars trusts the offsets
    return pl.Series(array if only is None else array.take(pl.Series(only).to_arrow()))
