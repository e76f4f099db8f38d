"""Model calls among the spans of traces: each counts once, with the context of the spans above it."""

import polars as pl

from pipeline.store.linking.columns import (
    ANSWERED,
    CONTEXT,
    HAS,
    LIBRARY,
    PARENT,
    PLACE,
    RESPONSE,
    SPAN,
    end,
    start,
    stored_as,
)
from pipeline.tables import Table

_MOST_DEPTH = 100
_SNAPSHOT_DATE = r"-(\d{4}-\d\d-\d\d|\d{8}|\d{4})$"
_SAME_ANSWER_MS = 10_000  # between the starts of two records of one answer. Some servers reuse their ids.
_SAME_FAILURE_MS = 50  # between the ends of two records of one failure

_HAS_USAGE = pl.any_horizontal(pl.col("input_tokens", "output_tokens", "cost_usd").is_not_null())
_UNDATED_MODEL = pl.col("model").cast(pl.String).str.replace(_SNAPSHOT_DATE, "")


def calls(spans: pl.DataFrame, _: Table) -> pl.DataFrame:
    found = spans.filter(~pl.col(CONTEXT).fill_null(False))
    found = _without_parallel_records(_without_nested_records(found))
    return _under_dated_names(_with_inherited(found, spans))


def _without_nested_records(calls: pl.DataFrame) -> pl.DataFrame:
    """Two libraries may each record one call, one inside the other. The inner counts, unless it lacks the usage."""
    inner = calls.filter(pl.col(PARENT).is_in(calls[SPAN].implode()), pl.col(PARENT) != pl.col(SPAN))
    if inner.is_empty():
        return calls
    compared = [SPAN, PARENT, _HAS_USAGE.alias("has_usage"), "output_tokens", _UNDATED_MODEL]
    pairs = inner.select(compared).join(calls.select(compared), left_on=PARENT, right_on=SPAN, suffix=":outer")
    differs = [pl.col(name) != pl.col(f"{name}:outer") for name in ("model", "output_tokens")]
    pairs = pairs.filter(~pl.all_horizontal(differs).fill_null(False))
    inner_counts = pl.col("has_usage").any().over(PARENT) | ~pl.col("has_usage:outer")
    repeats = pairs.select(pl.when(inner_counts).then(PARENT).otherwise(SPAN)).to_series()
    return calls.filter(~pl.col(SPAN).is_in(repeats.implode()))


def _without_parallel_records(calls: pl.DataFrame) -> pl.DataFrame:
    """Or each records it beside the other. Answers then share their id, and failures end at the same moment."""
    if calls[LIBRARY].drop_nulls().n_unique() < 2:
        return calls
    told = calls.filter(pl.col(LIBRARY).is_not_null())
    answers = told.filter(pl.col("status") == "ok", pl.col(RESPONSE).is_duplicated(), pl.col(RESPONSE).is_not_null())
    failures = told.filter(pl.col("status") != "ok")
    repeats = [
        _of_other_libraries(answers, pl.col(RESPONSE), start(), _SAME_ANSWER_MS),
        _of_other_libraries(failures, pl.struct(PARENT, "feature", _UNDATED_MODEL).hash(), end(), _SAME_FAILURE_MS),
    ]
    return calls.filter(~pl.col(PLACE).is_in(pl.concat(repeats).implode()))


def _of_other_libraries(calls: pl.DataFrame, key: pl.Expr, moment: pl.Expr, gap_ms: int) -> pl.Series:
    """Of calls with one key at nearly one moment, those of all libraries but the one that recorded the most."""
    figures = pl.selectors.ends_with("_tokens", "cost_usd").is_not_null()
    detail = pl.sum_horizontal(figures, pl.selectors.starts_with(HAS).fill_null(False))
    calls = calls.select(PLACE, SPAN, LIBRARY, key=key, moment=moment, detail=detail).sort("key", "moment")
    is_first = pl.col("key").ne_missing(pl.col("key").shift()) | (pl.col("moment").diff() > gap_ms)
    calls = calls.with_columns(group=is_first.cum_sum())
    libraries = calls.group_by("group", LIBRARY).agg(pl.col(SPAN).n_unique(), pl.max("detail"))
    best = libraries.sort(SPAN, "detail", LIBRARY).unique("group", keep="last")
    return calls.join(best, on=["group", LIBRARY], how="anti")[PLACE]


def _with_inherited(calls: pl.DataFrame, spans: pl.DataFrame) -> pl.DataFrame:
    """Each column that a call lacks, from the nearest span above it that has it."""
    flags = [name for name in spans.columns if name.startswith(HAS) and spans[name].any() and not calls[name].all()]
    if not flags or not calls[PARENT].count():
        return calls
    parents = spans.select(pl.when(pl.col(PARENT) != pl.col(SPAN)).then(PARENT))
    places = spans.select(pl.col(SPAN).alias(PARENT)).with_row_index().join(parents, on=PARENT, how="semi")
    # A span that was exported again, as Langfuse does after an update, is taken as it was last.
    places = places.group_by(PARENT).max()
    above_spans = parents.join(places, on=PARENT, how="left", maintain_order="left")["index"]
    above_calls = above_spans.filter(spans[PLACE].is_in(calls[PLACE].implode()))
    for flag in flags:
        lender = _nearest(above_calls.zip_with(~calls[flag], above_calls.clear(1)), above_spans, spans[flag])
        names = stored_as(flag.removeprefix(HAS), calls)
        calls = calls.with_columns(
            spans[name].gather(lender).zip_with(lender.is_not_null(), calls[name]) for name in names
        )
        calls = calls.with_columns(calls[flag] | lender.is_not_null())
    return calls


def _nearest(places: pl.Series, above: pl.Series, has: pl.Series) -> pl.Series:
    """From each of these places upwards, the first span that has the value."""
    for _ in range(_MOST_DEPTH):
        lacks = ~has.gather(places).fill_null(False) & places.is_not_null()
        if not lacks.any():
            return places
        places = above.gather(places).zip_with(lacks, places)
    return places.zip_with(~lacks, places.clear(1))


def _under_dated_names(calls: pl.DataFrame) -> pl.DataFrame:
    """Some libraries replace the model with the dated one that answered, which a failed call never learns."""
    variant = pl.col("variant").cast(pl.String)
    dated = calls.select(pl.col("variant").filter(pl.col(ANSWERED), pl.col("status") == "ok").unique().drop_nulls())
    names = dated.select(dated=variant, asked=variant.str.replace(_SNAPSHOT_DATE, ""))
    names = names.filter(pl.col("asked").is_unique(), pl.col("asked") != pl.col("dated"))
    if names.is_empty():
        return calls
    return calls.with_columns(variant.replace(names["asked"], names["dated"]).cast(calls["variant"].dtype))
