"""Which of a source's columns is which of ours."""

import re
from collections.abc import Iterable, Iterator, Sequence
from difflib import get_close_matches
from functools import lru_cache, reduce
from typing import TypeVar
from unicodedata import normalize

import polars as pl

from pipeline.config.conditions import written_name
from pipeline.config.sources import (
    DOCUMENT,
    EITHER,
    FILE_NAME,
    PLACEHOLDER,
    ROW_KEY,
    ROW_NUMBER,
    ROW_VALUE,
    Source,
    is_column_of,
    nested_columns,
)
from pipeline.config.spelling import snake_case
from pipeline.errors import UserError, did_you_mean
from pipeline.ingest.nested import dig, spellings_of
from pipeline.ingest.synonyms import likely_columns, same_columns
from pipeline.ingest.values.texts import as_text
from pipeline.tables import Table

T = TypeVar("T")

# Where logs keep the columns that have no place of their own.
_CONTAINERS = ("properties", "metadata", "segment")


@lru_cache(maxsize=4096)
def spelling(header: str) -> str:
    return snake_case(normalize("NFKC", header).replace("\ufeff", ""))


class Mapping:
    def __init__(self, table: Table, source: Source, *, keep_all: bool = False) -> None:
        self.table, self.source, self.keep_all = table, source, keep_all
        self.named = source.named_columns
        self.scale = self._by_stored_name(source.scale)
        self.renamed = self._by_stored_name(source.columns)
        self.constants = self._by_stored_name(source.constants)
        self.values = self._by_stored_name(source.values)
        self.condition = source.condition
        self.unpivoted = ("name", "value") if source.unpivot else ()
        self._not_by_name = {*self.unpivoted, *map(spelling, source.ignore)}
        plain = {*table.columns, *nested_columns(table)} - {*self.renamed, *self._not_by_name}
        given = [*self.renamed.values(), *source.unpivot]
        given += [comparison.column for comparison in self.condition.comparisons] if self.condition else []
        self.paths = [path for theirs in given if theirs != ROW_NUMBER for path in paths_of(theirs)]
        """The columns and dotted paths that the source's settings name."""
        self.rows_at = source.rows_at or (DOCUMENT if {ROW_KEY, ROW_VALUE} & {*self.paths} else None)
        sought = [path for name in self.named if name not in self.renamed for path in places_of(name)]
        heads = {spelling(head) for path in (*self.paths, *sought) for head, _ in _splits(path)}
        self.headers = frozenset(plain | heads | ({FILE_NAME} if source.numbers_rows_by_file else set()))
        """The spellings of the columns that it reads, apart from those of a family."""

    def _by_stored_name(self, option: dict[str, T]) -> dict[str, T]:
        """A column that metrics use both as a number and as text has two stored names."""
        return {
            stored: setting
            for ours, setting in option.items()
            for stored in [name for name in self.named if written_name(name) == spelling(ours)] or [spelling(ours)]
        }

    def wants(self, header: str) -> bool:
        return spelling(header) in self.headers or spelling(header).startswith(self.table.families)

    def keeps(self, header: str) -> bool:
        """Whether a reader should hand the column over."""
        return self.keep_all or self.wants(header)

    def origins(self, header: Sequence[str]) -> dict[str, str]:
        """{ours: theirs} for each column that is renamed, or that the source has under our name."""
        own = {spelling(name): name for name in header if is_column_of(self.table, spelling(name))}
        return {ours: theirs for ours, theirs in own.items() if ours not in self._not_by_name} | self.renamed

    def check_found(self, found: set[str], header: Sequence[str], *, fixed_header: bool) -> None:
        """Refuse a file that lacks a required column, or one whose name in the settings looks mistyped.

        Otherwise a column may be absent: it appears in later files of a pattern, or in later rows of JSON.
        """
        is_all_there_is = fixed_header and not self.source.is_pattern
        unused = [name for name in header if not self.wants(name)]
        required = [name for name in self.table.required if name not in (*self.constants, *self.unpivoted)]
        if self.table.one_required and {*found, *self.constants}.isdisjoint(self.table.one_required):
            required += [name for name in self.table.one_required if name in self.renamed][
                :1
            ] or self.table.one_required[:1]
        messages = [self._missing(name, unused) for name in required if name not in {*found, *self.renamed}]
        has_variant = "variant" in (*found, *self.renamed, *self.constants, *required)
        if (
            self.table.name == "requests"
            and not has_variant
            and (likely := same_columns(self.table, "variant", unused))
        ):
            messages.append(
                f"there is no column `variant`. If {likely[0]!r} is it, add {self._advice('variant', likely[0])}. "
                "If requests have no variant, add `constants: {variant: null}`."
            )
        named = [(ours, theirs, "columns") for ours, theirs in self.renamed.items()]
        for ours, theirs, option in named + [(unpivoted(name), name, "unpivot") for name in self.source.unpivot]:
            looks_mistyped = get_close_matches(spelling(theirs), map(spelling, unused), cutoff=0.85)
            if ours not in found and (ours in required or is_all_there_is or looks_mistyped):
                near = did_you_mean(theirs, header) or " Correct the name."
                if (
                    option == "columns"
                    and self.source.is_pattern
                    and not looks_mistyped
                    and (other := likely_columns(self.table, ours, unused))
                ):
                    near = f" If this file calls it {other[0]!r}, write {self._advice(ours, other[0])}."
                messages.append(f"there is no column {theirs!r}, which `{option}` names.{near}")
        if messages:
            raise UserError("\n  ".join([*messages, *self._listing(header)]))

    def _missing(self, ours: str, unused: Sequence[str]) -> str:
        if near := likely_columns(self.table, ours, unused):
            fix = f"Did you mean {' or '.join(map(repr, near))}? Then add {self._advice(ours, near[0])} to the source"
        else:
            fix = f"Name it in the source with `columns: {{{ours}: ...}}`, or set it with `constants: {{{ours}: ...}}`"
        return f"the required column `{ours}` is missing. {fix}."

    def _advice(self, ours: str, theirs: str) -> str:
        """A pattern's other files may have the column under its present name, so they must keep it."""
        names = (
            f"[{self.renamed.get(ours, ours).replace(EITHER, ', ')}, {theirs}]" if self.source.is_pattern else theirs
        )
        return f"`columns: {{{ours}: {names}}}`"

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


