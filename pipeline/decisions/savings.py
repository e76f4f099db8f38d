"""What each decision adds to the total of monthly savings."""

from collections.abc import Mapping, Sequence
from itertools import takewhile

from pipeline.decisions.rollout import ROLLED_OUT, rolled_out_at, traffic_shares
from reports import formats
from reports.models.decision import Decision
from reports.models.feature import FeatureReport

_LEFT_OUT = {
    "pending": "It counts once the variant has {} of the traffic.",
    "ended": "It does not count, since the variant does not have the traffic.",
    "replaced": "It does not count, since a later decision replaced this one.",
    "unknown": "It does not count, since the feature has no report that shows it in use.",
}


def count_savings(decisions: Sequence[Decision], features: Mapping[str, FeatureReport]) -> None:
    """Sets `counted_saving_usd` and `saving_note` on decisions, which come newest first."""
    counted: list[Decision] = []
    for decision in reversed(decisions):
        if decision.kind != "feature" or decision.ship is None:
            continue
        if (saving := decision.figures.monthly_saving_usd) is None:
            is_known = None not in (decision.figures.monthly_cost_usd, decision.figures.baseline_monthly_cost_usd)
            decision.saving_note = "No difference in cost was confirmed." if is_known else "The cost was not known."
        elif decision.edited:
            decision.saving_note = "It does not count, since the file was edited."
        elif decision.rollout != "live":
            decision.saving_note = _LEFT_OUT[decision.rollout].format(formats.percent(ROLLED_OUT))
        else:
            parts = [_holdback(decision, decisions, features[decision.name])]
            parts += [_overlap(decision, other, features[other.name]) for other in counted if saving > 0]
            for share, _ in filter(None, parts):
                saving *= share
            decision.counted_saving_usd = saving
            decision.saving_note = " ".join(note for _, note in filter(None, parts)) or None
            counted.append(decision)


def _holdback(decision: Decision, decisions: Sequence[Decision], report: FeatureReport) -> tuple[float, str] | None:
    """The traffic that is still on the baseline saves nothing, unless a later decision has put it back there."""
    later = takewhile(lambda each: each is not decision, decisions)
    if any(each.name == decision.name and each.ship and each.rollout == "live" for each in later):
        return None
    held = traffic_shares(report).get(decision.figures.baseline or "", 0)
    return (1 - held, f"{formats.percent(held)} of the traffic is still on the baseline.") if held >= 0.005 else None


def _overlap(decision: Decision, other: Decision, report: FeatureReport) -> tuple[float, str] | None:
    """Two tests that each halve the cost of the same calls save three quarters of it together, and not all."""
    if other.name == decision.name or _calls(other).isdisjoint(_calls(decision)):
        return None
    cost, before = other.figures.monthly_cost_usd, other.figures.baseline_monthly_cost_usd
    if cost is None or not before or cost >= before:
        return None
    if decision.figures.start and rolled_out_at(other, report) <= decision.figures.start:
        return None  # This test ran on the calls as the other had left them.
    return cost / before, f"The decision on {other.name} already made the same calls cheaper."


def _calls(decision: Decision) -> set[str]:
    calls = decision.settings.get("calls")
    return set(map(str, calls)) if isinstance(calls, list) else {decision.name}
