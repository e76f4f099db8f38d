"""What a reader passes over or does not understand, by line, so that files which are read as one get their own."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import polars as pl

_MOST_NAMED = 8


@dataclass(frozen=True)
class Note:
    text: str
    """A plural phrase that follows a count. It is published, so it quotes no id and no free text."""
    lines: pl.Series
    is_warning: bool = False
    """Whether a figure may be wrong because of it. If not, the records are rightly no rows."""


def noted(text: str, lines: pl.Series, concerned: pl.Series, *, is_warning: bool = False) -> list[Note]:
    return [Note(text, lines.filter(concerned), is_warning)] if concerned.any() else []


def noted_by_kind(
    text: str, kinds: pl.Series, lines: pl.Series, concerned: pl.Series, *, is_warning: bool = False
) -> list[Note]:
    """A note for each kind of record. In `text`, `{}` becomes such as " of the kind `tool`"."""
    if not concerned.any():
        return []
    found = pl.DataFrame({"kind": kinds.cast(pl.String), "line": lines}).filter(concerned)
    named = sorted(filter(is_plain, found["kind"].drop_nulls().unique()))[:_MOST_NAMED]
    notes = [noted(text.format(f" of the kind `{kind}`"), found["line"], found["kind"] == kind) for kind in named]
    notes.append(noted(text.format(""), found["line"], ~found["kind"].is_in(named).fill_null(False)))
    return [Note(note.text, note.lines, is_warning) for some in notes for note in some]


def is_plain(name: str) -> bool:
    """Whether it looks like a word of a tool's own, and not like an id or a user's text."""
    return bool(re.fullmatch(r"[A-Za-z_][\w.-]{0,59}", name, re.ASCII)) and not re.search(r"(\d.*){4}", name)


def counts(notes: Iterable[Note], *, warnings: bool) -> Counter[str]:
    return sum((Counter({note.text: len(note.lines)}) for note in notes if note.is_warning == warnings), Counter())
