"""What to do with each variant: harm first, then the primary metric, then what a win would cost."""

from pipeline.traffic.inference.cautions import cap_hides_spend
from pipeline.traffic.inference.comparisons import Comparisons, is_of_file, per_noun
from pipeline.traffic.inference.findings import Findings
from pipeline.traffic.inference.outlook import extent
from pipeline.traffic.inference.pace import monthly_cost
from pipeline.traffic.inference.reasons import reasons_for
from pipeline.traffic.inference.specs import MetricSpec
from reports.formats import percent
from reports.labels import named
from reports.models.results import Action, Recommendation, Results


def recommend(comparisons: Comparisons, specs: list[MetricSpec], results: Results) -> dict[str, Recommendation]:
    stats = comparisons.stats
    has_no_goal = is_of_file(stats) and not any(spec.primary and spec.better for spec in specs)
    if stats.period.observational or has_no_goal:
        return {}
    return {
        pair.variant: _recommendation(Findings(comparisons, pair, specs, results)) for pair in comparisons.default_pairs
    }


def _recommendation(findings: Findings) -> Recommendation:
    comparisons, pair = findings.comparisons, findings.pair
    if comparisons.paused:
        reasons = [f"Verdicts are paused. {comparisons.paused}"]
        return Recommendation(action="keep_running", because="verdicts are paused", reasons=reasons, remarks=reasons)
    action, because = _decide(findings)
    if action == "keep_running" and comparisons.boundary.is_final:
        action = "inconclusive"
    advice = Recommendation(action=action, because=because, reasons=[])
    if findings.cost:
        own, base = (monthly_cost(comparisons.stats, name, findings.results.built_in["cost_per_user"]) for name in pair)
        own = None if pair in comparisons.failing else own
        advice.monthly_cost_usd, advice.baseline_monthly_cost_usd = own, base
        if own is not None and base is not None and (own - base) * (findings.cost.result.difference or 0) > 0:
            advice.monthly_saving_usd = base - own if findings.cost.result.is_confirmed else None
    advice.reasons, advice.remarks = reasons_for(findings, advice)
    return advice


def _decide(findings: Findings) -> tuple[Action, str]:
    """The action, and its main reason."""
    primary, than = findings.primary, f"than with {named(findings.pair.baseline)}"
    in_time = " once users have had time" if findings.is_matured else ""
    if harmed := findings.guardrails("harmful"):
        return "roll_back", f"{harmed[0].in_brief} {than}, past its guardrail"
    if primary is None:
        return "keep_running", "there is no primary metric to decide by"
    if primary.result.verdict == "decline":
        return "roll_back", f"{primary.in_brief} {than}{in_time}"

    if primary.result.verdict == "improvement":
        gain = f"{primary.in_brief} {than}{in_time}"
    elif primary.is_tolerable and findings.cost and findings.cost.result.verdict == "improvement":
        loss = f"at most {primary.worst} worse (you allow {percent(primary.spec.tolerance)})"
        gain = f"{_cost(findings)} than {named(findings.pair.baseline)}, and {primary.name} is {loss}"
    else:
        return "keep_running", _no_gain(findings)
    if obstacle := _obstacle(findings):
        return obstacle[0], f"{gain}, but {obstacle[1]}"
    return "ready_to_ship", gain


def _obstacle(findings: Findings) -> tuple[Action, str] | None:
    """What stands between a gain and shipping it."""
    primary, cost = findings.primary, findings.cost
    if unknown := findings.guardrails("unknown"):
        return "keep_running", f"{unknown[0].name} is not shown safe"
    if cost and cost.result.verdict == "decline":
        return "trade_off", _cost(findings)
    losses = [each for each in findings.declines if each.is_intolerable]
    if losses := losses + [each for each in findings.segment_declines if not each.is_tolerable]:
        return "trade_off", losses[0].in_brief
    if unsettled := [each for each in findings.declines if not each.is_tolerable]:
        each, can_wait = (
            unsettled[0],
            not (findings.comparisons.boundary.is_final or findings.comparisons.stats.period.end),
        )
        doubt = f"{each.in_brief}, and may be past the {percent(each.spec.tolerance)} that is allowed"
        return "keep_running" if can_wait else "trade_off", doubt
    if primary and primary.result.is_confirmed and cap_hides_spend(primary.spec, primary.result, primary.baseline):
        return "keep_running", "the cap may hide what it spends"
    return None


def _no_gain(findings: Findings) -> str:
    primary, comparisons = findings.primary, findings.comparisons
    assert primary
    is_over = comparisons.boundary.is_final or comparisons.stats.period.end or is_of_file(comparisons.stats)
    if findings.is_matured:
        found = f"the timing of {primary.name} differs, but no lasting change in it is confirmed"
        if primary.result.verdict == "collecting":
            found = f"it is too early to tell whether the result for {primary.name} will last"
    elif primary.result.verdict == "collecting":
        found = f"too little data on {primary.name}" + ("" if is_over else " so far")
    elif primary.result.verdict == "undecided":
        found = f"no change in {primary.name} is confirmed" + ("" if is_over else " yet")
    else:
        found = f"{primary.name} cannot be judged"
    losses = [*(each for each in findings.declines if each.spec.key == "came_back"), *findings.segment_declines]
    return f"{found}, and {losses[0].in_brief}" if losses else found


def _cost(findings: Findings) -> str:
    cost = findings.cost
    assert cost
    way = "more" if cost.result.verdict == "decline" else "less"
    return f"it costs {extent(cost.spec, cost.result, 0)} {way} per {per_noun(findings.comparisons.unit)}"
