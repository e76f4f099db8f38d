"""From a board's tables to a report on each of its experiments."""

from collections.abc import Callable
from dataclasses import asdict
from datetime import datetime
from itertools import combinations
from typing import Any

import polars as pl
from pydantic import TypeAdapter

from pipeline.cards.analysis import pair_analysis, written_analysis
from pipeline.cards.answer import overall_answer, pair_answers
from pipeline.cards.board import BoardTables
from pipeline.cards.facts import card_facts
from pipeline.cards.figures import ExperimentFigures
from pipeline.cards.metrics import MeansByMetric, Measurement, definitions_of, means_per_experiment, measure
from pipeline.cards.variants import variant_totals
from pipeline.cards.warnings import MOST_PAIRED_VARIANTS, warnings_of
from pipeline.config.board import CardExperiment
from pipeline.config.project import Project
from pipeline.stats.small_samples import Mean
from reports.models.experiment import (
    LEFT_OUT_LABELS,
    Card,
    CardEstimate,
    CardMetric,
    CardPair,
    CardVariant,
    ExperimentReport,
    LeftOut,
)

_CARDS = TypeAdapter(list[Card])


def experiment_reports(
    project: Project, tables: BoardTables, on_error: Callable[[str, Exception], None] | None = None
) -> list[ExperimentReport]:
    """Returns them in name order. With `on_error`, an experiment that fails is passed to it, and the others go on."""
    last_runs = dict(tables.runs.drop_nulls("experiment").group_by("experiment").agg(pl.max("time")).iter_rows())
    names = tables.experiments()
    if not names:
        return []
    facts = card_facts(project, tables)
    means = means_per_experiment(facts, tables.card_events)
    totals = variant_totals(tables, facts).rows_by_key("experiment", named=True)
    facts = facts.with_columns(card=_card_as_json())
    facts_of = facts.partition_by("experiment", as_dict=True)
    reports, no_facts = [], facts.clear()
    for name in names:
        own_facts, own_totals = facts_of.get((name,), no_facts), totals.get(name, [])
        try:
            reports.append(_report(project, name, last_runs.get(name), tables, own_facts, own_totals, means[name]))
        except Exception as error:
            if on_error is None:
                raise
            on_error(name, error)
    return reports


def _report(
    project: Project,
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
    settings = project.experiments.get(name, CardExperiment())
    figures = ExperimentFigures(
        variants,
        metrics,
        measured,
        margin=settings.merge_margin or project.board.merge_margin,
        merges_go_unrecorded=facts["pr_merged"].is_not_null().any() and not facts["merged"].any(),
        has_fix_rounds=bool(facts["fix_rounds"].sum()),
    )
    with_cards, between = [variant for variant in variants if variants[variant].cards], pair_answers(figures)
    pairs = [
        CardPair(
            variants=names,
            answer=between(*names),
            metrics=figures.contrasts(names),
            analysis=pair_analysis(figures, names),
        )
        for names in map(list, combinations(with_cards[:MOST_PAIRED_VARIANTS], 2))
    ]
    for key, metric in metrics.items():
        metric.clear = bool(pairs) and pairs[0].metrics[key].clarity != "too_few_cards"
    times = [last_run, facts["last_event"].max()]  # not routing, where a split may be planned ahead
    report = ExperimentReport(
        name=name,
        **settings.model_dump() | {"merge_margin": figures.margin},
        as_of=max((time for time in times if isinstance(time, datetime)), default=None),
        last_run=last_run,
        compared=with_cards[:2],
        answer=overall_answer(figures, with_cards, between, has_cards=not facts.is_empty()),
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
    report.cautions = warnings_of(report, tables, facts, totals)
    report.analysis = written_analysis(report, figures)
    return report


def _variant(totals: dict[str, Any]) -> CardVariant:
    unfinished = {each["column"]: each["count"] for each in totals["unfinished"] or []}
    return CardVariant(**{field: totals[field] for field in CardVariant.model_fields} | {"unfinished": unfinished})


def _estimates(measurements: dict[str, Measurement]) -> dict[str, CardEstimate]:
    estimates = {}
    for variant, measurement in measurements.items():
        low, high = measurement.sample.range() or (None, None)
        estimates[variant] = CardEstimate(value=measurement.sample.value, low=low, high=high, n=measurement.n)
    return estimates


def _card_as_json() -> pl.Expr:
    """Models are made from JSON several times as fast as from rows."""
    url = pl.col("url").str.strip_chars()
    reasons = (pl.when(reason).then(pl.lit(reason)) for reason in LEFT_OUT_LABELS)
    worked_out = {
        "url": pl.when(url.str.contains(r"(?i)^https?://")).then(url),
        "cost_usd": pl.col("card_usd"),
        "left_out": pl.concat_list(reasons).list.drop_nulls(),
    }
    return pl.struct(worked_out.get(name, pl.col(name)).alias(name) for name in Card.model_fields).struct.json_encode()
