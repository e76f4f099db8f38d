"""Costs from tokens, for rows that bring no cost of their own."""

from datetime import UTC, datetime

import polars as pl

from pipeline.config.project import Project
from pipeline.store.dtypes import TIME
from pipeline.tables import TOKENS


def price_list(project: Project) -> pl.DataFrame:
    """A row per model and price, oldest first, with dollars per token of each kind."""
    beginning = datetime(1, 1, 2, tzinfo=UTC)
    rows = [
        (model, project.instant(p.since) if p.since else beginning, p.input, p.output, p.cache_read, p.cache_write)
        for model, history in project.prices.items()
        for p in history
    ]
    schema = {"model": pl.String(), "since": TIME} | {f"per_{kind}": pl.Float64() for kind in TOKENS}
    prices = pl.DataFrame(rows, schema, orient="row")
    return prices.with_columns(pl.col(pl.Float64) / 1e6).sort("since", maintain_order=True)


def with_prices(rows: pl.DataFrame, prices: pl.DataFrame) -> pl.DataFrame:
    """Fill the empty `cost_usd` of rows that have `time`, `model` and the token columns.

    A cost stays unknown when a row lacks input or output tokens that have a price, or has tokens that have none.
    """
    if prices.is_empty() or not rows["cost_usd"].has_nulls():
        return rows
    unpriced = rows.with_row_index("row").filter(pl.col("cost_usd").is_null())
    priced = (
        unpriced.select("row", "time", pl.col("model").cast(pl.String), *TOKENS)
        .drop_nulls("time")
        .sort("time")
        .join_asof(prices, left_on="time", right_on="since", by="model", check_sortedness=False)
        .filter(pl.col("since").is_not_null() & pl.any_horizontal(pl.col(TOKENS).is_not_null()))
        .select("row", cost=pl.sum_horizontal(map(_dollars, TOKENS), ignore_nulls=False))
        .sort("row")
    )
    return rows.with_columns(rows["cost_usd"].clone().scatter(priced["row"], priced["cost"]))


def _dollars(kind: str) -> pl.Expr:
    tokens, price = pl.col(kind), pl.col(f"per_{kind}")
    # Most logs leave the cache columns out when nothing was cached.
    may_be_absent = pl.lit(kind.startswith("cache")) | (price.fill_null(0) == 0)
    return pl.when((tokens == 0) | (tokens.is_null() & may_be_absent)).then(0.0).otherwise(tokens * price)
