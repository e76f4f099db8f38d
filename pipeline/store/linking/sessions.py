"""Coding agents' sessions, which are read as a row for each message, whichever table they fill."""

import polars as pl

from pipeline.store.linking.columns import MESSAGE, PLACE, SESSION, SUBAGENT
from pipeline.tables import Table

_SPENT = pl.selectors.ends_with("_tokens") | pl.selectors.by_name("cost_usd")


def totalled(rows: pl.DataFrame, table: Table) -> pl.DataFrame:
    """A row for each call, for each session, or for each model of a session."""
    run = ["run_id"] if table.name != "requests" else [SESSION]
    # A message is logged as it grows, and again by a session that resumes it. Every table must pick the same copy.
    fullest_first = [-pl.col("output_tokens"), SUBAGENT, SESSION, PLACE]
    calls = rows.sort(fullest_first, nulls_last=True).unique(MESSAGE, keep="first", maintain_order=True)
    if table.name == "usage":
        groups = [*run, "model"]
        calls = calls.with_columns(_total(name).over(groups) for name in calls.select(_SPENT).columns)
        return calls.sort(PLACE).unique(groups, keep="first", maintain_order=True)
    calls = calls.sort("time", PLACE)
    return _runs(calls, run) if table.name == "runs" else _with_models_of_failures(calls, run)


def _with_models_of_failures(calls: pl.DataFrame, run: list[str]) -> pl.DataFrame:
    """A failure names no model. It was the one that the session last used, or else used next."""
    names = pl.col("model", "variant")
    return calls.with_columns(names.forward_fill().backward_fill().over(*run, SUBAGENT))


def _runs(calls: pl.DataFrame, run: list[str]) -> pl.DataFrame:
    """A run has the model that wrote most of it. One price does not fit the tokens of several, so `usage` has those."""
    written = (pl.col("output_tokens") * ~pl.col(SUBAGENT).fill_null(False)).sum().over(*run, "model")
    calls = calls.with_columns(written=written.fill_null(0))
    has_one_model = pl.col("model").drop_nulls().n_unique() == 1
    spent = calls.select(_SPENT).columns
    calls = calls.with_columns(
        pl.col("model", "variant").get(pl.col("written").arg_max()).over(run),
        *(pl.when(has_one_model).then(_total(name)).over(run).alias(name) for name in spent),
        duration_seconds=(pl.col("time").max() - pl.col("time").min()).dt.total_milliseconds().over(run) / 1000,
        total_messages=pl.len().over(run).cast(pl.Int64),
    )
    return calls.unique(run, keep="first", maintain_order=True)


def _total(name: str) -> pl.Expr:
    return pl.when(pl.col(name).count() > 0).then(pl.col(name).sum()).alias(name)
