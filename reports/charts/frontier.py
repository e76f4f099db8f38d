"""Score against cost on a log axis. It is laid out here, since Vega-Lite cannot keep labels from overlapping."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from reports import formats
from reports.charts.figure import NARROW
from reports.models.evaluation import EvaluationReport

_LEFT, _RIGHT, _TOP, _BOTTOM = 44, 12, 26, 44
_LETTER, _LINE, _GAP = 7.2, 14, 9  # a label's width per letter, its height, and its distance from its point
_LONGEST_NAME = 28

Box = tuple[float, float, float, float]  # left, top, right, bottom


@dataclass(frozen=True)
class FrontierPoint:
    name: str
    tip: str
    x: float
    y: float
    ends: tuple[float, float]  # of its range
    on_frontier: bool
    incomplete: bool


@dataclass(frozen=True)
class FrontierPlot:
    """In pixels from the top left."""

    width: int
    height: int
    area: Box
    cost_ticks: list[tuple[float, str]]
    score_ticks: list[tuple[float, str]]
    points: list[FrontierPoint]
    labels: list[tuple[FrontierPoint, str, float, float]]  # with the text, and where it starts
    steps: str  # an SVG path: the best score to be had at each cost


def frontier_plot(report: EvaluationReport, width: int) -> FrontierPlot | None:
    """None unless two variants have a cost."""
    figures = {
        name: (each.ranked_cost, each.ranked_value, each)
        for name, each in report.leaderboard.items()
        if each.ranked_cost and each.ranked_value is not None
    }
    if len(figures) < 2:
        return None
    height = 320 if width <= NARROW else 400
    left, top, right, bottom = area = _LEFT, _TOP, width - _RIGHT, height - _BOTTOM
    logs = [math.log10(cost) for cost, _, _ in figures.values()]
    room = max((max(logs) - min(logs)) * 0.15, 0.2)
    cheapest, dearest = min(logs) - room, max(logs) + room
    # A variant's range moves with it to the score that it is ranked by.
    ranges = {name: (score + v.low - v.value, score + v.high - v.value) for name, (_, score, v) in figures.items()}
    ticks = _round_steps(
        max(min(low for low, _ in ranges.values()), report.scale[0]),
        min(max(high for _, high in ranges.values()), report.scale[1]),
    )

    def x(cost: float) -> float:
        return round(left + (right - left) * (math.log10(cost) - cheapest) / (dearest - cheapest), 1)

    def y(score: float) -> float:
        return round(bottom - (bottom - top) * min(max((score - ticks[0]) / (ticks[-1] - ticks[0]), 0), 1), 1)

    points = [
        FrontierPoint(
            name,
            f"{name}\n{formats.number(score, report.unit)} for {formats.number(cost, 'usd')} per task",
            x(cost),
            y(score),
            (y(ranges[name][0]), y(ranges[name][1])),
            each.on_frontier,
            each.incomplete,
        )
        for name, (cost, score, each) in figures.items()
    ]
    first, *others = sorted((point.x, point.y) for point in points if point.on_frontier) or [(right, bottom)]
    treads = [(x0, y0, x1, y0) for (x0, y0), (x1, _) in pairwise([first, *others, (right, 0)])]
    return FrontierPlot(
        width,
        height,
        area,
        [
            (x(cost), formats.trimmed(formats.number(cost, "usd")))
            for cost in _round_costs(cheapest, dearest, width // 64)
        ],
        [(y(tick), formats.trimmed(formats.number(tick, report.unit))) for tick in ticks],
        points,
        list(_labels(points, treads, (left, 0, width, bottom))),
        f"M{first[0]} {first[1]}" + "".join(f"H{at}V{level}" for at, level in others) + f"H{right}",
    )


def _round_steps(low: float, high: float) -> list[float]:
    """About five even steps that hold both."""
    power = 10.0 ** math.floor(math.log10((high - low) / 5))
    step = power * next(size for size in (1, 2, 5, 10) if size * power * 6 >= high - low)
    return [place * step for place in range(math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9) + 1)]


def _round_costs(low: float, high: float, most: int) -> list[float]:
    """Between two powers of ten, as many as have room."""
    for digits in ((1, 1.5, 2, 3, 5, 7), (1, 2, 5), (1, 3), (1,)):
        costs = [digit * 10.0**power for power in range(math.floor(low), math.ceil(high)) for digit in digits]
        costs = [cost for cost in costs if low <= math.log10(cost) <= high]
        if len(costs) <= most:
            break
    return costs[:: math.ceil(len(costs) / most) or 1]


def _labels(
    points: list[FrontierPoint], lines: list[Box], bounds: Box
) -> Iterator[tuple[FrontierPoint, str, float, float]]:
    """The frontier's names are placed first. A name with no free place is left to its tooltip."""
    taken = lines + [(point.x - 5, point.y - 5, point.x + 5, point.y + 5) for point in points]
    for point in sorted(points, key=lambda point: not point.on_frontier):
        half = _LONGEST_NAME // 2
        text = point.name if len(point.name) <= _LONGEST_NAME else f"{point.name[: half - 1]}…{point.name[-half:]}"
        length = _LETTER * len(text)
        before, after = point.x - _GAP - length, point.x + _GAP
        centred = min(max(point.x - length / 2, bounds[0]), bounds[2] - length)
        above, level, below = point.y - _LINE - 3, point.y - _LINE / 2, point.y + 3
        places = [(before, above), (after, below), (after, above), (before, level), (before, below)]
        places += [(centred, above - 4), (centred, below + 4)]
        for left, top in places if point.on_frontier else [(after, level), *places]:
            box = left, top, left + length, top + _LINE
            is_free = _is_inside(box, bounds) and not any(_overlap(box, other) for other in taken)
            if is_free and not _seems_anothers(box, point, points):
                taken.append(box)
                yield point, text, round(left, 1), round(top + _LINE - 3, 1)
                break


def _seems_anothers(box: Box, own: FrontierPoint, points: list[FrontierPoint]) -> bool:
    """Whether a label here would be about as near to some other point as to its own."""

    def distance(point: FrontierPoint) -> float:
        return math.hypot(max(box[0] - point.x, 0, point.x - box[2]), max(box[1] - point.y, 0, point.y - box[3]))

    return any(distance(other) < distance(own) + _GAP / 2 for other in points if other is not own)


def _is_inside(box: Box, bounds: Box) -> bool:
    return box[0] >= bounds[0] and box[1] >= bounds[1] and box[2] <= bounds[2] and box[3] <= bounds[3]


def _overlap(one: Box, other: Box) -> bool:
    return one[0] < other[2] and other[0] < one[2] and one[1] < other[3] and other[1] < one[3]
