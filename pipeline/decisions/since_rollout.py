"""An A/B test's chosen variant since its rollout, beside the baseline in the test.

A total per user grows with time, so the two are compared over the same number of days from their starts.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property

import numpy as np

from pipeline.stats.gate import MIN_USERS
from pipeline.stats.moments import Floats
from pipeline.traffic.inference.comparisons import per_noun
from pipeline.traffic.periods import ROLLED_OUT
from reports import formats
from reports.models.decision import DecisionRecord, ObservedValue, SinceDecision
from reports.models.feature import FeatureReport, PeriodReport

_DAY = timedelta(days=1)
_LATELY = 7  # days


@dataclass(frozen=True)
class _Side:
    """One variant in one period. An age is in days since the period's traffic began."""

    period: PeriodReport
    variant: str

    @property
    def users(self) -> int:
        return self.period.users.get(self.variant, 0)

    @cached_property
    def looks(self) -> Floats:
        return self._ages(self.period.looks)

    def metric(self, key: str, age: float) -> float | None:
        metric = self.period.metrics[key]
        series = metric.graph.values.get(self.variant) if metric.graph else None
        if metric.waiting or not series:  # A window gives every user the same time, and a percentile does not grow.
            return metric.variants[self.variant].value
        values = np.array(series, float)
        known = np.isfinite(values)
        return float(np.interp(age, self.looks[known], values[known])) if known.any() else None

    def cost_per_user(self, age: float) -> float | None:
        cost, _ = self._totals(0, age)
        units = np.interp(age, [0, *self.looks], [0, *self.period.cumulative_users[self.variant]])
        return _ratio(cost, units * self.period.people.get(self.variant, self.users) / self.users)

    def cost_per_request(self, last_days: float) -> float | None:
        return _ratio(*self._totals(self.looks[-1] - last_days, self.looks[-1]))

    def _totals(self, first: float, last: float) -> tuple[float, float]:
        """Cost and requests between two ages. The cost is NaN if that of a day with requests is unknown."""
        trend = self.period.trend
        requests = np.array(trend.requests.get(self.variant, []), float)
        if not requests.any():
            return np.nan, 0
        costs = np.where(requests, np.array(trend.values["cost_per_request"][self.variant], float) * requests, 0)
        ends = [0, *self._ages(trend.times[1:]), self.looks[-1]]
        cost, count = (np.diff(np.interp([first, last], ends, [0, *each.cumsum()]))[0] for each in (costs, requests))
        return cost, count

    def _ages(self, times: list[datetime]) -> Floats:
        began = max([self.period.start, *self.period.trend.times[:1]])
        return np.array([(time - began) / _DAY for time in times])


def since_rollout(record: DecisionRecord, report: FeatureReport) -> SinceDecision | None:
    """None until the routing has given the chosen variant the traffic, for a day and for enough users."""
    start, end, baseline, variant = record.figures.start, record.figures.as_of, record.figures.baseline, record.variant
    if not (start and end and baseline and variant):
        return None
    steps = [each for each in report.periods if len(each.routed) > 1 and each.start < end and (each.end or end) > start]
    later = [each for each in report.periods if each.start > start and not any(each is step for step in steps)]
    before = max((_Side(each, baseline) for each in steps), key=lambda side: side.users, default=None)
    rolled_out = [_Side(each, variant) for each in later if each.shares.get(variant, 0) >= ROLLED_OUT]
    after = next((side for side in reversed(rolled_out) if side.users >= MIN_USERS and side.looks[-1] >= 1), None)
    if not (before and before.users and after):
        return None
    age, values = min(before.looks[-1], after.looks[-1]), []
    for recorded in record.figures.metrics:
        if recorded.role == "primary" and all(recorded.key in side.period.metrics for side in (before, after)):
            today = after.period.metrics[recorded.key]
            label = today.label if today.definition == recorded.definition else f"{today.label}, as now defined"
            then, now = (side.metric(recorded.key, age) for side in (before, after))
            values.append(ObservedValue(role="primary", label=label, unit=today.unit, before=then, after=now))
    then, now = (side.cost_per_user(age) for side in (before, after))
    values.append(
        ObservedValue(role="cost", label=f"Cost per {per_noun(report.unit)}", unit="usd", before=then, after=now)
    )
    if after.looks[-1] > age + _LATELY / 2:
        then, now = before.cost_per_request(before.looks[-1]), after.cost_per_request(_LATELY)
        values.append(
            ObservedValue(role="cost", label="Cost per request, latest week", unit="usd", before=then, after=now)
        )
    days = formats.count(age, "day")
    description = f"This compares the first {days} of {baseline} in the test with those of {variant} after its rollout."
    return SinceDecision(description=description, values=values)


def _ratio(total: float, count: float) -> float | None:
    return float(total / count) if count and np.isfinite(total) else None
