"""What has happened since a decision. Nothing here is randomised, so it is all observational."""

from collections.abc import Sequence
from datetime import datetime, tzinfo
from statistics import fmean

from pipeline.decisions.advice import DecidableReport
from pipeline.decisions.record import figures_of
from reports import formats
from reports.models.decision import DecisionRecord, ObservedValue, RecordedMetric, SinceDecision
from reports.models.evaluation import EvaluationReport
from reports.models.experiment import ExperimentReport
from reports.models.feature import FeatureReport
from reports.models.monitoring import Trend

_RECENT_DAYS = 28
_FEWEST_USERS = 100  # summed over days


def since_decision(record: DecisionRecord, report: DecidableReport, zone: tzinfo) -> SinceDecision | None:
    """None while nothing newer is known of the chosen variant."""
    if (variant := record.variant) is None:
        return None
    if isinstance(report, FeatureReport):
        return _of_feature(record, report, variant, zone)
    if isinstance(report, ExperimentReport):
        return _of_experiment(record, report, variant)
    return _of_evaluation(record, report, variant)


def _of_feature(record: DecisionRecord, report: FeatureReport, variant: str, zone: tzinfo) -> SinceDecision | None:
    """Totals per user grow with time, so spans of different lengths are compared day for day."""
    trend, start, end, baseline = (
        report.all_time.trend,
        record.figures.start,
        record.figures.as_of,
        record.figures.baseline,
    )
    if trend.step != "day" or not (start and end and baseline):
        return None
    before, after = _days(trend, baseline, start, end), _days(trend, variant, end, None)[-_RECENT_DAYS:]
    if not after or sum(trend.users[variant][day] for day in after) < _FEWEST_USERS:
        return None
    sides, values = ((baseline, before), (variant, after)), []
    per = "user" if report.unit == "account" else report.unit
    if metric := next((each for each in record.figures.metrics if each.role == "primary"), None):
        values.append(_primary(record, report, metric, sides))
    then, now = (_daily_cost(trend, *side) for side in sides)
    label = f"Cost per {per}" + (" per day" if per == "user" else "")
    values.append(ObservedValue(role="cost", label=label, unit="usd", before=then, after=now))
    days = formats.span(*(formats.day(trend.times[day], zone) for day in (after[0], after[-1])))
    dates = f"from {days}" if len(after) > 1 else f"on {formats.day(trend.times[after[0]], zone)}"
    description = f"{baseline} during the test, and {variant} {dates}."
    return SinceDecision(description=description, values=[each for each in values if each])


def _primary(
    record: DecisionRecord, report: FeatureReport, metric: RecordedMetric, sides: Sequence[tuple[str, list[int]]]
) -> ObservedValue | None:
    """By today's definition, on both sides."""
    period, (baseline, variant) = report.periods[-1], (name for name, _ in sides)
    if (today := period.metrics.get(metric.key)) is None:
        return None
    is_same = today.definition == metric.definition
    label = today.label if is_same else f"{today.label}, as now defined"
    if today.waiting:
        # A window gives every user the same time, and would be cut short in a single day's figure.
        test = next((each for each in report.tests if each.start == record.figures.start), None)
        is_later = record.figures.as_of is not None and period.start >= record.figures.as_of
        then = test and test.metrics.get(metric.key)
        figures = then and then.variants.get(baseline), today.variants.get(variant) if is_later else None
        before, after = (figure.value if figure else None for figure in figures)
        return ObservedValue(role="primary", label=label, unit=today.unit, before=before, after=after)
    trend = report.all_time.trend
    series = trend.values.get(f"metric:{metric.key}", {})
    before, after = (_mean(series.get(name, []), trend.users.get(name, []), days) for name, days in sides)
    return ObservedValue(
        role="primary", label=f"{label}, on an average day", unit=today.unit, before=before, after=after
    )


def _days(trend: Trend, variant: str, start: datetime, end: datetime | None) -> list[int]:
    """The whole days of a span on which the variant had users. The newest day is never whole."""
    return [
        day
        for day, (users, time, next_time) in enumerate(
            zip(trend.users.get(variant, []), trend.times, trend.times[1:], strict=False)
        )
        if users and start <= time and (end is None or next_time <= end)
    ]


def _daily_cost(trend: Trend, variant: str, days: list[int]) -> float | None:
    if not days:
        return None
    costs, requests, users = trend.values["cost_per_request"][variant], trend.requests[variant], trend.users[variant]
    per_user = [
        cost and cost * count / max(active, 1) for cost, count, active in zip(costs, requests, users, strict=True)
    ]
    return _mean(per_user, users, days)


def _mean(values: Sequence[float | None], users: Sequence[int], days: list[int]) -> float | None:
    known = [(value, users[day]) for day in days if values and (value := values[day]) is not None]
    return fmean(*zip(*known, strict=True)) if known else None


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
    description = f"{variant} when it was chosen, and on its {formats.count(len(cards), 'finished card')} since."
    return SinceDecision(description=description, values=_beside_recorded(record, variant, after))


def _of_evaluation(record: DecisionRecord, report: EvaluationReport, variant: str) -> SinceDecision | None:
    if variant not in report.variants:
        return None
    now = figures_of(report, [variant])
    if (now.as_of, now.counts[variant]) == (record.figures.as_of, record.figures.counts.get(variant)):
        return None
    recorded = {metric.key for metric in record.figures.metrics}
    after = {str(metric.role): metric.variants[variant].value for metric in now.metrics if metric.key in recorded}
    description = f"{variant} when it was chosen, and now, on all of its {formats.count(now.counts[variant], 'task')}."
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
