"""Retries and fallbacks that a tool logs as calls of their own."""

import polars as pl

from pipeline.store.linking.columns import CHAIN, PLACE, end, start, stored_as
from pipeline.tables import Table

_LONGEST_PAUSE_MS = 120_000  # between a failure and its retry. LiteLLM waits for up to a minute.
_OVERLAP_MS = 5  # some libraries cut the start to a whole millisecond


def numbered(rows: pl.DataFrame, _: Table) -> pl.DataFrame:
    """A call that begins soon after one of its chain has failed is the next attempt at that request.

    The request has the variant that was asked for first, and the id of its last attempt, which is what scores name.
    """
    concerned = pl.col(CHAIN).is_in(rows.filter(pl.col("status") != "ok")[CHAIN].implode())
    ids = stored_as("request_id", rows)
    tried = rows.filter(concerned).sort(CHAIN, "time", *ids, PLACE)
    if tried.is_empty():
        return rows
    is_copy = pl.all_horizontal(pl.col(name).eq_missing(pl.col(name).shift()) for name in (CHAIN, "time", *ids))
    pause = start() - end().shift()
    is_retry = (pl.col(CHAIN) == pl.col(CHAIN).shift()) & (pl.col("status").shift() != "ok")
    is_retry &= pause.is_between(-_OVERLAP_MS, _LONGEST_PAUSE_MS)
    tried = tried.with_columns(is_new=~is_copy, request=(~(is_copy | is_retry.fill_null(False))).cum_sum())
    tried = tried.with_columns(
        pl.col("is_new").cum_sum().over("request").cast(pl.Int64).alias("attempt"),
        pl.col("variant").first().over("request"),
        *(pl.col(name).last().over("request") for name in ids),
    )
    return pl.concat([rows.filter(~concerned), tried.select(rows.columns)])
