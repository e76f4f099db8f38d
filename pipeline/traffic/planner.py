"""Planning the scan of a feature's period or test."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np
import polars as pl

from pipeline.traffic.daily.blocks import Block
from pipeline.traffic.daily.scores import SCORE_DAYS
from pipeline.traffic.feature_logs import FeatureLogs, PeriodLogs
from pipeline.traffic.inference.pairs import compared_pairs
from pipeline.traffic.metrics import REQUESTS, WITH_STATUS, MetricSet
from pipeline.traffic.plan import DayPlan, EventScope, ScanPlan, UnitKind
from pipeline.traffic.statuses import logs_only_failures
from pipeline.traffic.times import BEGINNING, DAY, LONG_GAP, Span, days_over, hours_over

HOURLY_UNDER = 3 * DAY
HISTORY_DAYS = 28
SEGMENTS_PER_COLUMN = 50

# A bucket should fit the processor's cache, and its memory stay bounded however long the period.
_BUCKET_DAILY_ROWS = 100_000
_BUCKET_ROWS = 2_000_000


class Planner:
    def __init__(self, logs: FeatureLogs) -> None:
        self._logs, self._zone = logs, logs.project_logs.project.zone
        self._events: dict[int, list[Block]] = {day.day: [day.block] if day.block else [] for day in logs.events.days}
        for scores in logs.events.scores:
            self._events[scores.day].append(scores.block)
        self._days = sorted({*self._events, *logs.calls, *(day.day for day in logs.own_days)})

    def is_short(self, span: Span) -> bool:
        return min(span.end, self._logs.now) - span.start < HOURLY_UNDER

    def plan(self, steps: Sequence[PeriodLogs], unit: UnitKind, *, hourly: bool, until: int | None = None) -> ScanPlan:
        """Of one period, or of the steps of a test. `until` cuts it short, and nothing later counts."""
        logs, last = self._logs, steps[-1]
        span = Span(steps[0].span.start, min(last.span.end, until or last.span.end))
        days = list(self._day_plans(steps, span, hourly=hourly))
        late = self._late_scores(span) if until is None and span.end <= logs.now else []
        days[-1] = replace(days[-1], late_scores=late)
        # A period in which the feature was off still gets its figures, which need a variant to be of.
        variants = sorted({name for step in steps for name in step.variants}) or logs.variants_in_order()[:1]
        is_compared, is_ramp = last.period is not None and len(last.period.routed) > 1, len(steps) > 1
        history = self._history(span.start, unit) if is_compared and logs.splits else []
        return ScanPlan(
            feature=logs.feature,
            settings=logs.project_logs.aggregates.settings,
            unit=unit,
            variants=variants,
            buckets=1 if unit == "account" or self._has_shared_units(span) else _buckets(days),
            has_many_users=_buckets(days) > 1,
            days=days,
            scope=self._scope([*history, *days], span.start),
            joins_calls=last.joins_calls,
            logged_until={table: min(time, span.end) for table, time in logs.logged_until.items()},
            metrics=self._metrics(steps, days) if last.period else None,
            is_monitored=not is_ramp and until is None,
            is_open=not hourly and span.end + bool(late) * SCORE_DAYS * DAY > logs.now,
            is_ramp=is_ramp,
            is_ended_hours=hourly and span.end <= logs.now,
            history=history,
            account_sources=logs.calls_with_accounts(steps) if unit == "account" else [],
            segments=self._segments(last, span) if is_compared else {},
            pairs=compared_pairs(variants, last.period) if last.period and is_ramp else np.empty((0, 2), np.int64),
        )

    def plan_test(self, steps: Sequence[PeriodLogs], unit: UnitKind) -> ScanPlan:
        """Of a test's steps, up to its planned end."""
        until = self._logs.planned_end(steps) if self._logs.is_cut_short(steps) else None
        begun = [step for step in steps if until is None or step.span.start < until]
        return self.plan(begun, unit, hourly=False, until=until)

    def plan_as_one_variant(self, span: Span) -> ScanPlan:
        """Of any span of time, as if it were one period in which everyone had the same variant."""
        logs = self._logs
        steps = [each for each in (logs.before, *logs.periods) if each.span.overlaps(span)]
        joins_calls = any(each.joins_calls for each in steps)
        plan = self.plan(
            [replace(each, joins_calls=joins_calls) for each in steps], logs.feature.unit, hourly=False, until=span.end
        )
        days = [replace(day, step=0, span=day.span.within(span)) for day in plan.days if day.span.overlaps(span)]
        history = self._history(span.start, plan.unit)
        return replace(
            plan,
            variants=[""],
            days=days or [replace(plan.days[0], span=Span(span.start, span.start))],
            scope=self._scope([*history, *days], span.start),
            history=history,
            metrics=self._metrics(steps, days),
            is_ramp=False,
            ignores_variants=True,
        )

    def _day_plans(self, steps: Sequence[PeriodLogs], span: Span, *, hourly: bool) -> Iterator[DayPlan]:
        """From the first assignment to the newest row. Each step has at least one, which may be empty."""
        first = min((day.first for step in steps for day in step.days.values()), default=span.end)
        followed = Span(first, min(span.end, self._logs.now + 1))
        for number, step in enumerate(steps):
            within, own = step.span.within(span), step.span.within(followed)
            days = self._days_over(own) if own.start < own.end else []
            for day in days:
                slots = hours_over(day.within(own), self._zone) if hourly else [day]
                assignments = step.days[day.start].block if day.start in step.days else None
                calls = self._calls(day.within(within), day) if step.joins_calls else []
                events = self._events.get(day.start, [])
                yield DayPlan(number, day, day.within(within), slots, assignments, calls, events, [])
            if not days:
                nothing = Span(step.span.start, step.span.start)
                yield DayPlan(number, nothing, nothing, [nothing], None, [], [], [])

    def _days_over(self, span: Span) -> list[Span]:
        """Every day, but for long gaps in which nothing was logged."""
        logged = self._days[bisect_left(self._days, span.start) : bisect_left(self._days, span.end)]
        times = [span.start, *logged, span.end - 1]
        spans = (
            Span(time, later if 0 < later - time <= LONG_GAP else time + 1)
            for time, later in zip(times, [*times[1:], 0], strict=True)
        )
        return sorted({day for each in spans for day in days_over(each, self._zone)})

    def _calls(self, span: Span, day: Span) -> list[Block]:
        return [
            each.block for each in self._logs.calls.get(day.start, []) if span.overlaps(Span(each.first, each.last + 1))
        ]

    def _late_scores(self, span: Span) -> list[Block]:
        return [
            day.block
            for day in self._logs.events.scores
            if span.end - 2 * DAY < day.day < span.end + (SCORE_DAYS + 2) * DAY
            and any(span.overlaps(each) for name in self._logs.sources for each in day.requested.get(name, []))
        ]

    def _history(self, start: int, unit: UnitKind) -> list[DayPlan]:
        """The latest days before `start` that have data, and on which one variant served everyone.

        Assignment is sticky, so history from an earlier split would carry that split's effect into this one.
        """
        if not self._logs.feature.variance_reduction or unit not in ("user", "account"):
            return []
        earlier = (each for each in (self._logs.before, *self._logs.periods) if each.span.start < start)
        spans = [each.span.within(Span(BEGINNING, start)) for each in earlier if each.served_one_variant]
        days = (day for span in reversed(spans) for day in self._logged_days_backwards(span))
        return list(islice(days, HISTORY_DAYS))[::-1]

    def _logged_days_backwards(self, span: Span) -> Iterator[DayPlan]:
        first, end = (bisect_left(self._days, time) for time in (span.start - 2 * DAY, span.end))
        for start in reversed(self._days[first:end]):
            (day,) = days_over(Span(start, start + 1), self._zone)
            calls, events = self._calls(day.within(span), day), self._events.get(start, [])
            if day.overlaps(span) and (calls or events):
                yield DayPlan(0, day, day.within(span), [day], None, calls, events, [])

    def _scope(self, days: list[DayPlan], since: int) -> EventScope:
        """A value of an event's `feature` that is no feature of the project means something else, and is ignored."""
        own, logs = self._logs, self._logs.project_logs
        blocks = [block for day in days for block in (*day.events, *day.late_scores)]
        named = {name for block in blocks for name in block.labels["feature"]}
        features = {*logs.assigned, *logs.unassigned, *logs.project.features, *logs.aggregates.splits}
        foreign_names = logs.events_read - {event for metric in own.feature.metrics.values() for event in metric.events}
        return EventScope(
            own.sources, sorted(named & features - {own.name, *own.sources}), sorted(foreign_names), since
        )

    def _metrics(self, steps: Sequence[PeriodLogs], days: list[DayPlan]) -> MetricSet:
        logs = self._logs
        sums = [step.tables.sums for step in steps if step.tables]
        if steps[0].joins_calls:
            tables, starts = logs.project_logs.requests.tables, [day.day.start for day in days]
            sums = [tables[name].sums.filter(pl.col("time").is_in(starts)) for name in logs.sources if name in tables]
        read = {repr(block) for day in days for block in (*day.events, *day.late_scores)}
        scores = {
            name
            for day in logs.events.scores
            if repr(day.block) in read
            for source in logs.sources
            for name in day.names.get(source, [])
        }
        with_status = REQUESTS if sums and logs_only_failures(pl.concat(sums)) else WITH_STATUS
        return MetricSet.of(logs.feature, with_status=with_status, scores=scores)

    def _of_span(self, tables: dict[str, pl.DataFrame], span: Span) -> pl.DataFrame | None:
        rows = tables.get(self._logs.name)
        since = span.start if self._logs.splits else BEGINNING
        return None if rows is None else rows.filter(pl.col("since").is_between(since, span.end, closed="left"))

    def _has_shared_units(self, span: Span) -> bool:
        """A run must be added up in one place, and if it has several users, they could be in any bucket."""
        units = (
            self._of_span(self._logs.project_logs.requests.senders, span) if self._logs.feature.unit == "run" else None
        )
        return units is not None and units.n_unique(["unit", "sender"]) > units["unit"].n_unique()

    def _segments(self, step: PeriodLogs, span: Span) -> dict[str, list[str]]:
        """Each column's commonest values. Users with any other are folded together."""
        counts = self._of_span(step.source.segments, span)
        if counts is None:
            return {}
        ranked = counts.group_by("column", "value").agg(pl.col("rows").sum()).sort("rows", "value", descending=True)
        return dict(
            ranked.group_by("column").agg(pl.col("value").head(SEGMENTS_PER_COLUMN).sort()).sort("column").rows()
        )


def _buckets(days: list[DayPlan]) -> int:
    """A power of two, so that it seldom changes as the period grows."""
    daily = [sum(block.rows for block in (day.assignments, *day.calls) if block) for day in days]
    return int(2 ** max(max(daily) // _BUCKET_DAILY_ROWS, sum(daily) // _BUCKET_ROWS).bit_length())
