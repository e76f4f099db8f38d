"""The verdict on one variant against one baseline, and a guardrail's state."""

from pipeline.stats.gate import MIN_SENDERS, MIN_USERS
from pipeline.traffic.inference.cautions import cap_hides_spend, cautions_on, hidden_failures
from pipeline.traffic.inference.comparisons import MOST_LACKING, Comparisons, calls_of, is_of_file, share_lacking
from pipeline.traffic.inference.gaps import Gap
from pipeline.traffic.inference.outlook import outlook_of
from pipeline.traffic.inference.pairs import Pair
from pipeline.traffic.inference.readings import Reading, Side
from pipeline.traffic.inference.specs import MetricSpec
from pipeline.traffic.inference.wording import length_of, name_of_column
from pipeline.traffic.sufficient import SufficientStatistics
from reports.formats import count, percent
from reports.labels import named
from reports.models.results import Comparison, Safety, Verdict

_VERDICTS: dict[int, Verdict] = {1: "improvement", -1: "decline", 0: "undecided"}
_UNDIRECTED: dict[int, Verdict] = {1: "higher", -1: "lower", 0: "undecided"}
_MOST_NEGATIVE = 0.02  # of an event's values that may be zero or less, before its arrival is no sign of success


def verdict_of(spec: MetricSpec, direction: int) -> Verdict:
    """`direction` is 1 for better, or for higher if the metric has no better."""
    return (_VERDICTS if spec.better else _UNDIRECTED)[direction]


def compare(
    comparisons: Comparisons, spec: MetricSpec, variant: Side, baseline: Side, reading: Reading, gaps: list[Gap]
) -> Comparison:
    values = {"value": variant.value, "uncapped_value": variant.uncapped_value}
    if withheld := _withheld(comparisons, spec, variant, baseline, reading, gaps):
        verdict, reason = withheld
        is_measured = not spec.built_in or not why_not_measured(comparisons.stats, spec)
        state: Safety = "unknown" if is_measured else "not_measured"
        return Comparison(**values, verdict=verdict, reason=reason, guardrail=state if spec.margin else None)
    no_change = (
        f"{named(baseline.name)}'s value cannot be told from zero, so a change in percent would mean nothing. "
        "The difference is shown instead."
    )
    found = Comparison(
        **values,
        **reading.figures,
        verdict=verdict_of(spec, reading.direction),
        reason=no_change if reading.figures["change"] is None else None,
        guardrail=_safety(comparisons.stats, spec, variant, baseline, reading) if spec.margin else None,
        cautions=[*cautions_on(comparisons, spec, variant, baseline, reading), *(gap.finding for gap in gaps)],
    )
    if found.guardrail == "unknown" or (not spec.margin and not reading.direction):
        found.outlook = None if comparisons.segments else outlook_of(comparisons, spec, found)
    else:
        found.days_left = None
    return found


def why_not_measured(stats: SufficientStatistics, spec: MetricSpec) -> str | None:
    """Why no variant has a figure, if the logs hold nothing that the metric needs."""
    totals = stats.calls.values()
    if not spec.reads_calls or not stats.users[:, -1].any():
        return None
    if not stats.has_requests and not any(each.requests for each in totals):
        return "No requests are logged for this test. Name the features whose requests it affects under `calls`."
    for column in ("status",) if spec.in_points else spec.columns:
        counted = [each.requests if column == "status" else each.successful for each in totals]
        if 0 < sum(counted) == sum(each.lacking.get(column, 0) for each in totals):
            return f"No request has its {name_of_column(column)} on record."
    return None


def _withheld(
    comparisons: Comparisons, spec: MetricSpec, variant: Side, baseline: Side, reading: Reading, gaps: list[Gap]
) -> tuple[Verdict, str] | None:
    stats = comparisons.stats
    if comparisons.paused:
        return "paused", comparisons.paused
    if reason := why_not_measured(stats, spec) or _counts_failures_as_success(stats, spec):
        return "unavailable", reason
    direction = spec.sign * reading.direction * reading.ready
    if reason := next((gap.finding for gap in gaps if gap.withholds(direction)), None):
        return "unavailable", reason
    if not reading.ready:
        return "collecting", _shortfall(comparisons, spec, variant, baseline)
    if reason := _why_flattered(comparisons, spec, Pair(variant.name, baseline.name), reading):
        return "unavailable", reason
    if reason := _why_unavailable(comparisons, spec, variant, baseline):
        return "unavailable", reason
    if spec.in_points and (reason := _too_few_statuses(stats, variant, baseline)):
        return "collecting", reason
    if reading.direction != reading.direction_if_thin:
        return "collecting", _shortfall(comparisons, spec, variant, baseline)
    return None


