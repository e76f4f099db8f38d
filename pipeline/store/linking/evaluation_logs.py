"""Inspect's logs, of which several may be about one task."""

import polars as pl

from pipeline.store.linking.columns import ARGUMENTS, CREATED, FINISHED, LOG, SETTINGS, TASK
from pipeline.tables import Table


def latest(rows: pl.DataFrame, table: Table) -> pl.DataFrame:
    """Without the logs that were retried, since a retry repeats their samples and their usage."""
    recency = pl.col(CREATED) * 2 + pl.col(FINISHED)
    rows = rows.filter(pl.col(FINISHED) | (recency == recency.max().over(TASK)))
    return _trials(rows) if table.name == "trials" else rows


def _trials(rows: pl.DataFrame) -> pl.DataFrame:
    """Logs that were made alike give further attempts. Those that were not must never be pooled."""
    rows = rows.with_columns(_told_apart("evaluation", ARGUMENTS, ["evaluation"]))
    rows = rows.with_columns(_told_apart("variant", SETTINGS, ["evaluation", "variant"]))
    attempt = pl.struct(CREATED, LOG, "attempt").rank("dense").over("evaluation", "variant", "task_id")
    return rows.with_columns(attempt=attempt.cast(pl.Int64))


def _told_apart(name: str, detail: str, among: list[str]) -> pl.Expr:
    is_needed = (pl.col(detail).n_unique().over(among) > 1) & pl.col(detail).is_not_null()
    longer = pl.format("{} ({})", pl.col(name).cast(pl.String), detail).cast(pl.Categorical)
    return pl.when(is_needed).then(longer).otherwise(name).alias(name)
