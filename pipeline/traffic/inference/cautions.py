"""Ways in which a verdict can be right by its own rules and still mislead."""

from math import isclose, sqrt

from pipeline.stats.estimates import ROUNDING
from pipeline.stats.gate import MIN_SENDERS
from pipeline.traffic.inference.comparisons import (
    MOST_LACKING,
    Comparisons,
    calls_of,
    is_of_file,
    per_noun,
    share_lacking,
)
from pipeline.traffic.inference.readings import Reading, Side
from pipeline.traffic.inference.specs import BUILT_IN_MARGIN, MetricSpec
from pipeline.traffic.inference.wording import name_of_column
from pipeline.traffic.sufficient import SufficientStatistics
from reports.formats import change, count, number, percent
from reports.labels import named
from reports.models.results import VariantValue

_NOTABLE_CAP = 0.05  # the share of a value that the cap must remove to be worth a word
_NOTABLE_MOVE = 0.1  # of a denominator
_NOTABLE_DILUTION = 0.05
_LATE_FAILURES = 0.75  # of a variant's requests, the most that may follow the first failure for that to be late
_NOTABLE_GAP = 0.005  # between two variants' shares of requests that succeed


def cautions_on(
    comparisons: Comparisons, spec: MetricSpec, variant: Side, baseline: Side, reading: Reading
) -> list[str]:
    found = [
        _cap(comparisons, spec, variant, baseline, reading),
        _one_user(comparisons, spec, variant, baseline, reading),
        _changed_variant(comparisons, reading),
        _moving_denominator(comparisons, spec, variant, baseline, reading),
        _unfinished_requests(comparisons, spec, variant, baseline, reading),
        (spec.in_points and hidden_failures(comparisons.stats, variant.name, baseline.name))
        or _gaps_in_an_average(comparisons, spec, variant, baseline),
        _few_senders(comparisons, spec, variant, baseline),
        _many_metrics(comparisons, spec, reading),
    ]
    return [caution for caution in found if caution]


def cap_hides_spend(
    spec: MetricSpec, variant: Side | VariantValue, baseline: Side | VariantValue, margin: float = 0
) -> bool:
    """Whether a metric of cost or tokens is worse by more than `margin` only without its cap. The bill has no cap."""
    if not set(spec.summed) - {"latency_ms"}:
        return False
    capped = _is_worse(spec, variant.value, baseline.value, margin)
    return _is_worse(spec, variant.uncapped_value, baseline.uncapped_value, margin) and not capped


def hidden_failures(stats: SufficientStatistics, variant: str, baseline: str) -> str | None:
    """Why a rate of errors may be over its margin although its range is not."""
    own, base = (calls_of(stats, name) for name in (variant, baseline))
    share, of_base = (each.failed_without_unit / max(each.requests, 1) for each in (own, base))
    if share - of_base > BUILT_IN_MARGIN:
        return (
            f"{percent(share)} of {named(variant)}'s requests failed and name no {per_noun(stats.unit)}, "
            "so this figure leaves them out."
        )
    users = [max(int(stats.counted[stats.variants.index(name)]), 1) for name in (variant, baseline)]
    early, early_of_base = (stats.failed_early.get(name, 0) for name in (variant, baseline))
    share, of_base = early / users[0], early_of_base / users[1]
    if share - of_base > BUILT_IN_MARGIN + 3 * sqrt((early + early_of_base) / (users[0] * users[1])):
        return (
            f"{percent(share)} of {named(variant)}'s {per_noun(stats.unit)}s had a failed request just before their "
            f"exposure, against {percent(of_base)}, and this figure leaves those out."
        )
    share, of_base = (share_lacking(stats, name, "status") for name in (variant, baseline))
    if share - of_base > BUILT_IN_MARGIN:
        return f"{percent(share)} of {named(variant)}'s requests have no status, and may be those that failed."
    # An empty status passes for `ok`, so statuses that begin during a test leave a long stretch with no failure.
    recent, recent_of_base = (max(each.since_first_failure, 1) for each in (own, base))
    share, of_base = own.failed / recent, base.failed / recent_of_base
    chance = 3 * sqrt((own.failed + base.failed) / (recent * recent_of_base))
    if recent < _LATE_FAILURES * own.requests and share - of_base > BUILT_IN_MARGIN + chance:
        return (
            f"Failures began, or began to be logged, only during the test. Since then {percent(share)} of "
            f"{named(variant)}'s requests have failed, against {percent(of_base)}."
        )
    return None


def _is_worse(spec: MetricSpec, value: float | None, baseline: float | None, margin: float = 0) -> bool:
    return value is not None and baseline is not None and spec.sign * (baseline - value) > margin * abs(baseline)


