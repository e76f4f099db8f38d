"""One day's requests as the small tables that Spend is built from. Days are put together by concatenating them."""

import numpy as np
import polars as pl

from pipeline.costs.groups import Indices, added_up, group_rows, without_gaps
from pipeline.costs.prices import PRICE_COLUMNS
from pipeline.stats.moments import sums_by_group
from pipeline.tables import TOKENS

SPEND_COLUMNS = ("time", "feature", "node", "status", "purpose", "latency_ms", "cost_usd", "run_key", *PRICE_COLUMNS)
TOKEN_SUMS = (*TOKENS, "cache_write_1h_tokens")
LATENCY_BINS_PER_E = 20  # a bin is 5% wide
SUCCEEDED = pl.col("status").fill_null("ok") == "ok"  # a request with no status was answered
FROM_USERS = pl.col("purpose").is_null()

_NAMES = ("feature", "node", "model", "provider", "service_tier", "purpose", "status")
_HOUR = 3_600_000_000
_DEAREST = 1e100  # an absurd cost must not overflow when it is squared
_HOURS = 26  # a day on which the clocks go back is longer than 24
_LATENCY_BINS = 24 * LATENCY_BINS_PER_E  # up to about a year

SCHEMAS = {
    "spend_totals": pl.Schema(
        {"day": pl.Int64()}
        | dict.fromkeys(_NAMES, pl.String())
        | dict.fromkeys(("has_cost", "has_tokens"), pl.Boolean())
        | {"prompt_tier": pl.Int64(), "requests": pl.Int64()}
        | dict.fromkeys(("usd", "usd_squared", "estimated_usd", "failed_usd", *TOKEN_SUMS), pl.Float64())
    ),
    "spend_hours": pl.Schema(
        {"day": pl.Int64(), "hour": pl.Int64()}
        | dict.fromkeys(("feature", "purpose", "status"), pl.String())
        | {"has_cost": pl.Boolean(), "requests": pl.Int64(), "usd": pl.Float64(), "usd_squared": pl.Float64()}
    ),
    "spend_latencies": pl.Schema(
        {"day": pl.Int64()}
        | dict.fromkeys(("feature", "node", "model"), pl.String())
        | {"bins": pl.List(pl.UInt16), "counts": pl.List(pl.UInt32)}
    ),
    "spend_span": pl.Schema(dict.fromkeys(("day", "first", "last"), pl.Int64())),
    "spend_runs": pl.Schema({"day": pl.Int64(), "run_key": pl.UInt64(), "has_cost": pl.Boolean()}),
}


