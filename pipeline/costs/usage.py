"""What each run spent."""

import polars as pl

from pipeline.config.project import Project
from pipeline.costs.prices import price_list, with_prices
from pipeline.tables import USAGE

TOTALLED = ("cost_usd", "output_tokens")
_USAGE = pl.selectors.by_name(*USAGE, require_all=False)


def usage_per_model(project: Project, runs: pl.DataFrame, usage: pl.DataFrame) -> pl.DataFrame:
    """A priced row for each model of each run that has usage: the run's rows in `usage`, or else its own.

    Two runs may share an id, so `run_index` gives a run's position in `runs`. Rows of `usage` that name such an id
    could be either's, so those runs are marked `ambiguous_usage` and what they spent is unknown.
    """
    if "provider" not in runs.columns:
        runs = runs.with_columns(provider=pl.lit(None, pl.String))
    is_itemised = pl.col("run_id").is_in(usage["run_id"].implode())
    runs = runs.with_row_index("run_index").with_columns(ambiguous_usage=is_itemised & pl.col("run_id").is_duplicated())
    names = ["run_index", "run_id", "time", "provider", "ambiguous_usage"]
    itemised = usage.join(runs.filter(~pl.col("ambiguous_usage")).select(*names, main_model="model"), on="run_id")
    # A run's provider is that of its own model. Its other models may have come from elsewhere.
    itemised = itemised.with_columns(provider=pl.when(pl.col("model") == pl.col("main_model")).then("provider"))
    own = runs.filter(~is_itemised, pl.any_horizontal(_USAGE.is_not_null()))
    parts = [each.select(*names, "model", _USAGE) for each in (itemised, own)]
    rows = pl.concat([*parts, runs.filter("ambiguous_usage").select(*names, "model")], how="diagonal")
    return with_prices(rows.sort("run_index", "model"), price_list(project), one_call_each=False)


def usage_per_run(project: Project, runs: pl.DataFrame, usage: pl.DataFrame) -> pl.LazyFrame:
    """For each run that has usage: run_index, run_id, has_usage, ambiguous_usage, estimated_usd and the `TOTALLED`."""
    totals = (known_sum(name, among=pl.col("run_id").is_not_null()) for name in TOTALLED)
    by_run = usage_per_model(project, runs, usage).lazy().group_by("run_index", "run_id", "ambiguous_usage")
    return by_run.agg(*totals, pl.sum("estimated_usd")).with_columns(has_usage=True)


def known_sum(name: str, among: pl.Expr) -> pl.Expr:
    """A sum that is unknown if any part of it is, or if it has no parts."""
    is_known = among.any() & ~(among & pl.col(name).is_null()).any()
    return pl.when(is_known).then(pl.col(name).cast(pl.Float64).sum()).alias(name)
