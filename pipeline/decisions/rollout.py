"""Which of a feature's decisions are in effect, going by its routing and its logs."""

from collections.abc import Sequence
from datetime import datetime

from pipeline.decisions.advice import is_about_latest_test
from pipeline.traffic.inference.pace import DAYS_A_MONTH
from pipeline.traffic.periods import ROLLED_OUT
from reports.models.decision import Decision
from reports.models.feature import FeatureReport, PeriodReport
from reports.models.spend import SpendReport

_FEWEST_REQUESTS = 100  # that say more about where traffic goes than the routing does


def mark_rollouts(decisions: Sequence[Decision], report: FeatureReport) -> None:
    """Sets `rollout` on a feature's decisions, which come newest first, less those that were replaced.

    Shipping B over A and then C over B leaves both gains in place, so it follows the baselines back from today.
    """
    shares = traffic_shares(report)
    in_use: str | None = max(shares, key=shares.__getitem__, default=None)
    if not any(each.variant == in_use for each in decisions) or shares.get(in_use or "", 0) < ROLLED_OUT:
        # While a later test runs, its baseline is what the earlier decisions led to.
        in_use = report.periods[-1].baseline if len(report.periods[-1].routed) > 1 else None
    for decision in decisions:
        is_latest = is_about_latest_test(decision, report)
        if decision.variant == in_use and (not is_latest or shares.get(in_use or "", 0) >= ROLLED_OUT):
            decision.rollout, in_use = "live", decision.figures.baseline
        elif is_latest and in_use is not None and report.tests[-1].end is None:
            decision.rollout = "pending"
        else:
            decision.rollout = "ended"


def retired_features(spend: SpendReport) -> set[str]:
    """Those that had no request in the last month of the logs."""
    months = (window for window in spend.windows if window.days == DAYS_A_MONTH)
    return {
        name
        for month in months
        for name in spend.features
        if name not in month.features or not month.features[name].requests
    }


def calls_of(decision: Decision) -> set[str]:
    """The features whose requests it is about."""
    calls = decision.settings.get("calls")
    return set(map(str, calls)) if isinstance(calls, list) else {decision.name}


def traffic_shares(report: FeatureReport) -> dict[str, float]:
    """By variant, now. The logs outweigh the routing, which may have been changed too soon or not at all."""
    period = report.periods[-1]
    return _logged_shares(period) or period.shares


def rolled_out_at(decision: Decision, report: FeatureReport) -> datetime:
    """When the routing first gave the shipped variant its traffic, or else when the decision's data ends."""
    ended = decision.figures.as_of or decision.decided_at
    starts = (
        period.start
        for period in report.periods
        if period.start >= ended and period.shares.get(decision.variant or "", 0) >= ROLLED_OUT
    )
    return next(starts, ended)


def _logged_shares(period: PeriodReport) -> dict[str, float]:
    """Over the fewest last hours or days that hold enough requests. A test without requests has users instead."""
    trend = period.trend
    series = trend.requests if any(map(any, trend.requests.values())) else trend.users
    totals = dict.fromkeys(series, 0)
    for step in reversed(range(len(trend.times))):
        totals = {name: total + series[name][step] for name, total in totals.items()}
        if (whole := sum(totals.values())) >= _FEWEST_REQUESTS:
            return {name: total / whole for name, total in totals.items()}
    return {}
