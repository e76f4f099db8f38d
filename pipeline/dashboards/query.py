"""Answering a query: pick the rows, filter them, group them, and reduce each measure."""

from collections.abc import Sequence

import polars as pl

from pipeline.costs.totals import BOUNDS, IS_BOUNDED, bounds_warning
from pipeline.dashboards.cohort import Selection
from pipeline.dashboards.definition import Query
from pipeline.dashboards.grains import GrainRows
from pipeline.dashboards.grammar import DATE, Filter, Measure, as_number
from pipeline.dashboards.keys import Keys
from pipeline.dashboards.refusals import MAX_ROWS, Refusal
from pipeline.dashboards.runs import OWN_COLUMNS, Runs, matches
from pipeline.ingest.cells import cell_text
from reports import formats
from reports.models.dashboard import Aggregate, QueryResult, ResultMeasure

ERRORED_SAMPLES = "errored_samples"  # the metric that counts a run's samples that ended in an error
_COST = ("run_column", "total_cost_usd")


def check_keys(keys: Keys, query: Query, shared_filters: Sequence[str]) -> None:
    """Refuses a query that asks for something that its cohort does not have."""
    filters = {f"dashboard.filters.{place}": Filter.parse(text) for place, text in enumerate(shared_filters)}
    filters |= {f"filters.{place}": Filter.parse(text) for place, text in enumerate(query.filters)}
    for place, measure in enumerate(query.parsed_measures):
        keys.check_measure(measure, f"measures.{place}")
    for place, key in enumerate(query.group_by):
        keys.check_dimension(key, f"group_by.{place}")
    for field, condition in filters.items():
        keys.check_dimension(condition.key, field)
        if condition.operator in ("gte", "lte") and condition.key in ("day", "time") and not condition.date_bound:
            raise Refusal(f"The filter on {condition.key!r} needs a date, such as 2026-09-01.", field)


def answer(selection: Selection, query: Query, shared_filters: Sequence[str] = ()) -> QueryResult:
    """`shared_filters` are those of the query's dashboard."""
    keys = Keys(selection, query.grain)
    check_keys(keys, query, shared_filters)
    observations = _observations(keys, query, [Filter.parse(text) for text in (*shared_filters, *query.filters)])
    groups = _grouped(keys.rows, observations, query)
    return QueryResult.model_validate(
        {
            "grain": query.grain,
            "group_by": query.group_by,
            "measures": [_described(measure, keys.unit(measure)) for measure in query.parsed_measures],
            "rows": _result_rows(_sorted(groups, query).head(MAX_ROWS), query),
            "run_count": observations["run"].ne_missing(observations["run"].shift()).sum(),
            "observation_count": len(observations),
            "group_count": len(groups),
            "truncated": len(groups) > MAX_ROWS,
            "missing_run_ids": selection.missing_run_ids,
            "estimated_cost_share": _estimated_cost_share(keys.runs, observations["run"], query),
            "warnings": _warnings(keys.runs, observations["run"], query),
        }
    )


def _warnings(runs: Runs, observed: pl.Series, query: Query) -> list[str]:
    """Says what would make the figures of the observed runs mislead."""
    warnings = []
    errored = _errored_samples(runs, query)
    if errored is not None and (total := int(errored.gather(observed.unique()).sum())):
        samples = "1 sample" if total == 1 else f"{total:,} samples"
        warnings.append(f"{samples} of these runs ended in an error, and the scores leave such samples out.")
    if _measures_cost(query):
        ambiguous = observed.filter(runs.has_ambiguous_usage().gather(observed))
        if len(ambiguous):
            warnings.append(
                f"The cost of some runs is unknown: they share an id, such as {runs.ids[ambiguous[0]]!r}, so their "
                "usage rows cannot be told apart. Give each run an id of its own."
            )
        if len(bounded := runs.costs()[observed.unique().sort()].filter(IS_BOUNDED)):
            subject = formats.count(len(bounded), "run")
            warning = bounds_warning({subject: bounded.select(pl.sum(*BOUNDS)).row(0)}, "run")
            warnings.append(f"{warning} A group with such a run has no figure for cost.")
    return warnings


def _measures_cost(query: Query) -> bool:
    return any(measure[:2] == _COST for measure in query.parsed_measures)


def _estimated_cost_share(runs: Runs, observed: pl.Series, query: Query) -> float:
    if not _measures_cost(query):
        return 0
    total, estimated = runs.costs()[observed].drop_nulls("total_cost_usd").drop(BOUNDS).sum().row(0)
    return float(estimated / total) if total else 0


