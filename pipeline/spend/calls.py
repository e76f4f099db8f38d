"""Requests and runs as one table of daily sums, in which no call counts twice."""

from zoneinfo import ZoneInfo

import polars as pl

from pipeline.config.project import Project
from pipeline.costs.prices import PROMPT, PriceList, token_costs
from pipeline.costs.totals import BOUNDS, IS_BOUNDED
from pipeline.costs.usage import USAGE_COLUMNS, priced_usage
from pipeline.spend.daily import SUCCEEDED, TOKEN_SUMS
from pipeline.store.dtypes import TIME
from pipeline.store.keys import key_of
from pipeline.tables import TOKENS
from reports.models.spend import AGENT_RUNS, NO_MODEL

RUN_COLUMNS = ("run_id", "time", "started", "experiment", "scenario_name", "provider", *USAGE_COLUMNS)

_VALUES = ("prompt_value", "uncached_value", "output_value")
_HALF_A_DAY = 12 * 3_600_000_000


def dated(table: pl.DataFrame, zone: ZoneInfo) -> pl.DataFrame:
    """A daily table with its `day` as a date, and `time` as that day's middle."""
    noon = (pl.col("day") + _HALF_A_DAY).cast(TIME)
    return table.with_columns(time=noon, day=noon.dt.convert_time_zone(zone.key).dt.date())


def run_rows(project: Project, runs: pl.DataFrame, usage: pl.DataFrame, logged: pl.DataFrame) -> pl.DataFrame:
    """The `priced_usage` of each run whose calls are not already among the requests, which `logged` lists."""
    spent = priced_usage(project, runs, usage).drop("time", "run_id")
    rows = runs.select("run_id", "time", "started", "experiment", "scenario_name", own_model="model")
    rows = rows.with_row_index("run_index").join(
        spent.with_columns(has_usage=True), on="run_index", how="left", maintain_order="left_right"
    )
    rows = rows.filter(pl.col("has_usage") | pl.col("started").fill_null(True))
    logged = logged.group_by("run_key").agg(requests_have_cost=pl.col("has_cost").any())
    run_key = key_of(pl.col("run_id")) if len(logged) else pl.lit(None, pl.UInt64)
    rows = rows.with_columns(run_key=run_key).join(logged, on="run_key", how="left", maintain_order="left")
    has_cost = pl.col("cost_usd").is_not_null()
    # A run still counts if it alone knows what its requests cost.
    only_run_knows = ~pl.col("requests_have_cost") & has_cost.any().over("run_index")
    local = pl.col("time").dt.convert_time_zone(project.timezone)
    return rows.filter(pl.col("requests_have_cost").is_null() | only_run_knows).select(
        "run_index",
        "ambiguous_usage",
        "time",
        "provider",
        "service_tier",
        "shortest_prompt",
        *BOUNDS,
        pl.col(TOKEN_SUMS).cast(pl.Float64),
        is_first=pl.col("run_index").ne_missing(pl.col("run_index").shift()),
        day=local.dt.date(),
        hour=local.dt.hour().cast(pl.Int64),
        feature=pl.coalesce("experiment", "scenario_name", pl.lit(AGENT_RUNS)),
        model=pl.coalesce("model", "own_model"),
        has_cost=has_cost,
        has_tokens=pl.any_horizontal(pl.col(TOKENS) > 0).fill_null(False),
        run_has_cost=~pl.col("run_index").is_in(pl.col("run_index").filter(~has_cost).implode()),
        usd=pl.col("cost_usd").fill_null(0),
        estimated_usd=pl.col("estimated_usd").fill_null(0),
    )


def all_calls(requests: pl.DataFrame, runs: pl.DataFrame, prices: PriceList) -> pl.DataFrame:
    """Both in one table of daily sums. `calls` counts requests, or for runs each model that a run used."""
    is_billed = SUCCEEDED | pl.col("has_tokens")
    shortest = pl.col("prompt_tier").fill_null(0)
    requests = _with_token_values(requests, prices, shortest, shortest).with_columns(
        source=pl.lit("requests"),
        calls="requests",
        unknown_requests=pl.col("requests") * (is_billed & ~pl.col("has_cost")),
    )
    runs = _runs_by_day(_with_token_values(runs, prices, pl.col("shortest_prompt"), PROMPT))
    calls = pl.concat([requests, runs.with_columns(source=pl.lit("runs"))], how="diagonal_relaxed")
    counts = pl.col("requests", "unknown_requests", "failed_usd", "runs", "runs_of_model", "unknown_runs")
    # A log that never gives a feature's cached tokens does not show that there were none.
    reports_cache = pl.col("cache_read_tokens").is_not_null().any().over("source", "feature")
    return calls.with_columns(counts.fill_null(0), pl.col("model").fill_null(NO_MODEL), reports_cache=reports_cache)


def _runs_by_day(runs: pl.DataFrame) -> pl.DataFrame:
    """A run has a row for each of its models or calls, and is counted at the first of them."""
    run, model = pl.col("run_index"), pl.col("model")
    is_new_model = pl.col("is_first") | model.ne_missing(model.shift())  # The rows are in that order.
    runs = runs.with_columns(
        runs="is_first",
        runs_of_model=is_new_model,
        unknown_runs=~pl.col("has_cost") & pl.when(~pl.col("has_cost")).then(run).is_first_distinct(),
        calls=(is_new_model.cum_sum() * 2 + pl.col("has_cost")).is_first_distinct(),
        is_bounded=IS_BOUNDED,
        is_valued=pl.all_horizontal(pl.col(_VALUES).is_not_null()),
    )
    flags = ("has_cost", "has_tokens", "run_has_cost", "is_bounded", "is_valued")
    counts = pl.col("runs", "runs_of_model", "unknown_runs", "calls", "ambiguous_usage").sum().cast(pl.Int64)
    amounts = (*TOKEN_SUMS, *_VALUES, *BOUNDS, "usd", "estimated_usd")
    sums = (pl.when(pl.col(name).count() > 0).then(pl.sum(name)) for name in amounts)
    return runs.group_by("day", "feature", "model", *flags, maintain_order=True).agg(counts, *sums)


def _with_token_values(calls: pl.DataFrame, prices: PriceList, shortest: pl.Expr, longest: pl.Expr) -> pl.DataFrame:
    """What the prompts and the output are worth at known prices, and what the prompts would be with no cache.

    They are unknown where the prices differ between the `shortest` and the `longest` that a row's prompts may be.
    """
    no_cache = dict.fromkeys(("cache_read_tokens", "cache_write_tokens", "cache_write_1h_tokens"), 0)
    places = (calls["has_tokens"] & calls["model"].is_not_null()).arg_true()
    tokens = calls[places].with_columns(pl.col(TOKENS).fill_null(0))
    views = {
        "prompt_value": tokens.with_columns(output_tokens=0),
        "uncached_value": tokens.with_columns(output_tokens=0, input_tokens=PROMPT, **no_cache),
        "output_value": tokens.with_columns(input_tokens=0, **no_cache),
    }
    values = pl.DataFrame({name: token_costs(rows, prices, shortest) for name, rows in views.items()})
    is_sure = (values["prompt_value"] + values["output_value"]).is_close(token_costs(tokens, prices, longest))
    values = values.select(pl.when(is_sure.fill_null(True)).then(pl.all()))
    nothing = calls.select(pl.when(~pl.col("has_tokens")).then(0.0)).to_series()
    return calls.with_columns(nothing.clone().scatter(places, each).alias(each.name) for each in values)
