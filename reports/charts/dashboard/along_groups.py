"""Bar and line charts: the first key along the x axis, and a series per measure or per value of the second key."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any, NamedTuple

from reports.charts.dashboard import specs
from reports.charts.dashboard.drawing import Drawing, Mark, as_number, axis_title, first_groups, short, tips
from reports.charts.theme import Spec
from reports.models.dashboard import ChartReport, QueryResult, ResultRow

MAX_BARS = 400
MAX_BAR_GROUPS = 100

_DAY = 86_400_000


class Point(NamedTuple):
    row: ResultRow
    measure: int
    series: int


def bars_or_lines(drawing: Drawing, chart: ChartReport, result: QueryResult) -> None:
    measures, points = _points(drawing, chart.drawn_measures, result)
    key, groups, series_count = result.group_by[0], first_groups(result), len(drawing.legend) or 1
    scale, positions = _positions(groups) if chart.kind == "line" else ("places", {})
    if scale == "places":
        most = min(MAX_BAR_GROUPS, MAX_BARS // series_count) if chart.kind == "bar" else len(groups)
        positions = dict(drawing.places(groups, most, key))
    points = [point for point in points if point.row.group_values[0] in positions]
    if all(point.row.cells[point.measure].value is None for point in points):
        return
    unknown = {tuple(row.group_values) for row, measure, _ in points if row.cells[measure].value is None}
    drawing.note_unknown(len(unknown))
    drawing.expect(len(points))
    spread = None if drawing.is_plain else chart.error_bars
    spread_on = None if spread is None else _spread_on(result, measures, spread)
    marks, tip = [], tips(result)
    for row, measure, series in points:
        value = row.cells[measure].value
        mark: Mark = {"x": positions[row.group_values[0]], "y": value, "series": series}
        told = [measure] if spread is None or measure != spread_on else [measure, spread]
        if told[1:] and value is not None and (width := row.cells[told[1]].value) is not None:
            mark |= {"low": value - abs(width), "high": value + abs(width)}
        marks.append(mark if drawing.is_plain else mark | {"tip": tip(row, told)})
    has_spreads = any("low" in mark for mark in marks)
    if spread is not None:
        named = f"{short(result.measures[spread].label)} ({result.measures[spread].aggregate})"
        drawing.notes.append(f"Error bars: ± {named}." + ("" if has_spreads else " None is known."))
    if chart.kind == "bar":
        spec = specs.bars(has_spreads)
    else:
        spec = specs.lines(scale, has_spreads, dots=not drawing.is_plain)
    if scale != "places":
        spec = _with_whole_ticks(spec, sorted(positions.values()), scale)
    titles = f"{key} (UTC)" if key == "time" else key, axis_title([result.measures[place] for place in measures])
    labels = positions if scale == "places" else ()
    drawing.finish(spec, marks, *titles, labels, seriesCount=series_count, dotSize=44 if len(groups) <= 60 else 14)


def _points(drawing: Drawing, measures: list[int], result: QueryResult) -> tuple[list[int], list[Point]]:
    """The measures that are drawn, and what is drawn of them."""
    if len(result.group_by) == 2:
        series = drawing.series_by_key(result)
        rows = [row for row in result.rows if row.group_values[1] in series]
        return measures[:1], [Point(row, measures[0], series[row.group_values[1]]) for row in rows]
    measures = measures[: drawing.series_shown(len(measures), "that come first")]
    if len(measures) > 1:
        drawing.legend = [short(result.measures[place].title) for place in measures]
    return measures, [Point(row, measure, series) for series, measure in enumerate(measures) for row in result.rows]


def _moment(text: str) -> float | None:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        return None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() * 1000


_READERS: dict[specs.Scale, Callable[[str], float | None]] = {"number": as_number, "date": _moment}


def _positions(groups: list[str]) -> tuple[specs.Scale, dict[str, float]]:
    """A line keeps true distances between numbers and between days, unless it is sorted by a measure."""
    for scale, read in _READERS.items():
        values = [value for value in map(read, groups) if value is not None]
        if len(values) == len(groups) > 1 and values == sorted(values):
            return scale, dict(zip(groups, values, strict=True))
    return "places", {}


def _with_whole_ticks(spec: Spec, positions: list[float], scale: specs.Scale) -> Spec:
    """There is no round 1.5, and a day has no noon."""
    step = _DAY if scale == "date" else 1
    if any(position % step for position in positions):
        return spec
    span = (positions[-1] - positions[0]) / step
    ticks: dict[str, Any] = {"format": ",d" if scale == "number" else "%-d %b" if span <= 300 else "%b %Y"}
    if span <= 12:
        ticks |= {"values": positions, "labelOverlap": True, "labelSeparation": 8}
    x = spec["layer"][0]["encoding"]["x"]
    ticked = {"x": x | {"axis": x["axis"] | ticks}}
    return spec | {"layer": [layer | {"encoding": layer["encoding"] | ticked} for layer in spec["layer"]]}


def _spread_on(result: QueryResult, measures: list[int], spread: int) -> int:
    """The first drawn measure of the same quantity as the spread, or else the first of all."""
    quantities = [measure.column_key.rpartition(":")[0] for measure in result.measures]
    return next((place for place in measures if quantities[place] == quantities[spread]), measures[0])