def paths_of(theirs: str) -> list[str]:
    """The columns and dotted paths that an entry under `columns` may read."""
    choices = theirs.split(EITHER)
    return list(
        dict.fromkeys([theirs, *choices, *(path for choice in choices for path in PLACEHOLDER.findall(choice))])
    )


def places_of(named: str) -> list[str]:
    """Where to look for a column that a metric names, given its stored name."""
    name = written_name(named)
    return [name, *(f"{container}.{name}" for container in _CONTAINERS)]


def find(cells: pl.DataFrame, path: str) -> pl.Series | None:
    """A column by its header, the values at a dotted path inside one, the first of several, or several joined."""
    found = []
    for head, steps in _splits(path):
        for header in cells.columns:
            if spelling(header) == spelling(head) and (values := dig(cells[header], steps)) is not None:
                found.append(values)
    if found:
        return found[0] if len(found) == 1 else _merged(found, path)
    if EITHER in path:
        return _first_of(find(cells, choice) for choice in path.split(EITHER))
    return _joined(cells, path) if PLACEHOLDER.search(path) else None


def find_named(cells: pl.DataFrame, named: str) -> pl.Series | None:
    """The column that a metric names, in any letter case, and also among the row's properties."""

    def spelled(path: str) -> Iterator[pl.Series | None]:
        yield (exact := find(cells, path))
        outer, _, key = path.rpartition(".")
        if exact is None and outer and (container := find(cells, outer)) is not None:
            yield from (dig(container, [other]) for other in spellings_of(key, container))

    return _first_of(values for path in places_of(named) for values in spelled(path))


def _first_of(columns: Iterable[pl.Series | None]) -> pl.Series | None:
    found = [values for values in columns if values is not None]
    if len(found) < 2:
        return found[0] if found else None
    return reduce(pl.Series.fill_null, map(as_text, found))


def _joined(cells: pl.DataFrame, template: str) -> pl.Series | None:
    """Empty where any of its parts is, since half of an id would pass for another's."""
    pieces: list[pl.Expr] = []
    for place, piece in enumerate(PLACEHOLDER.split(template)):
        if place % 2 == 0:
            pieces.append(pl.lit(piece))
        elif (values := find(cells, piece)) is None:
            return None
        else:
            pieces.append(pl.lit(as_text(values)))
    return pl.select(pl.concat_str(pieces)).to_series()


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
