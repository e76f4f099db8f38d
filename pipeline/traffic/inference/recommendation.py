"""What to do with each variant: harm first, then the primary metric, then what a win would cost."""

from pipeline.traffic.inference.cautions import cap_hides_spend
from pipeline.traffic.inference.comparisons import Comparisons, calls_of, is_of_file, per_noun
from pipeline.traffic.inference.findings import Findings
from pipeline.traffic.inference.outlook import extent
from pipeline.traffic.inference.pace import monthly_cost
from pipeline.traffic.inference.reasons import reasons_for
from pipeline.traffic.inference.specs import MetricSpec
from reports.formats import percent
from reports.labels import named
from reports.models.results import Action, Comparison, Recommendation, Results

_OWN_SAVING = 0.25  # of a saving per user, the least that must come from cheaper requests


def recommend(comparisons: Comparisons, specs: list[MetricSpec], results: Results) -> dict[str, Recommendation]:
    stats = comparisons.stats
    has_no_goal = is_of_file(stats) and not any(spec.primary and spec.better for spec in specs)
    if stats.period.observational or has_no_goal:
        return {}
    advice = {
        pair.variant: _recommendation(Findings(comparisons, pair, specs, results)) for pair in comparisons.default_pairs
    }
    if stats.period.baseline_from != "nothing" or comparisons.paused:
        return advice
    return _for_any_baseline(advice, [Findings(comparisons, pair, specs, results) for pair in comparisons.pairs])


def _for_any_baseline(advice: dict[str, Recommendation], pairs: list[Findings]) -> dict[str, Recommendation]:
    """Where nothing shows which variant was in use, only advice that holds whichever it was.

    That is to use a variant that is ready against every other, or to wait while no pair is decided.
    """
    decided = {each.pair: _decide(each) for each in pairs}
    if all(action == "keep_running" for action, _ in decided.values()):
        return advice
    for name in dict.fromkeys(pair.variant for pair in decided):
        own = [each for each in pairs if each.pair.variant == name]
        if len(own) < len(advice) or any(decided[each.pair][0] != "ready_to_ship" for each in own):
            continue
        if name not in advice and _gains_in_a_segment(own[0].results):
            break
        for other, each in advice.items():
            each.action = "ready_to_ship" if other == name else "roll_back"
            each.winner, each.because = name, decided[own[0].pair][1]
        return advice
    return {}


def _gains_in_a_segment(results: Results) -> bool:
    """Segments are compared with one baseline only, so a loss of that baseline shows as another variant's gain."""
    cells = (cell for segment in results.segments for table in segment.metrics.values() for cell in table.values())
    return any(isinstance(cell, Comparison) and cell.verdict == "improvement" for cell in cells)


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
        each = unsettled[0]
        doubt = f"{each.in_brief}, and may be past the {percent(each.spec.tolerance)} that is allowed"
        return "trade_off" if findings.comparisons.is_over else "keep_running", doubt
    if primary and primary.result.is_confirmed and cap_hides_spend(primary.spec, primary.result, primary.baseline):
        return "keep_running", "the cap may hide what it spends"
    if primary and primary.result.value == 0 and primary.result.is_confirmed and not primary.spec.reads_calls:
        return "keep_running", f"{named(findings.pair.variant)} has none at all, which may be lost tracking"
    if catch := _lost_usage(findings) or _skipped_scores(findings):
        return "trade_off", catch
    return None


def _skipped_scores(findings: Findings) -> str | None:
    """A judge that skips a tenth of one variant's answers can raise its average by about a tenth."""
    primary, check = findings.primary, findings.results.checks.get("scored_share")
    if not (primary and check and check.status == "warn" and primary.slack is not None):
        return None
    shares = findings.results.metrics[primary.spec.key].scored_share
    own, base = (shares.get(name) or 0 for name in findings.pair)
    room = primary.slack - (primary.spec.tolerance or 0) * primary.result.is_confirmed
    if abs(own - base) <= room * max(own, base):
        return None
    return f"{percent(own)} of its requests are scored, against {percent(base)}, which could explain that"


def _lost_usage(findings: Findings) -> str | None:
    """A variant that drives users away costs less per user, and an average over what is left cannot show the loss."""
    stats, primary, cost = findings.comparisons.stats, findings.primary, findings.cost
    if not (primary and cost) or primary.result.is_confirmed or not (primary.spec.is_ratio or primary.spec.quantile):
        return None
    own, base = (calls_of(stats, name) for name in findings.pair)
    if stats.unit not in ("user", "account") or not (own.requests and base.cost_usd):
        return None
    per_request = (own.cost_usd / own.requests) / (base.cost_usd / base.requests)
    per_user = 1 + (cost.result.change or 0)
    if 1 - per_request >= _OWN_SAVING * (1 - per_user):
        return None
    return (
        f"the saving comes from {percent(1 - per_user / per_request)} fewer requests per user, which may be lost usage"
    )


def _no_gain(findings: Findings) -> str:
    primary, comparisons = findings.primary, findings.comparisons
    assert primary
    is_over = comparisons.is_over or is_of_file(comparisons.stats)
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
