"""Our token columns, from the many ways in which libraries name and split a call's usage."""

import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import polars as pl

from pipeline.errors import UserError
from pipeline.ingest.tools.fields import first_of, nulls, only
from pipeline.ingest.tools.notes import Note, is_plain, noted
from pipeline.ingest.values.columns import type_column
from pipeline.ingest.values.texts import as_text
from pipeline.ingest.values.typed import AmbiguousCellError, Notation, Typed
from pipeline.tables import TABLES

_COUNT = r"(_tokens?|_token_count)?$"
_PART = r".*(audio|text|image|video|modality|flex|priority|prediction|tool_use)"
# What a key means, by its name in snake_case. The first match counts.
_MEANINGS = {
    "nothing": r"cost|^unit$|no_cache|cache_miss|cache.*(audio|text|image|video)|(audio|text|image)_cached",
    "write_1h": r"(cache|ephemeral).*1h",
    "write_5m": r"(cache|ephemeral).*5m",
    "write": r"cache_(creation|write)",
    "read": r"cache_read|cached|cache_hit",
    "reasoning": r"reasoning|thoughts|thinking",
    "input": rf"^(input|prompt){_COUNT}|^tokens$",
    "output": rf"^(output|completion|candidates){_COUNT}",
    "total": rf"^total{_COUNT}",
    "input_part": rf"^(input|prompt){_PART}|^(audio_input|tool_use_prompt)",
    "output_part": rf"^(output|completion|candidates){_PART}|^(audio_output|(accepted|rejected)_prediction)",
    "either_part": r"^(audio|text|image)_tokens$|^(text|audio|image)_(prompt|candidates)_tokens$",
}
# Keys that count sound, which has a price of its own. Pydantic AI's plain `audio_tokens` are those of the output.
_OUTPUT_AUDIO = r"output|completion|candidates|^(details\.)?audio_tokens$"
_MOST_UNKNOWN = 8


@dataclass(frozen=True)
class TokenCounts:
    columns: dict[str, pl.Series]
    adds_up: pl.Series
    """False where the tool gives a total, and it is not the sum of our columns."""

    def notes(self, lines: pl.Series, among: pl.Series | None = None) -> list[Note]:
        concerned = ~self.adds_up if among is None else ~self.adds_up & among
        return noted("calls whose tokens do not add up to their total", lines, concerned, is_warning=True)


def tokens(
    counts: dict[str, pl.Series], *, parts_apart: bool | pl.Series = False, notation: Notation | None = None
) -> TokenCounts:
    """From text or numbers under the names of `_MEANINGS`, and `input_audio` and `output_audio`.

    Whether the input and the output already include their parts shows in the total. Without one, `parts_apart` says.
    """
    height = len(counts["input"])
    read = {name: _Counts.of(cells, notation) for name, cells in counts.items() if cells.count()}
    typed = {name: each.typed.values for name, each in read.items()}
    none = pl.Series(dtype=pl.Int64).clear(height)
    given, output, total = (typed.get(name, none) for name in ("input", "output", "total"))

    def summed(*names: str) -> pl.Series:
        return sum((typed[name].fill_null(0) for name in names if name in typed), none.fill_null(0))

    write = typed.get("write", none)
    if "write_5m" in typed or "write_1h" in typed:
        by_lifetime = summed("write_5m", "write_1h")
        write = write.zip_with(
            (write == by_lifetime).fill_null(False) | (by_lifetime == 0), summed("write") + by_lifetime
        )
    cached = summed("read") + write.fill_null(0)
    more_input, more_output = summed("input_part"), summed("output_part", "reasoning")
    base, parts = given.fill_null(0) + output.fill_null(0), cached + more_input
    only_output_apart = (total == base + more_output) & (more_output != parts)
    input_apart = ((total >= base + parts) & ~only_output_apart).fill_null(parts_apart) | (parts > given.fill_null(0))
    fresh = (given + more_input).zip_with(input_apart, given - cached)
    output_apart = (total >= fresh.fill_null(0) + cached + output + more_output).fill_null(parts_apart)
    written = (output + more_output).zip_with(output_apart | (more_output > output.fill_null(0)), output)
    everything = fresh.fill_null(0) + cached + written.fill_null(0)
    # No call uses no tokens at all: that is how a tool writes a usage that it never learned.
    reported = (everything != 0) | given.is_null() | output.is_null()
    made = {
        "input_tokens": (only(fresh, reported), ("input_part", "input")),
        "output_tokens": (only(written, reported), ("reasoning", "output_part", "output")),
        "cache_read_tokens": (typed.get("read", none), ("read",)),
        "cache_write_tokens": (write, ("write_5m", "write")),
        "cache_write_1h_tokens": (typed.get("write_1h", none), ("write_1h",)),
        **{f"{name}_tokens": (typed[name], (name,)) for name in ("input_audio", "output_audio") if name in typed},
    }
    columns = {
        column: _with_unread(values, [read[name] for name in names if name in read])
        for column, (values, names) in made.items()
    }
    return TokenCounts(columns, ((total == everything) | (total == 0)).fill_null(True))