def _counts_failures_as_success(stats: SufficientStatistics, spec: MetricSpec) -> str | None:
    for term in spec.settings.conversions if spec.settings and not is_of_file(stats) else ():
        valued, low = (counts.get(term.event or "", 0) for counts in (stats.valued, stats.non_positive))
        if not term.where and _MOST_NEGATIVE * valued < low < valued:
            return (
                f"{percent(low / valued)} of the “{term.event}” events have a value of zero or less, like a "
                f"thumbs-down, and would count as successes. Write `conversion: {term.selection} where value > 0`, "
                "or `where value >= 0` if a zero counts too."
            )
    return None


def _shortfall(comparisons: Comparisons, spec: MetricSpec, *sides: Side) -> str:
    unit, smaller = comparisons.unit, min(sides, key=lambda each: each.users)
    if smaller.users < MIN_USERS:
        so_far = "" if is_of_file(comparisons.stats) or comparisons.is_over else " so far"
        which = " that can be compared" if comparisons.stats.ramp else so_far
        if smaller.waiting and spec.settings and spec.settings.within:
            which = f" who have had the whole {length_of(spec.settings.within)}"
            which += " before the test's end" if comparisons.is_over else f", and {count(smaller.waiting)} waiting"
        return (
            f"{named(smaller.name)} has {count(smaller.users, unit)}{which}. A verdict needs {MIN_USERS} on each side."
        )
    name, senders = min(((named(side.name), side.senders) for side in sides), key=lambda each: each[1])
    if spec.quantile:
        return f"{name} has {count(senders, 'value')}. This percentile needs more values, or more {unit}s."
    having = "a label" if spec.is_calibrated else "something to count for this metric"
    return f"{name} has {count(senders, unit)} with {having}. A verdict needs {MIN_SENDERS} on each side."


def _too_few_statuses(stats: SufficientStatistics, *sides: Side) -> str | None:
    """Many users may be exposed while few of them make a request, or few requests have a status."""
    for side in sides:
        calls = calls_of(stats, side.name)
        if (known := calls.requests - calls.lacking.get("status", 0)) < MIN_USERS:
            return f"{named(side.name)} has {count(known, 'request')} with a status. This rate needs {MIN_USERS}."
    return None


def _why_flattered(comparisons: Comparisons, spec: MetricSpec, pair: Pair, reading: Reading) -> str | None:
    """A figure that is worse in spite of that can stand."""
    if not spec.columns or pair not in comparisons.failing or reading.direction < 0:
        return None
    return (
        f"{named(pair.variant)} fails more requests than {named(pair.baseline)}. "
        "A request that fails spends little and is not timed, so this figure would flatter it."
    )


def _why_unavailable(comparisons: Comparisons, spec: MetricSpec, variant: Side, baseline: Side) -> str | None:
    stats = comparisons.stats
    for side in (variant, baseline):
        if (spec.built_in or spec.columns) and not calls_of(stats, side.name).requests:
            return (
                f"No request follows an exposure to {named(side.name)}. "
                "Check that requests and exposures use the same `user_id` and clock."
            )
        if spec.in_points and share_lacking(stats, side.name, "status") == 1:
            return f"None of {named(side.name)}'s requests has its status on record."
        for column in spec.summed:
            if (share := share_lacking(stats, side.name, column)) > MOST_LACKING:
                return (
                    f"{percent(share)} of {named(side.name)}'s successful requests have no {name_of_column(column)} on "
                    "record, and unknown would pass for zero."
                )
        if side.value is None:
            return f"{named(side.name)} has nothing to divide by: this metric's denominator adds up to zero."
    return None


def _safety(stats: SufficientStatistics, spec: MetricSpec, variant: Side, baseline: Side, reading: Reading) -> Safety:
    if reading.against_margin < 0:
        return "harmful"
    margin = spec.margin or 0
    hides_failures = spec.in_points and hidden_failures(stats, variant.name, baseline.name)
    if not reading.against_margin or hides_failures or cap_hides_spend(spec, variant, baseline, margin):
        return "unknown"
    return "safe"
