"""The two checks that pause every verdict when they fail: sample ratio mismatch (SRM), and mixed users."""

import numpy as np

from pipeline.stats.gate import MIN_USERS
from pipeline.stats.moments import Floats, Ints
from pipeline.stats.srm import log_bayes_factor, mismatched, mismatched_over_steps
from pipeline.traffic.inference.comparisons import is_of_file, planned_shares, routed_rows
from pipeline.traffic.sufficient import RampStatistics, SufficientStatistics
from reports.formats import count, listed, percent
from reports.labels import named
from reports.models.results import Check

MOST_MIXED = 0.05
SRM_ADVICE = (
    "Look for requests or exposures that go unlogged on one variant, or for a change of weights that `routing` "
    "lacks. After the fix, save the split again with `restart`."
)


def assignment_ratio(stats: SufficientStatistics) -> Check:
    """In a ramp, of each step's newcomers."""
    title, unit, of_file = "Assignment ratio (SRM)", stats.unit, is_of_file(stats)
    if stats.period.observational:
        finding = f"This feature has no routing, so nothing shows that its {unit}s were assigned at random."
        advice = "Add the splits of your gateway or flag tool as the `routing` source."
        if of_file:
            finding = f"The file does not show that {unit}s were assigned at random."
            advice = "If they were, say in what shares with `--weights`."
        return Check(status="skipped", title=title, finding=finding, advice=advice)
    if not stats.period.routed:
        return Check(status="skipped", title=title, finding="No variant has a weight above zero in this period.")

    newcomers = by_entry(stats.ramp, stats.ramp.units) if stats.ramp else stats.users[None, :, -1]
    counts, shares = newcomers[:, routed_rows(stats)], planned_shares(stats)
    total, fails = int(counts.sum()), mismatched_over_steps(counts, shares)
    shown, expected, who = counts.sum(axis=0), np.average(shares, axis=0, weights=counts.sum(axis=1) + 1e-9), f"{unit}s"
    if stats.ramp:
        worst = int(np.argmax(log_bayes_factor(counts, shares)))
        who = f"new {unit}s"
        if fails and not mismatched(shown, expected, len(counts) + 1):
            shown, expected, who = counts[worst], shares[worst], f"new {unit}s in step {worst + 1}"
    figures: dict[str, float | None] = {"users": total, "log_bayes_factor": float(log_bayes_factor(shown, expected))}
    split = split_in_words(stats.period.routed, shown, expected)
    if fails:
        finding = f"The split of {who} is further from the weights than chance allows: {split}."
        advice = "Check `--weights`, and look for rows that are missing from one group." if of_file else SRM_ADVICE
        return Check(status="fail", title=title, finding=finding, advice=advice, figures=figures)
    seen = dict(zip(stats.variants, stats.users[:, -1].tolist(), strict=True))
    strays = [name for name in seen if name not in stats.period.routed and seen[name] >= MIN_USERS]
    if strays and not total and len(stats.period.routed) > 1:
        finding = (
            f"The split names {listed(map(named, stats.period.routed))}, but {unit}s got {listed(map(named, strays))}."
        )
        advice = "Spell each variant in `routing` as the logs do."
        return Check(status="fail", title=title, finding=finding, advice=advice, figures=figures)
    if total < MIN_USERS:
        finding = f"{count(total, unit)} so far. The check needs {MIN_USERS}."
        return Check(status="pending", title=title, finding=finding, figures=figures)
    return Check(
        status="pass", title=title, finding=f"The split of {who} matches the weights: {split}.", figures=figures
    )


def by_entry(ramp: RampStatistics, units: Ints) -> Ints:
    """From counts by stratum and variant to those of each step's newcomers."""
    entry, step = ramp.strata.T
    counts = np.zeros((len(ramp.periods), units.shape[1]), np.int64)
    counts[step[entry == step]] = units[entry == step]
    return counts


def split_in_words(names: list[str], counts: Ints, shares: Floats) -> str:
    return listed(
        f"{named(name)} has {percent(got / max(counts.sum(), 1))} (planned {percent(share)})"
        for name, got, share in zip(names, counts, shares, strict=True)
    )


def mixed_users(stats: SufficientStatistics) -> Check:
    unit, mixed = stats.unit, stats.mixed_users
    title, within = f"{unit.capitalize()}s on several variants", " within a step" if stats.ramp else ""
    share = mixed / max(mixed + int(stats.users[:, -1].sum()), 1)
    figures: dict[str, float | None] = {"mixed_users": mixed, "share": share}
    if not mixed and stats.ramp and stats.ramp.hides_moves:
        return Check(status="skipped", title=title, finding=f"The logs seem to hold each {unit}'s first exposure only.")
    if not mixed:
        finding = f"No {unit} is logged on more than one variant{within}."
        return Check(status="pass", title=title, finding=finding, figures=figures)
    finding = f"{count(mixed, unit)} ({percent(share)}) saw more than one variant{within}, and Results leaves them out."
    smaller = {"account": "`unit: user`", "user": "`unit: run` or `unit: request`"}.get(unit, "`unit: request`")
    advice = f"If your gateway or flag tool does not keep each {unit} on one variant, set {smaller} for this feature."
    if stats.ramp:
        advice = f"Check that each split's `time` is when it took effect, and not only its day. {advice}"
    if is_of_file(stats):
        advice = "Check that the column of ids is the right one, and that nobody was assigned twice."
    if share <= MOST_MIXED:
        return Check(status="warn", title=title, finding=finding, advice=advice, figures=figures)
    finding += f" Above {percent(MOST_MIXED)}, those who are left no longer make a fair comparison."
    return Check(status="fail", title=title, finding=finding, advice=advice, figures=figures)


def pause_reason(checks: dict[str, Check]) -> str | None:
    return " ".join(f"{each.finding} {each.advice}" for each in checks.values() if each.status == "fail") or None
