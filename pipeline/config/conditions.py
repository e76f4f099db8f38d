"""Conditions on rows, such as `value >= 4 and plan = 'pro'`. As in SQL, an unknown value meets none of them."""

import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import reduce
from typing import TYPE_CHECKING, Literal

from pipeline.tables import NUMBER, TEXT

if TYPE_CHECKING:
    import polars as pl

Value = float | str
# Gives the column that a comparison reads. It must hold numbers if the comparison's values are numbers.
Columns = Callable[["Predicate"], "pl.Expr"]

_OPERATORS = {
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


@dataclass(frozen=True)
class Predicate:
    """`operator` is a comparator, `in` or `is null`. Text is compared without regard to letter case."""

    column: str
    operator: str
    values: tuple[Value, ...] = ()

    @property
    def is_numeric(self) -> bool:
        return bool(self.values) and not any(isinstance(value, str) for value in self.values)

    @property
    def comparisons(self) -> Iterator["Predicate"]:
        yield self

    def changed(self, change: Callable[["Predicate"], "Predicate"]) -> "Condition":
        return change(self)

    def expression(self, columns: Columns) -> "pl.Expr":
        column = columns(self)
        if self.operator == "is null":
            return column.is_null()
        if self.is_numeric:
            column, values = column.cast(float), list(self.values)
        else:
            column, values = column.cast(str).str.to_lowercase(), [as_text(value).lower() for value in self.values]
        matches: pl.Expr = column.is_in(values) if self.operator == "in" else _OPERATORS[self.operator](column, *values)
        return matches

    def __str__(self) -> str:
        values = ", ".join(quoted(value, "'") if isinstance(value, str) else as_text(value) for value in self.values)
        values = f"({values})" if self.operator == "in" else values
        return f"{column_text(self.column)} {self.operator} {values}".strip()


@dataclass(frozen=True)
class Combination:
    """`not` has one part, and the others have several."""

    operator: Literal["and", "or", "not"]
    parts: tuple["Condition", ...]

    @property
    def comparisons(self) -> Iterator[Predicate]:
        return (comparison for part in self.parts for comparison in part.comparisons)

    def changed(self, change: Callable[[Predicate], Predicate]) -> "Condition":
        return replace(self, parts=tuple(part.changed(change) for part in self.parts))

    def expression(self, columns: Columns) -> "pl.Expr":
        parts = [part.expression(columns) for part in self.parts]
        if self.operator == "not":
            return ~parts[0]
        return reduce(operator.and_ if self.operator == "and" else operator.or_, parts)

    def __str__(self) -> str:
        parts = [str(part) if isinstance(part, Predicate) else f"({part})" for part in self.parts]
        return f"not {parts[0]}" if self.operator == "not" else f" {self.operator} ".join(parts)


Condition = Predicate | Combination


def as_text(value: Value) -> str:
    return value if isinstance(value, str) else repr(value).removesuffix(".0")


def quoted(text: str, quote: str = '"') -> str:
    if quote in text:
        quote = "'" if quote == '"' else '"'
    return f"{quote}{text}{quote}"


def written_name(column: str) -> str:
    """A stored column's name as a metric writes it."""
    return column.partition(".")[2] if column.startswith((NUMBER, TEXT)) else column


def column_text(column: str) -> str:
    name = written_name(column)
    return name if name != "not" and name.replace(".", "_").replace("$", "_").isidentifier() else quoted(name)
