"""Lays out lines, bands and bars for `plot_markup`, whose one SVG fits any width and needs no script.

Marks are paths in a box that is stretched to fill the chart. Labels are placed by percentages, so they keep their size.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import Literal, TypeVar

from reports import formats
from reports.models.base import Unit

Values = Sequence[float | None]
T = TypeVar("T")

BOX = 1000  # the width and height of the marks' box
_MOST_STEPS = 4  # of the y axis, before it is widened to whole steps
_LETTER = 7.5  # pixels


@dataclass(frozen=True)
class Line:
    place: int  # picks its colour and dashes
    name: str
    values: Values
    low: Values = ()
    high: Values = ()


@dataclass(frozen=True)
class Tick:
    at: float  # in percent, from the left or the top
    label: str
    is_minor: bool = False  # a narrow chart leaves it out


@dataclass(frozen=True)
class XAxis:
    points: Sequence[float]  # where each row of the chart's table lies, in the box
    ticks: Sequence[Tick]
    title: str = ""

    @classmethod
    def of(
        cls, values: Sequence[float], ticks: Sequence[tuple[float, str, bool]], ends: Sequence[float], title: str = ""
    ) -> "XAxis":
        """Each tick is a value, its label, and whether it is minor."""
        first, width = ends[0], ends[-1] - ends[0]
        shown = [tick for tick in ticks if first <= tick[0] <= ends[-1]]
        return cls(
            [round(BOX * (value - first) / width, 1) for value in values],
            [Tick(round(100 * (at - first) / width, 1), label, minor and len(shown) > 4) for at, label, minor in shown],
            title,
        )

    @classmethod
    def of_numbers(cls, values: Sequence[float], title: str, *, first: float = 0) -> "XAxis":
        last = max(values[-1], first + 1)
        step = max(round_step((last - first) / 7), 1 if last > 2 else 0)
        ticks = [(step * n, formats.number(step * n), n % 2 == 1) for n in range(int(last / step) + 1)]
        return cls.of(values, ticks, (first, last), title)

    @cached_property
    def printed(self) -> list[str]:
        return [f"{point:g}" for point in self.points]


@dataclass(frozen=True)
class YAxis:
    low: float
    high: float
    ticks: tuple[Tick, ...]

    @classmethod
    def holding(
        cls, low: float, high: float, unit: Unit, *, whole: bool = False, signed: Callable[..., str] | None = None
    ) -> "YAxis":
        """Runs from a round value to a round value. `signed` prints the ticks of changes or differences."""
        if math.isclose(low, high, rel_tol=1e-6):
            room = abs(high) / 10 or (0.01 if unit in ("share", "usd") else 1)
            low, high = low and low - room, high + room
        largest = max(-low, high)
        factor = formats.Alike(unit, largest, 0).measure[1]
        step = max(round_step((high - low) * factor / _MOST_STEPS), 1 if whole else 0)
        places = max(-math.floor(math.log10(step)), 0)
        like = formats.Alike(unit, largest, 2 if unit == "usd" and places == 1 else places)
        first, last = math.floor(low * factor / step + 1e-9), math.ceil(high * factor / step - 1e-9)
        ticks = (
            Tick(round(100 * (last - n) / (last - first), 1), _label(n * step / factor, like, signed))
            for n in range(first, last + 1)
        )
        return cls(first * step / factor, last * step / factor, tuple(ticks))


@dataclass(frozen=True)
class Mark:
    kind: Literal["line", "dots", "band", "bars"]
    place: int
    path: str
    axis: int = 0  # the place of the shortest y axis that holds it
    is_pale: bool = False


@dataclass(frozen=True)
class Plot:
    """With several y axes, shortest first, the script shows the shortest that holds the series that are ticked."""

    x: XAxis
    y_axes: Sequence[YAxis]
    marks: Sequence[Mark]
    height: int  # in pixels

    @property
    def label_width(self) -> int:
        return round(10 + _LETTER * max(len(tick.label) for axis in self.y_axes for tick in axis.ticks))

    def box(self, axis: YAxis) -> str:
        """The `viewBox` that shows the marks on this axis."""
        tallest = self.y_axes[-1]
        height = BOX * (axis.high - axis.low) / (tallest.high - tallest.low)
        return f"0 {-height:.4g} {BOX} {height:.4g}"


def line_plot(
    x: XAxis, lines: Sequence[Line], unit: Unit, height: int, *, from_zero: bool = True, pale_end: bool = False
) -> Plot:
    """`pale_end` draws the last points faintly."""
    known = [[value for value in line.values if value is not None] for line in lines]
    whole = all(isinstance(value, int) for values in known for value in values)
    ends = [end(values) for values in known if values for end in (min, max)] + [0] * from_zero
    low, high = min(ends, default=0), max(ends, default=0)
    tops = [max(values, default=0) or high if low == 0 else high for values in known]
    axes = {top: YAxis.holding(low, top, unit, whole=whole) for top in {*tops, high}}
    by_top = dict(sorted({axis.high: axis for _, axis in sorted(axes.items())}.items()))
    order = list(by_top)
    marks = [
        mark
        for line, top in zip(lines, tops, strict=True)
        for mark in _line_marks(x, by_top[order[-1]], line, order.index(axes[top].high), pale_end)
    ]
    return Plot(x, list(by_top.values()), marks, height)


def band_plot(x: XAxis, y: YAxis, lines: Sequence[Line], height: int) -> Plot:
    """Bands may run off the axis."""
    bands = []
    for line in lines:
        lows, highs = _points(x, y, line.low), _points(x, y, line.high)
        parts = _unbroken([(low, high) if low and high else None for low, high in zip(lows, highs, strict=True)])
        outlines = ([*(low for low, _ in part), *(high for _, high in reversed(part))] for part in parts)
        bands.append(Mark("band", line.place, "".join(f"M{' '.join(points)}Z" for points in outlines)))
    return Plot(x, [y], [*bands, *(mark for line in lines for mark in _line_marks(x, y, line))], height)


def stacked_plot(x: XAxis, lines: Sequence[Line], pale: Sequence[bool], unit: Unit, width: float, height: int) -> Plot:
    """Bars of this width in the box. Negative values stack downwards from zero."""
    above, below, spans = [0.0] * len(pale), [0.0] * len(pale), []
    for line in lines:
        for row, value in enumerate(line.values):
            if value:
                ends = above if value > 0 else below
                spans.append((line.place, pale[row], x.points[row], ends[row], ends[row] + value))
                ends[row] += value
    y = YAxis.holding(min(below), max(above), unit)
    marks = []
    for (place, is_pale), bars in groupby(sorted(spans), key=lambda span: span[:2]):
        path = "".join(
            f"M{middle - width / 2:.1f},{_y(y, start):.4g}h{width:.1f}V{_y(y, end):.4g}h{-width:.1f}Z"
            for *_, middle, start, end in bars
        )
        marks.append(Mark("bars", place, path, is_pale=is_pale))
    return Plot(x, [y], marks, height)


def round_step(least: float) -> float:
    """The first of 1, 2, 5, 10, 20 and so on that is at least this large."""
    power = 10.0 ** math.floor(math.log10(least))
    return power * next(step for step in (1, 2, 5, 10) if step * power >= least * (1 - 1e-9))


def _label(value: float, like: formats.Alike, signed: Callable[..., str] | None) -> str:
    return (signed or formats.number)(value, like).removesuffix(" tokens") if value else "0"


def _line_marks(x: XAxis, y: YAxis, line: Line, axis: int = 0, pale_end: bool = False) -> list[Mark]:
    """A dot marks the last point, and any with no neighbour, which a line cannot show."""
    points, marks = _points(x, y, line.values), []
    for is_pale, own in [(False, points[:-1]), (True, points[-2:])] if pale_end else [(False, points)]:
        parts = _unbroken(own)
        dotted = [part[-1] for part in parts if len(part) == 1 or part is parts[-1]]
        marks += [
            Mark("line", line.place, "".join(f"M{' '.join(part)}" for part in parts), axis, is_pale),
            Mark("dots", line.place, "".join(f"M{point}h.01" for point in dotted), axis, is_pale),
        ]
    return marks


def _y(axis: YAxis, value: float) -> float:
    return BOX * (axis.low - value) / (axis.high - axis.low)


def _points(x: XAxis, y: YAxis, values: Values) -> list[str | None]:
    low, height = y.low, y.high - y.low
    pairs = zip(x.printed, values, strict=True)
    return [None if value is None else f"{at},{BOX * (low - value) / height:.4g}" for at, value in pairs]


def _unbroken(points: Sequence[T | None]) -> list[list[T]]:
    """Splits the points wherever one is unknown."""
    return [list(filter(None, part)) for is_known, part in groupby(points, key=bool) if is_known]
