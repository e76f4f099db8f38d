"""How fast users arrive, how long a verdict will take, and how fast money goes."""

from datetime import timedelta

import numpy as np

from pipeline.stats.contrast import Contrast
from pipeline.stats.moments import Floats
from pipeline.stats.stratified import stratum_weights
from pipeline.traffic.inference.comparisons import MOST_LACKING, Comparisons, calls_of, routed_rows, share_lacking
from pipeline.traffic.inference.specs import MetricSpec
from pipeline.traffic.sufficient import SufficientStatistics
from reports.models.results import MetricResult

DAYS_A_MONTH = 30
_RECENT_DAYS = 7  # a whole week, and a recent one: new users thin out as the regulars come to be counted
_DAY = 86_400


def days_left(comparisons: Comparisons, spec: MetricSpec, now: Contrast, difference: Floats) -> Floats:
    """Per pair, until `difference` is detectable, or else until the planned end. NaN if that cannot be told."""
    stats, boundary = comparisons.stats, comparisons.boundary
    unknown = np.full(len(comparisons.pairs), np.nan)
    # The return rate learns nothing more until there is another step.
    is_closed = comparisons.is_over or (spec.built_in and spec.key == "came_back")
    if is_closed or comparisons.segments:
        return unknown
    if stats.planned_end:
        return np.full_like(unknown, (stats.planned_end - stats.now) / timedelta(days=1))
    needed = boundary.users_to_detect(difference, now.effective_users, now.variance)
    growth = np.maximum(needed / np.maximum(now.effective_users, 1) - 1, 0)
    if (daily := _daily_growth(comparisons)) is None:
        return unknown
    data = stats.metrics.get(spec.key)
    if not spec.built_in and data and data.waiting is not None:
        growth = growth * data.moments.n[:, -1].sum() / max(data.moments.n[:, -1].sum() + data.waiting.sum(), 1)
    return np.asarray(np.divide(growth, daily, out=unknown, where=daily > 0))


def monthly_cost(stats: SufficientStatistics, variant: str, cost: MetricResult) -> float | None:
    """What all of the feature's traffic would cost on this variant, from its uncapped spend.

    Less than a day is no guide to a month, since traffic follows the clock.
    """
    days, calls = days_of_traffic(stats), calls_of(stats, variant)
    users = stats.counted
    own = users[stats.variants.index(variant)]
    if days < 1 or not own or not calls.successful or share_lacking(stats, variant, "cost_usd") > MOST_LACKING:
        return None
    if stats.ramp is None:
        return float(calls.cost_usd * users.sum() / own * DAYS_A_MONTH / days)
    # A ramp's variants had their users at different times, so all spend is priced again at this variant's rate.
    rates = {name: cost.variants[name].value or 0 for name in stats.period.routed}
    if not all(rates.values()):
        return None
    return (
        sum(calls_of(stats, name).cost_usd * rates[variant] / rate for name, rate in rates.items())
        * DAYS_A_MONTH
        / days
    )


def days_of_traffic(stats: SufficientStatistics) -> float:
    end = min(stats.looks[-1], stats.last_request or stats.looks[-1])
    return (end.timestamp() - _traffic_began(stats)) / _DAY


def _daily_growth(comparisons: Comparisons) -> Floats | None:
    """Per pair, the share of the evidence so far that a day has lately added."""
    stats = comparisons.stats
    now, start = stats.looks[-1].timestamp(), _traffic_began(stats)
    if now <= start:
        return None
    since = max(start, now - _RECENT_DAYS * _DAY)
    if stats.ramp:
        units, step = stats.ramp.units, stats.ramp.strata[:, 1]
        weights = stratum_weights(*(units[:, side] for side in comparisons.sides))
        so_far = np.array([np.bincount(step, each, len(stats.looks)).cumsum() for each in weights.T])
    else:
        so_far = np.tile(stats.users[routed_rows(stats)].sum(axis=0), (len(comparisons.pairs), 1))
    times = [min(start, stats.looks[0].timestamp()), *(max(look.timestamp(), start) for look in stats.looks)]
    recent = [(each[-1] - np.interp(since, times, [0, *each])) / max(each[-1], 1) for each in so_far]
    return np.array([each * _DAY / (now - since) for each in recent])


def _traffic_began(stats: SufficientStatistics) -> float:
    """A split may have been saved long before the logs begin."""
    empty = int(np.argmax(stats.users.any(axis=0)))
    began = stats.looks[empty - 1] if empty else stats.period.start
    return (stats.first_exposure if stats.ramp and stats.first_exposure else began).timestamp()