def combined(combine: Callable[[list[pl.Series]], pl.Expr], columns: list[pl.Series]) -> pl.Series:
    """One count of several, such as their sum. It is null where all are."""
    if len(columns) == 1:
        return columns[0]
    counts = [_Counts.of(cells) for cells in columns]
    values = [each.typed.values for each in counts]
    is_known = pl.any_horizontal(each.is_not_null() for each in values)
    return _with_unread(pl.select(pl.when(is_known).then(combine(values))).to_series(), counts)


@dataclass(frozen=True)
class _Counts:
    cells: pl.Series
    typed: Typed

    @classmethod
    def of(cls, cells: pl.Series, notation: Notation | None = None) -> Self:
        try:
            return cls(cells, type_column(cells, TABLES["requests"], "input_tokens", notation or Notation()))
        except AmbiguousCellError as error:
            raise UserError(f"a count of tokens {error}") from None


def _with_unread(values: pl.Series, made_from: list[_Counts]) -> pl.Series:
    """A cell that is no count takes the place of what was made from it, so that its row is set aside for that."""
    for counts in made_from:
        for problem in counts.typed.problems:
            values = as_text(counts.cells).zip_with(problem.rows, as_text(values))
    return values


@lru_cache(maxsize=1024)
def meaning_of(key: str) -> str | None:
    name = re.sub(r"(?<=[a-z])(?=[A-Z])|[.\s-]", "_", key).lower().removeprefix("details_")
    return next((meaning for meaning, pattern in _MEANINGS.items() if re.search(pattern, name)), None)


def by_meaning(usage: list[tuple[str, pl.Series]], height: int) -> dict[str, pl.Series]:
    """For `tokens`, from usage keys, best first. Keys with one meaning name one count, unless they are parts."""
    named: dict[str | None, list[pl.Series]] = defaultdict(list)
    for key, values in sorted(usage, key=lambda pair: pair[0].startswith("details")):
        named[meaning_of(key)].append(values)
        if "audio" in key.lower() and "cost" not in key.lower():
            named["output_audio" if re.search(_OUTPUT_AUDIO, key.lower()) else "input_audio"].append(values)
    counts = {name: first_of(nulls(height), *named[name]) for name in ("input", "output", "total")}
    for name in ("read", "write", "write_5m", "write_1h", "reasoning", "input_audio", "output_audio"):
        if columns := named[name]:
            counts[name] = combined(pl.max_horizontal, columns)
    for name in ("input_part", "output_part"):
        if named[name]:
            counts[name] = combined(pl.sum_horizontal, named[name])
    return counts


def usage_notes(usage: list[tuple[str, pl.Series]], lines: pl.Series, calls: pl.Series) -> list[Note]:
    """Of the keys that cannot be placed."""
    unknown = [(key, values) for key, values in usage if meaning_of(key) is None][:_MOST_UNKNOWN]
    notes = []
    for key, values in unknown:
        text = f"calls with the unknown usage key `{key}`" if is_plain(key) else "calls with an unknown usage key"
        notes += noted(text, lines, is_used(values) & calls, is_warning=True)
    return notes


def is_used(cells: pl.Series) -> pl.Series:
    return (cells.cast(pl.Float64, strict=False) > 0).fill_null(False)
