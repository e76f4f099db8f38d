"""Coding agents' sessions, which are read as a row for each message, whichever table they fill."""

import polars as pl

from pipeline.store.dtypes import TIME
from pipeline.store.linking.columns import MESSAGE, PLACE, SESSION, SUBAGENT
from pipeline.tables import CALLS, LINK, USAGE, Table

# A call's price depends on these, and `usage` has no column for them. They are part of the stored format.
CALL_TIME = f"{LINK}time"  # in microseconds since 1970
CALL_PROVIDER = f"{LINK}provider"


def totalled(rows: pl.DataFrame, table: Table) -> pl.DataFrame:
    """A row for each call, for each session, or for each model of a session."""
    # A message is logged as it grows, and again by a session that resumes it. Every table must pick the same copy.
    fullest_first = [-pl.col("output_tokens"), SUBAGENT, SESSION, PLACE]
    calls = rows.sort(fullest_first, nulls_last=True).unique(MESSAGE, keep="first", maintain_order=True)
    if table.name == "usage":
        return _usage(calls.sort(PLACE))
    calls = calls.sort("time", PLACE)
    return _runs(calls) if table.name == "runs" else _with_models_of_failures(calls)


def _with_models_of_failures(calls: pl.DataFrame) -> pl.DataFrame:
    """A failure names no model. It was the one that the session last used, or else used next."""
    names = pl.col("model", "variant")
    return calls.with_columns(names.forward_fill().backward_fill().over(SESSION, SUBAGENT))


def _usage(calls: pl.DataFrame) -> pl.DataFrame:
    time, provider = (pl.col(name) if name in calls.columns else pl.lit(None) for name in (CALL_TIME, CALL_PROVIDER))
    totals = [*map(_total, USAGE), _listed(time.cast(pl.Int64), provider)]
    return _first_of_each(calls, ["run_id", "model"], totals)


def _runs(calls: pl.DataFrame) -> pl.DataFrame:
    """A run has the model that wrote most of it, and the tokens of that model if it used no other."""
    written = (pl.col("output_tokens") * ~pl.col(SUBAGENT).fill_null(False)).sum().over("run_id", "model")
    has_one_model = pl.col("model").drop_nulls().n_unique() == 1
    totals = [
        *(pl.col(name).get(pl.col("written").arg_max()) for name in ("model", "variant")),
        *(pl.when(has_one_model).then(_total(name)).alias(name) for name in USAGE),
        ((pl.max("time") - pl.min("time")).dt.total_milliseconds() / 1000).alias("duration_seconds"),
        pl.len().cast(pl.Int64).alias("total_messages"),
        _listed(pl.col("time"), pl.col("provider")),
    ]
    return _first_of_each(calls.with_columns(written=written.fill_null(0)), ["run_id"], totals).drop("written")


def _first_of_each(calls: pl.DataFrame, keys: list[str], totals: list[pl.Expr]) -> pl.DataFrame:
    """The first call of each group, with the group's totals in place of its own values."""
    firsts = calls.unique(keys, keep="first", maintain_order=True)
    return firsts.with_columns(calls.group_by(keys, maintain_order=True).agg(totals).get_columns())


def _listed(time: pl.Expr, provider: pl.Expr) -> pl.Expr:
    names = (each.cast(pl.String) for each in (pl.col("model"), provider.alias("provider"), pl.col("service_tier")))
    return pl.struct(time.cast(TIME).alias("time"), *names, *USAGE).alias(CALLS)


def _total(name: str) -> pl.Expr:
    """A cost that only some calls logged is no total. A count that some leave out is 0 for those."""
    is_known = pl.col(name).null_count() == 0 if name == "cost_usd" else pl.col(name).count() > 0
    return pl.when(is_known).then(pl.col(name).sum()).alias(name)
