"""What each row adds to each total."""

import operator
from collections.abc import Sequence
from functools import cache, reduce

import numpy as np
import polars as pl

from pipeline.config.conditions import Combination, Condition
from pipeline.stats.quantiles import bins_of
from pipeline.store.codes import coded
from pipeline.traffic.arrays import Array, floats
from pipeline.traffic.metrics import Total


def amounts_of(rows: pl.DataFrame, totals: Sequence[Total]) -> list[pl.Series]:
    """A flag for a count, a number for a sum, and for a histogram the bin, or null where there is none."""

    @cache
    def codes(column: str) -> tuple[Array, list[str]]:
        places, names = coded(rows[column])
        return places.astype(np.intp), names

    @cache
    def meets(condition: Condition) -> pl.Series:
        test = condition.expression(lambda comparison: pl.col(comparison.column))
        column, *others = {comparison.column for comparison in condition.comparisons}
        if others:
            assert isinstance(condition, Combination)
            parts = [meets(part) for part in condition.parts]
            combine = operator.and_ if condition.operator == "and" else operator.or_
            return ~parts[0] if condition.operator == "not" else reduce(combine, parts)
        if rows[column].dtype != pl.Categorical:
            return rows.select(test).to_series()
        # Each distinct name is tested once.
        places, names = codes(column)
        met = pl.Series(column, [name or None for name in names], pl.String).to_frame().select(test).to_series()
        return met.gather(places) if met.has_nulls() else pl.Series(met.to_numpy().take(places))

    @cache
    def values(column: str, where: Condition | None) -> pl.Series:
        return rows[column].set(~meets(where).fill_null(False), None) if where else rows[column]

    def amounts(total: Total) -> pl.Series:
        if total.column is None:
            return meets(total.where).fill_null(False) if total.where else pl.Series(np.ones(len(rows), bool))
        selected = values(total.column, total.where)
        if total.kind == "histogram":
            return pl.Series(bins_of(floats(selected))).set(selected.is_null(), None)
        return selected.cast(pl.Float64).fill_null(0) if total.kind == "sum" else selected.is_not_null()

    return [amounts(total).alias(total.amounts) for total in totals]


def added_up(amounts: pl.Series, group: Array, sizes: Array) -> Array:
    """By group, given how many rows each group has."""
    if amounts.dtype != pl.Boolean:
        return np.bincount(group, amounts.to_numpy(), len(sizes)).astype(np.float64, copy=False)
    # A flag is mostly the same on all rows, so only the exceptions are counted.
    is_usual = 2 * amounts.sum() > len(amounts)
    exceptions = np.bincount(
        group.take((~amounts if is_usual else amounts).arg_true().to_numpy()), minlength=len(sizes)
    )
    return sizes - exceptions if is_usual else exceptions


def columns_read(totals: Sequence[Total]) -> list[str]:
    return list(dict.fromkeys(column for total in totals for column in total.stored_columns))
