"""What is known of each card of each experiment."""

from datetime import datetime

import polars as pl

from pipeline.cards.board import BoardTables
from pipeline.cards.statuses import NEVER_STARTED, OUTCOMES, STOPS
from pipeline.config.project import Project
from pipeline.costs.totals import IS_BOUNDED, bounds_of_sum
from pipeline.costs.usage import TOTALLED, known_sum, usage_per_run
from pipeline.store.dtypes import TIME
from reports.models.experiment import LEFT_OUT_LABELS

CARD = ["experiment", "card_id"]


def card_facts(project: Project, tables: BoardTables) -> pl.DataFrame:
    """Returns a row per experiment and card, with a flag per reason to leave it out, in the order of the cards list."""
    pins = tables.pins.lazy().select(*CARD, pin="variant")
    earlier = tables.runs.lazy().filter(pl.col("experiment").is_null()).drop_nulls("card_id")
    earlier = earlier.group_by("card_id", run_column="column").agg(earlier_run=pl.col("time").min())
    return (
        _over_runs(project, tables)
        .join(pins, on=CARD, how="full", coalesce=True)
        .join(earlier, on=["card_id", "run_column"], how="left", nulls_equal=True)
        .join(tables.cards.lazy().with_columns(listed=True), on="card_id", how="left")
        .join(_over_events(tables.card_events), on="card_id", how="left")
        .with_columns(
            pl.col("runs", "stops", "outcomes", "fix_rounds", "estimated_usd").fill_null(0),
            pl.col("merged", "listed").fill_null(False),
            variant=pl.coalesce("variant", "pin"),
            **{name: rule.fill_null(False) for name, rule in _left_out(_history_start(project, tables)).items()},
        )
        .with_columns(
            kept=~pl.any_horizontal(*LEFT_OUT_LABELS),
            finished=pl.col("merged") | pl.col("column").is_in(project.board.terminal_columns).fill_null(False),
        )
        # The cards whose cost has only bounds are the dearest, so the others alone would flatter their variant.
        .with_columns(
            card_usd="cost_usd",
            cost_usd=pl.when(
                ~(IS_BOUNDED & pl.col("kept") & pl.col("finished")).any().over("experiment", "variant")
            ).then("cost_usd"),
        )
        .sort("last_run", "card_id", "experiment", descending=[True, False, False], nulls_last=True)
        .collect()
    )


def _left_out(history_start: datetime | None) -> dict[str, pl.Expr]:
    has_run = pl.col("runs").is_not_null()
    return {
        "switched_variant": pl.col("switched_from").is_not_null(),
        "mixed_variants": (pl.col("run_variants") > 1) | (pl.col("variant") != pl.col("pin")),
        "before_test": pl.col("earlier_run") < pl.col("first_run"),
        "before_history": has_run if history_start is None else pl.col("first_run") < pl.lit(history_start, TIME),
        "no_run": ~has_run,
        "no_variant": pl.col("variant").is_null() & pl.col("pin").is_null(),
    }


def _history_start(project: Project, tables: BoardTables) -> datetime | None:
    if tables.first_event and project.board.history_start:
        return project.instant(project.board.history_start)
    return tables.first_event


def _over_runs(project: Project, tables: BoardTables) -> pl.LazyFrame:
    usage = usage_per_run(project, tables.runs, tables.usage).drop("run_id")
    started = pl.col("started").fill_null(~pl.col("status").is_in(NEVER_STARTED).fill_null(False))
    return (
        tables.runs.lazy()
        .with_row_index("run_index")
        .drop_nulls(CARD)
        .drop(TOTALLED)
        .join(usage, on="run_index", how="left")
        .with_columns(counts=started | pl.col("has_usage").is_not_null())
        .sort("time", "run_id")
        .group_by(CARD)
        .agg(
            *(known_sum(name, among=pl.col("counts")) for name in TOTALLED),
            *bounds_of_sum(),
            estimated_usd=pl.col("estimated_usd").sum(),
            ambiguous_run=pl.col("run_id").filter("ambiguous_usage").first(),
            variant=pl.col("variant").drop_nulls().first(),
            run_variants=pl.col("variant").drop_nulls().n_unique(),
            switched_from=pl.col("switched_from").drop_nulls().first(),
            run_column=pl.col("column").first(),
            first_run=pl.col("time").first(),
            last_run=pl.col("time").last(),
            runs=pl.len(),
            stops=pl.col("status").is_in(STOPS).sum(),
            outcomes=pl.col("status").is_in(OUTCOMES).sum(),
        )
    )


def _over_events(events: pl.DataFrame) -> pl.LazyFrame:
    kind = pl.col("kind")
    hours = (pl.col("pr_merged") - pl.col("pr_opened")).dt.total_microseconds() / 3.6e9
    return (
        events.lazy()
        .group_by("card_id")
        .agg(
            merged=((kind == "moved") & (pl.col("reason") == "merged")).any(),
            fix_rounds=(kind == "fix_requested").sum(),
            pr_opened=pl.when(kind == "pr_opened").then("time").min(),
            pr_merged=pl.when(kind == "pr_merged").then("time").max(),
            last_event=pl.col("time").max(),
        )
        .with_columns(hours_to_merge=pl.when(hours >= 0).then(hours))
    )
