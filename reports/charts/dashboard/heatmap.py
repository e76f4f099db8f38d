"""A cell per pair of keys, shaded by the first measure. One colour at several strengths serves light and dark."""

from reports.charts.dashboard import specs
from reports.charts.dashboard.drawing import Drawing, Mark, first_groups, in_group_order, short, tips
from reports.dashboard_table import alike
from reports.formats import number
from reports.models.dashboard import ChartReport, QueryResult

MAX_COLUMNS, MAX_LINES = 60, 50
FAINTEST, STRONGEST = 0.08, 0.62  # light enough for figures to be read on it


def heatmap(drawing: Drawing, _: ChartReport, result: QueryResult) -> None:
    measure, (x_key, y_key) = result.measures[0], result.group_by
    columns = drawing.places(first_groups(result), MAX_COLUMNS, x_key)
    rows = [row for row in result.rows if row.group_values[0] in columns]
    lines = drawing.places(in_group_order(row.group_values[1] for row in rows), MAX_LINES, y_key)
    rows = [row for row in rows if row.group_values[1] in lines]
    values = [value for row in rows if (value := row.cells[0].value) is not None]
    if not values:
        return
    low, high = min(values), max(values)

    def shade(value: float | None) -> float:
        if value is None:
            return 0
        return round(FAINTEST + (STRONGEST - FAINTEST) * ((value - low) / (high - low) if high > low else 0.5), 3)

    drawing.expect(len(rows))
    tip, like = tips(result), alike(result, 0)
    marks: list[Mark] = [
        {"x": columns[row.group_values[0]], "row": lines[row.group_values[1]], "fill": shade(row.cells[0].value)}
        | ({} if drawing.is_plain else {"tip": tip(row, [0]), "name": number(row.cells[0].value, like)})
        for row in rows
    ]
    steps = [low + (high - low) * step / 4 for step in range(5)] if high > low else [low]
    drawing.legend_title = short(measure.title)
    drawing.shades = [(shade(step), number(step, like)) for step in steps]
    spec = specs.heatmap(tips=not drawing.is_plain) | {"height": max(len(lines) * (34 if len(lines) <= 12 else 20), 80)}
    room = 6.5 * max(len(mark.get("name", "")) for mark in marks) + 4
    drawing.finish(spec, marks, x_key, y_key, columns, rowLabels=[short(line, 60) for line in lines], figureRoom=room)
