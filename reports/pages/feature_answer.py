"""A test's answer in one sentence, put together from its recommendations."""

from dataclasses import dataclass, replace

from reports import formats
from reports.labels import ACTION_LABELS, BASELINE_REASONS, TONES, named
from reports.models.feature import DatedResults, FeatureReport, PeriodReport
from reports.models.results import Action, Comparison, MetricResult
from reports.summary import Tone

_MOST_NAMED = 3
_MOST_UNROUTED, _FEWEST_UNROUTED = 0.1, 100  # as a share of a period's traffic, and in requests
_PAUSES = {
    "assignment_ratio": "{}s were not split as the weights say",
    "returning_users": "returning {}s were not split as the weights say",
    "mixed_users": "too many {}s saw more than one variant",
}


@dataclass(frozen=True)
class Answer:
    tone: Tone
    status: str
    headline: str
    is_decided: bool = False  # there is something to act on
    since: str = ""  # for the latest test: where traffic goes now that it has ended, or will at a planned split


def answer_of(report: FeatureReport, results: DatedResults) -> Answer:
    answer = _answer(report, results)
    if results is not report.latest:
        return answer
    if len(report.periods[-1].routed) < 2 and (unrouted := _unrouted(report.periods[-1])):
        return replace(answer, since=unrouted, tone="bad" if answer.tone == "bad" else "warn")
    if results.end is None:
        return replace(answer, since=_planned(report))
    routed = report.periods[-1].routed
    now = _traffic(report.periods[-1].shares)
    # Once the harmful variant is off, its test needs nobody's attention.
    is_dealt_with = answer.tone in ("bad", "warn") and set(routed).isdisjoint(_advised(results).get("roll_back", ()))
    return replace(answer, since=f"The test has ended, and {now}.", tone="plain" if is_dealt_with else answer.tone)


def baseline_note(results: DatedResults) -> str:
    if len(results.routed) < 2 or not (reason := BASELINE_REASONS.get(results.baseline_from)):
        return ""
    return (
        f"The baseline is {named(str(results.baseline))}, {reason}. "
        "To choose it, mark its `origin` in `routing`, or set the feature's `baseline`."
    )


def _unrouted(period: PeriodReport) -> str:
    """Where the logs belie a split that ends a test, as when it lists only the weight that changed."""
    counts = {name: each.requests or each.users for name, each in period.monitoring.items()}
    others = {name: count for name, count in counts.items() if name not in period.routed}
    if sum(others.values()) < max(_MOST_UNROUTED * sum(counts.values()), _FEWEST_UNROUTED):
        return ""
    share, names = formats.percent(sum(others.values()) / sum(counts.values())), map(named, sorted(others))
    return (
        f"By the latest split, {_traffic(period.shares)}, but {share} of it has gone to "
        f"{formats.some(names, _MOST_NAMED)}. Check that the split is in effect, and lists every variant."
    )


def _planned(report: FeatureReport) -> str:
    """The next split that changes something. Routing has its date."""
    current = report.splits[-1].period if report.splits else None
    split = next((each for each in report.planned_splits if each.period != current), None)
    if split is None:
        return ""
    change = "the test restarts" if split.restart and len(split.shares) > 1 else _traffic(split.shares)
    return f"The logs have not reached the next split yet, at which {change}."


def _traffic(shares: dict[str, float]) -> str:
    if len(shares) < 2:
        return f"all traffic goes to {named(*shares)}" if shares else "no variant gets traffic"
    parts = (f"{named(name)} gets {formats.percent(share)}" for name, share in shares.items())
    return formats.listed(parts) if len(shares) <= _MOST_NAMED else f"{len(shares)} variants share the traffic"


def _answer(report: FeatureReport, results: DatedResults) -> Answer:
    if not results.routed:
        return Answer("plain", "Not running", "No variant is getting traffic, so there is nothing to compare.")
    if len(results.routed) == 1:
        goes = "is routed" if results is report.periods[-1] and _unrouted(report.periods[-1]) else "goes"
        goes = "went" if results.end else goes
        return Answer(
            "plain", "One variant", f"All traffic {goes} to {named(results.routed[0])}, with nothing to compare."
        )
    for key, why in _PAUSES.items():
        if key in results.checks and results.checks[key].status == "fail":
            return Answer("warn", "Paused", f"Verdicts are paused: {why.format(report.unit)}.")
    if report.observational:
        return Answer("plain", "Observational", f"Observational, so nothing is recommended: {_findings(results)}.")
    primary = next((metric for metric in results.metrics.values() if metric.primary), None)
    if primary and primary.better is None:
        headline = (
            f"Nothing is recommended, since it is not known whether more “{primary.label}” is better: "
            f"{_findings(results)}. Say which with --higher or --lower."
        )
        return Answer("plain", "No recommendation", headline)

    if results.baseline_from == "nothing" and not results.recommendations:
        found = _findings(results)
        return Answer("warn", "Baseline needed", f"The advice depends on the baseline, which is not marked: {found}.")

    advised = _advised(results)
    decided = {action: names for action, names in advised.items() if action not in ("keep_running", "inconclusive")}
    if not decided and not primary:
        headline = f"With no primary metric, nothing is recommended: {_findings(results)}."
        return Answer("plain", "No primary metric", headline)
    if not decided:
        return _undecided(results, [name for names in advised.values() for name in names])
    first = next(iter(decided))
    because, *others = {results.recommendations[name].because for names in decided.values() for name in names}
    winner, *rivals = {each.winner for each in results.recommendations.values()}
    if winner and not rivals:
        return Answer("good", ACTION_LABELS["ready_to_ship"], f"Use {named(winner)}: {because}.", is_decided=True)
    if len(decided) == 1 and not others:
        headline = f"{_advice(first, decided[first])}: {because}."
    elif list(decided) == ["roll_back"]:
        worse = dict.fromkeys(f"“{_harmed(results, name, primary).label}”" for name in decided[first])
        baseline = named(str(results.baseline))
        headline = f"{_advice(first, decided[first])}: {formats.listed(worse)} got worse against {baseline}."
    else:
        headline = "; ".join(_advice(action, names) for action, names in decided.items()) + "."
        if primary and (leader := _leader(primary, decided.get("ready_to_ship", []))):
            headline += f" On “{primary.label}”, {named(leader)} is the best of those that are ready."
    return Answer(TONES[first], ACTION_LABELS[first], headline, is_decided=True)


