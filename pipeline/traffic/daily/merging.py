"""Rows that share an id: redelivered rows count once, and the attempts at a request are one request."""

from collections.abc import Callable

import polars as pl

from pipeline.tables import TOKENS
from pipeline.traffic.arrays import NO_KEY, Array, may_repeat

Merge = Callable[[pl.DataFrame], pl.DataFrame]


def merge_events(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.sort("order").unique("event_key", keep="last", maintain_order=True)


def merge_attempts(rows: pl.DataFrame) -> pl.DataFrame:
    """A request is its first attempt, with the last one's status, the time that all took and what all spent."""
    attempts = rows.sort("order").unique(["request_key", "attempt"], keep="last").sort("request_key", "attempt")
    time, succeeded = pl.col("time").dt.epoch("us"), pl.col("status") == "ok"
    latency = (time.last() - time.first()) / 1000 + pl.col("latency_ms").last()
    spent = [pl.col(name) for name in ("cost_usd", "estimated_usd", *TOKENS) if name in rows.columns]
    known = [each.is_not_null().any() & ~(each.is_null() & succeeded).any() for each in spent]
    merged = [
        pl.col("status").last(),
        pl.when(latency >= 0).then(latency).alias("latency_ms"),
        *(pl.when(is_known).then(each.sum()) for each, is_known in zip(spent, known, strict=True)),
    ]
    firsts = pl.exclude("request_key", *(each.meta.output_name() for each in merged)).first()
    return attempts.group_by("request_key", maintain_order=True).agg(firsts, *merged).select(rows.columns)


def merged_day(
    rows: pl.DataFrame, key: str, merge: Merge, crossing: Array, from_crossing: pl.DataFrame
) -> pl.DataFrame:
    """One row per id. Ids that also occur on another day were merged beforehand, and `from_crossing` is our share."""
    keys = rows[key].fill_null(NO_KEY).to_numpy()
    is_repeated = pl.Series(may_repeat(keys, crossing) & (keys != NO_KEY))
    if not is_repeated.any():
        return rows
    ours = merge(rows.filter(is_repeated).filter(~has_key(key, crossing)))
    return pl.concat([rows.filter(~is_repeated), ours, from_crossing], how="diagonal_relaxed")


def has_key(column: str, keys: Array) -> pl.Expr:
    return pl.col(column).is_in(pl.Series(keys, dtype=pl.UInt64).implode()).fill_null(False)
