"""The attempts at a request as one row."""

import polars as pl

from pipeline.store.repeats import REQUEST
from pipeline.tables import NUMBER, TEXT, USAGE

NEEDED = ("time", "attempt", "status", "retries", "latency_ms")
FAILED_USD = "failed_usd"  # what the attempts that did not succeed cost
_OF_THE_ANSWER = ("status", "model", "provider", "service_tier")


def merge_attempts(rows: pl.DataFrame) -> pl.DataFrame:
    """A request is its first attempt, with the last one's answer, the time that all took and what all spent.

    Rows that have no number under `REQUEST` stay as they are.
    """
    time, failed = pl.col("time").dt.epoch("us"), (pl.col("status") != "ok").fill_null(False)
    latency = (time.last() - time.first()) / 1000 + pl.col("latency_ms").last()
    merged = {
        "latency_ms": pl.when(latency >= 0).then(latency),
        "retries": pl.col("retries").sum() + pl.len() - 1,
    }
    for name in rows.columns:
        column = pl.col(name)
        if name in USAGE:  # a failure with no figure spent nothing, but a success with none leaves the sum unknown
            merged[name] = pl.when(column.is_not_null().any() & (column.is_not_null() | failed).all()).then(
                column.sum()
            )
        elif name == FAILED_USD and "cost_usd" in rows.columns:
            merged[name] = pl.col("cost_usd").filter(failed).sum()
        elif name == "estimated_usd":
            merged[name] = column.sum()
        elif name in _OF_THE_ANSWER or name.startswith((NUMBER, TEXT)):
            merged[name] = column.last(ignore_nulls=name != "status")
        elif name != REQUEST:
            merged.setdefault(name, column.first(ignore_nulls=True))
    alone, retried = rows.lazy().filter(pl.col(REQUEST).is_null()), rows.lazy().filter(pl.col(REQUEST).is_not_null())
    requests = retried.sort(REQUEST, "attempt").group_by(REQUEST, maintain_order=True).agg(**merged)
    return pl.concat([alone, requests.select(rows.columns).cast(rows.schema)]).collect(engine="in-memory")
