"""What can go wrong only in a test of several steps."""

from dataclasses import replace

import numpy as np

from pipeline.stats.gate import MIN_USERS
from pipeline.stats.heterogeneity import DIFFERS_BELOW, heterogeneity
from pipeline.stats.moments import sums_by_group
from pipeline.stats.srm import log_bayes_factor, mismatched
from pipeline.stats.stratified import StratifiedPair
from pipeline.traffic.inference.checks import SRM_ADVICE, split_in_words
from pipeline.traffic.inference.comparisons import Comparisons, planned_shares, routed_rows
from pipeline.traffic.inference.specs import MetricSpec
from pipeline.traffic.sufficient import MetricStatistics, RampStatistics, SufficientStatistics
from reports.formats import change, listed, percent, some
from reports.labels import named
from reports.models.results import Check, Comparison, MetricResult

_MOST_LISTED = 6
_NOTABLE_SHARE = 0.01


def came_back_spec(unit: str) -> MetricSpec:
    definition = f"The share of a step's {unit}s who were seen again in a later step, by the variant that they had."
    return MetricSpec("came_back", "Return rate", definition, "share", "higher", reads_calls=False)


def before_last_step(ramp: RampStatistics) -> MetricStatistics:
    """Who came back, among those who have had a later step to come back to."""
    data = ramp.came_back.stratified
    assert data, "every metric of a ramp is stratified"
    counts = data.cells.n * (data.steps < len(ramp.periods) - 1)[:, None]
    return replace(ramp.came_back, stratified=replace(data, cells=replace(data.cells, n=counts)))


def returning_users(stats: SufficientStatistics, ramp: RampStatistics, came_back: MetricResult) -> Check:
    """They follow the present weights or, if they keep their variant, those of the step at which they entered."""
    title, unit = f"Assignment of returning {stats.unit}s", stats.unit
    entry, step = ramp.strata[ramp.strata[:, 0] < ramp.strata[:, 1]].T
    units, shares = ramp.units[ramp.strata[:, 0] < ramp.strata[:, 1]][:, routed_rows(stats)], planned_shares(stats)
    if ramp.hides_moves:
        finding = f"Hardly any {unit} has exposures in two steps, so the logs cannot show who changed variant."
        if ramp.carried_over >= _NOTABLE_SHARE:
            finding += f" {percent(ramp.carried_over)} of requests count for a variant from an earlier step."
        advice = (
            f"That is harmless if {unit}s keep their variant, or never come back. "
            "Otherwise a real change looks smaller than it is: log an exposure on every visit."
        )
        return Check(status="warn", title=title, finding=finding, advice=advice)
    if units.sum() < MIN_USERS:
        return Check(status="skipped", title=title, finding=f"Fewer than {MIN_USERS} {unit}s came back after a step.")
    counts = sums_by_group(units.astype(np.float64), step, len(shares)).astype(np.int64)
    seen = np.flatnonzero(counts.any(axis=1))
    counts, present, sizes = counts[seen], shares[seen], counts[seen].sum(axis=1, keepdims=True)
    kept = sums_by_group(units.sum(axis=1, keepdims=True) * shares[entry], step, len(shares))[seen] / sizes

    def fits(expected: np.ndarray) -> bool:
        return not mismatched(counts, expected, len(counts)).any()

    figures: dict[str, float | None] = {"users": int(counts.sum()), "moved": ramp.moved}
    if fits(kept) and not (ramp.moved and fits(present)):
        return Check(
            status="pass", title=title, finding=f"Returning {unit}s keep the variant that they had.", figures=figures
        )
    if fits(present):
        return Check(
            status="pass", title=title, finding=f"Returning {unit}s follow each step's weights.", figures=figures
        )
    way = present - kept
    mix = np.clip(((counts - sizes * kept) * way).sum() / max((sizes * way**2).sum(), 1e-12), 0, 1)
    if fits(expected := kept + mix * way):
        finding = f"Some returning {unit}s keep their variant, and others follow the new weights."
        advice = "The results allow for that. If it is not what you meant, check how assignments are remembered."
        return Check(status="warn", title=title, finding=finding, advice=advice, figures=figures)
    # Even if all are drawn again, some get the variant that they had.
    would_stay = units.sum(axis=1) @ np.vecdot(shares[entry], shares[step])
    if units.sum() - ramp.moved < would_stay / 2:
        finding = f"Nearly all {unit}s who came back after a step had changed variant, so the others seem unlogged."
        advice = "A ramp needs an exposure on every visit, and not only when the variant changes."
        return Check(status="fail", title=title, finding=finding, advice=advice, figures=figures)
    worst = int(np.argmax(log_bayes_factor(counts, expected)))
    finding = (
        f"Returning {unit}s in step {seen[worst] + 1} fit neither its weights nor those of their first step: "
        f"{split_in_words(stats.period.routed, counts[worst], expected[worst])}."
    )
    # A variant that changes who comes back upsets these counts too. That is a result, and pausing would hide it.
    if any(isinstance(each, Comparison) and each.is_confirmed for each in came_back.variants.values()):
        advice = f"The variants differ in how many {unit}s come back, which may be why."
        return Check(status="warn", title=title, finding=finding, advice=advice, figures=figures)
    return Check(status="fail", title=title, finding=finding, advice=SRM_ADVICE, figures=figures)


def steps_agree(comparisons: Comparisons, primary: MetricSpec | None) -> Check:
    stats, title = comparisons.stats, "Steps of the ramp"
    data = stats.metrics.get(primary.key) if primary and not primary.is_calibrated else None
    if not (primary and data and data.stratified):
        return Check(status="skipped", title=title, finding="The steps are compared only on a primary mean or ratio.")
    findings, p_values = [], []
    for pair in comparisons.default_pairs:
        variant, baseline = map(stats.variants.index, pair)
        steps = StratifiedPair(data.stratified, variant, baseline).step_contrasts()
        large = np.flatnonzero(steps.users >= 2 * MIN_USERS)
        if (p_value := heterogeneity(steps[large])) is None:
            continue
        p_values.append(p_value)
        if p_value < DIFFERS_BELOW / len(comparisons.default_pairs):
            sizes = steps.difference / np.where(steps.baseline != 0, np.abs(steps.baseline), np.nan)
            each = some((f"{change(sizes[step])} in step {step + 1}" for step in large), _MOST_LISTED)
            findings.append(f"{named(pair.variant)} ({each})")
    if not p_values:
        return Check(status="pending", title=title, finding="Fewer than two steps have enough data to be compared.")
    figures: dict[str, float | None] = {"p_value": min(p_values)}
    if not findings:
        finding = f"The change in {primary.label} is the same in every step, as far as the data can tell."
        return Check(status="pass", title=title, finding=finding, figures=figures)
    finding = f"The change in {primary.label} differs between steps by more than chance on {listed(findings)}."
    advice = "The answer is their average. Look for novelty, for load, or for an edit of the variant during the test."
    return Check(status="warn", title=title, finding=finding, advice=advice, figures=figures)
