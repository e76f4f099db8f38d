"""Which days the logs hold in full, so that a partial or missing day never passes for a cheap one."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

DAY = timedelta(days=1)

_NEGLIGIBLE = 0.02  # a day counts as whole if the hours that it lacks usually hold no more than this share
_BUSY = 10  # rows on a usual day, which therefore does not come out empty by chance


@dataclass(frozen=True)
class Coverage:
    table: str  # requests or runs
    first: datetime  # the oldest row, in the project's zone
    last: datetime
    first_whole: date
    last_whole: date  # before `first_whole` if no day is whole
    missing: frozenset[date]  # days with no rows, on a weekday that is usually busy

    def holds(self, day: date) -> bool:
        return self.first_whole <= day <= self.last_whole and day not in self.missing


def days_from(first: date, last: date) -> list[date]:
    return [first + DAY * number for number in range((last - first).days + 1)]


def coverage_of(table: str, hours: pl.DataFrame, first: datetime, last: datetime, zone: ZoneInfo) -> Coverage:
    """`hours` has `day`, `hour`, `rows` and `usd`."""
    first, last = first.astimezone(zone), last.astimezone(zone)
    between = hours.filter(pl.col("day").is_between(first.date(), last.date(), closed="none"))
    begins_late = _shares_before(between, first).max() > _NEGLIGIBLE
    ends_early = 1 - _shares_before(between, last).min() > _NEGLIGIBLE
    whole = (first.date() + DAY * int(begins_late), last.date() - DAY * int(ends_early))
    return Coverage(table, first, last, *whole, _missing(hours, first.date(), last.date()))


def _shares_before(hours: pl.DataFrame, moment: datetime) -> np.ndarray:
    """How much of a usual day's rows, and of its dollars, come before this time of day."""
    passed = (moment.hour + moment.minute / 60 - np.arange(24)).clip(0, 1)
    hour = hours["hour"].to_numpy().clip(0, 23)
    totals = (np.bincount(hour, hours[name].to_numpy(), 24) for name in ("rows", "usd"))
    return np.array([each @ passed / each.sum() for each in totals if each.any()] or [passed.mean()])


def _missing(hours: pl.DataFrame, first: date, last: date) -> frozenset[date]:
    rows = dict(hours.group_by("day").agg(pl.sum("rows")).iter_rows())
    mondays = {day - DAY * day.weekday() for day in rows}
    busy = set()
    for weekday in range(7):
        days = (monday + DAY * weekday for monday in mondays)
        counts = [rows.get(day, 0) for day in days if first <= day <= last]
        if counts and np.median(counts) >= _BUSY:
            busy.add(weekday)
    recent = days_from(max(first, last - DAY * 400), last)  # no figure looks further back
    return frozenset(day for day in recent if day not in rows and day.weekday() in busy)
