"""Ways in which an experiment's data could mislead a reader who looks only at the figures."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from pipeline.cards.board import BoardTables
from pipeline.cards.metrics import MOST_FIX_REASONS
from pipeline.costs.totals import bounds_of_sum, bounds_warning
from pipeline.stats.small_samples import Proportion
from reports.formats import count, listed
from reports.models.experiment import FEWEST_CARDS, CardVariant, ExperimentReport

MOST_PAIRED_VARIANTS = 16
_NOTABLE_SHARE = 0.1


def warnings_of(
    report: ExperimentReport, tables: BoardTables, facts: pl.DataFrame, totals: list[dict[str, Any]]
) -> list[str]:
    return [
        *_missing_history(report, tables, facts),
        *_parked_failures(report),
        *_shared_run_ids(facts),
        *_unknown_costs(report, facts),
        *_uneven_exclusion(report),
        *_taking_turns(totals),
        *_limits(report),
    ]


def uneven_left_out(variants: dict[str, CardVariant]) -> tuple[str, str] | None:
    """Returns a variant that lost a clearly larger share of its cards than another, and that other."""
    shares = {name: Proportion(each.left_out, each.cards + each.left_out).range() for name, each in variants.items()}
    ranges = {name: ends for name, ends in shares.items() if ends is not None}
    if not ranges:
        return None
    most, least = max(ranges, key=lambda name: ranges[name][0]), min(ranges, key=lambda name: ranges[name][1])
    return (most, least) if ranges[most][0] > ranges[least][1] else None


def _missing_history(report: ExperimentReport, tables: BoardTables, facts: pl.DataFrame) -> Iterator[str]:
    if report.left_out.before_history and tables.first_event is None:
        yield "There are no card events, so nothing shows which cards merged. Add a `card_events` source."
    elif report.left_out.before_history and not report.compared:
        yield (
            "The runs are earlier than the first card event. If the card history is complete from an earlier day, "
            "name that day in `board.history_start`."
        )
    if unlisted := int((facts["kept"] & ~facts["listed"] & ~facts["merged"]).sum()):
        yield (
            f"The `cards` table lacks {count(unlisted, 'card')} that did not merge. Such a card never counts as "
            "finished, so the merge rates may be too high."
        )


def _parked_failures(report: ExperimentReport) -> Iterator[str]:
    cards, finished, merged = (
        sum(getattr(each, name) for each in report.variants.values()) for name in ("cards", "finished", "merged")
    )
    if merged == finished >= 4 * FEWEST_CARDS and cards - finished > _NOTABLE_SHARE * cards:
        yield (
            f"Every finished card merged, and {cards - finished:,} are unfinished. If failed cards end in a column of "
            "their own, add it to `board.terminal_columns`, or the merge rates are too high."
        )


def _shared_run_ids(facts: pl.DataFrame) -> Iterator[str]:
    if shared := facts["ambiguous_run"].drop_nulls().to_list():
        yield (
            f"The cost of {count(len(shared), 'card')} is unknown because two runs have the same id, such as "
            f"{min(shared)!r}, so `usage` rows with that id could belong to either. Give each run an id of its own."
        )


def _unknown_costs(report: ExperimentReport, facts: pl.DataFrame) -> Iterator[str]:
    bounded = {}
    if facts["least_usd"].count():
        finished = facts.filter("kept", "finished").with_columns(cost_usd="card_usd").group_by("variant")
        costed = pl.coalesce("least_usd", "cost_usd").count()
        means = finished.agg(end / costed for end in bounds_of_sum()).drop_nulls().sort("variant")
        bounded = {name: ends for name, *ends in means.iter_rows()}
    if bounded:
        yield bounds_warning({f"a finished card of {name}": ends for name, ends in bounded.items()}, "run")
    lacking = [
        f"{variant.cards_without_cost:,} of {count(variant.finished, 'finished card')} of {name}"
        for name, variant in report.variants.items()
        if variant.cards_without_cost > _NOTABLE_SHARE * variant.finished and name not in bounded
    ]
    if lacking:
        yield (
            f"The cost is unknown for {listed(lacking)}. A card with many runs is the likeliest to lack one run's "
            "cost, so the cost per merged card may be too low. Log each run's usage, or add the model to `prices`."
        )


def _uneven_exclusion(report: ExperimentReport) -> Iterator[str]:
    if uneven := uneven_left_out(report.variants):
        most, least = uneven
        yield (
            f"A clearly larger share of cards is left out for {most} than for {least}. If those were its hard cards, "
            f"{most} looks better than it is."
        )


def _taking_turns(totals: list[dict[str, Any]]) -> Iterator[str]:
    spans = [row for row in totals if row["cards"] >= FEWEST_CARDS]
    if spans:
        early, late = min(spans, key=lambda row: row["last_start"]), max(spans, key=lambda row: row["first_run"])
        if early["last_start"] < late["first_run"]:
            yield (
                f"{early['variant']} got its last card before {late['variant']} got its first, so a difference "
                "between them may come from a change in the work."
            )


def _limits(report: ExperimentReport) -> Iterator[str]:
    if sum(bool(variant.cards) for variant in report.variants.values()) > MOST_PAIRED_VARIANTS:
        yield f"Only the first {MOST_PAIRED_VARIANTS} variants by name can be chosen as a pair. The answer covers all."
    if sum(metric.part_of is not None for metric in report.metrics.values()) == MOST_FIX_REASONS:
        yield f"Only the {MOST_FIX_REASONS} commonest reasons for a fix round have a row. The total counts them all."
