"""One metric's values and contrasts, by the estimator that its kind and the test's design call for."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from pipeline.stats import calibration
from pipeline.stats.contrast import Contrast, contrast
from pipeline.stats.cuped import without_history
from pipeline.stats.estimates import ROUNDING, Linearisation, estimate, ratio
from pipeline.stats.gate import MIN_SENDERS, MIN_USERS, enough
from pipeline.stats.moments import Floats, Ints, Moments
from pipeline.stats.percentiles import distributions, percentile_contrast
from pipeline.stats.quantiles import GroupedHistogram
from pipeline.stats.stratified import Stratified, StratifiedPair, stratum_weights
from pipeline.traffic.inference.comparisons import Comparisons
from pipeline.traffic.inference.specs import MetricSpec
from pipeline.traffic.sufficient import MetricStatistics


@dataclass(frozen=True)
class Estimates:
    """The last axis is the look, and the last look is now."""

    values: Floats  # (variants, looks)
    users: Ints  # (variants,), now
    senders: Ints  # (variants,), now
    denominators: Floats  # (variants,), now: per unit
    contrast: Contrast  # (pairs, looks)
    ready: np.ndarray  # (pairs, looks): whether there is enough data for a range


def estimates_of(comparisons: Comparisons, spec: MetricSpec, data: MetricStatistics | GroupedHistogram) -> Estimates:
    if isinstance(data, GroupedHistogram):
        return _of_percentile(comparisons, spec.quantile or 0, data)
    if spec.is_calibrated:
        return _of_calibrated(comparisons, data)
    cuped = comparisons.stats.feature.variance_reduction
    senders = data.moments.n if spec.built_in else data.senders
    if data.stratified:
        found = _of_ramp(comparisons, data.stratified, senders[:, -1], [ratio] * len(senders), cuped=cuped)
    else:
        found = _of_means(comparisons, data.moments if cuped else without_history(data.moments), senders)
    if spec.settings and spec.settings.conversions:
        return _never_certain(comparisons, found, found.users, 1)
    if spec.is_ratio and not spec.reads_calls:
        return _never_certain(comparisons, found, found.senders, found.contrast.baseline)
    return found


def labels_alone(comparisons: Comparisons, data: MetricStatistics) -> Estimates:
    """A calibrated metric, as it would be without the judge."""
    return _with_judge(comparisons, data, np.zeros(data.moments.n.shape))


def _never_certain(comparisons: Comparisons, found: Estimates, n: Ints, scale: Floats | float) -> Estimates:
    """Where every user of a side did the same, there is still the rule of three's range, about 3 / n of `scale`."""
    least = (1.5 * scale / np.maximum(n[np.array(comparisons.sides)].min(axis=0), 1)[:, None]) ** 2
    variance, raw = (
        np.where(found.contrast.raw_variance <= least * ROUNDING, least, each)
        for each in (found.contrast.variance, found.contrast.raw_variance)
    )
    return replace(found, contrast=replace(found.contrast, variance=variance, raw_variance=raw))


def _of_means(comparisons: Comparisons, moments: Moments, senders: Ints) -> Estimates:
    compared, ready = contrast(moments, *comparisons.sides), enough(moments.n, senders, *comparisons.sides)
    return Estimates(estimate(moments).value, moments.n[:, -1], senders[:, -1], moments.mean[:, -1, 1], compared, ready)


