"""A decision, with the figures and definitions that its report shows at that moment."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, Literal

from pipeline.config.base import Described
from pipeline.config.project import Project
from pipeline.decisions.advice import DecidableReport, advice_on, baseline_of, kind_of, variants_of
from pipeline.errors import UserError, did_you_mean
from reports import formats
from reports.models.decision import DecisionRecord, RecordedFigures, RecordedMetric, RecordedValue
from reports.models.evaluation import EvaluationReport
from reports.models.experiment import ExperimentReport
from reports.models.feature import FeatureReport
from reports.models.results import Comparison, VariantValue
from reports.site import summarise

Role = Literal["primary", "cost"]

_MOST_VARIANTS = 5  # that a file has figures for
_CARD_ROLES: dict[str, Role] = {"merge_rate": "primary", "cost": "cost"}


def decision_on(
    report: DecidableReport,
    ship: str | None,
    *,
    by: str,
    why: str,
    now: datetime,
    settings: dict[str, Any],
    warnings: Sequence[str] = (),
) -> DecisionRecord:
    """`ship` is None for keeping things as they are, which shipping the baseline also comes to."""
    variants = variants_of(report)
    if len(variants) < 2:
        raise UserError(f"{report.name!r} has never compared two variants, so there is nothing to decide.")
    if ship is not None and ship not in variants:
        hint = did_you_mean(ship, variants) or f" It has {formats.some(variants, 10)}."
        raise UserError(f"The latest test of {report.name!r} has no variant {ship!r}.{hint}")
    baseline = baseline_of(report)
    ship = None if ship == baseline else ship
    advice = advice_on(report, ship)
    shown = [name for name in dict.fromkeys([baseline, ship, advice.variant, *variants]) if name in variants]
    figures = figures_of(report, [str(name) for name in shown[:_MOST_VARIANTS]], ship)
    figures.warnings[:0] = warnings
    return DecisionRecord(
        name=report.name,
        kind=kind_of(report),
        ship=ship,
        by=by,
        why=why,
        decided_at=now.replace(microsecond=0),
        recommended=advice.action,
        recommended_for=advice.variant,
        against_recommendation=advice.is_against,
        **report.model_dump(include=set(Described.model_fields)),
        figures=figures,
        settings=settings,
    )


def settings_of(project: Project, report: DecidableReport) -> dict[str, Any]:
    """The report's part of the project file, without the ids of excluded users."""
    settings: Described | None = getattr(project, f"{kind_of(report)}s").get(report.name)
    left_out = {"exclude_users", *Described.model_fields}
    return settings.model_dump(mode="json", exclude=left_out, exclude_defaults=True) if settings else {}


def figures_of(report: DecidableReport, variants: list[str], ship: str | None = None) -> RecordedFigures:
    if isinstance(report, FeatureReport):
        return _of_feature(report, variants, ship)
    if isinstance(report, ExperimentReport):
        return _of_experiment(report, variants)
    return _of_evaluation(report, variants)


def _of_feature(report: FeatureReport, variants: list[str], ship: str | None) -> RecordedFigures:
    test, metrics = report.tests[-1], []
    for group, roles in ((test.metrics, {report.primary: "primary"}), (test.built_in, {"cost_per_user": "cost"})):
        for key, metric in sorted(group.items(), key=lambda item: (not item[1].primary, item[1].position)):
            about = metric.model_dump(include={"label", "definition", "unit", "better"})
            values = {name: _compared(metric.variants[name]) for name in variants}
            metrics.append(RecordedMetric(key=key, **about, role=roles.get(key), variants=values))
    costs = {"monthly_cost_usd", "baseline_monthly_cost_usd", "monthly_saving_usd"}
    advice = test.recommendations.get(ship or "")
    return RecordedFigures(
        answer=summarise(report).answer,
        start=test.start,
        as_of=min(filter(None, (report.as_of, test.end, test.planned_end))),
        baseline=test.baseline,
        unit=report.unit,
        counts={name: test.users.get(name, 0) for name in test.routed},
        metrics=metrics,
        **(advice.model_dump(include=costs) if advice else {}),
        warnings=[f"{each.title}: {each.finding}" for each in test.checks.values() if each.status in ("warn", "fail")],
    )


def _compared(figure: VariantValue) -> RecordedValue:
    """Where a gap closes with time, the recommendation rests on the comparison that allows for it."""
    shown = figure.matured if isinstance(figure, Comparison) and figure.matured else figure
    return RecordedValue(**shown.model_dump(include=set(RecordedValue.model_fields)) | {"value": figure.value})


def _of_experiment(report: ExperimentReport, variants: list[str]) -> RecordedFigures:
    metrics = [
        RecordedMetric(
            key=key,
            **metric.model_dump(include={"label", "definition", "unit", "better"}),
            role=_CARD_ROLES.get(key),
            variants={
                name: RecordedValue(**metric.variants[name].model_dump(include={"value", "low", "high"}))
                for name in variants
                if name in metric.variants
            },
        )
        for key, metric in sorted(report.metrics.items(), key=lambda item: item[1].position)
        if metric.part_of is None
    ]
    return RecordedFigures(
        answer=report.answer.headline,
        as_of=report.as_of,
        unit="finished card",
        counts={name: each.finished for name, each in report.variants.items()},
        metrics=metrics,
        warnings=list(report.cautions),
    )


def _of_evaluation(report: EvaluationReport, variants: list[str]) -> RecordedFigures:
    scores = {name: report.variants[name] for name in variants}
    score = RecordedMetric(
        key=report.score,
        label="Score",
        definition=f"The mean of “{report.score}” over tasks. An attempt that errored counts as the worst score.",
        unit=report.unit,
        better=report.better,
        role="primary",
        variants={name: RecordedValue(value=each.value, low=each.low, high=each.high) for name, each in scores.items()},
    )
    cost = RecordedMetric(
        key="cost_per_task",
        label="Cost per task",
        definition="The mean cost of one attempt.",
        unit="usd",
        better="lower",
        role="cost",
        variants={name: RecordedValue(value=each.cost_per_task) for name, each in scores.items()},
    )
    return RecordedFigures(
        answer=report.answer.headline,
        as_of=report.as_of,
        baseline=report.baseline,
        unit="task",
        counts={name: each.tasks for name, each in report.leaderboard.items()},
        metrics=[score, cost],
        warnings=list(report.warnings),
    )
