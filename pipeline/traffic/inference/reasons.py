"""The sentences that go with a recommendation."""

from collections.abc import Iterator

from pipeline.traffic.inference.cautions import hidden_failures
from pipeline.traffic.inference.comparisons import calls_of, is_of_file
from pipeline.traffic.inference.findings import Finding, Findings
from pipeline.traffic.inference.outlook import time_left
from pipeline.traffic.inference.pace import days_of_traffic
from reports import formats
from reports.labels import named
from reports.models.results import Recommendation

_FEW_REQUESTS = 300  # with fewer, a failure rate of 1% shows no failure at all over one time in twenty
_MOST_SEGMENTS = 3


def reasons_for(findings: Findings, advice: Recommendation) -> tuple[list[str], list[str]]:
    """All reasons, and those that say more than the figures of the primary metric and of cost."""
    waiting = [each.result for each in findings.all if each.result.verdict == "collecting"]
    if waiting and not any(each.result.difference is not None for each in findings.all):
        reasons = [waiting[0].reason or "", *_on_unmeasured(findings)]
    else:
        reasons = [*_on_guardrails(findings), *_on_primary(findings), *_on_declines(findings), *_on_segments(findings)]
        reasons += [*_on_cost(findings), *_on_unmeasured(findings)]
    if (quiet := findings.results.checks.get("quiet_source")) and quiet.status == "warn":
        reasons.append(quiet.finding)
    forecast = _forecast(findings, advice)
    reasons += [forecast] if forecast else []
    reasons += _thin_evidence(findings) if advice.action in ("ready_to_ship", "trade_off") else []
    reasons = list(dict.fromkeys(reasons))
    restated = [_primary_moved(findings.primary), findings.cost and _cost_moved(findings.cost), forecast]
    return reasons, [reason for reason in reasons if reason not in restated]


def _on_guardrails(findings: Findings) -> Iterator[str]:
    stats = findings.comparisons.stats
    for each in findings.all:
        label, margin, result = each.spec.label, formats.percent(each.spec.margin), each.result
        margin = margin.replace("%", " percentage point") if each.spec.in_points else margin
        if result.guardrail == "harmful":
            yield f"{label} is shown to be worse by more than {margin}: {each.movement}."
        elif result.guardrail == "unknown" and result.difference is None:
            yield f"{label} is not known to be safe yet. {result.reason}"
        elif (
            result.guardrail == "unknown" and each.spec.in_points and (hidden := hidden_failures(stats, *findings.pair))
        ):
            yield f"{label} is not known to be safe. {hidden}"
        elif result.guardrail == "unknown":
            found = f"{label} is not yet shown to be within {margin} of the baseline: {each.movement}."
            yield " ".join(filter(None, [found, time_left(findings.comparisons, each.spec, result), *result.cautions]))
    if safe := [each.spec.label for each in findings.guardrails("safe")]:
        yield f"{formats.listed(safe)} {'are' if safe[1:] else 'is'} shown safe."


def _on_primary(findings: Findings) -> list[str]:
    if (primary := findings.primary) is None:
        return ["No primary metric gets a verdict. Give this feature a conversion, count, sum or average to decide by."]
    name, result = f"{primary.spec.label}, the primary metric,", primary.result
    if result.difference is None:
        return [f"{name} has no verdict. {result.reason}"]
    if moved := _primary_moved(primary):
        return [moved, *result.cautions]
    if primary.is_tolerable:
        allowed = formats.percent(primary.spec.tolerance)
        return [
            f"{name} is at most {primary.worst} worse; you allow {allowed}. Its change is {primary.movement}.",
            *result.cautions,
        ]
    wait = time_left(findings.comparisons, primary.spec, result) or f"It is at most {primary.worst} worse."
    labels = result.labels_needed and f"About {formats.count(result.labels_needed, 'more label')} would settle it now."
    return [
        " ".join(filter(None, [f"{name} is undecided: {primary.movement}.", wait, labels or None])),
        *result.cautions,
    ]


def _primary_moved(primary: Finding | None) -> str | None:
    verbs = {"improvement": "is better", "decline": "is worse"}
    if primary is None or primary.result.verdict not in verbs:
        return None
    return f"{primary.spec.label}, the primary metric, {verbs[primary.result.verdict]}: {primary.movement}."


