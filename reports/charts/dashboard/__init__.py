"""A query's answer as a bar, line, scatter or heatmap chart."""

from reports.charts.dashboard.along_groups import bars_or_lines
from reports.charts.dashboard.drawing import Drawing, short
from reports.charts.dashboard.heatmap import heatmap
from reports.charts.dashboard.scatter import scatter
from reports.dashboard_table import left_out
from reports.formats import count
from reports.models.dashboard import ChartReport, QueryResult

_DRAWERS = {"bar": bars_or_lines, "line": bars_or_lines, "scatter": scatter, "heatmap": heatmap}


def draw(chart: ChartReport, *, light: bool) -> Drawing:
    """A light drawing keeps a page small however many rows there are."""
    if chart.kind == "table" or not chart.result or not chart.result.rows:
        return Drawing(chart.kind)
    drawing = Drawing(chart.kind, light)
    _DRAWERS[chart.kind](drawing, chart, chart.result)
    if drawing.spec is None:
        return Drawing(chart.kind, notes=["There is nothing to draw: no group has a value. Here is what is missing."])
    return _with_gaps_noted(drawing, chart, chart.result)


def _with_gaps_noted(drawing: Drawing, chart: ChartReport, result: QueryResult) -> Drawing:
    """A mark looks as solid whether it rests on all of its group or on half, so a note names the largest gaps."""
    place = chart.drawn_measures[0]
    gaps = [row for row in result.rows if row.cells[place].value is not None and left_out(result, row, place)]
    gaps.sort(key=lambda row: (-row.cells[place].missing_count / row.observation_count, -row.errored_samples))
    named = [
        f"{' · '.join(short(value, 40) for value in row.group_values)} ({left_out(result, row, place)})"
        for row in gaps[:3]
    ]
    if gaps:
        more = f"; and {count(len(gaps) - 3, 'more group')}" if gaps[3:] else ""
        drawing.notes.append(f"Incomplete groups: {'; '.join(named)}{more}.")
    return drawing
