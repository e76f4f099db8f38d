"""The first rows of a file, and a source that is drafted from them."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from pipeline.config.sources import Source, is_column_of
from pipeline.ingest.mapping import find, spelling
from pipeline.ingest.sampling import paths_in, peek
from pipeline.ingest.values.columns import METRIC, type_column, type_scores
from pipeline.ingest.values.texts import as_text, tidy
from pipeline.ingest.values.typed import AmbiguousCellError, Notation
from pipeline.tables import TABLES, Table


@dataclass
class Look:
    """The first rows of a file."""

    path: Path
    cells: pl.DataFrame

    @classmethod
    def at(cls, path: Path) -> "Look":
        return cls(path, peek(path, str(path), TABLES["requests"], Source(path=str(path))).head(20_000))

    @cached_property
    def paths(self) -> list[str]:
        return paths_in(self.cells)

    @property
    def stem(self) -> str:
        """Its name, without extensions, dates and part numbers."""
        return re.sub(r"[\W\d_]+$|^[\W\d_]+", "", self.path.name.partition(".")[0]) or self.path.resolve().parent.name

    def column(self, path: str) -> pl.Series:
        found = find(self.cells, path)
        return pl.Series(dtype=pl.String) if found is None else found

    def distinct(self, path: str) -> pl.Series:
        return tidy(as_text(self.column(path))).drop_nulls().unique().sort()

    def reads_as(self, path: str, table: Table, ours: str) -> bool:
        values = self.column(path)
        try:
            typed = type_column(values, table, ours, Notation())
        except AmbiguousCellError:
            return True
        return sum(problem.rows.sum() for problem in typed.problems) <= len(values) / 2

    def is_score(self, path: str) -> bool:
        try:
            typed = type_scores(self.column(path), METRIC, Notation(decimal="point"))
        except AmbiguousCellError:
            return False
        # Letters such as x and y all read as true, but are then names.
        varies_as_written = typed.values.drop_nulls().n_unique() >= min(len(self.distinct(path)), 2) > 0
        return varies_as_written and not typed.problems and not re.search(r"(^|[_.])id$", spelling(path))


@dataclass
class Draft:
    """A source of one table."""

    table: Table
    look: Look
    found: dict[str, str]
    """{ours: theirs}, also where the two are spelled alike."""
    options: dict[str, Any] = field(default_factory=dict)
    guesses: list[str] = field(default_factory=list)

    @property
    def unused(self) -> list[str]:
        paths, taken = self.look.paths, set(self.found.values())
        leaves = [path for path in paths if not any(other.startswith(f"{path}.") for other in paths)]
        return [
            path
            for path in leaves
            if not {path, path.partition(".")[0]} & taken and not is_column_of(self.table, spelling(path))
        ]

    def set_constant(self, ours: str, value: str, why: str) -> None:
        self.options.setdefault("constants", {})[ours] = value
        self.guesses.append(f"{self.look.path.name} has no `{ours}`, so it is set to {value}: {why}.")

    def settings(self) -> dict[str, Any]:
        columns = {ours: theirs for ours, theirs in self.found.items() if spelling(theirs) != ours}
        return ({"columns": columns} if columns else {}) | self.options
