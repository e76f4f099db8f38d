"""JSON objects, one a line, parsed once and only for the keys that a tool's reader uses."""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from importlib import import_module
from typing import Any

import polars as pl
from pydantic_core import from_json

from pipeline.ingest.batch import Chunk, rejections
from pipeline.ingest.mapping import Mapping, spelling
from pipeline.ingest.readers.blocks import as_utf8, lines_of
from pipeline.ingest.readers.json_lines import chunk_of
from pipeline.ingest.tools.fields import NUMBER, RECORDS_SAMPLED, Layout, decoded, offered

BROKEN = "the line is not a whole JSON object"


def first_records(data: bytes, count: int = RECORDS_SAMPLED) -> list[dict[str, Any]]:
    """Those of the first lines that are objects."""
    records, start = [], 0
    for _ in range(count):
        end = data.find(b"\n", start) + 1 or len(data)
        with suppress(ValueError):
            records.append(from_json(data[start:end]))
        start = end
    return [record for record in records if isinstance(record, dict)]


def records(
    data: bytes, numbers: pl.Series, mapping: Mapping, names: Iterable[Sequence[str]], nested: dict[str, pl.DataType]
) -> Chunk:
    """For records that a tool may also export as a table: a column for each key that the mapping wants.

    `names` has the ways to call each field. `nested` has the layouts of the keys that hold no text. Where
    some line does not fit them, the general reader hands those over as text, which then has to be parsed again.
    """
    first = first_records(data)
    if not first:
        return chunk_of(data, numbers, mapping)
    seen = list(dict.fromkeys(key for record in first for key in record))
    unseen = [name for alike in names if set(seen).isdisjoint(alike) for name in alike]
    keys = [key for key in dict.fromkeys([*seen, *unseen, *mapping.paths]) if mapping.wants(key)]
    layouts = {spelling(name): layout for name, layout in nested.items()}
    layout = pl.Struct({key: layouts.get(spelling(key), pl.String()) for key in keys})
    cells = _columns(data, len(numbers), _as_written(layout, first))
    if cells is None:
        return chunk_of(data, numbers, mapping)
    kept = (column for column in cells if column.name in seen or column.count())
    cells = pl.DataFrame([_as_numbers(each) if layouts.get(spelling(each.name)) == NUMBER else each for each in kept])
    paths = offered({key: value for key, value in record.items() if spelling(key) in layouts} for record in first)
    return Chunk(cells, numbers, header=[*seen, *paths])


def _columns(data: bytes, line_count: int, layout: Layout) -> pl.DataFrame | None:
    """DuckDB is the faster, and Polars takes some of what it refuses, such as text that ends in half a character."""
    # DuckDB takes a tenth of a second to load, which only these sources should wait for.
    cells: pl.DataFrame | None = import_module(f"{__package__}.duckdb_json").read(data, line_count, layout)
    if cells is not None:
        return cells
    structs = decoded(lines_of(as_utf8(data)), layout)
    return None if structs is None or structs.has_nulls() else structs.struct.unnest()


def _as_numbers(text: pl.Series) -> pl.Series:
    """If they all are. Otherwise the text stays, so that a row is set aside for the right reason."""
    numbers = text.cast(pl.Float64, strict=False)
    return numbers if numbers.count() == text.count() else text


def _as_written(layout: Layout, values: list[Any]) -> Layout:
    """With text where these values have JSON within a string, as a database's export may."""
    if not values:
        return layout
    if str in map(type, values):
        return pl.String()
    if not isinstance(layout, pl.Struct):
        return layout
    objects = [value for value in values if isinstance(value, dict)]
    return pl.Struct({key: _as_written(dtype, [each[key] for each in objects if key in each]) for key, dtype in layout})


def metadata_keys(mapping: Mapping, objects: Collection[str]) -> list[str] | None:
    """The keys of `metadata` that the source names. None if it needs more than a layout can say.

    That is a deeper path, the whole of one of the tool's own `objects`, or a metric's column in any letter case.
    """
    paths = [path.partition(".")[2] for path in mapping.paths if spelling(path.partition(".")[0]) == "metadata"]
    are_keys = all(re.fullmatch(r"[^\W\d][\w -]*", path) and path not in objects for path in paths)
    return paths if are_keys and not mapping.named else None


def parsed_lines(data: bytes, numbers: pl.Series, parse: Callable[[pl.Series], pl.DataFrame | None]) -> Chunk | None:
    """For formats that are always JSON. Broken lines are set aside. None if `parse` refuses the others too."""
    lines = lines_of(as_utf8(data))
    if not (lines.str.starts_with("{") & lines.str.ends_with("}")).all():  # stripping copies every line
        lines = lines.str.strip_chars(" \t\0\ufeff")
        lines, numbers = lines.filter(lines != ""), numbers.filter(lines != "")
    if (cells := parse(lines)) is not None:
        return Chunk(cells, numbers)
    # A prompt that was cut to length may end in half of a character, which is not valid JSON.
    lines = lines.zip_with(_is_object(lines), lines.str.replace_all(r"\\u[dD][89a-fA-F]\w\w", r"\ufffd"))
    is_whole = _is_object(lines)
    cells = parse(lines.filter(is_whole))
    rejected = rejections((number, BROKEN) for number in numbers.filter(~is_whole))
    return None if cells is None else Chunk(cells, numbers.filter(is_whole), rejected)


def _is_object(lines: pl.Series) -> pl.Series:
    return lines.str.starts_with("{") & lines.str.json_path_match("$").is_not_null()
