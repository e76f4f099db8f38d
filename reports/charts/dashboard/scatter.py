"""A point per group, placed by the first two measures."""

from reports.charts.dashboard import specs
from reports.charts.dashboard.drawing import Drawing, Mark, axis_title, short, tips
from reports.models.dashboard import ChartReport, QueryResult

MAX_NAMED = 30


def scatter(drawing: Drawing, _: ChartReport, result: QueryResult) -> None:
    series = drawing.series_by_key(result) if len(result.group_by) == 2 else {}
    rows = [row for row in result.rows if not series or row.group_values[1] in series]
    whole = [row for row in rows if row.cells[0].value is not None and row.cells[1].value is not None]
    if not whole:
        return
    drawing.notes.append(f"A point per {short(result.group_by[0])}.")
    drawing.note_unknown(len(rows) - len(whole))
    drawing.expect(len(whole))
    tip = tips(result)
    marks: list[Mark] = [
        {"x": row.cells[0].value, "y": row.cells[1].value, "series": series[row.group_values[1]] if series else 0}
        | ({} if drawing.is_plain else {"tip": tip(row, [0, 1])})
        for row in whole
    ]
    if len(marks) <= MAX_NAMED:
        _name_where_there_is_room(marks, [short(row.group_values[0], 20) for row in whole])
    titles = axis_title(result.measures[:1]), axis_title(result.measures[1:2])
    spec = specs.scatter(tips=not drawing.is_plain, names=any("name" in mark for mark in marks))
    drawing.finish(spec, marks, *titles, dotSize=90 if len(marks) <= 100 else 24)


def _name_where_there_is_room(marks: list[Mark], names: list[str]) -> None:
    """A name goes above its point, unless another point or name is there. Distances are shares of the axes."""
    width, height = (max(m[axis] for m in marks) - min(m[axis] for m in marks) or 1 for axis in "xy")
    for mark, name in zip(marks, names, strict=True):
        for other in marks:
            reach = 0.012 * (len(name) + len(other.get("name", "..")))
            above = (other["y"] - mark["y"]) / height
            is_near = abs(other["x"] - mark["x"]) / width < reach and (-0.05 if "name" in other else 0) <= above < 0.1
            if other is not mark and is_near:
                break
        else:
            mark["name"] = name
