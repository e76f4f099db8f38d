"""Which of a source's columns is which of ours."""

import re
from collections.abc import Sequence
from difflib import get_close_matches
from functools import lru_cache
from unicodedata import normalize

import polars as pl

from pipeline.config.sources import ROW_NUMBER, Source, is_column_of, nested_columns
from pipeline.config.spelling import snake_case
from pipeline.errors import UserError, did_you_mean
from pipeline.ingest.nested import dig
from pipeline.ingest.synonyms import likely_columns
from pipeline.ingest.values.texts import as_text
from pipeline.tables import Table


@lru_cache(maxsize=4096)
def spelling(header: str) -> str:
    return snake_case(normalize("NFKC", header).replace("\ufeff", ""))


class Mapping:
    def __init__(self, table: Table, source: Source, *, keep_all: bool = False) -> None:
        self.table, self.source, self.keep_all = table, source, keep_all
        self.scale = {spelling(ours): factor for ours, factor in source.scale.items()}
        self.renamed = {spelling(ours): theirs for ours, theirs in source.columns.items()}
        self.constants = {spelling(ours): value for ours, value in source.constants.items()}
        self.values = {spelling(ours): words for ours, words in source.values.items()}
        self.unpivoted = ("name", "value") if source.unpivot else ()
        plain = {*table.columns, *nested_columns(table)} - {*self.renamed, *self.unpivoted}
        paths = [path for path in (*self.renamed.values(), *source.unpivot) if path != ROW_NUMBER]
        self.headers = frozenset(plain | {spelling(head) for path in paths for head, _ in _splits(path)})
        """The spellings of the columns that it reads, apart from those of a family."""

    def wants(self, header: str) -> bool:
        return spelling(header) in self.headers or spelling(header).startswith(self.table.families)

    def keeps(self, header: str) -> bool:
        """Whether a reader should hand the column over."""
        return self.keep_all or self.wants(header)

    def origins(self, header: Sequence[str]) -> dict[str, str]:
        """{ours: theirs} for each column that is renamed, or that the source has under our name."""
        own = {spelling(name): name for name in header if is_column_of(self.table, spelling(name))}
        return {ours: theirs for ours, theirs in own.items() if ours not in self.unpivoted} | self.renamed

    def check_found(self, found: set[str], header: Sequence[str], *, fixed_header: bool) -> None:
        """Refuse a file that lacks a required column, or one whose name in the settings looks mistyped.

        Otherwise a column may be absent: it appears in later files of a pattern, or in later rows of JSON.
        """
        is_all_there_is = fixed_header and not re.search(r"[*?\[]", self.source.path or "")
        unused = [name for name in header if not self.wants(name)]
        required = [name for name in self.table.required if name not in (*self.constants, *self.unpivoted)]
        messages = [self._missing(name, unused) for name in required if name not in {*found, *self.renamed}]
        named = [(ours, theirs, "columns") for ours, theirs in self.renamed.items()]
        for ours, theirs, option in named + [(unpivoted(name), name, "unpivot") for name in self.source.unpivot]:
            looks_mistyped = get_close_matches(spelling(theirs), map(spelling, unused), cutoff=0.85)
            if ours not in found and (ours in required or is_all_there_is or looks_mistyped):
                near = did_you_mean(theirs, header) or " Correct the name."
                messages.append(f"there is no column {theirs!r}, which `{option}` names.{near}")
        if messages:
            raise UserError("\n  ".join([*messages, *self._listing(header)]))

    def _missing(self, ours: str, unused: Sequence[str]) -> str:
        if near := likely_columns(self.table, ours, unused):
            fix = (
                f"Did you mean {' or '.join(map(repr, near))}? Then add `columns: {{{ours}: {near[0]}}}` to the source"
            )
        else:
            fix = f"Name it in the source with `columns: {{{ours}: ...}}`, or set it with `constants: {{{ours}: ...}}`"
        return f"the required column `{ours}` is missing. {fix}."

    def _listing(self, header: Sequence[str]) -> list[str]:
        # Without a header, the "names" are someone's data, and this message is published.
        # One known name proves nothing: an event may be called `value`.
        if sum(map(self.wants, header)) < 2:
            return ["The file needs a header row. `readout check` shows the one that was found."]
        names = [name.strip() for name in header if re.fullmatch(r"[^\W\d][\w .()$-]{0,60}", name.strip())]
        return [f"Its columns are {', '.join(names[:40])}{', ...' if len(names) > 40 else ''}."]


def unpivoted(name: str) -> str:
    """What a column listed under `unpivot` is called until it becomes events."""
    return f"unpivot:{name}"


def find(cells: pl.DataFrame, path: str) -> pl.Series | None:
    """A column by its header, or the values at a dotted path inside one."""
    found = []
    for head, steps in _splits(path):
        for header in cells.columns:
            if spelling(header) == spelling(head) and (values := dig(cells[header], steps)) is not None:
                found.append(values)
    return found[0] if len(found) == 1 else _merged(found, path) if found else None


def _merged(columns: list[pl.Series], path: str) -> pl.Series:
    """Rows of JSON may spell a key in two ways, but one row cannot have two answers."""
    merged = as_text(columns[0])
    for column in map(as_text, columns[1:]):
        if (merged != column).any():
            raise UserError(f"two columns are called {path.strip()!r}, and they differ. Rename or remove one.")
        merged = merged.fill_null(column)
    return merged


def _splits(path: str) -> list[tuple[str, list[str]]]:
    """Each way to read a path as a header and the steps inside it. `a[0]` is `a.0`."""
    steps = re.sub(r"\[(\d+)\]", r".\1", path).split(".")
    return [(path, []), *((".".join(steps[:count]), steps[count:]) for count in range(len(steps) - 1, 0, -1))]
