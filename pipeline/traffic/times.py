"""Instants as whole microseconds since 1970, which is how arrays hold them, and the project's days."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

HOUR = 3_600_000_000
DAY = 24 * HOUR
BEGINNING = -(2**62)  # the start of the time before a feature's first split
FOREVER = 2**62
LONG_GAP = 31 * DAY  # with no rows; such days get no points in a chart

_STRAY_SHARE = 0.05
_MOST_STRAYS = 100
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def micros(moment: datetime) -> int:
    return length(moment - _EPOCH)


def length(duration: timedelta) -> int:
    return duration // timedelta(microseconds=1)


def moment(microseconds: int) -> datetime:
    return _EPOCH + timedelta(microseconds=int(microseconds))


@dataclass(frozen=True, order=True)
class Span:
    """From `start` up to, but without, `end`."""

    start: int
    end: int

    def overlaps(self, other: "Span") -> bool:
        return self.start < other.end and other.start < self.end

    def within(self, other: "Span") -> "Span":
        return Span(max(self.start, other.start), min(self.end, other.end))


def without_strays(rows_by_day: Mapping[int, int], gap: int = LONG_GAP) -> list[int]:
    """The days in order, less those at either end whose few rows lie over a `gap` away from all the others."""
    days = sorted(rows_by_day)
    total, before = sum(rows_by_day.values()), 0
    first, last = 0, len(days)
    for place, (day, later) in enumerate(pairwise(days), 1):
        before += rows_by_day[day]
        if later - day > gap and before < _STRAY_SHARE * total and before <= _MOST_STRAYS:
            first = place
        elif later - day > gap and total - before < _STRAY_SHARE * total and total - before <= _MOST_STRAYS:
            last = min(last, place)
    return days[first:last]


def day_span(day: date, zone: ZoneInfo) -> Span:
    """23 or 25 hours long when the clocks change."""
    return Span(*(micros(datetime.combine(each, time(), zone)) for each in (day, day + timedelta(days=1))))


def days_over(span: Span, zone: ZoneInfo) -> list[Span]:
    first, last = (moment(edge).astimezone(zone).date() for edge in (span.start, span.end - 1))
    return [day_span(first + timedelta(days=offset), zone) for offset in range((last - first).days + 1)]


def hours_over(span: Span, zone: ZoneInfo) -> list[Span]:
    """Counted from each midnight, so that they follow the clock in zones that are off by half an hour."""
    hours = (
        Span(start, min(start + HOUR, day.end))
        for day in days_over(span, zone)
        for start in range(day.start, day.end, HOUR)
    )
    return [hour for hour in hours if hour.overlaps(span)]
