"""The calendar month so far, and what it will come to at the pace of the last week."""

import calendar
from collections.abc import Mapping
from datetime import date
from statistics import median

from pipeline.spend.coverage import DAY, Coverage, days_from
from reports.models.spend import SpendMonth

_QUIET = 0.6  # a week that costs less than this share of a usual one may be a holiday, or a lasting cut
_MORE_UNKNOWN = 0.2  # of a day's calls
_ONE_OFF = 2  # a day this many times dearer than both its week and the same weekday before is not expected again


def month_of(usd: Mapping[date, float | None], unknown: Mapping[date, float], coverage: Coverage) -> SpendMonth:
    """`usd` has every day with calls, and None where none has a known cost. `unknown` is the share that has none."""
    today = coverage.last.date()
    start, end = today.replace(day=1), today.replace(day=calendar.monthrange(today.year, today.month)[1])
    days = days_from(max(start, coverage.first.date()), end)
    known = [cost for day in days if (cost := usd.get(day)) is not None]

    # Calls that always lack a cost are left out of every day alike. A day that lacks more is no cheap day.
    lately = [share for day, share in unknown.items() if day > today - DAY * 35]
    most_unknown = median(lately or [0]) + _MORE_UNKNOWN

    def is_known(day: date) -> bool:
        return coverage.holds(day) and usd.get(day, 0) is not None and unknown.get(day, 0) <= most_unknown

    recent = {day: usd.get(day) or 0 for day in days_from(today - DAY * 35, today) if is_known(day)}
    expected = _by_weekday(recent)

    def at_pace(daily: dict[int, float]) -> float:
        return sum(max(usd.get(day) or 0, 0 if is_known(day) else daily[day.weekday()]) for day in days)

    projected, at_usual_pace, reason = None, None, None
    if not known:
        reason = "No cost is known this month."
    elif len(expected) < 7 and not all(map(is_known, days)):
        reason = "A projection needs a whole week of logs."
    else:
        projected = at_pace(expected)
        usual = {
            weekday: median(cost for day, cost in recent.items() if day.weekday() == weekday) for weekday in expected
        }
        if sum(expected.values()) < _QUIET * sum(usual.values()) and at_pace(usual) > projected:
            at_usual_pace = at_pace(usual)
    earlier = days_from((start - DAY).replace(day=1), start - DAY)
    return SpendMonth(
        first_day=days[0],
        last_day=end,
        usd=sum(known) if known else None,
        projected_usd=projected,
        usual_pace_usd=at_usual_pace,
        not_projected_because=reason,
        days_without_logs=len(coverage.missing.intersection(days)),
        previous_usd=sum(usd.get(day) or 0 for day in earlier) if all(map(is_known, earlier)) else None,
    )


def _by_weekday(recent: dict[date, float]) -> dict[int, float]:
    """What each weekday cost most recently. `recent` is oldest first."""
    latest = {day.weekday(): day for day in recent}
    expected = {}
    for weekday, day in latest.items():
        week = [recent[each] for each in latest.values()]
        usual = max(median(week), recent.get(day - DAY * 7, recent[day]))
        # Two dear days in a row may be a new level.
        is_alone = all(recent.get(each, 0) < recent[day] / _ONE_OFF for each in (day - DAY, day + DAY))
        expected[weekday] = usual if is_alone and recent[day] > _ONE_OFF * usual > 0 else recent[day]
    return expected
