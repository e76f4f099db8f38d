"""Sums of the table of calls."""

from typing import Any

import polars as pl

from pipeline.costs.prices import PROMPT
from pipeline.costs.totals import IS_BOUNDED


def _over(part: pl.Expr, whole: pl.Expr) -> pl.Expr:
    return pl.when(whole > 0).then(part / whole)


_IS_REQUEST = pl.col("source") == "requests"
_UNKNOWN = pl.sum("unknown_requests") + pl.sum("unknown_runs")
# With no calls, or only failures that used no tokens, nothing was spent. Otherwise some cost must be known.
USD = pl.when(pl.col("has_cost").any() | (_UNKNOWN == 0)).then(pl.sum("usd"))
UNKNOWN_SHARE = _UNKNOWN / (pl.sum("requests") + pl.sum("runs"))
# Runs that have only bounds are the largest, so the others alone would give too low a mean.
_COST_PER_RUN = _over(*((pl.col(name) * pl.col("run_has_cost")).sum() for name in ("usd", "runs")))
_TOTALS = {
    "usd": USD,
    **{name: pl.sum(name) for name in ("estimated_usd", "requests", "unknown_requests", "runs", "unknown_runs")},
    "cost_per_request": _over((pl.col("usd") * _IS_REQUEST).sum(), (pl.col("requests") * pl.col("has_cost")).sum()),
    "cost_per_run": pl.when(~IS_BOUNDED.any()).then(_COST_PER_RUN),
    "cache_hit_rate": _over(pl.sum("cache_read_tokens"), (PROMPT * pl.col("reports_cache")).sum()),
}


def totals_of(calls: pl.DataFrame) -> dict[str, Any]:
    """The fields of `SpendTotals`."""
    return calls.select(**_TOTALS).row(0, named=True)


def totals_by(calls: pl.DataFrame, *keys: str) -> dict[tuple[str, ...], dict[str, Any]]:
    if calls.is_empty():
        return {}
    if "model" in keys:  # A run counts for each of its models.
        unknown = pl.when(~_IS_REQUEST, ~pl.col("has_cost")).then("calls").otherwise(0)
        calls = calls.with_columns(runs="runs_of_model", unknown_runs=unknown)
    rows = calls.group_by(keys, maintain_order=True).agg(**_TOTALS).to_dicts()
    return {tuple(row.pop(key) for key in keys): row for row in rows}


def unknown_share(totals: dict[str, Any], table: str) -> float:
    """The share of the requests, or of the runs, that have no cost."""
    return float(totals[f"unknown_{table}"] / (totals[table] or 1))
