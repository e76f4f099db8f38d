"""Answering a query: pick the rows, filter them, group them, and reduce each measure."""

from collections.abc import Sequence

import polars as pl

from pipeline.dashboards.cohort import Selection
from pipeline.dashboards.definition import Query
from pipeline.dashboards.grains import Rows
from pipeline.dashboards.grammar import Filter, Measure, as_number
from pipeline.dashboards.keys import Keys
from pipeline.dashboards.refusals import MOST_ROWS
from pipeline.dashboards.runs import OWN_COLUMNS, Runs, holds
from pipeline.ingest.cells import cell_text
from reports.models.dashboard import Aggregate, QueryResult, ResultMeasure


def answer(selection: Selection, query: Query, shared_filters: Sequence[str] = ()) -> QueryResult:
    """`shared_filters` are those of the query's dashboard."""
    keys = Keys(selection, query.grain)
    measures = query.parsed_measures
    filters = {f"dashboard.filters.{place}": Filter.parse(text) for place, text in enumerate(shared_filters)}
    filters |= {f"filters.{place}": Filter.parse(text) for place, text in enumerate(query.filters)}
    for place, measure in enumerate(measures):
        keys.check_measure(measure, f"measures.{place}")
    for place, key in enumerate(query.group_by):
        keys.check_dimension(key, f"group_by.{place}")
    for field, condition in filters.items():
        keys.check_dimension(condition.key, field)

    observations = _observations(keys, query, list(filters.values()))
    groups = _grouped(keys.rows, observations, query)
    return QueryResult.model_validate(
        {
            "grain": query.grain,
            "group_by": query.group_by,
            "measures": [_described(measure, keys.unit(measure)) for measure in measures],
            "rows": _result_rows(_sorted(groups, query).head(MOST_ROWS), query),
            "run_count": observations["run"].ne_missing(observations["run"].shift()).sum(),
            "observation_count": len(observations),
            "group_count": len(groups),
            "truncated": len(groups) > MOST_ROWS,
            "missing_run_ids": selection.missing_run_ids,
        }
    )


def group_order(key: str) -> list[pl.Expr]:
    """Sorts a column of text: numbers as numbers, then blank, then text. Use with `nulls_last`."""
    number = pl.col(key).cast(pl.Float64, strict=False)
    return [pl.when(number.is_finite()).then(number), pl.col(key)]


def _described(measure: Measure, unit: str) -> ResultMeasure:
    label = measure.key.replace("_", " ")
    if measure.source == "run_column":
        label = label.removesuffix(f" {unit.lower()}")
    label = label[:1].upper() + label[1:]
    return ResultMeasure(column_key=measure.column_key, label=label, score_unit=unit, aggregate=measure.aggregate)


def _observations(keys: Keys, query: Query, filters: list[Filter]) -> pl.DataFrame:
    """The `run` and `row` of each row that is left, by `group`: a number for the cells of the keys that runs carry.

    Sorting the runs costs far less than grouping their rows, and rows in order are reduced ten times as fast.
    """
    rows, runs = keys.rows, keys.runs
    chosen, kept = keys.selection.chosen, rows.standing
    for metric in {measure.key for measure in query.parsed_measures if measure.source == "metric"}:
        kept = kept | rows.score(metric).is_not_null()
    for condition in filters:
        if rows.owns(condition.key):
            passes = _passes(condition, of_numbers=condition.key == "round_number")
            kept = kept & holds(rows.dimension(condition.key), passes)
        else:
            passes = _passes(condition, _holds_numbers(runs, condition.key))
            chosen = chosen & holds(runs.dimension(condition.key), passes)
    run = chosen.arg_true().alias("run")
    cells = [
        runs.dimension(key).gather(run).fill_null("").alias(f"key {place}")
        for place, key in enumerate(query.group_by)
        if not rows.owns(key)
    ]
    groups = run.to_frame().group_by(cells).agg("run") if cells else run.implode().to_frame()
    observations = rows.of_runs(groups.select("run").with_row_index("group").explode("run", empty_as_null=False))
    return observations if kept.all() else observations.filter(kept.gather(observations["row"]))


def _holds_numbers(runs: Runs, key: str) -> bool:
    if key in OWN_COLUMNS:
        return runs.column(key).dtype.is_numeric()
    return key.startswith("knob.") and "number" in runs.knob(key.removeprefix("knob."))["type"].unique().to_list()


