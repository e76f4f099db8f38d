"""Ids and free text, which stay text whatever type a file gave them."""

from collections.abc import Mapping

import polars as pl

from pipeline.config.spelling import SEPARATORS
from pipeline.ingest.nested import as_json
from pipeline.ingest.values.typed import Typed, problems

LARGEST_EXACT = 2**53
NOT_UTF8 = (
    "is not UTF-8 text. Save the file as UTF-8, or add its encoding to the source, such as `encoding: windows-1252`"
)
_ROUNDED = "was saved as a rounded number, which loses digits. Export the column as text"
_PLACEHOLDERS = ["null", "NULL", "None", "none", "nil", "nan", "NaN", "N/A", "n/a", "undefined", "unknown", "-"]
_FARTHEST = {"day": 10**7, "ms": 10**15, "us": 10**18, "ns": 2**63 - 1}
_PADDING = " \t\r\n\0\u00a0\u200b\u3000\ufeff"


def as_text(values: pl.Series) -> pl.Series:
    """Any column as text. A whole number has no `.0`, and nested values are JSON."""
    if values.dtype == pl.String:
        return values
    if values.dtype.is_nested():
        return as_json(values).alias(values.name)
    if values.dtype.is_float():
        return values.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if values.dtype.is_decimal():
        return values.cast(pl.String).str.replace(r"\.0*$", "")
    if values.dtype == pl.Binary:
        return _bytes_as_text(values)
    if values.dtype in (pl.Date, pl.Datetime):
        # A database's `infinity` is a number of days that no calendar can write.
        limit = _FARTHEST[getattr(values.dtype, "time_unit", "day")]
        values = values.to_physical().clip(-limit, limit).cast(values.dtype)
    return values.dt.to_string() if values.dtype == pl.Duration else values.cast(pl.String)


def tidy(text: pl.Series) -> pl.Series:
    """Without padding, with accents composed and spaces plain, and null if nothing is left."""
    text = text.str.strip_chars(_PADDING)
    if (text.str.len_bytes() != text.str.len_chars()).any():  # ASCII needs neither of these two copies
        text = text.str.normalize("NFC").str.replace_all("\u00a0", " ", literal=True)
    return text.replace("", None)


def snake_cased(text: pl.Series) -> pl.Series:
    return text.str.normalize("NFKC").str.strip_chars().str.to_lowercase().str.replace_all(SEPARATORS, "_")


def texts(cells: pl.Series) -> Typed:
    text = tidy(as_text(cells))
    return Typed(text, problems((text.str.contains("\ufffd", literal=True), NOT_UTF8)))


def ids(cells: pl.Series) -> Typed:
    text = as_text(cells)
    if cells.dtype.is_integer() or not text.count():
        return Typed(text)
    if cells.dtype.is_float():
        exact = LARGEST_EXACT if cells.dtype == pl.Float64 else 2**24
        return Typed(text, problems((cells.fill_nan(None).abs() >= exact, _ROUNDED)))
    if _are_plain(text):
        return Typed(text)
    typed = texts(text)
    rounded = typed.values.str.contains(r"^\d([.,]\d+)?[eE]\+\d\d$")
    nested = typed.values.str.starts_with('{"')
    found = problems((rounded, _ROUNDED), (nested, "holds an object. Name a key inside it, with a dotted path"))
    return Typed(typed.values, typed.problems + found)


def optional_keys(cells: pl.Series) -> Typed:
    """Rows that share a key are merged, so a placeholder for "no id" must not pass for one."""
    typed = ids(cells)
    shortest = typed.values.str.len_bytes().min()
    if not isinstance(shortest, int) or shortest > max(map(len, _PLACEHOLDERS)):
        return typed
    return Typed(typed.values.zip_with(~typed.values.is_in(_PLACEHOLDERS), typed.values.clear(1)), typed.problems)


def replace_words(cells: pl.Series, words: Mapping[str, str | None]) -> pl.Series:
    """A source's `values`. An exact match comes before one that ignores case, and "" stands for an empty cell."""
    text = tidy(as_text(cells)).fill_null("")
    theirs = pl.Series(list(words), dtype=pl.String).str.normalize("NFC")
    ours = [word or "" for word in words.values()]
    exact = text.replace_strict(dict(zip(theirs, ours, strict=True)), default=None, return_dtype=pl.String)
    loosely = dict(zip(snake_cased(theirs), ours, strict=True))
    loose = snake_cased(text).replace_strict(loosely, default=None, return_dtype=pl.String)
    return exact.fill_null(loose).fill_null(text).replace("", None)


def _are_plain(ids: pl.Series) -> bool:
    """Whether there is nothing to tidy, so that the column need not be copied."""
    lengths = ids.str.len_bytes()
    # Among ids of one width, such as UUIDs, a padded or empty one would stand out, so a sample is enough.
    looked_at = ids.gather_every(97) if len(ids) > 20_000 and lengths.min() == lengths.max() else ids
    return not looked_at.str.contains(r"[^!-*,-z]|^$").any()


def _bytes_as_text(values: pl.Series) -> pl.Series:
    try:
        return values.cast(pl.String)
    except pl.exceptions.PolarsError:
        uuid = r"^(.{8})(.{4})(.{4})(.{4})(.{12})$"
        return values.bin.encode("hex").str.replace(uuid, "${1}-${2}-${3}-${4}-${5}")
