"""Sums of the table of calls."""

from typing import Any

import polars as pl

from pipeline.costs.prices import PROMPT
from pipeline.costs.totals import IS_BOUNDED


def _over(part: pl.Expr, whole: pl.Expr) -> pl.Expr:
    return pl.when(whole > 0).then(part / whole)


def _runs(where: pl.Expr) -> pl.Expr:
    """A run has a row for each of its models or calls."""
    return pl.col("run_index").filter(where).drop_nulls().n_unique()


_IS_REQUEST = pl.col("source") == "requests"
_UNKNOWN_RUNS = _runs(~pl.col("has_cost"))
# With no calls, or only failures that used no tokens, nothing was spent. Otherwise some cost must be known.
USD = pl.when(pl.col("has_cost").any() | (pl.sum("unknown_requests") + _UNKNOWN_RUNS == 0)).then(pl.sum("usd"))
UNKNOWN_SHARE = (pl.sum("unknown_requests") + _UNKNOWN_RUNS) / (pl.sum("requests") + _runs(~_IS_REQUEST))
# Runs that have only bounds are the largest, so the others alone would give too low a mean.
_COST_PER_RUN = _over((pl.col("usd") * pl.col("run_has_cost")).sum(), _runs(pl.col("run_has_cost")))
_TOTALS = {
    "usd": USD,
    **{name: pl.sum(name) for name in ("estimated_usd", "requests", "unknown_requests")},
    "runs": _runs(~_IS_REQUEST),
    "unknown_runs": _UNKNOWN_RUNS,
    "cost_per_request": _over((pl.col("usd") * _IS_REQUEST).sum(), (pl.col("requests") * pl.col("has_cost")).sum()),
    "cost_per_run": pl.when(~IS_BOUNDED.any()).then(_COST_PER_RUN),
    "cache_hit_rate": _over(pl.sum("cache_read_tokens"), (PROMPT * pl.col("reports_cache")).sum()),
}


def totals_of(calls: pl.DataFrame) -> dict[str, Any]:
    """The fields of `SpendTotals`."""
    return calls.select(**_TOTALS).row(0, named=True)


def totals_by(calls: pl.DataFrame, *keys: str) -> dict[tuple[str, ...], dict[str, Any]]:
    rows = calls.group_by(keys, maintain_order=True).agg(**_TOTALS).to_dicts()
    return {tuple(row.pop(key) for key in keys): row for row in rows}


def unknown_share(totals: dict[str, Any], table: str) -> float:
    """The share of the requests, or of the runs, that have no cost."""
    return float(totals[f"unknown_{table}"] / (totals[table] or 1))
