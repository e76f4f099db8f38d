"""What each decision adds to the total of monthly savings."""

from collections.abc import Mapping, Sequence
from itertools import takewhile
from math import prod

from pipeline.decisions.rollout import calls_of, rolled_out_at, traffic_shares
from pipeline.traffic.periods import ROLLED_OUT
from reports import formats
from reports.models.decision import Decision
from reports.models.feature import FeatureReport

_LEFT_OUT = {
    "pending": f"That counts in the total once it has {formats.percent(ROLLED_OUT)} of the traffic.",
    "ended": "That is not in the total, since the variant is not in use.",
    "replaced": "That is not in the total, since a later decision replaced this one.",
    "unknown": "That is not in the total, since no report shows the variant in use.",
}


def count_savings(decisions: Sequence[Decision], features: Mapping[str, FeatureReport]) -> list[float]:
    """Sets `counted_saving_usd` and `saving_note` on decisions, which come newest first.

    Returns what each of those that are not rolled out yet would add.
    """
    counted: list[Decision] = []
    pending = []
    for decision in sorted(decisions, key=lambda each: (each.rollout != "live", each.decided_at)):
        figures = decision.figures
        if decision.kind != "feature" or decision.ship is None:
            continue
        if (saving := figures.monthly_saving_usd) is None:
            is_known = None not in (figures.monthly_cost_usd, figures.baseline_monthly_cost_usd)
            decision.saving_note = "No difference in cost was confirmed." if is_known else "The cost was not known."
            continue
        if decision.edited:
            decision.saving_note = "That is not in the total, since the file was edited."
            continue
        parts = [_overlap(decision, other, features[other.name]) for other in counted if saving > 0]
        if decision.rollout == "live":
            parts.append(_holdback(decision, decisions, features[decision.name]))
        saving *= prod(share for share, _ in filter(None, parts))
        if decision.rollout == "live":
            decision.counted_saving_usd = saving
            decision.saving_note = " ".join(note for _, note in filter(None, parts)) or None
        else:
            decision.saving_note = _LEFT_OUT[decision.rollout]
        if decision.rollout == "pending":
            pending.append(saving)
        if decision.rollout in ("live", "pending"):
            counted.append(decision)
    return pending


def _holdback(decision: Decision, decisions: Sequence[Decision], report: FeatureReport) -> tuple[float, str] | None:
    """The traffic that is still on the baseline saves nothing, unless a later decision has put it back there."""
    later = takewhile(lambda each: each is not decision, decisions)
    if any(each.name == decision.name and each.ship and each.rollout == "live" for each in later):
        return None
    held = traffic_shares(report).get(decision.figures.baseline or "", 0)
    return (1 - held, f"{formats.percent(held)} of the traffic is still on the baseline.") if held >= 0.005 else None


def _overlap(decision: Decision, other: Decision, report: FeatureReport) -> tuple[float, str] | None:
    """Two tests that each halve the cost of the same calls save three quarters of it together, and not all."""
    if other.name == decision.name or calls_of(other).isdisjoint(calls_of(decision)):
        return None
    cost, before = other.figures.monthly_cost_usd, other.figures.baseline_monthly_cost_usd
    if cost is None or not before or cost >= before:
        return None
    start = decision.figures.start
    if other.rollout == "live" and start and rolled_out_at(other, report) <= start:
        return None  # This test ran on the calls as the other had left them.
    return cost / before, f"The decision on {other.name} already made the same calls cheaper."
