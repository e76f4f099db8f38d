"""A tool's records, and the values inside them."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace

import polars as pl

from pipeline.errors import UserError
from pipeline.ingest.batch import Chunk, SourceFile, gathered
from pipeline.ingest.formats import format_of, reader_of
from pipeline.ingest.mapping import Mapping, find, spelling
from pipeline.ingest.sampling import paths_in
from pipeline.ingest.values.names import words
from pipeline.ingest.values.texts import as_text
from pipeline.tables import Table

_ROWS_SHOWN = 20


def reading_only(names: Iterable[str], mapping: Mapping) -> Mapping:
    """Makes a reader hand over these columns and those that the source names. Prompts are left behind."""
    table = Table(mapping.table.name, "", dict.fromkeys(map(spelling, names), "text"), required=(), key=())
    named = {f"#{ours}": theirs for ours, theirs in mapping.renamed.items()}
    return Mapping(table, mapping.source.model_copy(update={"format": None, "columns": named}))


def container_of(file: SourceFile, names: Iterable[str]) -> SourceFile:
    """The file as the JSON, CSV or Parquet that it is underneath."""
    mapping = reading_only(names, file.mapping)
    try:
        container = format_of(file.name, mapping.source)
    except UserError:
        container = "json"
    mapping.source = mapping.source.model_copy(update={"format": container})
    return replace(file, mapping=mapping)


def records_of(file: SourceFile, names: Iterable[str]) -> Iterator[Chunk]:
    container = container_of(file, names)
    return gathered(reader_of(format_of(file.name, container.source))(container))


class Fields:
    """Columns by any spelling of their names. Whatever is absent or empty is null."""

    def __init__(self, cells: pl.DataFrame) -> None:
        self.cells = cells
        self.nothing = pl.repeat(None, cells.height, dtype=pl.String, eager=True)

    def has(self, *names: str) -> bool:
        return not {*map(spelling, names)}.isdisjoint(map(spelling, self.cells.columns))

    def text(self, *names: str) -> pl.Series:
        """Of these columns, the first that has a value."""
        found = (find(self.cells, name) for name in names)
        return first_of(self.nothing, *(as_text(values) for values in found if values is not None))

    def word(self, *names: str) -> pl.Series:
        """A fixed word, in snake_case."""
        return words(self.text(*names)).values.cast(pl.String)

    def json(self, *names: str) -> pl.Series:
        """JSON text. Exports often wrap it in a JSON string."""
        text = self.text(*names)
        wrapped = text.str.starts_with('"').fill_null(False)
        return text.str.json_path_match("$").zip_with(wrapped, text) if wrapped.any() else text


def first_of(*columns: pl.Series) -> pl.Series:
    """In each row, the first text that is not empty."""
    first = columns[0].clear(len(columns[0])).cast(pl.String)
    for column in columns:
        if first.has_nulls() and column.count():
            given = column.zip_with(column != "", column.clear(1)) if (column == "").any() else column
            first = first.zip_with(first.is_not_null(), given) if first.count() else given
    return first.alias(columns[0].name)


def inside(objects: pl.Series, *keys: str) -> pl.Series:
    """The value under these keys, one within the other. Searching for a key is far cheaper than parsing."""
    if not (objects.count() and (has_key := objects.str.contains(f'"{keys[-1]}"', literal=True)).any()):
        return objects.clear(len(objects))
    candidates = objects.zip_with(has_key.fill_null(False), objects.clear(1))
    return candidates.str.json_path_match("$" + "".join(f"[{json.dumps(key)}]" for key in keys))


def decoded(objects: pl.Series, layout: pl.Struct) -> pl.Series:
    """Several values at one parse, as structs of text. Where some object is laid out otherwise, a key at a time."""
    with suppress(pl.exceptions.ComputeError):
        if len(structs := objects.str.json_decode(layout)) == len(objects):
            return structs
    fields = {}
    for key, dtype in layout:
        values = first_of(inside(objects, key))
        fields[key] = decoded(values, dtype) if isinstance(dtype, pl.Struct) else values
    return pl.select(pl.when(objects.is_not_null()).then(pl.DataFrame(fields).to_struct())).to_series()


def texts_at(*keys: str, **nested: pl.Struct) -> pl.Struct:
    """A layout for `decoded`."""
    return pl.Struct({**dict.fromkeys(keys, pl.String()), **nested})


def reach(cells: pl.DataFrame, path: str) -> pl.Series:
    """The text at a dotted path. In a list of tags, the step `plan` gives the `pro` of `plan:pro` or `plan=pro`."""
    nothing = pl.repeat(None, cells.height, dtype=pl.String, eager=True)
    plain = find(cells, path)
    found = [nothing if plain is None else as_text(plain)]
    for dot in re.finditer(r"\.", path):
        if (tags := find(cells, path[: dot.start()])) is not None:
            found.append(_tag(as_text(tags), path[dot.end() :]))
    return first_of(*found)


def reach_within(column: pl.Series, path: str) -> pl.Series:
    """For tags and metadata, which a log repeats. Each distinct text is parsed once."""
    distinct = column.drop_nulls().unique()
    found = reach(distinct.to_frame(), path)
    return column.replace_strict(distinct, found, default=None, return_dtype=pl.String)


def _tag(tags: pl.Series, key: str) -> pl.Series:
    lists = tags.zip_with(tags.str.starts_with("[").fill_null(False), tags.clear(1))
    written = lists.str.extract(rf'[\[,]\s*"{pl.escape_regex(key)}\s*[:=]\s*((?:[^"\\]|\\.)*)"')
    return ('"' + written + '"').str.json_path_match("$")


def reachable(cells: pl.DataFrame) -> list[str]:
    """The paths into these columns of tags and metadata that the first rows have, to offer to the user."""
    cells = cells.head(_ROWS_SHOWN)
    paths = [path for path in paths_in(cells) if "." in path]
    for column in cells.iter_columns():
        lists = column.filter(column.str.starts_with('["').fill_null(False))
        keys = (key for text in lists for key in re.findall(r'[\[,]\s*"([\w-]{1,40})\s*[:=]', text))
        paths += [f"{column.name}.{key}" for key in keys]
    return list(dict.fromkeys(paths))