def in_points(metric: MetricResult, results: DatedResults) -> bool:
    """The built-in guardrails have margins in percentage points, and are read as differences."""
    return metric.margin is not None and any(metric is each for each in results.built_in.values())


def guardrails(results: DatedResults, name: str, state: str) -> list[MetricResult]:
    metrics = [*ordered(results.built_in).values(), *ordered(results.metrics).values()]
    return [metric for metric in metrics if comparison(metric, name).guardrail == state]


def ordered(metrics: dict[str, MetricResult]) -> dict[str, MetricResult]:
    return dict(sorted(metrics.items(), key=lambda item: (not item[1].primary, item[1].position)))


def comparison(metric: MetricResult, name: str) -> Comparison:
    found = metric.variants[name]
    assert isinstance(found, Comparison), "every routed variant but the baseline is compared on every metric"
    return found


def _advised(results: DatedResults) -> dict[Action, list[str]]:
    """The variants by their action, with the most pressing action first."""
    advice = results.recommendations
    groups = {action: [name for name in sorted(advice) if advice[name].action == action] for action in ACTION_LABELS}
    return {action: names for action, names in groups.items() if names}


def _undecided(results: DatedResults, names: list[str]) -> Answer:
    # Of several variants, the one with the most to say is the one that is nearest to a decision.
    reasons = {name: results.recommendations[name].because for name in names}
    name = max(reasons, key=lambda name: len(reasons[name]))
    because = reasons[name] if len(set(reasons.values())) == 1 else f"with {named(name)}, {reasons[name]}"
    if results.final:
        return Answer("plain", ACTION_LABELS["inconclusive"], f"The final result is inconclusive: {because}.", True)
    if results.end:
        return Answer("waiting", "No decision", f"The test ended with no decision: {because}.")
    return Answer("waiting", "Keep running", f"Keep running: {because}.")


def _advice(action: Action, names: list[str]) -> str:
    who = formats.listed(map(named, names)) if len(names) <= _MOST_NAMED else formats.count(len(names), "variant")
    if action == "roll_back":
        return f"Roll back {who}"
    if action == "trade_off":
        return f"{who} {'are trade-offs' if names[1:] else 'is a trade-off'}"
    return f"{who} {'are' if names[1:] else 'is'} ready to ship"


def _leader(metric: MetricResult, names: list[str]) -> str | None:
    """Of several variants, the one that is confirmed better than each of the others."""

    def beats(name: str, other: str) -> bool:
        found = metric.other_baselines.get(other, {}).get(name)
        return isinstance(found, Comparison) and (found.matured or found).verdict == "improvement"

    leaders = (name for name in names if all(beats(name, other) for other in names if other != name))
    return next(leaders, None) if len(names) > 1 else None


def _harmed(results: DatedResults, name: str, primary: MetricResult | None) -> MetricResult:
    """Why a variant is to be rolled back."""
    harmed = next(iter(guardrails(results, name, "harmful")), primary)
    assert harmed, "only a guardrail can decide without a primary metric"
    return harmed


def _findings(results: DatedResults) -> str:
    """The first confirmed change, and how many more there are."""
    confirmed = [
        (metric, name)
        for metric in (*ordered(results.metrics).values(), *ordered(results.built_in).values())
        for name in sorted(results.routed)
        if name != results.baseline and comparison(metric, name).is_confirmed
    ]
    if not confirmed:
        return "no difference is confirmed"
    metric, name = confirmed[0]
    found = comparison(metric, name)
    size = formats.number(abs(found.change or 0), "share")
    if found.change is None or in_points(metric, results):
        size = formats.difference(abs(found.difference or 0), metric.unit).removeprefix("+")
    way = {"improvement": "better", "decline": "worse"}.get(found.verdict, found.verdict)
    more = f", one of {len(confirmed)} confirmed differences" if confirmed[1:] else ""
    return f"“{metric.label}” is {size} {way} with {named(name)} than with {named(str(results.baseline))}{more}"
