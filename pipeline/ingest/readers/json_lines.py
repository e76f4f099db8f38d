"""JSON objects, one a line, as cells of text."""

import json
import re
from contextlib import suppress
from itertools import chain
from typing import Any

import polars as pl
from pydantic_core import from_json

from pipeline.config.sources import nested_columns
from pipeline.errors import UserError
from pipeline.ingest.batch import Chunk, rejections
from pipeline.ingest.mapping import Mapping, spelling
from pipeline.ingest.nested import json_path
from pipeline.ingest.readers.blocks import as_utf8, lines_of
from pipeline.ingest.records import LOOKS_TYPED, cell_of, check_width, is_knob, keys_of

_SAMPLED_LINES = 30
_SMALL_BYTES = 128 * 1024
# Polars does not write these escapes back when it gives a nested value as text: most in a value, and any in a key.
_LOST_ESCAPE = r'\\(?:[\\tbfr]|u00[01]|u005[cC])|[{,]\s*"[^"\\]*\\(?:[^u]|u0022)(?:[^"\\]|\\.)*"\s*:'
# Such a loss shows in the text that it gives, except that of a quote in a key.
_SIGN_OF_LOSS = r"[\\\x00-\x1f]"
_QUOTE_IN_KEY = r'\\(?:"|u0022)(?:[^"\\]|\\.)*"\s*:'
# As text, a knob's null could not be told from its absence, nor "5" from 5.
_DOUBTFUL_KNOB = rf'"(?i:knob)\.[^"]*"\s*:\s*(?:null|"(?i:{LOOKS_TYPED}))'

DECODER = json.JSONDecoder(parse_constant=lambda word: None if word == "NaN" else word, strict=False)


def chunk_of(data: bytes, numbers: pl.Series, mapping: Mapping) -> Chunk:
    """`numbers` has the line number of each line of `data`. Only the keys that the mapping wants are parsed."""
    data = as_utf8(data)
    texts = lines_of(data)
    certain, possible = (every, []) if (every := _every_key(data)) is not None else _search(texts, mapping)
    keys = [key for key in dict.fromkeys(certain + possible) if mapping.keeps(key)] or [""]
    check_width(len(keys))
    rejected: list[tuple[int, str]] = []
    has_doubtful_knobs = any(map(is_knob, keys)) and texts.str.contains(_DOUBTFUL_KNOB).any()
    cells = None if has_doubtful_knobs else _parsed(data, keys, mapping)
    if cells is None or cells.height != len(numbers):
        texts, numbers, rejected = _repaired(texts, numbers, mapping)
        data = texts.str.join("\n").item().encode()
        cells = _parsed(data, keys, mapping)
    if cells is not None and every is None and (respelled := _respelled(cells, texts, mapping)):
        possible += respelled
        cells = _parsed(data, keys + respelled, mapping)
    if cells is None:
        raise UserError("it holds JSON that cannot be read. Export it again.")
    if b"\\" in data:
        cells = _with_escapes_restored(cells, texts)
    # A key that the search met only inside a nested value is no column.
    unseen = {key for key in possible if key not in certain and key in cells.columns and not cells[key].count()}
    cells = cells.drop(unseen) if unseen else cells
    header = [key for key in dict.fromkeys(certain + possible) if key not in unseen]
    return Chunk(cells, numbers, rejections(rejected), header)


def first_keys(data: bytes) -> tuple[str, ...]:
    """Those of the first line, or none if it is not a plain JSON object."""
    with suppress(ValueError, TypeError):
        return tuple(dict.keys(from_json(data[: data.find(b"\n")])))
    return ()


def _every_key(data: bytes) -> list[str] | None:
    """For a small block, parsing it twice is quicker than a search."""
    with suppress(ValueError, RecursionError, TypeError):
        if len(data) < _SMALL_BYTES:
            records = from_json(b"[" + data.strip().replace(b"\n", b",") + b"]")
            return list(dict.fromkeys(chain.from_iterable(map(dict.keys, records))))
    return None


