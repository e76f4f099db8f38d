"""What each row adds to each total."""

import operator
from collections.abc import Sequence
from functools import reduce

import numpy as np
import polars as pl

from pipeline.config.conditions import Combination, Condition
from pipeline.stats.quantiles import bins_of
from pipeline.store.codes import coded
from pipeline.traffic.arrays import Array, floats
from pipeline.traffic.metrics import Total


def amounts_of(rows: pl.DataFrame, totals: Sequence[Total]) -> list[pl.Series]:
    """A flag for a count, a number for a sum, and for a histogram the bin, or null where there is none."""
    amounts = _Amounts(rows)
    return [amounts.of(total).alias(total.amounts) for total in totals]


class _Amounts:
    """Totals often share a condition or a column, which is then worked out once."""

    def __init__(self, rows: pl.DataFrame) -> None:
        self._rows = rows
        self._codes: dict[str, tuple[Array, list[str]]] = {}
        self._met: dict[Condition, pl.Series] = {}
        self._selected: dict[tuple[str, Condition | None], pl.Series] = {}

    def of(self, total: Total) -> pl.Series:
        if total.kind == "unknown":
            met = self._meets(total.where) if total.where else pl.Series(np.ones(len(self._rows), bool))
            return (
                (met & self._rows[total.column].is_null()).fill_null(True) | met.is_null()
                if total.column
                else met.is_null()
            )
        if total.column is None:
            return (
                self._meets(total.where).fill_null(False) if total.where else pl.Series(np.ones(len(self._rows), bool))
            )
        if (key := (total.column, total.where)) not in self._selected:
            values = self._rows[total.column]
            self._selected[key] = (
                values.set(~self._meets(total.where).fill_null(False), None) if total.where else values
            )
        values = self._selected[key]
        if total.kind == "histogram":
            return pl.Series(bins_of(floats(values))).set(values.is_null(), None)
        return values.cast(pl.Float64).fill_null(0) if total.kind == "sum" else values.is_not_null()

    def _meets(self, condition: Condition) -> pl.Series:
        if condition not in self._met:
            self._met[condition] = self._tested(condition)
        return self._met[condition]

    def _tested(self, condition: Condition) -> pl.Series:
        column, *others = {comparison.column for comparison in condition.comparisons}
        if others:
            assert isinstance(condition, Combination)
            parts = [self._meets(part) for part in condition.parts]
            combine = operator.and_ if condition.operator == "and" else operator.or_
            return ~parts[0] if condition.operator == "not" else reduce(combine, parts)
        test = condition.expression(lambda comparison: pl.col(comparison.column))
        if self._rows[column].dtype != pl.Categorical:
            return self._rows.select(test).to_series()
        # Each distinct name is tested once.
        if column not in self._codes:
            places, names = coded(self._rows[column])
            self._codes[column] = places.astype(np.intp), names
        places, names = self._codes[column]
        met = pl.Series(column, [name or None for name in names], pl.String).to_frame().select(test).to_series()
        return met.gather(places) if met.has_nulls() else pl.Series(met.to_numpy().take(places))


def columns_read(totals: Sequence[Total]) -> list[str]:
    return list(dict.fromkeys(column for total in totals for column in total.stored_columns))
