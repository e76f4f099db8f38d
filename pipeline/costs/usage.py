"""What each run spent."""

import polars as pl

from pipeline.config.project import Project
from pipeline.costs.prices import PROMPT, PriceList, price_list, with_prices
from pipeline.costs.totals import bounds_of_sum, priced_totals
from pipeline.tables import CALLS, USAGE

TOTALLED = ("cost_usd", "output_tokens")
# What decides a cost, in `usage` and in `runs`. A run has a `time` and a `provider` too.
USAGE_COLUMNS = ("model", "service_tier", *USAGE, CALLS)


def priced_usage(project: Project, runs: pl.DataFrame, usage: pl.DataFrame) -> pl.DataFrame:
    """A priced row for each call of a run, or else for each model. They come from `usage`, or else from the run itself.

    Two runs may share an id, so `run_index` gives a run's position in `runs`. Rows of `usage` that name such an id
    could be either's, so those runs are marked `ambiguous_usage` and what they spent is unknown. No prompt of a row is
    shorter than its `shortest_prompt`. The other columns are those that `priced_totals` adds.
    """
    runs, usage = _with_columns(runs, "provider", *USAGE_COLUMNS), _with_columns(usage, *USAGE_COLUMNS)
    is_itemised = pl.col("run_id").is_in(usage["run_id"].implode())
    runs = runs.with_row_index("run_index").with_columns(ambiguous_usage=has_ambiguous_usage(runs["run_id"], usage))
    names = ["run_index", "run_id", "time", "provider", "ambiguous_usage"]
    itemised = usage.join(
        runs.filter(~pl.col("ambiguous_usage")).select(*names, main_model="model", main_tier="service_tier"),
        on="run_id",
        maintain_order="left",
    )
    # A run's provider and tier are those of its own model. Its other models may have come from elsewhere.
    is_main = pl.col("model") == pl.col("main_model")
    itemised = itemised.with_columns(
        pl.col("service_tier").fill_null(pl.when(is_main).then("main_tier")), provider=pl.when(is_main).then("provider")
    )
    own = runs.filter(~is_itemised, pl.any_horizontal(pl.col(*USAGE, CALLS).is_not_null()))
    parts = [each.select(*names, *USAGE_COLUMNS) for each in (itemised, own)]
    totals = [part.filter(pl.col(CALLS).is_null()).drop(CALLS) for part in parts]
    summed = pl.concat([*totals, runs.filter("ambiguous_usage").select(*names, "model")], how="diagonal")
    prices = price_list(project)
    calls = [_priced_calls(part, prices) for part in parts if part[CALLS].count()]
    priced = pl.concat([priced_totals(summed, prices).with_columns(shortest_prompt=0), *calls], how="diagonal_relaxed")
    return priced.sort("run_index", "model", maintain_order=True)


def has_ambiguous_usage(run_ids: pl.Series, usage: pl.DataFrame) -> pl.Series:
    """Flags the runs whose id is named by `usage` rows that could be another run's."""
    is_named = run_ids.is_in(usage["run_id"].implode())
    named = run_ids.filter(is_named)
    return run_ids.is_in(named.filter(named.is_duplicated()).implode())


def _with_columns(rows: pl.DataFrame, *names: str) -> pl.DataFrame:
    def absent(name: str) -> pl.Expr:
        return pl.lit(None, pl.Float64 if name == "cost_usd" else pl.Int64 if name in USAGE else pl.String).alias(name)

    rows = rows.with_columns(absent(name) for name in names if name not in rows.columns)
    return rows.with_columns(pl.col("service_tier").cast(pl.String))


def _priced_calls(rows: pl.DataFrame, prices: PriceList) -> pl.DataFrame:
    """Calls that were stored without their time or provider have those of their run."""
    calls = rows.select("run_index", "run_id", "ambiguous_usage", CALLS, began="time", seller="provider")
    calls = calls.explode(CALLS, empty_as_null=False, keep_nulls=False).unnest(CALLS)
    calls = calls.with_columns(pl.coalesce("time", "began"), pl.coalesce("provider", "seller")).drop("began", "seller")
    return with_prices(calls, prices).drop("prompt_tier").with_columns(shortest_prompt=PROMPT)


def usage_per_run(project: Project, runs: pl.DataFrame, usage: pl.DataFrame) -> pl.LazyFrame:
    """A row for each run that has usage.

    Its columns are run_index, run_id, has_usage, ambiguous_usage, estimated_usd, the `TOTALLED` and the `BOUNDS`.
    """
    totals = (known_sum(name, among=pl.col("run_id").is_not_null()) for name in TOTALLED)
    by_run = priced_usage(project, runs, usage).lazy().group_by("run_index", "run_id", "ambiguous_usage")
    return by_run.agg(*totals, pl.sum("estimated_usd"), *bounds_of_sum()).with_columns(has_usage=True)


def known_sum(name: str, among: pl.Expr) -> pl.Expr:
    """A sum that is unknown if any part of it is, or if it has no parts."""
    is_known = among.any() & ~(among & pl.col(name).is_null()).any()
    return pl.when(is_known).then(pl.col(name).cast(pl.Float64).sum()).alias(name)