def daily_spend(rows: pl.DataFrame, day_start: int, with_runs: bool) -> dict[str, pl.DataFrame]:
    """From a day's merged and priced requests. Times are microseconds, and each table's `day` is `day_start`.

    spend_totals     requests, dollars and tokens, by names, `prompt_tier`, and whether the cost and tokens are known
    spend_hours      requests and dollars by feature and hour, to compare a day in progress with like hours
    spend_latencies  histograms of the latency of users' successful requests
    spend_span       the times of the first and the last request
    spend_runs       the runs that had requests, if the project also has a table of runs
    """
    if rows.is_empty():
        return {name: schema.to_frame() for name, schema in SCHEMAS.items()}
    has_tokens = pl.any_horizontal(pl.col(TOKENS) > 0).fill_null(False)
    keys = rows.select(
        pl.col(_NAMES).cast(pl.Categorical),
        pl.col("prompt_tier").cast(pl.String).cast(pl.Categorical),
        has_cost=pl.col("cost_usd").is_not_null(),
        has_tokens=has_tokens,
    )
    group, groups = group_rows(keys)
    groups = groups.cast({pl.Categorical: pl.String}).with_row_index("group")
    time = rows["time"].to_physical().to_numpy()
    hours = _by_hour(rows["cost_usd"], group, groups, (time - day_start) // _HOUR)
    amounts = pl.col("requests", "usd", "usd_squared").sum()
    tables = {
        "spend_totals": _totals(rows, group, groups.hstack(_summed(hours, ["group"], amounts)[:, 1:])),
        "spend_hours": _summed(hours, ["hour", "feature", "purpose", "status", "has_cost"], amounts),
        "spend_latencies": _latencies(rows["latency_ms"], group, groups),
        "spend_span": pl.DataFrame({"first": [time.min()], "last": [time.max()]}),
        "spend_runs": _runs(rows) if with_runs else SCHEMAS["spend_runs"].to_frame(),
    }
    return {
        name: table.with_columns(day=pl.lit(day_start))[SCHEMAS[name].names()].cast(SCHEMAS[name])
        for name, table in tables.items()
    }


def _summed(table: pl.DataFrame, by: list[str], amounts: pl.Expr) -> pl.DataFrame:
    return table.group_by(by, maintain_order=True).agg(amounts)


def _by_hour(cost: pl.Series, group: Indices, groups: pl.DataFrame, hour: Indices) -> pl.DataFrame:
    cell, cells = without_gaps(group * _HOURS + hour.clip(0, _HOURS - 1), len(groups) * _HOURS)
    usd = cost.fill_null(0.0).to_numpy()
    return groups[cells // _HOURS].with_columns(
        hour=cells % _HOURS,
        requests=np.bincount(cell),
        usd=sums_by_group(usd, cell, len(cells)),
        usd_squared=sums_by_group(usd.clip(None, _DEAREST) ** 2, cell, len(cells)),
    )


def _totals(rows: pl.DataFrame, group: Indices, groups: pl.DataFrame) -> pl.DataFrame:
    sizes = groups["requests"].to_numpy()

    def total(name: str) -> pl.Series:
        """Unknown for a group in which no request has a value."""
        if name not in rows.columns or rows[name].null_count() == len(rows):
            return pl.Series(name, np.full(len(groups), np.nan), nan_to_null=True)
        values = rows[name]
        sums = added_up(values.fill_null(0), group, sizes) if values.max() else 0.0
        return pl.Series(name, np.where(added_up(values.is_not_null(), group, sizes), sums, np.nan), nan_to_null=True)

    totals = groups.with_columns(map(total, ("estimated_usd", "failed_usd", *TOKEN_SUMS)))
    # `failed_usd` comes only with requests of several attempts. All that a failed request cost was spent on failures.
    failed = pl.when(SUCCEEDED).then(pl.col("failed_usd").fill_null(0)).otherwise("usd")
    known = pl.col("has_cost")
    return totals.with_columns(estimated_usd=pl.col("estimated_usd").fill_null(0) * known, failed_usd=failed * known)


def _latencies(latency: pl.Series, group: Indices, groups: pl.DataFrame) -> pl.DataFrame:
    """Bin `n` starts at exp(n / LATENCY_BINS_PER_E) ms. A failure is often quick, so only successes count."""
    if latency.has_nulls():
        group, latency = group[latency.is_not_null().to_numpy()], latency.drop_nulls()
    scaled = np.log(latency.cast(pl.Float32).to_numpy().clip(1, None)) * LATENCY_BINS_PER_E
    bins = scaled.clip(None, _LATENCY_BINS - 1).astype(np.intp)
    cell, cells = without_gaps(group * _LATENCY_BINS + bins, len(groups) * _LATENCY_BINS)
    counted = groups[cells // _LATENCY_BINS].with_columns(bins=cells % _LATENCY_BINS, counts=np.bincount(cell))
    by = ["feature", "node", "model"]
    served = counted.filter(FROM_USERS, SUCCEEDED)
    merged = served.group_by(*by, "bins").agg(pl.sum("counts")).sort(*by, "bins")
    return merged.group_by(by, maintain_order=True).agg("bins", "counts")


def _runs(rows: pl.DataFrame) -> pl.DataFrame:
    runs = rows.select("run_key", has_cost=pl.col("cost_usd").is_not_null()).drop_nulls("run_key")
    return runs.group_by("run_key").agg(pl.col("has_cost").any()).sort("run_key")
