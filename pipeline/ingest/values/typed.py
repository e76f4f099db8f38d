"""What typing a column takes and gives."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime

import polars as pl


@dataclass(frozen=True)
class CellProblem:
    rows: pl.Series
    """True where the cell cannot be read."""
    reason: str
    """Follows the column's name, as in "is negative"."""


@dataclass(frozen=True)
class Typed:
    values: pl.Series
    problems: list[CellProblem] = field(default_factory=list)


@dataclass
class Notation:
    """How one file writes times and numbers: what its source declares, and then what its own cells show."""

    timezone: str = "UTC"
    date_order: str | None = None
    decimal: str | None = None
    points_may_group: bool = False
    due: datetime | None = None
    """When the first of the rows that were too far ahead would be accepted."""
    inferred: bool = False
    """Whether a cell's meaning rested on other cells, so that no part of the file can be read alone."""
    shown_orders: set[str] = field(default_factory=set)
    shown_decimals: set[str] = field(default_factory=set)


class AmbiguousCellError(Exception):
    """A cell has two readings, and nothing in the file chooses between them."""

    def __init__(self, rows: pl.Series, message: str) -> None:
        super().__init__(message)
        self.row = int(rows.arg_true()[0])


def problems(*candidates: tuple[pl.Series, str]) -> list[CellProblem]:
    return [CellProblem(rows.fill_null(False), reason) for rows, reason in candidates if rows.any()]


def over_distinct(text: pl.Series, convert: Callable[[pl.Series], Typed]) -> Typed:
    """Convert each distinct text once. Empty cells stay empty."""
    distinct, codes = encoded(text)
    typed = convert(distinct)
    found = [CellProblem(problem.rows.gather(codes).fill_null(False), problem.reason) for problem in typed.problems]
    return Typed(typed.values.gather(codes).alias(text.name), found)


def encoded(text: pl.Series) -> tuple[pl.Series, pl.Series]:
    """The distinct texts in order, and each cell's place among them."""
    # Comparing a long column with a handful of values is several times faster than hashing it.
    if len(text) > 20_000 and 0 < len(few := text.gather_every(101).unique().drop_nulls().cast(pl.String)) <= 8:
        few, codes = few.sort(), pl.Series([None], dtype=pl.UInt32)
        for place, value in enumerate(few):
            codes = pl.Series([place], dtype=pl.UInt32).zip_with(text == value, codes)
        if codes.count() == text.count():
            return few, codes
    distinct = text.unique().drop_nulls().cast(pl.String).sort()
    return distinct, text.cast(pl.Enum(distinct)).to_physical()