def _on_declines(findings: Findings) -> Iterator[str]:
    for each in findings.declines:
        label, allowed = each.spec.label, formats.percent(each.spec.tolerance)
        if each.spec.tolerance is None:
            unit = findings.comparisons.unit
            yield (
                f"Fewer {unit}s come back after having {named(findings.pair.variant)}: {each.movement}. "
                "The other figures leave out the visits that were lost."
            )
        elif each.is_tolerable:
            yield f"{label} is at most {each.worst} worse, within the {allowed} that is allowed: {each.movement}."
        else:
            how = "by more than" if each.is_intolerable else "and may be past"
            yield f"{label} is confirmed worse, {how} the {allowed} that is allowed: {each.movement}."


def _on_segments(findings: Findings) -> Iterator[str]:
    primary, declines = findings.primary, findings.segment_declines
    # Where the whole is worse, that its parts are too is no news.
    worse = {each.spec.key for each in (*findings.guardrails("harmful"), *findings.declines)}
    worse |= {primary.spec.key} if primary and primary.result.verdict == "decline" else set()
    declines = [each for each in declines if each.spec.key not in worse]
    for each in declines[:_MOST_SEGMENTS]:
        how = f"at most {each.worst} worse" if each.is_tolerable else "confirmed worse"
        yield f"{each.spec.label} is {how}{each.where}: {each.movement}."
    if others := len(declines[_MOST_SEGMENTS:]):
        yield f"It is also worse in {formats.count(others, 'other segment')}."
    columns = [
        each.column
        for each in findings.results.segment_differences
        if each.differs and each.variant == findings.pair.variant and primary and each.metric == primary.spec.key
    ]
    if primary and columns:
        yield f"The change in {primary.spec.label} differs by {formats.listed(columns)}, beyond chance."


def _on_cost(findings: Findings) -> list[str]:
    cost = findings.cost
    if cost is None or not findings.results.built_in["cost_per_user"].measured:
        return []
    return [
        _cost_moved(cost) or f"{cost.spec.label} could not be compared. {cost.result.reason}",
        *cost.result.cautions,
    ]


def _cost_moved(cost: Finding) -> str | None:
    result, values = cost.result, [cost.result.value, cost.baseline.value]
    if result.difference is None:
        return None
    state = {"improvement": "is confirmed lower", "decline": "is confirmed higher"}.get(result.verdict, "is undecided")
    figures = " against ".join(formats.number(value, formats.alike(values, "usd")) for value in values)
    return f"{cost.spec.label} {state}: {figures}, or {cost.movement}."


def _on_unmeasured(findings: Findings) -> list[str]:
    topics = {"error_rate": "errors", "cost_per_user": "cost", "latency_p95": "latency"}
    missing = [topics[key] for key, each in findings.results.built_in.items() if key in topics and not each.measured]
    if not missing:
        return []
    verb = "are" if missing[1:] or missing == ["errors"] else "is"
    return [f"{formats.listed(missing).capitalize()} {verb} not measured, so this advice cannot rule out harm there."]


def _forecast(findings: Findings, advice: Recommendation) -> str | None:
    own, base, saving = advice.monthly_cost_usd, advice.baseline_monthly_cost_usd, advice.monthly_saving_usd
    if own is None or base is None:
        return None
    variant, baseline = map(named, findings.pair)
    own_cost, base_cost = formats.rough(own, "usd"), formats.rough(base, "usd")
    if saving is None:
        return f"With all traffic, {variant} would cost about {own_cost} a month, against {base_cost} for {baseline}."
    amount = formats.rough(abs(saving), "usd")
    outcome = f"save about {amount} a month" if saving > 0 else f"cost about {amount} more a month"
    return f"With all traffic, {variant} would {outcome}: {own_cost}, against {base_cost} for {baseline}."


def _thin_evidence(findings: Findings) -> Iterator[str]:
    """What someone about to ship should know, though it changes no verdict."""
    stats, checks = findings.comparisons.stats, findings.results.checks
    calls = calls_of(stats, findings.pair.variant)
    requests = calls.requests - calls.lacking.get("status", 0)
    if requests < _FEW_REQUESTS and any(each.spec.in_points for each in findings.guardrails("safe")):
        yield (
            f"Error rate and Failure rate rest on only {formats.count(requests, 'request')}, "
            "which could well miss a fault that strikes one in a hundred."
        )
    for each in findings.others:
        has_values = each.result.value is not None or each.baseline.value is not None
        if each.result.difference is None and each.spec.tolerance and (has_values or not each.spec.built_in):
            yield f"{each.spec.label} has no verdict, so harm there is not ruled out. {each.result.reason}"
    if 0 < days_of_traffic(stats) < 7:
        what = "data" if is_of_file(stats) else "traffic"
        yield f"This rests on under a week of {what}. Other days of the week, or novelty wearing off, may change it."
    for key in ("steps_agree", "returning_users", "early_requests"):
        if key in checks and checks[key].status == "warn":
            yield checks[key].finding
