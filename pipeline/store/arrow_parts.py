"""Parts of requests and events as Arrow files, which are written and read at the speed of a copy.

Their keys are random, so Parquet's encodings would cost much and save little.
"""

from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

import numpy as np
import polars as pl
import pyarrow as pa

from pipeline.store.arrange import Positions
from pipeline.store.codes import coded


def write_arrow(file: BinaryIO, rows: pl.DataFrame, *, compressed: bool) -> None:
    """Each user's rows must lie together."""
    arrays = {column.name: _array(column) for column in rows if column.name != "user_id"}
    if "user_id" in rows.columns:
        keys = rows["user_key"]
        changes = keys.slice(1).ne_missing(keys.head(-1)).arg_true()
        ends = pl.Series(np.append(changes.to_numpy() + 1, len(keys)), dtype=pl.Int32)
        arrays["user_id"] = _once_each(rows["user_id"], ends)
        if 2 * len(ends) < len(keys):
            arrays["user_key"] = _once_each(keys, ends)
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


def _once_each(column: pl.Series, ends: pl.Series) -> pa.Array:
    """Each user's value, and the place where their rows end."""
    values = column[ends - 1].to_arrow()
    if column.dtype == pl.String and values.nbytes < 2**31:
        # Shorter offsets, without the import of Arrow's functions that a cast would take.
        nulls, offsets, text = values.buffers()
        short = pa.py_buffer(np.frombuffer(offsets, np.int64).astype(np.int32).data)
        values = pa.Array.from_buffers(pa.string(), len(values), [nulls, short, text])
    # `RunEndEncodedArray.from_arrays` would import pandas.
    kind = pa.run_end_encoded(pa.int32(), values.type)
    return pa.Array.from_buffers(kind, len(column), [None], children=[ends.to_arrow(), values])


def _column(array: pa.Array, only: Positions | None) -> pl.Series:
    if pa.types.is_dictionary(array.type):
        return _checked(array.dictionary).cast(pl.Categorical).gather(_column(array.indices, only))
    if not pa.types.is_run_end_encoded(array.type):
        return pl.Series(array) if only is None else pl.Series(array)[only]
    ends = pl.Series(array.run_ends).to_numpy()
    if only is not None:
        return _checked(array.values)[np.searchsorted(ends, only.astype(ends.dtype), side="right")]
    return _checked(array.values)[np.repeat(np.arange(len(ends), dtype=np.uint32), np.diff(ends, prepend=0))]


def _checked(array: pa.Array) -> pl.Series:
    array.validate(full=True)  # Polars trusts the offsets
    return pl.Series(array)
