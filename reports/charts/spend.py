"""Spend by day, and the days around a change."""

from collections import Counter
from collections.abc import Sequence
from datetime import UTC, date, datetime, time, timedelta

from reports import formats
from reports.charts.figure import Column, Figure, FigureTable
from reports.charts.over_time import Times, values_figure
from reports.charts.plot import BOX, Line, stacked_plot
from reports.models.spend import FIGURE_LABELS, FIGURE_UNITS, OTHER_FEATURES, DetectedChange, SpendDay, printed_day

_MOST_FEATURES = 6
_FEWEST_DAYS = 14  # the axis is at least this wide, so that one day is not one huge bar
_DAY = timedelta(days=1)


def daily_figure(days: Sequence[SpendDay]) -> Figure:
    """Bars stacked by feature. A partial day is paler, and a day with no known cost has no bar."""
    totals: Counter[str] = Counter()
    for day in days:
        totals.update(day.features)
    ranked = sorted(totals, key=lambda name: (name == OTHER_FEATURES, -totals[name], name))
    named = ranked if len(ranked) <= _MOST_FEATURES else ranked[: _MOST_FEATURES - 1]
    groups = [(name, [name]) for name in named]
    if rest := ranked[len(named) :]:
        groups.append(("Other features", rest))
    amounts = [
        [None if day.usd is None else sum(day.features.get(name, 0) for name in names) for day in days]
        for _, names in groups
    ]
    lines = [Line(place, label, own) for place, ((label, _), own) in enumerate(zip(groups, amounts, strict=True))]
    times = Times([_midnight(day.day) for day in days], UTC, daily=True)
    last = times.local[-1] + _DAY / 2
    first = min(times.local[0] - _DAY / 2, last - _FEWEST_DAYS * _DAY)
    width = 0.8 * BOX * (_DAY / (last - first))
    plot = stacked_plot(times.axis_between(first, last), lines, [day.partial for day in days], "usd", width, 240)
    totals_by_day, whole = [day.usd for day in days], ["no" if day.partial else "yes" for day in days]
    like = formats.alike(totals_by_day, "usd")
    columns = [Column.of(line, like) for line in (*lines, Line(len(lines), "Total", totals_by_day))]
    table = FigureTable.of(times.column, *columns, Column("Whole day", whole, whole))
    return Figure("Spend by day", plot, table, legend=[(line.place, line.name) for line in lines], lines=False)


def change_figure(change: DetectedChange) -> Figure:
    label, values = FIGURE_LABELS[change.figure], [day.value for day in change.series]
    lines = [Line(0, f"Daily {label}", values), Line(1, "Level before the change", [change.before] * len(values))]
    times = Times([_midnight(day.day) for day in change.series], UTC, daily=True)
    like = formats.alike(values, FIGURE_UNITS[change.figure])
    return values_figure(f"{change.feature} {label} around {printed_day(change.day)}", times, lines, like, height=150)


def _midnight(day: date) -> datetime:
    return datetime.combine(day, time(), UTC)