def _passes(condition: Filter, of_numbers: bool) -> pl.Expr:
    cell = pl.col("cell")
    # People type a space after a comma, and 1.0 for the number whose cell reads 1.
    values = {*condition.values, *(value.strip() for value in condition.values if value.strip())}
    match condition.operator:
        case "in" | "not_in":
            if of_numbers:
                values |= {
                    cell_text(as_number(value)) for value in values if "." in value and as_number(value) is not None
                }
            return cell.is_in(list(values)) == (condition.operator == "in")
        case "contains":
            return cell.str.to_lowercase().str.contains_any([value.lower() for value in values if value] or [""])
        case "gte" | "lte":
            number, bound = cell.cast(pl.Float64, strict=False).fill_nan(None), as_number(condition.values[0])
            return (number >= bound if condition.operator == "gte" else number <= bound).fill_null(False)
    return (cell == "") == (condition.operator == "is_empty")


def _grouped(rows: Rows, observations: pl.DataFrame, query: Query) -> pl.DataFrame:
    """The keys (`key 0`, ...) of each group, its counts, and its measures (`value 0`, ...)."""
    keys = {f"key {place}": key for place, key in enumerate(query.group_by)}
    own = {name: rows.dimension(key) for name, key in keys.items() if rows.owns(key)}
    columns = {name: cells.gather(observations["row"]).fill_null("") for name, cells in own.items()}
    reduced = {"rows": pl.len(), "runs": pl.len() if query.grain == "run" else pl.col("run").n_unique()}
    finished, names = {}, dict[tuple[str, str], str]()
    for place, measure in enumerate(query.parsed_measures):
        value, count = f"value {place}", f"n {place}"
        name = names.setdefault(measure[:2], value)  # measures of the same values share a column
        if name == value:
            columns[name] = _values(rows, observations, measure)
        reduced |= {count: pl.col(name).count(), value: _REDUCERS[measure.aggregate](pl.col(name))}
        finished[value] = _finished(measure.aggregate, pl.col(value).cast(pl.Float64), pl.col(count))
    table = observations.with_columns(observations["group"].set_sorted(), **columns)
    groups = table.group_by("group", *own).agg(pl.first("run"), **reduced)
    others = {name: rows.runs.dimension(key).gather(groups["run"]) for name, key in keys.items() if name not in own}
    return groups.with_columns(**others).with_columns(pl.col(list(keys)).cast(pl.String).fill_null(""), **finished)


def _values(rows: Rows, observations: pl.DataFrame, measure: Measure) -> pl.Series:
    if measure.source == "metric":
        return rows.score(measure.key).gather(observations["row"]).fill_nan(None)
    return rows.runs.column(measure.key).gather(observations["run"]).cast(pl.Float64)


def _deviation(values: pl.Expr) -> pl.Expr:
    # The mean of equal values can differ from them in its last digit, which is no spread.
    return pl.when(values.min() < values.max()).then(values.std()).otherwise(0.0)


_REDUCERS = {
    "mean": pl.Expr.mean,
    "median": pl.Expr.median,
    "sum": pl.Expr.sum,
    "count": pl.Expr.count,
    "min": pl.Expr.min,
    "max": pl.Expr.max,
    "stddev": _deviation,
    "sem": _deviation,
}


def _finished(aggregate: Aggregate, value: pl.Expr, count: pl.Expr) -> pl.Expr:
    needed = {"count": 0, "stddev": 2, "sem": 2}.get(aggregate, 1)
    value = value / count.sqrt() if aggregate == "sem" else value
    return pl.when((count >= needed) & value.is_finite()).then(value)


def _sorted(groups: pl.DataFrame, query: Query) -> pl.DataFrame:
    order = [part for place in range(len(query.group_by)) for part in group_order(f"key {place}")]
    if query.sort != "group":
        # Rounded, so that equal means tie whatever order their values were summed in.
        value = pl.col(f"value {query.sort_measure}").round_sig_figs(12)
        order.insert(0, -value if query.sort == "measure_descending" else value)
    return groups.sort(order, nulls_last=True) if order else groups


def _result_rows(groups: pl.DataFrame, query: Query) -> list[dict[str, object]]:
    return [
        {
            "group_values": [group[f"key {place}"] for place in range(len(query.group_by))],
            "run_count": group["runs"],
            "cells": [
                {
                    "value": group[f"value {place}"],
                    "observation_count": group[f"n {place}"],
                    "missing_count": group["rows"] - group[f"n {place}"],
                }
                for place in range(len(query.measures))
            ],
        }
        for group in groups.iter_rows(named=True)
    ]
