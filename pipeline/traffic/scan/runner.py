"""Running a scan plan: each bucket on its own, resumed from the last day that has not changed, and then merged."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate

from pipeline.store.cache import Cache, digest
from pipeline.traffic.aggregates.breakdowns import DECLARED, Statistics, broken_down, needs_breakdowns
from pipeline.traffic.aggregates.looks import Census, LastLookAggregate, LookAggregate, Looks, merged_last_look
from pipeline.traffic.arrays import Array
from pipeline.traffic.cache import CacheNamespace, decode, encode
from pipeline.traffic.daily.blocks import UserBucket
from pipeline.traffic.daily.request_tables import HourlyTables, RequestTables
from pipeline.traffic.plan import ScanPlan
from pipeline.traffic.scan.activity import Activity, EventCounts
from pipeline.traffic.scan.bucket import BucketScan, BucketState
from pipeline.traffic.sufficient import SegmentStatistics
from pipeline.traffic.unit_metrics.history import History
from pipeline.traffic.unit_metrics.values import UnitMetrics

UNSETTLED_DAYS = 2  # today still grows, and yesterday still gets late rows


@dataclass(frozen=True)
class ScanActivity:
    """What Monitoring and the checks take from a scan."""

    activity: Activity
    events: EventCounts
    tables: RequestTables | None  # where requests were joined to assignments, and there were any
    hourly: HourlyTables | None


@dataclass(frozen=True)
class ScanAggregates:
    """What inference takes from a scan."""

    units: Array  # (variants, looks)
    metrics: Statistics
    segments: list[SegmentStatistics]
    census: Census


@dataclass(frozen=True)
class Checkpoint:
    """Each bucket's state, and the looks so far, after the first `days` days."""

    days: int
    entry: str


@dataclass(frozen=True)
class CachePlan:
    """What a bucket may take from the cache, and what it should leave there."""

    resume: Checkpoint | None = None
    save: Checkpoint | None = None
    history: str | None = None  # the entry that keeps it
    has_history: bool = False  # whether that entry is there yet
    unit_metrics: str | None = None  # the entry for those of the last look


@dataclass(frozen=True)
class BucketResult:
    looks: list[LookAggregate]
    settled_looks: int  # how many of them come before the checkpoint that was saved
    last_look: LastLookAggregate | None
    activity: Activity
    events: EventCounts
    tables: list[RequestTables]
    hourly: list[HourlyTables]


class Scan:
    """Starts the work at once, so that several scans share the pool. Its properties wait for the work to end."""

    def __init__(self, plan: ScanPlan, days: Cache, entries: CacheNamespace, pool: Executor) -> None:
        self.plan, self._cache, self._pool = plan, entries.cache, pool
        keys = _keys(plan)
        self.entry = entries.entry("scan", keys[-1], plan.segments, plan.pairs.tolist())
        self._cached = _cache_plan(plan, keys, entries)
        buckets = (
            [] if entries.holds(self.entry) else [UserBucket(number, plan.buckets) for number in range(plan.buckets)]
        )
        self._tasks = [pool.submit(scan_bucket, plan, self._cached, days, self._cache, bucket) for bucket in buckets]

    @cached_property
    def activity(self) -> ScanActivity:
        return self._merged[0] if self._tasks else decode(self._cache.get(self.entry), ScanActivity)

    @cached_property
    def aggregates(self) -> ScanAggregates:
        found = self._merged[1] if self._tasks else None
        return found or decode(self._cache.get(f"{self.entry}.aggregates"), ScanAggregates)

    @cached_property
    def _merged(self) -> tuple[ScanActivity, ScanAggregates | None]:
        buckets, cached = [task.result() for task in self._tasks], self._cached
        tables, hourly = (
            [each for bucket in buckets for each in getattr(bucket, name)] for name in ("tables", "hourly")
        )
        activity = ScanActivity(
            Activity.merged([each.activity for each in buckets], len(self.plan.slots)),
            EventCounts.merged([each.events for each in buckets]),
            RequestTables.concat(tables).with_runs_closed() if tables else None,
            HourlyTables.concat(hourly) if hourly else None,
        )
        looks = decode(self._cache.get(cached.resume.entry), list) if cached.resume else []
        settled = len(looks) + buckets[0].settled_looks
        if metrics := self.plan.metrics:
            looks += [Looks.merged(each, metrics) for each in zip(*(bucket.looks for bucket in buckets), strict=True)]
        if cached.history and not cached.has_history:
            self._cache.put(cached.history, b"")
        if cached.save:
            self._cache.put(cached.save.entry, encode([Looks.joined(looks[:settled])] if settled else []))
        aggregates = self._aggregates(looks, [each.last_look for each in buckets if each.last_look])
        if aggregates:
            self._cache.put(f"{self.entry}.aggregates", encode(aggregates))
        self._cache.put(self.entry, encode(activity))
        return activity, aggregates

    def _aggregates(self, looks: list[Looks], last: Sequence[LastLookAggregate]) -> ScanAggregates | None:
        plan, metrics = self.plan, self.plan.metrics
        if metrics is None:
            return None
        joined, census = Looks.joined(looks), Census.merged([each.census for each in last])
        whole = {DECLARED: joined.metrics} | merged_last_look(last, plan, metrics)
        if not self._cached.unit_metrics:
            return ScanAggregates(joined.units, whole, [], census)
        entries = [f"{self._cached.unit_metrics}.{number}" for number in range(plan.buckets)]
        whole, segments = broken_down(whole, census, plan, metrics, entries, self._cache, self._pool)
        self._cache.delete(entries)
        return ScanAggregates(joined.units, whole, segments, census)


