"""The values inside a tool's records, which may be structs or JSON text."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import polars as pl
from polars.datatypes import DataTypeClass
from pydantic_core import from_json

from pipeline.ingest.mapping import find, spelling
from pipeline.ingest.nested import dig, spellings_of
from pipeline.ingest.values.names import flags, words
from pipeline.ingest.values.texts import as_text
from pipeline.ingest.values.typed import Typed, encoded, over_distinct

Layout = pl.DataType | DataTypeClass

# In a layout. It is parsed as text all the same, since the parsers would make 1 of `true`.
NUMBER = pl.Float64()
RECORDS_SAMPLED = 20
_DECODED_BYTES = 2**20  # what is made of this much text stays in the processor's cache
_DEPTH_OFFERED = 4
_KEYS_OFFERED = 40  # an inner object with more is a table of the tool's own, such as of a model's prices


class Fields:
    """Columns by any spelling of their names. Whatever is absent or empty is null."""

    def __init__(self, cells: pl.DataFrame) -> None:
        self.cells = cells
        self.nothing = nulls(cells.height)

    @cached_property
    def _spelled(self) -> set[str]:
        return set(map(spelling, self.cells.columns))

    def has(self, *names: str) -> bool:
        return not self._spelled.isdisjoint(map(spelling, names))

    def _found(self, names: Iterable[str]) -> list[pl.Series]:
        return [values for name in names if self.has(name) and (values := find(self.cells, name)) is not None]

    def text(self, *names: str) -> pl.Series:
        """Of these columns, the first that has a value."""
        return first_of(self.nothing, *map(as_text, self._found(names)))

    def number(self, *names: str) -> pl.Series:
        """Like `text`, but a column of numbers is left as it is."""
        match self._found(names):
            case [values] if values.dtype == pl.Float64 or values.dtype.is_integer():
                return only(values, values.is_not_nan())
        return self.text(*names)

    def word(self, *names: str) -> pl.Series:
        """A fixed word, in snake_case, as a category."""
        return words(self.text(*names)).values

    def nested(self, *names: str) -> pl.Series:
        """Objects or lists, as they are stored. Exports often wrap JSON text in a JSON string."""
        found = [values for values in self._found(names) if values.count()]
        if len(found) == 1 and found[0].dtype.is_nested():
            return found[0]
        text = self.text(*names)
        wrapped = text.str.starts_with('"').fill_null(False)
        return text.str.json_path_match("$").zip_with(wrapped, text) if wrapped.any() else text


def nulls(count: int) -> pl.Series:
    return _nulls(count).clone()  # which shares the memory


@lru_cache(maxsize=8)
def _nulls(count: int) -> pl.Series:
    return pl.Series(dtype=pl.String).clear(count)


def only(values: pl.Series, condition: pl.Series) -> pl.Series:
    """Null where the condition does not hold."""
    if not values.count() or condition.all(ignore_nulls=False):
        return values
    return values.zip_with(condition.fill_null(False), values.clear(1))


def first_of(*columns: pl.Series) -> pl.Series:
    """In each row, the first text that is not empty."""
    first = None
    for column in columns:
        if column.count() and (first is None or first.has_nulls()):
            given = only(column, column != "") if (column == "").any() else column
            first = given if first is None else first.zip_with(first.is_not_null(), given)
    return nulls(len(columns[0])) if first is None else first


def is_true(text: pl.Series) -> pl.Series:
    return flags(text).values.fill_null(False) if text.count() else text.is_not_null()


def matches(words: pl.Series, pattern: str) -> pl.Series:
    """For a column with few distinct values, each of which is looked at once. Null stays null."""
    distinct = words.unique().drop_nulls()
    return words.is_in(distinct.filter(distinct.cast(pl.String).str.contains(pattern)).implode())


def texts_at(*keys: str, **nested: Layout) -> pl.Struct:
    """A layout: the keys that are read of an object, as text or with a layout of their own."""
    return pl.Struct({**dict.fromkeys(keys, pl.String()), **nested})


def decoded(texts: pl.Series, layout: Layout) -> pl.Series | None:
    """JSON texts at one parse, of which only the layout's keys are kept. None if one does not fit it."""
    step = len(texts) * _DECODED_BYTES // (int(texts.estimated_size()) + 1) + 1
    dtype = _with_numbers_as_text(layout)
    with suppress(pl.exceptions.PolarsError):
        pieces = [texts.slice(start, step).str.json_decode(dtype) for start in range(0, len(texts) or 1, step)]
        if len(values := pl.concat(pieces, rechunk=False)) == len(texts):
            return values
    return None


def _with_numbers_as_text(layout: Layout) -> Layout:
    if isinstance(layout, pl.Struct):
        return pl.Struct({key: _with_numbers_as_text(dtype) for key, dtype in layout})
    return pl.String() if layout == NUMBER else layout


def as_structs(objects: pl.Series, layout: pl.Struct | None) -> pl.Series:
    """JSON text as structs, so that it is parsed only once. Text that does not fit the layout stays as it is."""
    structs = decoded(objects, layout) if layout and objects.dtype == pl.String and objects.count() else None
    return objects if structs is None else structs


