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

from pipeline.store.arrange import Positions, user_order
from pipeline.store.codes import coded


def write_arrow(file: BinaryIO, rows: pl.DataFrame, *, compressed: bool) -> None:
    """The rows are sorted by user, stably, with those of no user first."""
    order, users = None, {}
    if "user_key" in rows.columns:
        positions, keys = user_order(rows["user_key"].fill_null(0).to_numpy())
        order, ends = pl.Series(positions), np.append(np.flatnonzero(keys[1:] != keys[:-1]) + 1, len(keys))
        # A key is short, so it is worth keeping once for each user only if users come back.
        names = ["user_id", "user_key"] if 2 * len(ends) < len(keys) else ["user_id"]
        users = {name: _once_each(rows[name].rechunk()[positions.take(ends - 1)], ends) for name in names}
    arrays = {column.name: _array(column, order) for column in rows if column.name not in users} | users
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


def series_of(array: pa.Array) -> pl.Series:
    """`pl.Series(array)` would import Arrow's functions, which takes longer than reading a day."""
    return pl.DataFrame(pa.RecordBatch.from_arrays([array], names=[""])).to_series()


def _array(column: pl.Series, order: pl.Series | None) -> pa.Array:
    """In the narrowest type that keeps every value. It is narrowed first, since less memory is quicker to pick from."""
    labels = None
    if column.dtype == pl.Categorical:
        codes, labels = coded(column)
        column = pl.Series(codes).set(column.is_null(), None) if column.has_nulls() else pl.Series(codes)
    elif column.dtype == pl.Float64:
        narrow = column.cast(pl.Float32, wrap_numerical=True)
        column = narrow if (narrow.cast(pl.Float64) == column).all() else column
    elif column.dtype.is_signed_integer():
        column = column.cast(pl.Series([column.min(), column.max()]).shrink_dtype().dtype, wrap_numerical=True)
    # Rows are picked six times as fast from one chunk as from two.
    array = (column.rechunk() if order is None else column.rechunk().gather(order)).to_arrow()
    return array if labels is None else pa.DictionaryArray.from_arrays(array, pl.Series(labels).to_arrow(), safe=False)


def _once_each(column: pl.Series, ends: NDArray[np.intp]) -> pa.Array:
    """From each user's value, and the place where their rows end."""
    values = column.to_arrow()
    if column.dtype == pl.String and values.nbytes < 2**31:
        # Shorter offsets, without the import of Arrow's functions that a cast would take.
        nulls, offsets, text = values.buffers()
        short = pa.py_buffer(np.frombuffer(offsets, np.int64).astype(np.int32).data)
        values = pa.Array.from_buffers(pa.string(), len(values), [nulls, short, text])
    # `RunEndEncodedArray.from_arrays` would import pandas.
    kind = pa.run_end_encoded(pa.int32(), values.type)
    return pa.Array.from_buffers(kind, ends[-1], [None], children=[pl.Series(ends, dtype=pl.Int32).to_arrow(), values])


def _column(array: pa.Array, only: Positions | None) -> pl.Series:
    if pa.types.is_dictionary(array.type):
        return _checked(array.dictionary).cast(pl.Categorical).gather(_column(array.indices, only))
    if not pa.types.is_run_end_encoded(array.type):
        return series_of(array) if only is None else series_of(array)[only]
    ends = series_of(array.run_ends).to_numpy()
    if only is not None:
        return _checked(array.values)[np.searchsorted(ends, only.astype(ends.dtype), side="right")]
    begins = np.zeros(len(array), np.uint32)
    begins[ends[:-1]] = 1
    return _checked(array.values)[begins.cumsum(out=begins)]


def _checked(array: pa.Array) -> pl.Series:
    array.validate(full=True)  # Polars trusts the offsets
    return series_of(array)
