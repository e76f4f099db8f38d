"""The share of each variant's runs by their number of requests."""

from collections.abc import Sequence

import altair as alt

from reports import formats
from reports.charts import theme
from reports.charts.figure import Figure, Table
from reports.models.monitoring import RunLength

_LONGEST = 100  # stands for this many or more
_FEWEST_BARS = 6


def run_lengths_figure(variants: Sequence[tuple[int, str, list[RunLength]]]) -> Figure:
    shares = [{each.requests: each.share for each in lengths} for _, _, lengths in variants]
    seen = {length for each in shares for length in each}
    # Every length up to the longest has its place, so that gaps show. The open-ended bar stands just past them.
    lengths = [*range(1, max(seen - {_LONGEST} | {_FEWEST_BARS}) + 1), *(seen & {_LONGEST})]
    names = [f"{length}+" if length == _LONGEST else str(length) for length in lengths]
    columns = [[each.get(length, 0.0) for length in lengths] for each in shares]
    series = [
        {"series": place, "colour": theme.colour_of(place), "x": names, "y": column}
        for (place, _, _), column in zip(variants, columns, strict=True)
    ]
    rows = list(zip(names, *columns, strict=True))
    head = [name for _, name, _ in variants]
    like = formats.alike((max(column, default=0) for column in columns), "share")
    printed = [[name, *(formats.number(share, like) for share in row)] for name, *row in rows]
    return Figure(
        "Share of runs by number of requests",
        _spec() | {"datasets": {"series": series, "steps": [{"x": names, "row": list(range(len(names)))}]}},
        Table(["Requests in the run", *head], printed, series=[place for place, _, _ in variants]),
        csv_head=["requests", *head],
        csv_rows=rows,
        legend=[(place, name) for place, name, _ in variants],
        lines=False,
    )


def chart() -> alt.LayerChart:
    axis = alt.Axis(labelAngle=0, labelOverlap="greedy", labelSeparation=8, ticks=False)
    x = alt.X("x:O", title="Requests in the run", sort=None, axis=axis)
    y = alt.Y("y:Q", title=None, axis=alt.Axis(format="%", tickCount=4))
    series = alt.Chart(alt.NamedData("series")).transform_flatten(["x", "y"])
    bars = series.mark_bar(aria=False).encode(x=x, y=y, xOffset="series:O", color=alt.Color("colour:N", scale=None))
    strips = alt.Chart(alt.NamedData("steps"), name="hover").transform_flatten(["x", "row"])
    hover = strips.mark_rect(fill="transparent").encode(x=x, description="row:N")
    return alt.LayerChart(layer=[bars, hover], height=200)


_spec = theme.reusable(chart)
