"""An outcome against days since exposure, with a line for each variant."""

from itertools import pairwise

import altair as alt

from reports import formats
from reports.charts import theme
from reports.charts.figure import Figure, Table
from reports.models.base import Unit
from reports.models.results import OutcomeByAge


def by_age_figure(title: str, outcome: OutcomeByAge, places: dict[str, int], unit: Unit) -> Figure:
    names, days = sorted(outcome.values, key=places.__getitem__), outcome.days
    columns = [outcome.values[name] for name in names]
    series = [
        {"series": place, "colour": theme.colour_of(place), "dash": place % len(theme.DASHES), "x": days, "y": column}
        for place, column in zip(map(places.__getitem__, names), columns, strict=True)
    ]
    edges = [0, *((before + after) / 2 for before, after in pairwise(days)), days[-1]]
    steps = {"x": edges[:-1], "until": edges[1:], "row": list(range(len(days)))}
    rows = list(zip(days, *columns, strict=True))
    like = formats.alike((max(filter(None, column), default=0) for column in columns), unit)
    printed = [
        [
            formats.count(day, "day") if day >= 1 else formats.count(day * 24, "hour"),
            *(formats.number(each, like) for each in row),
        ]
        for day, *row in rows
    ]
    return Figure(
        title,
        _spec("%" if unit == "share" else ",f") | {"datasets": {"series": series, "steps": [steps]}},
        Table(["Time since exposure", *names], printed, series=[places[name] for name in names]),
        csv_head=["days", *names],
        csv_rows=rows,
        legend=[(places[name], name) for name in names],
    )


def chart(number_format: str) -> alt.LayerChart:
    x = alt.X("x:Q", title="Days since exposure", scale=alt.Scale(nice=False), axis=alt.Axis(tickCount=7, grid=False))
    dashes = alt.Scale(domain=list(range(len(theme.DASHES))), range=theme.DASHES)
    lines = alt.Chart(alt.NamedData("series")).transform_flatten(["x", "y"]).mark_line(aria=False)
    lines = lines.encode(
        x=x,
        y=alt.Y("y:Q", title=None, axis=alt.Axis(format=number_format, tickCount=4)),
        color=alt.Color("colour:N", scale=None),
        strokeDash=alt.StrokeDash("dash:N", scale=dashes, legend=None),
        detail="series:N",
    )
    strips = alt.Chart(alt.NamedData("steps"), name="hover").transform_flatten(["x", "until", "row"])
    hover = strips.mark_rect(fill="transparent").encode(x=x, x2="until:Q", description="row:N")
    return alt.LayerChart(layer=[lines, hover], height=240)


_spec = theme.reusable(chart)
