"""What has happened since a decision. Nothing here is randomised, so it is all observational."""

from statistics import fmean

from pipeline.decisions.advice import DecidableReport
from pipeline.decisions.record import figures_of
from pipeline.decisions.since_rollout import since_rollout
from reports import formats
from reports.models.decision import DecisionRecord, ObservedValue, SinceDecision
from reports.models.evaluation import EvaluationReport
from reports.models.experiment import ExperimentReport
from reports.models.feature import FeatureReport


def since_decision(record: DecisionRecord, report: DecidableReport) -> SinceDecision | None:
    """None while nothing newer is known of the chosen variant."""
    if (variant := record.variant) is None:
        return None
    if isinstance(report, FeatureReport):
        return since_rollout(record, report)
    if isinstance(report, ExperimentReport):
        return _of_experiment(record, report, variant)
    return _of_evaluation(record, report, variant)


def _of_experiment(record: DecisionRecord, report: ExperimentReport, variant: str) -> SinceDecision | None:
    if variant not in report.variants or (as_of := record.figures.as_of) is None:
        return None
    unfinished = report.variants[variant].unfinished
    cards = [
        card
        for card in report.cards
        if card.variant == variant and not card.left_out and card.last_run and card.last_run > as_of
        if card.merged or (card.column or "") not in unfinished
    ]
    if not cards:
        return None
    costs = [card.cost_usd for card in cards if card.merged and card.cost_usd is not None]
    after = {"primary": fmean(card.merged for card in cards), "cost": fmean(costs) if costs else None}
    description = (
        f"This is {variant} when it was chosen, and on its {formats.count(len(cards), 'finished card')} since."
    )
    return SinceDecision(description=description, values=_beside_recorded(record, variant, after))


def _of_evaluation(record: DecisionRecord, report: EvaluationReport, variant: str) -> SinceDecision | None:
    if variant not in report.variants:
        return None
    now = figures_of(report, [variant])
    if (now.as_of, now.counts[variant]) == (record.figures.as_of, record.figures.counts.get(variant)):
        return None
    recorded = {metric.key for metric in record.figures.metrics}
    after = {str(metric.role): metric.variants[variant].value for metric in now.metrics if metric.key in recorded}
    description = f"This is {variant} when it was chosen, and now on {formats.count(now.counts[variant], 'task')}."
    return SinceDecision(description=description, values=_beside_recorded(record, variant, after))


def _beside_recorded(record: DecisionRecord, variant: str, after: dict[str, float | None]) -> list[ObservedValue]:
    return [
        ObservedValue(
            role=metric.role,
            label=metric.label,
            unit=metric.unit,
            before=metric.variants[variant].value,
            after=after[metric.role],
        )
        for metric in record.figures.metrics
        if metric.role and metric.role in after and variant in metric.variants
    ]
