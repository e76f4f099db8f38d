"""The variants of each experiment, and their totals."""

import polars as pl

from pipeline.cards.board import BoardTables

VARIANT = ["experiment", "variant"]


def variant_totals(tables: BoardTables, facts: pl.DataFrame) -> pl.DataFrame:
    """Returns a row per experiment and variant, in name order."""
    runs = tables.runs.lazy().drop_nulls(VARIANT)
    weights = (
        tables.routing.lazy()
        .filter(pl.col("time") == pl.col("time").max().over("feature"))
        .select("variant", "weight", experiment="feature")
    )
    models = runs.drop_nulls("model").sort("time", "run_id").group_by(VARIANT).agg(pl.col("model").last())
    left_out = facts.lazy().group_by(VARIANT).agg(left_out=(~pl.col("kept")).sum())
    handed_over = (
        facts.lazy()
        .filter(pl.col("switched_variant") | pl.col("mixed_variants"))
        .group_by("experiment", variant=pl.coalesce("switched_from", "pin", "variant"))
        .len("handed_over")
    )
    return (
        pl.concat([each.select(VARIANT) for each in (runs, tables.pins.lazy(), weights)])
        .unique()
        .join(weights, on=VARIANT, how="left")
        .join(models, on=VARIANT, how="left")
        .join(left_out, on=VARIANT, how="left")
        .join(handed_over, on=VARIANT, how="left")
        .join(_kept_totals(facts), on=VARIANT, how="left")
        .join(_unfinished(facts), on=VARIANT, how="left")
        .with_columns(pl.selectors.integer().fill_null(0), pl.col("estimated_usd").fill_null(0))
        .sort(VARIANT)
        .collect()
    )


def _kept_totals(facts: pl.DataFrame) -> pl.LazyFrame:
    cost, merged, finished = pl.col("cost_usd"), pl.col("merged"), pl.col("finished")
    failed = finished & ~merged
    # An unknown cost is not zero: each such card stands in at the mean of the merged, or of the failed, cards.
    wasted = pl.when(failed.any()).then(pl.when(failed).then(cost).mean() * failed.sum()).otherwise(0.0)
    return (
        facts.lazy()
        .filter("kept")
        .group_by(VARIANT)
        .agg(
            pl.col("finished", "merged", "runs", "stops", "outcomes").sum(),
            cards=pl.len(),
            cost_usd=pl.when(cost.is_not_null().any()).then(cost.sum()),
            estimated_usd=pl.col("estimated_usd").filter(cost.is_not_null()).sum(),
            cards_without_cost=(finished & cost.is_null()).sum(),
            spend_per_merge=pl.when(merged).then(cost).mean() + wasted / merged.sum(),
            first_run=pl.col("first_run").min(),
            last_start=pl.col("first_run").max(),
        )
    )


def _unfinished(facts: pl.DataFrame) -> pl.LazyFrame:
    return (
        facts.lazy()
        .filter("kept", ~pl.col("finished"))
        .group_by(*VARIANT, pl.col("column").fill_null(""))
        .len("count")
        .sort("column")
        .group_by(VARIANT)
        .agg(unfinished=pl.struct("column", "count"))
    )
