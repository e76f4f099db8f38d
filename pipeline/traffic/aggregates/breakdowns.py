"""The last look by segment, and by stratum of a ramp.

These need what only all buckets together know: the caps, the large segments and each stratum's weight. So they take
further passes over the unit metrics that the scan left in the cache.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from pipeline.stats.moments import Moments
from pipeline.stats.stratified import Stratified, cluster_scatter
from pipeline.store.cache import Cache
from pipeline.tables import SEGMENT
from pipeline.traffic.aggregates.looks import Census, last_look_metrics, segment_numbers
from pipeline.traffic.aggregates.metric import Caps, Observations
from pipeline.traffic.arrays import Array
from pipeline.traffic.cache import decode
from pipeline.traffic.metrics import MetricSet, UnitMetric
from pipeline.traffic.plan import ScanPlan
from pipeline.traffic.sufficient import MetricStatistics, SegmentStatistics
from pipeline.traffic.unit_metrics.values import UnitMetrics

SMALLEST_SEGMENT = 100  # users
NOT_SET = "(not set)"
DECLARED = "declared"

_MOST_CELLS = 200_000  # of segments, strata and variants; a ramp of so many steps goes without segments

Statistics = dict[str, dict[str, MetricStatistics]]  # by kind, then key
T = TypeVar("T")


@dataclass(frozen=True)
class _Segment:
    column: str
    value: str | None
    numbers: list[int]  # as `segment_numbers` gives them


@dataclass(frozen=True)
class _Part:
    """One metric, over one segment or over everyone."""

    segment: _Segment | None
    kind: str
    key: str
    metric: UnitMetric
    caps: Caps


@dataclass(frozen=True)
class _Cells:
    moments: Moments  # (strata, variants)
    senders: Array
    uncapped: Array


def needs_breakdowns(plan: ScanPlan) -> bool:
    return plan.is_ramp or bool(plan.segments and plan.metrics and plan.metrics.declared)


def strata_of(numbers: Array) -> Array:
    """The step of entry and the step that each stratum's number stands for."""
    step = ((np.sqrt(8 * numbers + 1) - 1) // 2).astype(np.int64)
    return np.column_stack([numbers - step * (step + 1) // 2, step])


def broken_down(
    whole: Statistics,
    census: Census,
    plan: ScanPlan,
    metrics: MetricSet,
    entries: list[str],
    cache: Cache,
    pool: Executor,
) -> tuple[Statistics, list[SegmentStatistics]]:
    """The statistics of everyone, with their strata in a ramp, and those of each segment."""
    segments = list(_segments(census, plan)) if metrics.declared else []
    if len(segments) * len(census.strata) * len(plan.variants) > _MOST_CELLS:
        segments = []
    kinds = {DECLARED: metrics.declared} | last_look_metrics(plan, metrics)
    scopes = [(None, kind) for kind in kinds if plan.is_ramp] + [(segment, DECLARED) for segment in segments]
    parts = [
        _Part(segment, kind, key, metric, Caps.of(whole[kind][key]))
        for segment, kind in scopes
        for key, metric in kinds[kind].items()
    ]

    def by_part(work: Callable[..., list[T]], *inputs: Any) -> Iterator[Sequence[T]]:
        tasks = [pool.submit(work, parts, census.strata, plan, cache, entry, *inputs) for entry in entries]
        return zip(*(task.result() for task in tasks), strict=True)

    cells = [_merged(buckets) for buckets in by_part(bucket_cells)]
    found = [_statistics(each, whole[part.kind][part.key]) for part, each in zip(parts, cells, strict=True)]
    if plan.is_ramp:
        moments, steps = [each.moments for each in cells], strata_of(census.strata)[:, 1]
        scatters = (np.sum(buckets, axis=0) for buckets in by_part(bucket_scatters, moments))
        strata = (Stratified(steps, own, plan.pairs, scatter) for own, scatter in zip(moments, scatters, strict=True))
        found = [replace(each, stratified=own) for each, own in zip(found, strata, strict=True)]

    everyone = {kind: dict(own) for kind, own in whole.items()}
    by_segment = {id(each): SegmentStatistics(each.column.removeprefix(SEGMENT), each.value, {}) for each in segments}
    for part, each in zip(parts, found, strict=True):
        if part.segment:
            by_segment[id(part.segment)].metrics[part.key] = each
        else:
            everyone[part.kind][part.key] = replace(whole[part.kind][part.key], stratified=each.stratified)
    return everyone, list(by_segment.values())


def bucket_cells(parts: list[_Part], strata: Array, plan: ScanPlan, cache: Cache, entry: str) -> list[_Cells]:
    variants, found = len(plan.variants), []
    shape = np.arange(len(strata) * variants).reshape(-1, variants)
    for each in _observations(parts, plan, cache, entry):
        cell = np.searchsorted(strata, each.stratum) * variants + each.variant
        senders = np.bincount(each.variant[each.sent], minlength=variants)
        found.append(_Cells(Moments.by_group(each.columns, cell, shape.size)[shape], senders, each.uncapped))
    return found


def bucket_scatters(
    parts: list[_Part], strata: Array, plan: ScanPlan, cache: Cache, entry: str, cells: list[Moments]
) -> list[Array]:
    steps = strata_of(strata)[:, 1]
    return [
        cluster_scatter(
            own, steps, plan.pairs, each.cluster, np.searchsorted(strata, each.stratum), each.variant, each.columns
        )
        for own, each in zip(cells, _observations(parts, plan, cache, entry), strict=True)
    ]


def _observations(parts: list[_Part], plan: ScanPlan, cache: Cache, entry: str) -> Iterator[Observations]:
    everyone = units = decode(cache.get(entry), UnitMetrics)
    numbers = {column: segment_numbers(everyone, column, values) for column, values in plan.segments.items()}
    segment = None
    for part in parts:
        if part.segment and part.segment != segment:
            segment, units = part.segment, everyone.where(np.isin(numbers[part.segment.column], part.segment.numbers))
        counted = units.matured(part.metric, plan.complete_until(part.metric, plan.end))
        yield Observations.of(counted, part.metric, part.caps, plan, with_history=part.kind == DECLARED)


def _segments(census: Census, plan: ScanPlan) -> Iterator[_Segment]:
    for column, values in plan.segments.items():
        users = census.segments[column]
        large = [place for place, size in enumerate(users[:-1]) if size >= SMALLEST_SEGMENT]
        small = [place for place, size in enumerate(users) if size and place not in large]
        own = [_Segment(column, [*values, NOT_SET][place], [place]) for place in large]
        own += [_Segment(column, None, small)] if small else []
        yield from own if len(own) > 1 else ()  # a single one would repeat the whole


def _merged(buckets: Sequence[_Cells]) -> _Cells:
    senders, uncapped = (
        np.sum([each.senders for each in buckets], axis=0),
        np.sum([each.uncapped for each in buckets], axis=0),
    )
    return _Cells(Moments.stack([each.moments for each in buckets]).pooled(), senders, uncapped)


def _statistics(cells: _Cells, whole: MetricStatistics) -> MetricStatistics:
    moments = cells.moments.pooled()
    uncapped = cells.uncapped / np.maximum(moments.n, 1)[:, None]
    return MetricStatistics(
        moments[:, None], cells.senders[:, None], uncapped, whole.cap, whole.denominator_cap, floor=whole.floor
    )
