"""JSON Lines with nested values, parsed by DuckDB, which is up to twice as fast at them as Polars."""

import io
import json
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import cache
from typing import Any
from uuid import uuid4

import duckdb
import polars as pl
import pyarrow as pa
from fsspec import AbstractFileSystem  # type: ignore[import-untyped]

from pipeline.ingest.readers.blocks import text_of
from pipeline.ingest.tools.fields import Layout

# It works on the caller's thread, keeps no copy of the text, and never fetches an extension.
_SETTINGS: dict[str, Any] = {
    "threads": 1,
    "async_threads": 0,
    "enable_external_file_cache": False,
    "autoinstall_known_extensions": False,
}
_OPTIONS: dict[str, Any] = {"format": "newline_delimited", "records": "true", "compression": "uncompressed"}
# DuckDB gives these as the texts "NaN" and "5.0". To us the first is no value, and the second is the id 5.
_NAN_OR_WHOLE = r"\s*:\s*(?:NaN|-?\d+(?:\.0+[\s,}]|[.\d]*[eE]))"
# The keys and values of an object that holds no other. DuckDB's own maps take three times as long to make.
_ENTRIES = """if({0} not like '{{%' or {0} like '{{%{{%', error('no flat object'),
    list_zip(json_keys({0}), json_extract_string({0}, '$.*'))::struct(key text, value text)[]) as {0}"""

_BLOCKS: dict[str, bytes] = {}


class _Memory(AbstractFileSystem):  # type: ignore[misc]
    """Lends DuckDB the blocks that are being read. Its own way of reading from memory copies each twice more."""

    protocol = "block"

    def open(self, path: str, *_: object, **__: object) -> io.BytesIO:
        return io.BytesIO(_BLOCKS[self._strip_protocol(path)])

    def info(self, path: str, **_: object) -> dict[str, object]:
        return {"name": path, "size": len(_BLOCKS[self._strip_protocol(path)]), "type": "file"}

    def modified(self, path: str) -> datetime:
        return datetime.now(UTC)


def read(data: bytes, line_count: int, layout: pl.Struct) -> pl.DataFrame | None:
    """A column for each of the layout's keys. None unless every line is an object that fits it."""
    columns, name = {key: _type(dtype) for key, dtype in layout}, uuid4().hex
    maps = {key: kind for key, kind in layout if kind == pl.Map}
    entries = ", ".join(_ENTRIES.format(_quoted(key)) for key in maps)
    _BLOCKS[name] = data
    try:
        with _database().cursor() as cursor:
            parsed = cursor.read_json(f"block://{name}", columns=columns, **_OPTIONS)
            rows = (parsed.project(f"* replace ({entries})") if maps else parsed).to_arrow_table(line_count)
    except duckdb.Error:
        return None
    finally:
        del _BLOCKS[name]
    if len(rows) != line_count:
        return None
    (batch,), nulls = rows.combine_chunks().to_batches(), pa.nulls(line_count, pa.string_view())
    cells = pl.DataFrame({key: pl.Series(_copied(batch[key], nulls)) for key in rows.column_names})
    cells = cells.with_columns(cells[key].cast(kind) for key, kind in maps.items())
    keys = _doubtful_keys(cells, layout)
    doubts = [pl.escape_regex(json.dumps(key, ensure_ascii=False)) + _NAN_OR_WHOLE for key in keys]
    if all(column.has_nulls() for column in cells):
        doubts.append(r"(?m)^\s*null")  # it takes such a line for an empty object
    return None if doubts and text_of(data).str.contains("|".join(doubts)).item() else cells


@cache
def _database() -> duckdb.DuckDBPyConnection:
    database = duckdb.connect(config=_SETTINGS)
    database.register_filesystem(_Memory())
    return database


def _type(layout: Layout) -> str:
    if isinstance(layout, pl.Struct):
        return f"struct({', '.join(f'{_quoted(key)} {_type(dtype)}' for key, dtype in layout)})"
    return f"{_type(layout.inner)}[]" if isinstance(layout, pl.List) else "json" if layout == pl.Map else "text"


def _quoted(key: str) -> str:
    return '"' + key.replace('"', '""') + '"'


def _copied(values: "pa.Array[Any]", nulls: "pa.Array[Any]") -> "pa.Array[Any]":
    """A column of DuckDB's would keep all the others in memory. Texts with no value share `nulls`."""
    if isinstance(values, pa.StructArray):
        fields = [_copied(each, nulls) for each in values.flatten()]
        return pa.StructArray.from_arrays(fields, [field.name for field in values.type], mask=values.is_null())
    is_empty = values.type == pa.string() and values.null_count == len(values)
    return nulls if is_empty else pa.concat_arrays([values], pa.system_memory_pool())


def _doubtful_keys(cells: pl.DataFrame, layout: pl.Struct) -> Iterator[str]:
    for (key, kind), column in zip(layout, cells, strict=True):
        if isinstance(kind, pl.Struct) and column.count():
            yield from _doubtful_keys(column.struct.unnest(), kind)
        elif kind == pl.String and column.count() and (column.str.ends_with(".0") | (column == "NaN")).any():
            yield key