def scan_bucket(plan: ScanPlan, cached: CachePlan, days: Cache, cache: Cache, bucket: UserBucket) -> BucketResult:
    """`days` is the cache of daily aggregates."""
    start, history, metrics = (
        cached.resume.days if cached.resume else 0,
        _history(plan, cached, days, cache, bucket),
        plan.metrics,
    )
    state = decode(cache.get(f"{cached.resume.entry}.{bucket.number}"), BucketState) if cached.resume else BucketState()
    scan, first_slot = BucketScan(plan, days, bucket, state), sum(len(day.slots) for day in plan.days[:start])
    looks, settled, units, last_look = [], 0, None, None
    for number, day in enumerate(plan.days[start:], start + 1):
        for slot, time in scan.through(day, first_slot):
            if metrics and plan.is_look(slot):
                units = UnitMetrics.of(state.exposures, state.totals, history, plan, metrics)
                looks.append(LookAggregate.of(units, plan, metrics, time))
        first_slot += len(day.slots)
        if metrics:
            state.totals.count_matured(plan, metrics, day.span.end)
        if cached.save and cached.save.days == number:
            for histogram in (*state.totals.histograms.values(), *state.counter.activity.histograms.values()):
                histogram.compacted()
            cache.put(f"{cached.save.entry}.{bucket.number}", encode(state))
            settled = len(looks)
    if metrics and units is not None:
        last_look = LastLookAggregate.of(units, state.exposures, state.totals, plan, metrics)
        if cached.unit_metrics:
            cache.put(f"{cached.unit_metrics}.{bucket.number}", encode(units))
    return BucketResult(looks, settled, last_look, state.counter.activity, state.events, state.tables, state.hourly)


def _history(plan: ScanPlan, cached: CachePlan, days: Cache, cache: Cache, bucket: UserBucket) -> History | None:
    if not plan.history or not plan.metrics:
        return None
    if cached.has_history:
        return decode(cache.get(f"{cached.history}.{bucket.number}"), History)
    history = History.read(plan, plan.metrics.covariates, days, bucket)
    if cached.history:
        cache.put(f"{cached.history}.{bucket.number}", encode(history))
    return history


def _keys(plan: ScanPlan) -> list[str]:
    """A key for the first day, for the first two, and so on, after one for none."""
    timeless = replace(plan, days=[], logged_until={}, is_open=False, segments={name: [] for name in plan.segments})
    days = [(day, [min(day.span.end, until) for until in plan.logged_until.values()]) for day in plan.days]
    return list(accumulate(days, digest, initial=digest(timeless)))


def _cache_plan(plan: ScanPlan, keys: list[str], entries: CacheNamespace) -> CachePlan:
    checkpoints = [
        Checkpoint(days, entries.name("checkpoint", keys[days])) for days in range(len(plan.days) - 1, 0, -1)
    ]
    resume = next((each for each in checkpoints if entries.holds(each.entry)), None)
    unit_metrics = entries.name("units", keys[-1]) if needs_breakdowns(plan) else None
    if not plan.is_open:
        return CachePlan(resume, unit_metrics=unit_metrics)
    settled = len(plan.days) - UNSETTLED_DAYS
    save = next((each for each in checkpoints if (resume.days if resume else 0) < each.days == settled), None)
    if kept := save or resume:
        entries.use(kept.entry)
    if not plan.history or not plan.metrics:
        return CachePlan(resume, save, unit_metrics=unit_metrics)
    history = entries.entry("history", keys[0])
    return CachePlan(resume, save, history, entries.holds(history), unit_metrics)
