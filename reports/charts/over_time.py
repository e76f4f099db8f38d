"""Lines over time, one a variant or node, with or without a band for the likely range."""

from collections.abc import Sequence
from datetime import datetime, timedelta, tzinfo

from reports import formats
from reports.charts.axis import reach
from reports.charts.figure import Column, Figure, FigureTable, lines_figure
from reports.charts.plot import Line, XAxis, YAxis, band_plot, line_plot
from reports.models.base import Unit
from reports.models.results import Band

__all__ = ["Line", "Times", "band_figure", "values_figure"]

_MOST_TICKS = 7
_DAY = timedelta(days=1)
_STEPS = [timedelta(hours=hours) for hours in (1, 2, 3, 6, 12, 24, 48, 96, 168, 336)]
_MONDAY = datetime(2001, 1, 1)  # Ticks are counted from here on the wall clock.


class Times:
    """The points of an x axis, which several charts share. All are printed and exported in the project's zone."""

    def __init__(self, moments: Sequence[datetime], zone: tzinfo, *, daily: bool = False) -> None:
        self.local = [moment.astimezone(zone) for moment in moments]
        self.daily = daily
        self.column = Column(
            "Day" if daily else "Time",
            [(formats.day if daily else formats.minute)(moment, zone) for moment in moments],
            [(moment.date() if daily else moment).isoformat() for moment in self.local],
        )
        self.axis = self.axis_between(self.local[0], self.local[-1]) if moments else XAxis([], [])

    def axis_between(self, first: datetime, last: datetime) -> XAxis:
        if first.timestamp() == last.timestamp():
            room = _DAY if self.daily else _STEPS[0]
            first, last = first - room, last + room
        ticks = [
            (tick.replace(tzinfo=first.tzinfo).timestamp(), label, number % 2 == 1)
            for number, tick, label in _ticks(first.replace(tzinfo=None), last.replace(tzinfo=None), self.daily)
        ]
        return XAxis.of([moment.timestamp() for moment in self.local], ticks, (first.timestamp(), last.timestamp()))


def values_figure(
    title: str,
    times: Times,
    lines: Sequence[Line],
    like: formats.Alike,
    *,
    height: int = 240,
    from_zero: bool = True,
    pale_end: bool = False,
) -> Figure:
    plot = line_plot(times.axis, lines, like.unit, height, from_zero=from_zero, pale_end=pale_end)
    return lines_figure(title, plot, times.column, lines, like)


def band_figure(title: str, times: Times, bands: Sequence[tuple[int, str, Band]], unit: Unit) -> Figure:
    """The bands must all be of changes, or all of differences."""
    lines = [Line(place, name, band.middle, band.low, band.high) for place, name, band in bands]
    signed, unit = (formats.change, "share") if bands[0][2].of == "change" else (formats.difference, unit)
    # The last point reads as the metric's table does.
    like = formats.alike((reach(line.low[-1], line.high[-1]) for line in lines), unit)
    printed = formats.changes if bands[0][2].of == "change" else formats.differences
    columns = [
        Column(line.name + suffix, printed(values, like), values, line.place)
        for line in lines
        for suffix, values in (("", line.values), (" low", line.low), (" high", line.high))
    ]
    plot = band_plot(times.axis, YAxis.holding(*_limits(lines), unit, signed=signed), lines, 240)
    return Figure(
        title, plot, FigureTable.of(times.column, *columns), legend=[(line.place, line.name) for line in lines]
    )


def _limits(lines: Sequence[Line]) -> tuple[float, float]:
    """The first ranges are so wide that they would flatten the rest. They run off the chart."""
    shown = [0.0]
    for line in lines:
        shown += [value for value in line.values if value is not None]
        for ends in (line.low, line.high):
            known = [end for end in ends if end is not None]
            shown += known[len(known) // 4 :]
    return min(shown), max(shown)


def _ticks(first: datetime, last: datetime, daily: bool) -> list[tuple[int, datetime, str]]:
    """Round times on the wall clock, each with its running number and its label."""
    for step in _STEPS:
        if last - first < _MOST_TICKS * step and (step >= _DAY or not daily):
            numbers = range((first - _MONDAY) // step, (last - _MONDAY) // step + 1)
            ticks = ((number, _MONDAY + number * step) for number in numbers)
            return [(n, tick, f"{tick:%H:%M}" if tick.hour else f"{tick.day} {tick:%b}") for n, tick in ticks]
    start, end = (12 * moment.year + moment.month - 1 for moment in (first, last))
    months = next((each for each in (1, 2, 3, 6) if end - start < _MOST_TICKS * each), 12 * ((end - start) // 84 + 1))
    starts = (
        (number, _MONDAY.replace(year=number * months // 12, month=number * months % 12 + 1))
        for number in range(start // months, end // months + 1)
    )
    return [(number, tick, f"{tick:%b %Y}") for number, tick in starts]