def leaves(objects: pl.Series, layout: pl.Struct) -> dict[str, pl.Series]:
    """The values of a layout as text, by their dotted paths. Where some object does not fit, a key at a time."""
    objects = as_structs(objects, layout)
    found: dict[str, pl.Series] = {}
    for key, dtype in layout:
        values = inside(objects, key)
        if isinstance(dtype, pl.Struct):
            for path, leaf in leaves(values, dtype).items():
                dotted = found.get(f"{key}.{path}")  # a key may itself hold dots
                found[f"{key}.{path}"] = leaf if dotted is None else first_of(leaf, dotted)
        elif not dtype.is_nested():
            found[key] = first_of(as_text(values))
        else:
            lists = values if values.dtype == dtype else decoded(as_text(values), dtype)
            found[key] = pl.Series(dtype=dtype).clear(len(values)) if lists is None else lists
    return found


def inside(objects: pl.Series, key: str) -> pl.Series:
    """The value under a key. Searching text for the key is far cheaper than parsing it."""
    if not objects.count():
        return nulls(len(objects))
    if isinstance(objects.dtype, pl.Struct):
        values = objects.struct.field(key) if key in objects.struct.fields else None
        return values if values is not None and values.count() else nulls(len(objects))
    text = as_text(objects)
    return only(text, text.str.contains(f'"{key}"', literal=True)).str.json_path_match(f"$[{json.dumps(key)}]")


def spread(entries: pl.DataFrame, height: int, wants: Callable[[str], bool] = bool) -> dict[str, pl.Series]:
    """A column for each wanted key, in their order by name, from a frame of `row`, `key` and a text `value`."""
    keys, coded = encoded(entries["key"])
    codes, rows = coded.fill_null(len(keys)).to_numpy(), entries["row"].to_numpy()
    values = entries["value"].clone().extend_constant(None, 1).rechunk()

    def column(code: int) -> pl.Series:
        own, places = np.flatnonzero(codes == code), np.full(height, len(entries), np.uint32)
        places[rows.take(own)] = own
        return values.gather(places)

    return {key: column(code) for code, key in enumerate(keys) if wants(key)}


def exploded(rows: pl.DataFrame, column: str, keep: Iterable[str]) -> pl.DataFrame:
    """A row for each object in a column of lists, with its fields as columns."""
    return rows.select(*keep, column).explode(column, empty_as_null=False, keep_nulls=False).unnest(column)


def reach(cells: pl.DataFrame, path: str) -> pl.Series:
    """The text at a dotted path. In a list of tags, the step `plan` gives the `pro` of `plan:pro` or `plan=pro`."""
    plain = find(cells, path)
    found = [nulls(cells.height) if plain is None else as_text(plain)]
    for dot in re.finditer(r"\.", path):
        if (tags := find(cells, path[: dot.start()])) is not None and not isinstance(tags.dtype, pl.Struct):
            found.append(_tag(as_text(tags), path[dot.end() :]))
    return first_of(*found)


def reach_within(values: pl.Series, path: str) -> pl.Series:
    """The text at a path inside tags or metadata. A log repeats them, so each distinct one is parsed once."""
    if not values.count():
        return nulls(len(values))
    whole = f"values.{path}" if path else "values"
    if isinstance(values.dtype, pl.Struct):
        return reach(values.to_frame("values"), whole)
    if values.dtype == pl.List(pl.String) and path and not path.isdecimal():
        return _tag_among(values, path)
    texts = as_text(values)
    distinct = texts.unique()
    found = reach(distinct.to_frame("values"), whole)
    if not found.count() and "." not in path:
        respelled = (dig(distinct, [key]) for key in spellings_of(path, distinct))
        found = first_of(found, *(each for each in respelled if each is not None))
    return texts.replace_strict(distinct, found, default=None, return_dtype=pl.String)


def _tag_among(lists: pl.Series, key: str) -> pl.Series:
    """In each list, the value of the first tag with this key."""

    def values_of(distinct: pl.Series) -> Typed:
        return Typed(_tag(as_text(distinct.reshape((-1, 1)).arr.to_list()), key) if len(distinct) else distinct)

    tags = lists.to_frame("tag").with_row_index("row").explode("tag", empty_as_null=False, keep_nulls=False)
    values = over_distinct(tags["tag"], values_of).values
    places = values.is_not_null().arg_true().reverse()
    first = pl.Series(dtype=pl.UInt32).clear(len(lists)).scatter(tags["row"].gather(places), places)
    return first_of(values.gather(first))


def _tag(tags: pl.Series, key: str) -> pl.Series:
    lists = only(tags, tags.str.starts_with("["))
    written = lists.str.extract(rf'[\[,]\s*"(?i:{pl.escape_regex(key)})\s*[:=]\s*((?:[^"\\]|\\.)*)"')
    return ('"' + written + '"').str.json_path_match("$")


def offered(records: Iterable[dict[str, Any]]) -> list[str]:
    """The dotted paths into the tags and metadata of a few records: what `columns` could name."""
    paths = (path for record in records for name, value in record.items() for path in _paths(value, name))
    return [path for path in dict.fromkeys(paths) if "." in path]


def _paths(value: object, path: str) -> Iterator[str]:
    for _ in range(2):
        if isinstance(value, str) and value.startswith(("{", "[", '"')):
            with suppress(ValueError):
                value = from_json(value)
    if isinstance(value, dict):
        for key, item in value.items() if path.count(".") < _DEPTH_OFFERED else ():
            if item is not None and not (isinstance(item, dict) and len(item) > _KEYS_OFFERED):
                yield from _paths(item, f"{path}.{key}")
        return
    yield path
    for tag in value if isinstance(value, list) else ():
        if isinstance(tag, str) and (named := re.match(r"([\w-]{1,40})\s*[:=]", tag)):
            yield f"{path}.{named[1]}"
