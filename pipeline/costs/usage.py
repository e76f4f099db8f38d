"""What each run spent."""

import polars as pl

from pipeline.config.project import Project
from pipeline.costs.prices import price_list, with_prices
from pipeline.tables import TOKENS

TOTALLED = ("cost_usd", "output_tokens")
_USAGE = pl.selectors.by_name("cost_usd", *TOKENS, "cache_write_1h_tokens", require_all=False)


def usage_per_model(project: Project, runs: pl.DataFrame, usage: pl.DataFrame) -> pl.DataFrame:
    """A priced row for each model of each run that has usage: the run's rows in `usage`, or else its own."""
    if "provider" not in runs.columns:
        runs = runs.with_columns(provider=pl.lit(None, pl.String))
    names = ["run_id", "time", "model", "provider"]
    itemised = usage.join(runs.select("run_id", "time", "provider", main_model="model"), on="run_id")
    # A run's provider is that of its own model. Its other models may have come from elsewhere.
    itemised = itemised.with_columns(provider=pl.when(pl.col("model") == pl.col("main_model")).then("provider"))
    own = runs.select(*names, _USAGE).join(usage, on="run_id", how="anti")
    own = own.filter(pl.any_horizontal(_USAGE.is_not_null()))
    rows = pl.concat([itemised.select(*names, _USAGE), own], how="diagonal")
    return with_prices(rows, price_list(project), one_call_each=False)


def usage_per_run(project: Project, runs: pl.DataFrame, usage: pl.DataFrame) -> pl.LazyFrame:
    """run_id, has_usage, the `TOTALLED` columns and `estimated_usd` of each run that has usage."""
    totals = (known_sum(name, among=pl.col("run_id").is_not_null()) for name in TOTALLED)
    by_run = usage_per_model(project, runs, usage).lazy().group_by("run_id")
    return by_run.agg(*totals, pl.sum("estimated_usd")).with_columns(has_usage=True)


def known_sum(name: str, among: pl.Expr) -> pl.Expr:
    """A sum that is unknown if any part of it is, or if it has no parts."""
    is_known = among.any() & ~(among & pl.col(name).is_null()).any()
    return pl.when(is_known).then(pl.col(name).cast(pl.Float64).sum()).alias(name)
