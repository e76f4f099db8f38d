"""Sooner is not more: the primary metric against time since exposure, where it has no window."""

from datetime import timedelta

import numpy as np

from pipeline.stats.maturity import Curves, curves_of, is_too_early, lasting
from pipeline.stats.moments import Floats, Moments
from pipeline.traffic.inference.comparisons import Comparisons, per_noun
from pipeline.traffic.inference.estimators import Estimates
from pipeline.traffic.inference.pairs import Pair
from pipeline.traffic.inference.readings import known, range_figures
from pipeline.traffic.inference.specs import MetricSpec
from pipeline.traffic.inference.verdicts import verdict_of
from pipeline.traffic.inference.wording import length_of
from pipeline.traffic.sufficient import AGES
from reports.formats import number
from reports.labels import named
from reports.models.results import Comparison, OutcomeByAge

DAYS = np.array([age / timedelta(days=1) for age in AGES])


def allow_for_time(
    comparisons: Comparisons, spec: MetricSpec, by_age: Moments, estimates: Estimates, results: dict[Pair, Comparison]
) -> OutcomeByAge | None:
    """Sets `matured` on each result that rests on a closing gap. Gives the curves, unless the outcome comes at once."""
    stats, now = comparisons.stats, estimates.contrast.latest()
    drawn: dict[str, Floats] = {}
    for place, (pair, *sides) in enumerate(zip(comparisons.pairs, *comparisons.sides, strict=True)):
        found = results[pair]
        if found.difference is None or not (curves := curves_of(by_age[:, sides[0]], by_age[:, sides[1]], DAYS)):
            continue
        factors = 1 / estimates.denominators[sides] if spec.is_ratio else np.ones(2)
        is_clustered = stats.unit == "account"
        if is_clustered and spec.is_ratio and stats.people is not None:
            factors *= stats.people[sides] / stats.users[sides, -1]
        design_effect = now.raw_variance[place] / _user_variance(by_age, sides, factors) if is_clustered else 1
        curves = curves.scaled(factors, max(design_effect, 1))
        if pair.baseline == stats.period.baseline and curves.horizon:
            drawn[pair.variant] = curves.totals[0]
            drawn[pair.baseline] = max(drawn.get(pair.baseline, curves.totals[1]), curves.totals[1], key=len)
        width = comparisons.boundary.width(now.effective_users[place])
        # An undecided metric can still ship as "no worse, and cheaper", so that claim must last too.
        lead = int(np.sign(found.difference)) if found.is_confirmed else spec.sign
        margin = 0 if found.is_confirmed else -spec.sign * stats.feature.smallest_change
        is_gain = lead == spec.sign
        if now[place].side_of(margin, width) == lead and not lasting(curves, lead, margin, width, is_gain=is_gain):
            if is_too_early(curves, lead, is_gain=is_gain):
                found.matured = _too_early(found, per_noun(stats.unit))
            else:
                found.matured = _matured(spec, pair, curves, lead, width)
            found.cautions.insert(0, found.matured.reason or "")
    bands = max(map(len, drawn.values()), default=0)
    values = {name: known(each) + [None] * (bands - len(each)) for name, each in drawn.items()}
    return OutcomeByAge(days=DAYS[:bands].tolist(), values=values) if bands > 1 else None


def _too_early(found: Comparison, unit: str) -> Comparison:
    reason = (
        f"The outcome is still arriving, even for the {unit}s who have had longest, so it is too early to tell "
        "whether there is more of it or it only comes sooner. That takes up to eight days, unless you set `within`."
    )
    return Comparison(value=found.value, verdict="collecting", reason=reason)


def _matured(spec: MetricSpec, pair: Pair, curves: Curves, lead: int, width: Floats) -> Comparison:
    """The comparison at the horizon, unless what it would show could be undone by the gap closing further."""
    settled, projected, (own, base) = curves.contrast(), curves.projected(lead), curves.totals[:, curves.horizon]
    reason = (
        f"The outcome comes {'sooner' if lead * own > 0 else 'later'} with {named(pair.variant)}. "
        f"After {length_of(AGES[curves.horizon])}, it is at {number(own, spec.unit)} against {number(base, spec.unit)}"
    )
    margins = (0, -spec.sign * (spec.tolerance or 0))
    if any(settled.side_of(each, width) == lead != projected.side_of(each, width) for each in margins):
        return Comparison(value=own, verdict="collecting", reason=f"{reason}, and the gap is still closing.")
    figures = {name: known(np.array([value]))[0] for name, value in range_figures(settled, width).items()}
    reason += ", and the recommendation goes by that. To choose the time yourself, set `within`."
    verdict = verdict_of(spec, spec.sign * int(settled.direction(width)))
    return Comparison(value=own, verdict=verdict, reason=reason, **figures)


def _user_variance(by_age: Moments, sides: list[int], factors: Floats) -> float:
    """Of the difference so far, had each user been assigned alone."""
    users = Moments.stack([by_age[:, side].pooled().pooled() for side in sides])
    return float((users.covariance[:, -1, -1] * factors**2 / users.n).sum()) or np.inf
