"""Planning the course through each of a feature's stretches."""

from dataclasses import dataclass
from zoneinfo import ZoneInfo

import polars as pl

from pipeline.config.features import Feature
from pipeline.traffic.daily.pieces import EventDays
from pipeline.traffic.stretches import Stretch
from pipeline.traffic.times import DAY, Span, days_over, hours_over
from pipeline.traffic.users.course import Course, Step

HOURLY_UNDER = 3 * DAY
HISTORY_DAYS = 28
SEGMENTS_PER_COLUMN = 50

# A bucket should fit the processor's cache, and its memory stay bounded however long the period.
_BUCKET_DAILY_STINTS = 100_000
_BUCKET_STINTS = 2_000_000


@dataclass(frozen=True)
class Planner:
    feature: Feature
    stretches: list[Stretch]  # the time before the first period, and then each period
    events: EventDays
    zone: ZoneInfo
    now: int  # the newest of this feature's requests and of the events
    project_now: int  # other features' requests too

    def is_short(self, span: Span) -> bool:
        return min(span.end, self.now) - span.start < HOURLY_UNDER

    def course(self, stretch: Stretch, *, hourly: bool, is_judged: bool) -> Course:
        steps = self._steps(stretch, hourly)
        daily = [records.rows for records in stretch.stints.values()]
        wanted = max(max(daily, default=0) // _BUCKET_DAILY_STINTS, sum(daily) // _BUCKET_STINTS)
        if _has_shared_units(stretch):
            wanted = 0  # a run must be added up in one place, and its users could be in any bucket
        is_compared = is_judged and stretch.period is not None and len(stretch.period.routed) > 1
        return Course(
            feature=self.feature,
            variants=stretch.variants,
            names=sorted({name for step in steps if step.events for name in step.events.labels}),
            buckets=2 ** wanted.bit_length(),  # a power of two, so that it seldom changes as the period grows
            steps=steps,
            is_judged=is_judged,
            is_open=stretch.span.end > self.now and not hourly,
            history=self._history(stretch) if is_compared else [],
            segments=_segments(stretch.frames["segments"]) if is_compared else {},
        )

    def _steps(self, stretch: Stretch, hourly: bool) -> list[Step]:
        """From the first request to the newest row."""
        firsts = stretch.frames["stints"]["first"].to_list()
        if not firsts:
            nothing = Span(stretch.span.start, stretch.span.start)
            return [Step(nothing, nothing, None, None)]
        followed = Span(min(firsts), min(stretch.span.end, self.now + 1))
        return [
            Step(slot, slot.within(stretch.span), stretch.stints.get(day.start), self.events.by_day.get(day.start))
            for day in days_over(followed, self.zone)
            for slot in (hours_over(day.within(followed), self.zone) if hourly else [day])
        ]

    def _history(self, stretch: Stretch) -> list[Step]:
        """The latest days with data on which one variant served everyone.

        Assignment is sticky, so history from an earlier split would carry that split's effect into this one.
        """
        randomised = stretch.period is not None and not stretch.period.observational
        if not (self.feature.variance_reduction and self.feature.unit == "user" and randomised):
            return []
        earlier = [each for each in self.stretches if each.span.end <= stretch.span.start and each.served_one_variant]
        steps = [
            Step(day, day.within(each.span), each.stints.get(start), self.events.by_day.get(start))
            for each in earlier
            for start in sorted(each.stints.keys() | self.events.by_day.keys())
            if each.span.start - 2 * DAY < start < each.span.end
            for day in days_over(Span(start, start + 1), self.zone)
            if day.overlaps(each.span)
        ]
        return steps[-HISTORY_DAYS:]


def _has_shared_units(stretch: Stretch) -> bool:
    units = stretch.frames.get("units")
    return units is not None and units.n_unique(["unit", "sender"]) > units["unit"].n_unique()


def _segments(counts: pl.DataFrame) -> dict[str, list[str]]:
    """Each column's commonest values. Users with any other are folded together."""
    ranked = counts.group_by("column", "value").agg(pl.col("stints").sum()).sort("stints", "value", descending=True)
    commonest = ranked.group_by("column").agg(pl.col("value").head(SEGMENTS_PER_COLUMN).sort()).sort("column")
    return dict(commonest.iter_rows())
