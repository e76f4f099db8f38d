"""One metric's table, against every baseline, and its cumulative graphs."""

from dataclasses import dataclass

import numpy as np

from pipeline.stats.estimates import estimate, ratio
from pipeline.stats.moments import Floats
from pipeline.stats.quantiles import GroupedHistogram
from pipeline.traffic.inference.comparisons import Comparisons, calls_of, share_lacking
from pipeline.traffic.inference.estimators import Estimates, estimates_of
from pipeline.traffic.inference.gaps import gaps_in
from pipeline.traffic.inference.maturity import allow_for_time
from pipeline.traffic.inference.pairs import Pair, baselines_of
from pipeline.traffic.inference.readings import Side, known, readings_of
from pipeline.traffic.inference.scores import ScoredShares, add_labels_needed, judge_agreement
from pipeline.traffic.inference.specs import MetricSpec
from pipeline.traffic.inference.verdicts import compare, why_not_measured
from pipeline.traffic.sufficient import MetricStatistics, SufficientStatistics
from reports.models.results import Band, Comparison, Graph, MetricResult, VariantValue

MetricData = MetricStatistics | GroupedHistogram


@dataclass(frozen=True)
class ComparedMetric:
    values: Floats  # by variant, then look
    sides: dict[str, Side]
    estimates: Estimates
    results: dict[Pair, Comparison]

    def table(self, baseline: str | None) -> dict[str, Comparison | VariantValue]:
        """The baseline, and any variant that is not routed, have only their value."""
        return {
            name: self.results.get(Pair(name, baseline or ""))
            or VariantValue(value=side.value, uncapped_value=side.uncapped_value)
            for name, side in self.sides.items()
        }


def compare_metric(comparisons: Comparisons, spec: MetricSpec, data: MetricData) -> ComparedMetric:
    stats, estimates = comparisons.stats, estimates_of(comparisons, spec, data)
    is_unknown = np.array([_is_unknown(stats, spec, name) for name in stats.variants], bool)
    values = np.where(is_unknown[:, None], np.nan, estimates.values)
    uncapped, lowest = values[:, -1], np.zeros(len(values))
    waiting = ({} if spec.built_in else stats.waiting).get(spec.key, np.zeros(len(values), np.int64))
    if isinstance(data, MetricStatistics):
        waiting = waiting if data.waiting is None else data.waiting
        if not spec.is_calibrated:
            # A ramp's values are standardised, so what the cap took is added back to them.
            uncapped = uncapped + (ratio(data.uncapped_mean)[0] - estimate(data.moments).value[:, -1])
            lowest = lowest if data.lowest is None or data.floor is not None else np.fmin(data.lowest, 0)
    counts = (each.tolist() for each in (estimates.users, estimates.senders, estimates.denominators))
    rows = zip(
        stats.variants, *counts, known(values[:, -1]), known(uncapped), waiting.tolist(), lowest.tolist(), strict=True
    )
    sides = {row[0]: Side(*row) for row in rows}
    gaps = gaps_in(comparisons, spec)
    results = {
        pair: compare(comparisons, spec, sides[pair.variant], sides[pair.baseline], reading, gaps[pair])
        for pair, reading in zip(comparisons.pairs, readings_of(comparisons, spec, estimates), strict=True)
    }
    return ComparedMetric(values, sides, estimates, results)


def metric_result(
    comparisons: Comparisons, spec: MetricSpec, data: MetricData, position: int, scored: ScoredShares | None = None
) -> MetricResult:
    compared, stats = compare_metric(comparisons, spec, data), comparisons.stats
    result = MetricResult(
        position=position,
        label=spec.label,
        definition=spec.definition,
        unit=spec.unit,
        better=spec.better,
        primary=spec.primary,
        margin=spec.margin,
        per_step=bool(stats.ramp and spec.per_step and stats.unit not in ("run", "request")),
        measured=not why_not_measured(stats, spec),
        variants=compared.table(stats.period.baseline),
        other_baselines={
            name: compared.table(name) for name in baselines_of(stats.period) if name != stats.period.baseline
        },
    )
    if scored:
        result.scored_share = scored.shares
        for pair, finding in scored.uneven.items():
            compared.results[pair].cautions.append(f"{finding} The scored requests may be no fair sample.")
    if spec.has_window:
        result.waiting = {name: side.waiting for name, side in compared.sides.items()}
    if isinstance(data, GroupedHistogram) or spec.built_in:
        return result
    result.cap, result.denominator_cap, result.floor = data.cap, data.denominator_cap, data.floor
    result.capped_users, result.graph = data.capped_users, _graph(comparisons, compared)
    if spec.is_calibrated:
        result.judge = judge_agreement(stats.variants, data)
        add_labels_needed(comparisons, data, compared.estimates, compared.results)
    if spec.primary and stats.by_age is not None:
        result.by_age = allow_for_time(comparisons, spec, stats.by_age, compared.estimates, compared.results)
    return result


def _is_unknown(stats: SufficientStatistics, spec: MetricSpec, variant: str) -> bool:
    """What is not logged has no value, and never passes for zero."""
    if why_not_measured(stats, spec) or (spec.summed and not calls_of(stats, variant).requests):
        return True
    return any(
        share_lacking(stats, variant, column) == 1 for column in (("status",) if spec.in_points else spec.summed)
    )


def _graph(comparisons: Comparisons, compared: ComparedMetric) -> Graph:
    stats, contrast = comparisons.stats, compared.estimates.contrast
    width = comparisons.boundary.widths(contrast.effective_users)
    of_change = np.stack(contrast.change_range(width), axis=1)
    of_difference = np.stack([contrast.difference, *contrast.difference_range(width)], axis=1)
    changes: dict[str, dict[str, Band]] = {name: {} for name in baselines_of(stats.period)}
    for place, (pair, found) in enumerate(compared.results.items()):
        if found.difference is not None:
            relative = found.change is not None
            lines = np.where(compared.estimates.ready[place], (of_change if relative else of_difference)[place], np.nan)
            middle, low, high = known(_to_every_look(lines, stats))
            band = Band(of="change" if relative else "difference", middle=middle, low=low, high=high)
            changes[pair.baseline][pair.variant] = band
    values = known(_to_every_look(compared.values, stats))
    return Graph(values=dict(zip(stats.variants, values, strict=True)), changes=changes)


def _to_every_look(lines: Floats, stats: SufficientStatistics) -> Floats:
    """A ramp's last steps may have added nothing to a metric yet."""
    return lines.take(np.arange(len(stats.looks)), axis=1, mode="clip")