def _of_ramp(
    comparisons: Comparisons, data: Stratified, senders: Ints, figures: list[Linearisation], *, cuped: bool = False
) -> Estimates:
    pooled, steps = data.cells.pooled(), data.scatter.shape[1]
    pairs = [StratifiedPair(data, v, b, (figures[v], figures[b])) for v, b in zip(*comparisons.sides, strict=True)]
    plain = np.array([figure(mean)[0] for figure, mean in zip(figures, pooled.mean, strict=True)])
    values = _standardised(
        comparisons, np.repeat(plain[:, None], steps, axis=1), [(each.weight, each.values()) for each in pairs]
    )
    denominators = _standardised(
        comparisons, pooled.mean[:, 1:2], [(each.weight, each.means()[-1, :, 1:2]) for each in pairs]
    )
    ready = np.zeros((len(pairs), steps), bool)
    for place, (each, *sides) in enumerate(zip(pairs, *comparisons.sides, strict=True)):
        # Senders are counted only now, so each earlier step is taken to have had its share of them.
        sent = each.observations * senders[sides, None] // np.maximum(pooled.n[sides, None], 1)
        ready[place] = enough(each.observations, sent, np.array([0]), np.array([1]))[0]
    contrasts = _stacked([each.contrast(cuped=cuped) for each in pairs], steps)
    users = pooled.n.copy()
    for pair, each, *sides in zip(comparisons.pairs, pairs, *comparisons.sides, strict=True):
        if pair.baseline == comparisons.stats.period.baseline:
            users[sides] = each.observations[:, -1]
    return Estimates(values, users, senders, denominators[:, 0], contrasts, ready)


def _of_calibrated(comparisons: Comparisons, data: MetricStatistics) -> Estimates:
    found = _with_judge(comparisons, data, calibration.best_weight(data.moments))
    has_labels = data.senders[np.array(comparisons.sides)].min(axis=0) >= MIN_SENDERS
    widened = calibration.widened(found.contrast, data.moments, data.senders, *comparisons.sides)
    return replace(found, contrast=widened, ready=found.ready & has_labels)


def _with_judge(comparisons: Comparisons, data: MetricStatistics, weights: Floats) -> Estimates:
    if data.stratified:
        figures: list[Linearisation] = [partial(calibration.calibrated, weight=each) for each in weights[:, -1]]
        return _of_ramp(comparisons, data.stratified, data.senders[:, -1], figures)
    return _of_means(comparisons, calibration.as_mean(data.moments, weights), data.senders)


def _of_percentile(comparisons: Comparisons, level: float, histogram: GroupedHistogram) -> Estimates:
    stats, (variants, baselines) = comparisons.stats, comparisons.sides
    sides = distributions(histogram, len(stats.variants))
    users = stats.ramp.units.sum(axis=0) if stats.ramp else stats.users[:, -1]
    both = users[variants] + users[baselines]
    pairs = [(sides[variant], sides[baseline]) for variant, baseline in zip(variants, baselines, strict=True)]
    found = [
        percentile_contrast(*pair, level, size, width)
        for pair, size, width in zip(pairs, both, comparisons.boundary.width(both), strict=True)
    ]
    of_pairs = [
        (stratum_weights(own.by_stratum, base.by_stratum).sum(), each.baseline + np.array([[each.difference], [0]]))
        for (own, base), each in zip(pairs, found, strict=True)
    ]
    values = _standardised(comparisons, np.array([[side.quantile(level)] for side in sides]), of_pairs)
    compared = _stacked([each[None] for each in found], 1)
    ready = np.isfinite(compared.variance) & (np.minimum(users[variants], users[baselines]) >= MIN_USERS)[:, None]
    counts = np.array([side.count.sum() for side in sides])
    return Estimates(values, users, counts, np.ones(len(sides)), compared, ready)


def _standardised(comparisons: Comparisons, plain: Floats, of_pairs: list[tuple[float, Floats]]) -> Floats:
    """One value for each variant, given each pair's weight and its two sides' values over its own mix of strata.

    The baseline has the average of its values, and each variant stands at its own pair's distance from that.
    """
    values, baseline = plain.copy(), comparisons.stats.period.baseline
    chosen = [
        (variant, place, weight, sides)
        for pair, variant, place, (weight, sides) in zip(comparisons.pairs, *comparisons.sides, of_pairs, strict=True)
        if pair.baseline == baseline and weight > 0 and np.isfinite(sides[:, -1]).all()
    ]
    if chosen:
        common = sum(weight * sides[1] for *_, weight, sides in chosen) / sum(weight for *_, weight, _ in chosen)
        for variant, place, _, (own, base) in chosen:
            values[variant], values[place] = common + (own - base), common
    return values


def _stacked(contrasts: list[Contrast], looks: int) -> Contrast:
    if contrasts:
        return Contrast.stack(contrasts)
    nothing = np.zeros((0, looks))
    return Contrast(nothing.astype(np.int64), *[nothing] * 6)
