"""The same comparisons within each segment, sharing one allowance for false verdicts."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from pipeline.stats.contrast import Contrast
from pipeline.stats.heterogeneity import DIFFERS_BELOW, heterogeneity
from pipeline.stats.moments import Ints
from pipeline.stats.srm import mismatched
from pipeline.traffic.inference.checks import by_entry
from pipeline.traffic.inference.comparisons import Comparisons, planned_shares, routed_rows
from pipeline.traffic.inference.metrics import compare_metric
from pipeline.traffic.inference.specs import MetricSpec
from pipeline.traffic.sufficient import MetricStatistics, SegmentStatistics, SufficientStatistics
from reports.models.results import Segment, SegmentDifference


def segments_of(comparisons: Comparisons, specs: list[MetricSpec]) -> tuple[list[Segment], list[SegmentDifference]]:
    stats, segments = comparisons.stats, []
    shared = replace(comparisons, pairs=comparisons.default_pairs, segments=len(stats.segments))
    contrasts: dict[tuple[str, str, str], list[Contrast]] = defaultdict(list)
    for segment in filter(lambda each: each.metrics, stats.segments):
        within = replace(shared, paused=shared.paused or _why_uneven(shared, segment))
        compared = {
            spec.key: compare_metric(within, spec, segment.metrics[spec.key])
            for spec in specs
            if spec.key in segment.metrics
        }
        for key, each in compared.items():
            for place, (pair, found) in enumerate(each.results.items()):
                if found.difference is not None:
                    contrasts[segment.column, key, pair.variant].append(each.estimates.contrast[place, -1])
        users = _units(stats, segment).sum(axis=0)
        segments.append(
            Segment(
                column=segment.column,
                value=segment.value,
                users=dict(zip(stats.variants, users.tolist(), strict=True)),
                metrics={key: each.table(stats.period.baseline) for key, each in compared.items()},
            )
        )
    level = DIFFERS_BELOW / max(len({(column, variant) for column, _, variant in contrasts}), 1)
    return segments, [
        SegmentDifference(column=column, metric=key, variant=variant, differs=p_value < level, p_value=p_value)
        for (column, key, variant), each in contrasts.items()
        if (p_value := heterogeneity(Contrast.stack(each))) is not None
    ]


def _why_uneven(comparisons: Comparisons, segment: SegmentStatistics) -> str | None:
    """A column that the variant itself sets, such as the model that answered, sorts different users into each side."""
    stats = comparisons.stats
    if not stats.period.shares:
        return None
    units = _units(stats, segment)[:, routed_rows(stats)]
    shares = np.average(planned_shares(stats), axis=0, weights=units.sum(axis=1) + 1e-9)
    if mismatched(units.sum(axis=0), shares, comparisons.segments):
        return f"This segment's {stats.unit}s are not split as the weights say, so the variant may decide who is in it."
    return None


def _units(stats: SufficientStatistics, segment: SegmentStatistics) -> Ints:
    """By step of entry, then variant. A metric with a window counts fewer than the others."""
    return max((_newcomers(stats, each) for each in segment.metrics.values()), key=np.sum)


def _newcomers(stats: SufficientStatistics, data: MetricStatistics) -> Ints:
    if not (stats.ramp and data.stratified):
        return data.moments.n[None, :, -1]
    return by_entry(stats.ramp, data.stratified.cells.n)
