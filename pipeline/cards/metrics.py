"""The metrics of a card experiment, and each variant's sample of each."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import polars as pl

from pipeline.stats.moments import Floats
from pipeline.stats.small_samples import Intervals, Mean, Proportion, SampleSummary
from reports.models.base import Unit
from reports.models.experiment import FEWEST_CARDS

# The further finished cards per variant that an estimate may ask for. Finer steps would claim more than it knows.
MORE_CARDS = np.array([*range(10), *(step * 10**power for power in range(3) for step in (10, 15, 20, 30, 40, 50, 70))])
# Reasons are an open set, and a board that writes free text there would fill the table with rows.
MOST_FIX_REASONS = 30
_REASON_LABELS = {
    "conflict": "Merge conflict",
    "checks_failed": "Checks failed",
    "changes_requested": "Changes requested",
    "agent_review": "Agent review",
    "unknown": "No reason given",
}
_MEANS = ("fix_rounds", "cost", "output_tokens", "hours_to_merge")

MeansByMetric = dict[str, dict[str, Mean]]  # by metric, then variant


@dataclass(frozen=True)
class CardMetricDefinition:
    label: str
    definition: str
    unit: Unit
    better: Literal["higher", "lower"] = "lower"
    part_of: str | None = None


DEFINITIONS = {
    "merge_rate": CardMetricDefinition(
        "Merge rate", "The share of finished cards that were merged.", "share", "higher"
    ),
    "cost": CardMetricDefinition("Cost per merged card", "What all of a merged card’s runs cost together.", "usd"),
    "stop_rate": CardMetricDefinition(
        "Stop rate",
        "Of the runs with an outcome, the share that were blocked, failed, gave up or had no result.",
        "share",
    ),
    "fix_rounds": CardMetricDefinition(
        "Fix rounds per merged card", "How often a merged card was sent back.", "number"
    ),
    "output_tokens": CardMetricDefinition(
        "Output tokens per merged card", "What all of a merged card’s runs wrote.", "tokens"
    ),
    "hours_to_merge": CardMetricDefinition(
        "Hours from open to merge", "From a card’s first opened pull request to its last merged one.", "hours"
    ),
}


@dataclass(frozen=True)
class Measurement:
    """One variant's sample of one metric."""

    sample: SampleSummary
    n: int  # the cards behind it
    finished: int  # the variant's finished cards, of which those are a part

    @cached_property
    def growth(self) -> Floats:
        return np.asarray(1 + MORE_CARDS / max(self.finished, 1))

    @cached_property
    def projected(self) -> Intervals:
        """Holds the range now, and after each of `MORE_CARDS` if today's figures hold. Too few cards give none."""
        return self.sample.intervals(self.growth).known_where(self.n * self.growth >= FEWEST_CARDS - 1e-9)


def definitions_of(means: MeansByMetric) -> dict[str, CardMetricDefinition]:
    """Returns the rows of one experiment's table, in order."""
    rows = {}
    for key, definition in DEFINITIONS.items():
        rows[key] = definition
        if key == "fix_rounds":
            rows |= {part: _reason_definition(part) for part in sorted(means) if part.startswith("fix_rounds.")}
    return rows


def share_of_cards(some: int, cards: int) -> Measurement:
    return Measurement(Proportion(some, cards), cards, cards)


def measure(key: str, totals: dict[str, int], mean: Mean) -> Measurement:
    finished = totals["finished"]
    if key == "merge_rate":
        return share_of_cards(totals["merged"], finished)
    if key == "stop_rate":
        return Measurement(Proportion(totals["stops"], totals["outcomes"]), finished, finished)
    return Measurement(mean, mean.n, finished)


def means_per_experiment(facts: pl.DataFrame, events: pl.DataFrame) -> dict[str, MeansByMetric]:
    merged = facts.lazy().filter("kept", "merged").rename({"cost_usd": "cost"})
    plain = [merged.select("experiment", "variant", metric=pl.lit(key), value=pl.col(key)) for key in _MEANS]
    return means_of(pl.concat([*plain, _fix_rounds_by_reason(merged, events)], how="vertical_relaxed"))


def means_of(values: pl.LazyFrame) -> dict[str, MeansByMetric]:
    """Summarises rows of experiment, variant, metric and value, by experiment."""
    value = pl.col("value")
    summaries = (
        values.drop_nulls("value")
        .collect()
        .sort("value")  # once collected, or the sort is planned away and the last digits follow the order of the joins
        .group_by("experiment", "variant", "metric")
        .agg(
            n=pl.len(),
            mean=value.mean(),
            # Sums of equal costs can differ in their last digits, which is no spread.
            deviation=pl.when(value.min() < value.max() * (1 - 1e-12)).then(value.std()).otherwise(0.0),
            skew=value.skew(bias=False).fill_nan(0).fill_null(0),
        )
    )
    means: dict[str, MeansByMetric] = defaultdict(lambda: defaultdict(dict))
    for experiment, variant, metric, n, mean, deviation, skew in summaries.iter_rows():
        means[experiment][metric][variant] = Mean(n, mean, deviation, skew, of_counts=metric.startswith("fix_rounds"))
    return means


def _fix_rounds_by_reason(merged: pl.LazyFrame, events: pl.DataFrame) -> pl.LazyFrame:
    """Returns each merged card's count of each reason that its experiment has seen, zeros included."""
    cards = merged.select("experiment", "variant", "card_id")
    counts = (
        events.lazy()
        .filter(pl.col("kind") == "fix_requested")
        .group_by("card_id", metric="fix_rounds." + pl.col("reason").fill_null("unknown"))
        .len("value")
    )
    seen = (
        cards.join(counts, on="card_id")
        .group_by("experiment", "metric")
        .agg(pl.col("value").sum())
        .sort("value", "metric", descending=[True, False])
        .group_by("experiment")
        .head(MOST_FIX_REASONS)
    )
    return (
        cards.join(seen.drop("value"), on="experiment")
        .join(counts, on=["card_id", "metric"], how="left")
        .select("experiment", "variant", "metric", pl.col("value").fill_null(0))
    )


def _reason_definition(key: str) -> CardMetricDefinition:
    reason = key.removeprefix("fix_rounds.")
    label = _REASON_LABELS.get(reason) or reason.replace("_", " ").capitalize()
    return CardMetricDefinition(
        label, "Fix rounds per merged card that had this reason.", "number", part_of="fix_rounds"
    )
