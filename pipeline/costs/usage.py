"""What each run spent."""

import polars as pl

from pipeline.config.project import Project
from pipeline.costs.prices import price_list, with_prices
from pipeline.tables import TOKENS

TOTALLED = ("cost_usd", "output_tokens")
_USAGE = ["cost_usd", *TOKENS]


def usage_per_run(project: Project, runs: pl.DataFrame, usage: pl.DataFrame) -> pl.LazyFrame:
    """run_id, has_usage and the `TOTALLED` columns of each run that has usage: its rows in `usage`, or else its own."""
    columns = ["run_id", "time", "model", *_USAGE]
    itemised = usage.join(runs.select("run_id", "time"), on="run_id").select(columns)
    own = runs.select(columns).join(usage, on="run_id", how="anti")
    own = own.filter(pl.any_horizontal(pl.col(_USAGE).is_not_null()))
    rows = with_prices(pl.concat([itemised, own]), price_list(project))
    totals = (known_sum(name, among=pl.col("run_id").is_not_null()) for name in TOTALLED)
    return rows.lazy().group_by("run_id").agg(totals).with_columns(has_usage=True)


def known_sum(name: str, among: pl.Expr) -> pl.Expr:
    """A sum that is unknown if any part of it is, or if it has no parts."""
    is_known = among.any() & ~(among & pl.col(name).is_null()).any()
    return pl.when(is_known).then(pl.col(name).cast(pl.Float64).sum()).alias(name)