def _search(texts: pl.Series, mapping: Mapping) -> tuple[list[str], list[str]]:
    """The keys of a sample of lines, and those wanted keys that the sample lacks but a search of every line finds."""
    sampled = keys_of(_records(texts.gather_every(len(texts) // _SAMPLED_LINES + 1)))
    sought = [*sorted(mapping.headers - set(map(spelling, sampled))), *mapping.table.families]
    # A log may also change to our own spelling of a key midway.
    return sampled, [*_keys_like(sought, texts, mapping), *(spelling(key) for key in sampled if mapping.wants(key))]


def _respelled(cells: pl.DataFrame, texts: pl.Series, mapping: Mapping) -> list[str]:
    """Other spellings of these columns, on the lines that lack them."""
    first_spellings = {spelling(key): key for key in reversed(cells.columns)}
    found = []
    for name, key in first_spellings.items():
        if name in mapping.headers and cells[key].has_nulls():
            lacking = texts.filter(cells[key].is_null())
            found += _keys_like([name], lacking.filter(~lacking.str.contains(f'"{key}":', literal=True)), mapping)
    return [key for key in dict.fromkeys(found) if key not in cells.columns and mapping.wants(key)]


def _keys_like(names: list[str], texts: pl.Series, mapping: Mapping) -> list[str]:
    """The keys that spell one of these names. A name that ends with a dot stands for its family."""
    if not (names and len(texts)):
        return []
    # A search for whole words in their usual cases is several times as fast, and rules out most lines.
    ours = {*mapping.table.columns, *mapping.table.families, *nested_columns(mapping.table)}
    starts = []
    for name in names:
        word = re.split("[_.]", name)[0] if name in ours else ""
        starts += [f"{case}(?i:{_any_spelling(name[len(word) :])})" for case in {word, word.title(), word.upper()}]
    texts = texts.filter(texts.str.contains(rf'(?:{"|".join(sorted(starts))})[^"]*"\s*:'))
    if texts.is_empty():
        return []
    patterns = (_any_spelling(name) + ('[^"]+' if name.endswith(".") else "") for name in names)
    written = texts.str.extract_all(rf'(?i)"\s*(?:{"|".join(patterns)})\s*"\s*:')
    return keys_of(_records("{" + written.explode().drop_nulls().unique().sort() + "0}"))


def _records(texts: pl.Series) -> list[dict[str, Any]]:
    records = []
    for text in texts:
        with suppress(ValueError, RecursionError):
            records.append(DECODER.decode(text.rstrip(", \t")))
    return [record for record in records if isinstance(record, dict)]


def _any_spelling(name: str) -> str:
    pattern = r"[\s_-]+".join(re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", word) for word in name.split("_"))
    # Python writes other letters than ASCII's as escapes.
    return "".join(char if char.isascii() else rf"(?:{char}|(?:\\u[0-9a-f]{{4}})+)" for char in pattern)


def _parsed(data: bytes, keys: list[str], mapping: Mapping) -> pl.DataFrame | None:
    """Cells are text, except that a column of ours that holds only plain numbers is quicker to take as numbers."""
    as_text: dict[str, type[pl.DataType]] = dict.fromkeys(keys, pl.String)
    if not data or data.isspace():
        return pl.DataFrame(schema=as_text)
    numeric = [key for key in keys if mapping.table.columns.get(key) in ("amount", "number", "count")]
    as_numbers: dict[str, type[pl.DataType]] = {key: pl.Float64 for key in numeric if key not in mapping.paths}
    for schema in [as_text | as_numbers, as_text] if as_numbers else [as_text]:
        with suppress(pl.exceptions.ComputeError, OSError):
            return pl.read_ndjson(data, schema=schema)
    return None


def _with_escapes_restored(cells: pl.DataFrame, texts: pl.Series) -> pl.DataFrame:
    nested = [
        column
        for column in cells.select(pl.col(pl.String))
        if (column.str.starts_with("{") | column.str.starts_with("[")).any()
    ]
    if not nested:
        return cells
    has_quote_in_key = texts.str.contains(_QUOTE_IN_KEY)
    for column in nested:
        if (suspects := has_quote_in_key | column.str.contains(_SIGN_OF_LOSS).fill_null(False)).any():
            affected = texts.zip_with(suspects, texts.clear(1))
            affected = affected.zip_with(affected.str.contains(_LOST_ESCAPE).fill_null(False), texts.clear(1))
            restored = affected.str.json_path_match(json_path(column.name)).fill_null(column)
            cells = cells.with_columns(restored.alias(column.name))
    return cells


def _repaired(
    texts: pl.Series, numbers: pl.Series, mapping: Mapping
) -> tuple[pl.Series, pl.Series, list[tuple[int, str]]]:
    """Without blank lines, comments and broken lines. What only Python writes, such as NaN, becomes plain JSON."""
    texts = texts.str.strip_chars(" \t\0\ufeff").str.strip_suffix(",")
    said = ~texts.str.contains("^($|//|```)")
    texts, numbers = texts.filter(said), numbers.filter(said)
    plain = texts.str.json_path_match("$").str.starts_with("{") & texts.str.starts_with("{")
    odd = (~plain.fill_null(False) | texts.str.contains(_DOUBTFUL_KNOB)).arg_true()
    rewritten: list[str | None] = []
    rejected = []
    for number, text in zip(numbers.gather(odd), texts.gather(odd), strict=True):
        try:
            rewritten.append(_rewritten(text, mapping))
        except ValueError:
            rewritten.append(None)
            rejected.append((number, "the line is not a whole JSON object"))
        except RecursionError:
            rewritten.append(None)
            rejected.append((number, "the line's values are nested too deeply"))
    texts = texts.scatter(odd, pl.Series(rewritten, dtype=pl.String))
    return texts.drop_nulls(), numbers.filter(texts.is_not_null()), rejected


def _rewritten(text: str, mapping: Mapping) -> str:
    record = DECODER.decode(text)
    if not isinstance(record, dict):
        raise ValueError
    cells = {key: cell_of(record, key) for key in record if mapping.keeps(key)}
    return json.dumps(cells, ensure_ascii=False).encode(errors="replace").decode()
