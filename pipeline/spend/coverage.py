"""Which days the logs hold in full, so that a partial or missing day never passes for a cheap one."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta
from functools import cached_property
from itertools import groupby
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from pipeline.spend.gaps import LEAST_SHARE, LogGap, gaps_in

DAY = timedelta(days=1)

_BUSY = 10  # rows on a usual day, which therefore does not come out empty by chance
_IRREGULAR = 1.6  # the usual ratio between a day's rows and those of a week before
_SHORTEST_BREAK = 3  # usually busy days in a row that irregular logs must lack
_DAYS_BACK = 400  # no figure looks further back


@dataclass(frozen=True)
class Coverage:
    table: str  # requests or runs
    first: datetime  # the oldest row, in the project's zone
    last: datetime
    first_whole: date
    last_whole: date  # before `first_whole` if no day is whole
    missing: frozenset[date]  # days with no rows, on a weekday that is usually busy
    gaps: list[LogGap]  # within the other days

    def holds(self, day: date) -> bool:
        return self.first_whole <= day <= self.last_whole and day not in self.missing and day not in self._with_gaps

    @cached_property
    def _with_gaps(self) -> set[date]:
        return {gap.day for gap in self.gaps}


def days_from(first: date, last: date) -> list[date]:
    return [first + DAY * number for number in range((last - first).days + 1)]


def coverage_of(table: str, hours: pl.DataFrame, spans: pl.DataFrame, zone: ZoneInfo) -> Coverage:
    """`hours` is as `gaps_in` takes it. `spans` has each `day` with the times of its `first` and `last` rows."""
    rows = _without_strays(dict(hours.group_by("day").agg(pl.sum("rows")).sort("day").iter_rows()))
    times = spans.filter(pl.col("day") <= max(rows)).select(pl.min("first"), pl.max("last")).row(0)
    first, last = (each.astimezone(zone) for each in times)
    between = hours.filter(pl.col("day").is_between(first.date(), last.date(), closed="none"))
    begins_late = _shares_before(between, first).max() > LEAST_SHARE
    ends_early = 1 - _shares_before(between, last).min() > LEAST_SHARE
    first_whole, last_whole = first.date() + DAY * int(begins_late), last.date() - DAY * int(ends_early)
    missing = _missing(rows)
    logged = max((day for day in rows if day <= last_whole), default=last_whole)
    if any(logged < day <= last_whole for day in missing):  # the logs have only just resumed
        last_whole = logged
    gaps = gaps_in(hours, max(first.date(), last.date() - DAY * _DAYS_BACK), last.date())
    return Coverage(table, first, last, first_whole, last_whole, missing, gaps)


def _without_strays(rows: dict[date, int]) -> dict[date, int]:
    """A few rows long after busy logs stop, as from a wrong clock, do not move the present. Oldest first."""
    days, counts = list(rows), list(rows.values())
    if np.median(counts) >= _BUSY:
        for end in range(max(len(days) - _BUSY, 1), len(days)):
            if (days[end] - days[end - 1]).days > 7 and sum(counts[end:]) < _BUSY:
                return dict(zip(days[:end], counts, strict=False))
    return rows


def _shares_before(hours: pl.DataFrame, moment: datetime) -> np.ndarray:
    """How much of a usual day's rows, and of its dollars, come before this time of day."""
    passed = (moment.hour + moment.minute / 60 - np.arange(24)).clip(0, 1)
    hour = hours["hour"].to_numpy().clip(0, 23)
    totals = (np.bincount(hour, hours[name].to_numpy(), 24) for name in ("rows", "usd"))
    return np.array([each @ passed / each.sum() for each in totals if each.any()] or [passed.mean()])


def _missing(rows: dict[date, int]) -> frozenset[date]:
    first, last = min(rows), max(rows)
    mondays = {day - DAY * day.weekday() for day in rows}
    busy = set()
    for weekday in range(7):
        days = (monday + DAY * weekday for monday in mondays)
        counts = [rows.get(day, 0) for day in days if first <= day <= last]
        if counts and np.median(counts) >= _BUSY:
            busy.add(weekday)
    recent = days_from(max(first, last - DAY * _DAYS_BACK), last)
    usual = [day for day in recent if day.weekday() in busy]
    spans = [list(days) for is_logged, days in groupby(usual, rows.__contains__) if not is_logged]
    shortest = _SHORTEST_BREAK if _is_irregular(rows) else 1
    return frozenset(day for days in spans if len(days) >= shortest for day in days)


def _is_irregular(rows: dict[date, int]) -> bool:
    """Whether days differ so much from a week before, as one person's do, that an empty one is no surprise."""
    steps = [abs(np.log(count / rows[day - DAY * 7])) for day, count in rows.items() if day - DAY * 7 in rows]
    return len(steps) >= 5 and bool(np.median(steps) > np.log(_IRREGULAR))