def _errored_samples(runs: Runs, query: Query) -> pl.Series | None:
    """Each run's count of errored samples, or None if no run has any or the query measures no score."""
    if all(measure.source != "metric" or measure.key == ERRORED_SAMPLES for measure in query.parsed_measures):
        return None
    errored = GrainRows(runs, "run").score(ERRORED_SAMPLES)
    return errored.fill_nan(0).fill_null(0).clip(0) if (errored > 0).any() else None


def _group_cells(runs: Runs, key: str) -> pl.Series:
    """Runs that share an id do not share a group."""
    return runs.distinct_ids() if key == "run_id" else runs.dimension(key)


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
    chosen, kept = keys.selection.chosen, rows.always_present
    for metric in {measure.key for measure in query.parsed_measures if measure.source == "metric"}:
        kept = kept | rows.score(metric).is_not_null()
    for condition in filters:
        if rows.owns(condition.key):
            passes = _passes(condition, of_numbers=condition.key == "round_number")
            kept = kept & matches(rows.dimension(condition.key), passes)
        else:
            passes = _passes(condition, _holds_numbers(runs, condition.key))
            chosen = chosen & matches(runs.dimension(condition.key), passes)
    run = chosen.arg_true().alias("run")
    cells = [
        _group_cells(runs, key).gather(run).fill_null("").alias(f"key {place}")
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
            value: pl.Expr
            bound: str | float | None
            if bound := condition.date_bound:
                # ISO dates sort as text. Cut to the bound's length, the whole of its day or minute is in range.
                value = pl.when(cell.str.contains(DATE)).then(cell.str.replace(" ", "T").str.head(len(bound)))
            else:
                value, bound = cell.cast(pl.Float64, strict=False).fill_nan(None), as_number(condition.values[0])
            return (value >= pl.lit(bound) if condition.operator == "gte" else value <= pl.lit(bound)).fill_null(False)
    return (cell == "") == (condition.operator == "is_empty")


def _grouped(rows: GrainRows, observations: pl.DataFrame, query: Query) -> pl.DataFrame:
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
    if _measures_cost(query):
        columns["bounded"] = rows.runs.costs().select(IS_BOUNDED).to_series().gather(observations["run"])
        reduced["bounded"] = pl.col("bounded").any()
    if (errored := _errored_samples(rows.runs, query)) is not None:
        columns["errored"] = errored.gather(observations["run"])
        reduced["errored"] = pl.col("errored").filter(pl.col("run").is_first_distinct()).sum()
    table = observations.with_columns(observations["group"].set_sorted(), **columns)
    groups = table.group_by("group", *own).agg(pl.first("run"), **reduced)
    for place, measure in enumerate(query.parsed_measures):
        if measure.aggregate == "sem" and query.grain != "run":
            value, clustered = f"value {place}", f"clustered {place}"
            errors = _clustered_errors(table, ["group", *own], names[measure[:2]]).rename({"error": clustered})
            groups = groups.join(errors, on=["group", *own], how="left")
            # Within one run a score's rows are all there is to go by, but a run column only repeats one value.
            within_run = finished[value] if measure.source == "metric" else pl.lit(None, pl.Float64)
            error = pl.when(pl.col(value) == 0).then(0.0).when(pl.col(clustered).is_finite()).then(clustered)
            finished[value] = pl.when(pl.col(clustered).is_null()).then(within_run).otherwise(error)
        if measure[:2] == _COST and measure.aggregate != "count":
            # The runs whose cost has only bounds are the dearest, so the others alone would give too low a figure.
            finished[f"value {place}"] = pl.when(~pl.col("bounded")).then(finished[f"value {place}"])
    others = {name: _group_cells(rows.runs, key).gather(groups["run"]) for name, key in keys.items() if name not in own}
    return groups.with_columns(**others).with_columns(pl.col(list(keys)).cast(pl.String).fill_null(""), **finished)


def _clustered_errors(table: pl.DataFrame, keys: list[str], column: str) -> pl.DataFrame:
    """The cluster-robust standard error (CR1) of a column's mean, for each group with values from several runs.

    Rounds or agents of one run resemble each other, so deviations from the mean are summed by run before squaring.
    """
    total, count, runs = pl.col("total"), pl.col("count"), pl.len().cast(pl.Float64)
    per_run = table.drop_nulls(column).group_by(*keys, "run").agg(total=pl.sum(column), count=pl.len())
    squares = (total - count * (total.sum() / count.sum())).pow(2).sum()
    errors = per_run.group_by(keys).agg(runs=runs, error=(squares * runs / (runs - 1)).sqrt() / count.sum())
    return errors.filter(pl.col("runs") > 1).drop("runs")


def _values(rows: GrainRows, observations: pl.DataFrame, measure: Measure) -> pl.Series:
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
            "errored_samples": int(group.get("errored", 0)),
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