def _cap(comparisons: Comparisons, spec: MetricSpec, variant: Side, baseline: Side, reading: Reading) -> str | None:
    own, own_uncapped, base, base_uncapped = (
        variant.value,
        variant.uncapped_value,
        baseline.value,
        baseline.uncapped_value,
    )
    if own is None or own_uncapped is None or base is None or base_uncapped is None:
        return None
    shift = (own_uncapped - own) - (base_uncapped - base)
    half_range = (reading.figures["difference_high"] or 0) - (reading.figures["difference"] or 0)
    if isclose(own, own_uncapped, rel_tol=ROUNDING) and isclose(base, base_uncapped, rel_tol=ROUNDING):
        return None
    if reading.direction * spec.sign * (own_uncapped - base_uncapped) < 0:
        lead = f"The few largest {per_noun(comparisons.unit)}s point the other way."
    elif (
        abs(shift) > half_range / 2
        or not (isclose(own, own_uncapped, rel_tol=_NOTABLE_CAP) and isclose(base, base_uncapped, rel_tol=_NOTABLE_CAP))
        or (spec.margin and cap_hides_spend(spec, variant, baseline, spec.margin))
    ):
        lead = f"The cap on the few largest {per_noun(comparisons.unit)}s moves this result."
    else:
        return None
    figures = (f"{named(side.name)} is at {number(side.uncapped_value, spec.unit)}" for side in (variant, baseline))
    return f"{lead} Without the cap, {' and '.join(figures)}."


def _one_user(
    comparisons: Comparisons, spec: MetricSpec, variant: Side, baseline: Side, reading: Reading
) -> str | None:
    """The cap lowers only large values, so one huge refund can make most of a range."""
    for side in (variant, baseline):
        pull = side.lowest / max(side.users * side.denominator, 1)
        if pull**2 > reading.variance / 2 > 0:
            advice = "Check that row." if is_of_file(comparisons.stats) else "Check it, or set `cap: both`."
            amount = number(side.lowest, "number" if spec.is_ratio else spec.unit)
            return f"One {per_noun(comparisons.unit)} on {named(side.name)}, at {amount}, decides this figure. {advice}"
    return None


def _changed_variant(comparisons: Comparisons, reading: Reading) -> str | None:
    if reading.dilution <= _NOTABLE_DILUTION:
        return None
    ramp = comparisons.stats.ramp
    did = "may have changed variant unlogged" if ramp and ramp.hides_moves else "changed variant within the window"
    return (
        f"Some {comparisons.unit}s {did}, and count for their first. That can make a real change look up to "
        f"{percent(reading.dilution)} smaller, and the likely range allows for it."
    )


def _moving_denominator(
    comparisons: Comparisons, spec: MetricSpec, variant: Side, baseline: Side, reading: Reading
) -> str | None:
    """The average order grows when those who would have spent little stop buying."""
    if not spec.is_ratio or not reading.direction or min(variant.denominator, baseline.denominator) <= 0:
        return None
    moved = variant.denominator / baseline.denominator - 1
    chance = 3 * sqrt(1 / max(variant.senders, 1) + 1 / max(baseline.senders, 1))
    if abs(moved) <= max(_NOTABLE_MOVE, chance):
        return None
    return (
        f"What this figure is divided by moved too: {change(moved)} per {comparisons.unit} on {named(variant.name)}. "
        f"The total per {comparisons.unit} may tell another story."
    )


def _unfinished_requests(
    comparisons: Comparisons, spec: MetricSpec, variant: Side, baseline: Side, reading: Reading
) -> str | None:
    """This counts cancelled requests too, which no guardrail does: people cancel the slow ones."""
    if not spec.columns or not reading.direction:
        return None
    ahead, behind = (variant, baseline) if reading.direction > 0 else (baseline, variant)
    calls = [calls_of(comparisons.stats, side.name) for side in (ahead, behind)]
    fewer, more = (each.successful / max(each.requests, 1) for each in calls)
    if more - fewer <= _NOTABLE_GAP:
        return None
    return (
        f"{named(ahead.name)} completes {percent(fewer)} of its requests, and {named(behind.name)} {percent(more)}. "
        f"If those that failed or were cancelled are the slow or costly ones, this figure flatters {named(ahead.name)}."
    )


def _gaps_in_an_average(comparisons: Comparisons, spec: MetricSpec, *sides: Side) -> str | None:
    for column in ("status",) if spec.in_points else spec.columns:
        for side in sides:
            if (share := share_lacking(comparisons.stats, side.name, column)) > MOST_LACKING:
                requests = "requests" if spec.in_points else "successful requests"
                return (
                    f"{percent(share)} of {named(side.name)}'s {requests} have no {name_of_column(column)} on "
                    "record. The figure speaks only for the rest."
                )
    return None


def _few_senders(comparisons: Comparisons, spec: MetricSpec, *sides: Side) -> str | None:
    side = min(sides, key=lambda each: each.senders)
    if spec.built_in or spec.quantile or side.senders >= MIN_SENDERS:
        return None
    advice = "Its figure rests on those few." if spec.is_ratio else "Check that this metric is recorded for it."
    few = f"only {count(side.senders, comparisons.unit)}" if side.senders else f"no {comparisons.unit}"
    return f"{named(side.name)} has {few} with something to count here. {advice}"


def _many_metrics(comparisons: Comparisons, spec: MetricSpec, reading: Reading) -> str | None:
    if spec.primary or spec.margin or spec.built_in or reading.direction == reading.direction_among_all:
        return None
    return (
        f"Among {comparisons.metric_count} metrics, one may be confirmed by chance. "
        "This one is not yet clear enough to rule that out."
    )
