"""From a board's tables to a report on each of its experiments."""

from collections.abc import Callable
from dataclasses import asdict
from datetime import datetime
from itertools import combinations
from typing import Any

import polars as pl
from pydantic import TypeAdapter

from pipeline.cards.analysis import written_analysis
from pipeline.cards.answer import Matchup, answer_without_a_pair, short_answer
from pipeline.cards.board import BoardTables
from pipeline.cards.cautions import MOST_PAIRED_VARIANTS, cautions_of
from pipeline.cards.clarity import contrast
from pipeline.cards.facts import card_facts
from pipeline.cards.metrics import MeansByMetric, Measurement, definitions_of, means_per_experiment, measure
from pipeline.cards.variants import variant_totals
from pipeline.config.project import Project
from pipeline.stats.small_samples import Mean
from reports.models.experiment import (
    LEFT_OUT_LABELS,
    Card,
    CardMetric,
    CardVariant,
    Estimate,
    ExperimentReport,
    LeftOut,
    Pair,
)

_CARDS = TypeAdapter(list[Card])


def experiment_reports(
    project: Project, tables: BoardTables, on_error: Callable[[str, Exception], None] | None = None
) -> list[ExperimentReport]:
    """In name order. With `on_error`, an experiment that fails is passed to it, and the others go on."""
    last_runs = dict(tables.runs.drop_nulls("experiment").group_by("experiment").agg(pl.max("time")).iter_rows())
    names = sorted({*last_runs, *tables.pins["experiment"].unique()})
    if not names:
        return []
    facts = card_facts(project, tables)
    means = means_per_experiment(facts, tables.card_events)
    totals = variant_totals(tables, facts).rows_by_key("experiment", named=True)
    facts = facts.with_columns(card=_card_as_json())
    facts_of = facts.partition_by("experiment", as_dict=True)
    reports = []
    for name in names:
        own_facts = facts_of.get((name,), facts.clear())
        try:
            reports.append(_report(name, last_runs.get(name), tables, own_facts, totals.get(name, []), means[name]))
        except Exception as error:
            if on_error is None:
                raise
            on_error(name, error)
    return reports


def _report(
    name: str,
    last_run: datetime | None,
    tables: BoardTables,
    facts: pl.DataFrame,
    totals: list[dict[str, Any]],
    means: MeansByMetric,
) -> ExperimentReport:
    variants = {row["variant"]: _variant(row) for row in totals}
    definitions = definitions_of(means)
    measured = {
        key: {row["variant"]: measure(key, row, means[key].get(row["variant"], Mean())) for row in totals}
        for key in definitions
    }
    metrics = {
        key: CardMetric(position=position, **asdict(definition), clear=False, variants=_estimates(measured[key]))
        for position, (key, definition) in enumerate(definitions.items())
    }
    with_cards = [variant for variant in variants if variants[variant].cards][:MOST_PAIRED_VARIANTS]
    merges_go_unrecorded = facts["pr_merged"].is_not_null().any() and not facts["merged"].any()
    has_fix_rounds = bool(facts["fix_rounds"].sum())

    def pair_of(names: list[str]) -> Pair:
        contrasts = {
            key: contrast({each: measured[key][each] for each in names}, metric.better == "higher")
            for key, metric in metrics.items()
        }
        answer = short_answer(Matchup(names, variants, metrics, contrasts, merges_go_unrecorded, has_fix_rounds))
        return Pair(variants=names, answer=answer, metrics=contrasts)

    pairs = [pair_of(list(names)) for names in combinations(with_cards, 2)]
    for key, metric in metrics.items():
        metric.clear = bool(pairs) and pairs[0].metrics[key].clarity != "too_few_cards"
    times = [last_run, facts["last_event"].max()]  # not routing, where a split may be planned ahead
    report = ExperimentReport(
        name=name,
        as_of=max((time for time in times if isinstance(time, datetime)), default=None),
        last_run=last_run,
        compared=with_cards[:2],
        answer=pairs[0].answer if pairs else answer_without_a_pair(with_cards, has_cards=not facts.is_empty()),
        cautions=[],
        variants=variants,
        metrics=metrics,
        pairs=pairs,
        left_out=LeftOut(
            cards=int((~facts["kept"]).sum()), **{name: int(facts[name].sum()) for name in LEFT_OUT_LABELS}
        ),
        cards=_CARDS.validate_json(f"[{','.join(facts['card'].to_list())}]"),
        analysis=[],
    )
    report.cautions = cautions_of(report, tables, facts, totals)
    report.analysis = written_analysis(report)
    return report


def _variant(totals: dict[str, Any]) -> CardVariant:
    unfinished = {each["column"]: each["count"] for each in totals["unfinished"] or []}
    return CardVariant(**{field: totals[field] for field in CardVariant.model_fields} | {"unfinished": unfinished})


def _estimates(measurements: dict[str, Measurement]) -> dict[str, Estimate]:
    estimates = {}
    for variant, measurement in measurements.items():
        low, high = measurement.sample.range() or (None, None)
        estimates[variant] = Estimate(value=measurement.sample.value, low=low, high=high, n=measurement.n)
    return estimates


def _card_as_json() -> pl.Expr:
    """Models are made from JSON several times as fast as from rows."""
    url = pl.col("url").str.strip_chars()
    reasons = (pl.when(reason).then(pl.lit(reason)) for reason in LEFT_OUT_LABELS)
    worked_out = {
        "url": pl.when(url.str.contains(r"(?i)^https?://")).then(url),
        "left_out": pl.concat_list(reasons).list.drop_nulls(),
    }
    return pl.struct(worked_out.get(name, pl.col(name)).alias(name) for name in Card.model_fields).struct.json_encode()
