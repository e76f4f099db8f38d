"""The four kinds of dashboard chart that are drawn. Each is built once on named data, and then given its rows.

Groups are drawn by their place and labelled from a list, so that no name in the data can mean something to Vega.
`labels`, `room` (the pixels that the longest label needs) and the like are parameters that come with the rows.
"""

from typing import Any, Literal

import altair as alt

from reports.charts import theme

Scale = Literal["places", "number", "date"]

SHAPES = ["circle", "square", "triangle-up"]

_PLACES = list(range(len(theme.COLOURS)))


def _base() -> alt.Chart:
    return alt.Chart(alt.NamedData("rows"))


def _groups(domain: bool = True, **scale: Any) -> alt.X:
    crowded = "width / length(labels) < room"
    axis = alt.Axis(
        domain=domain,
        labelExpr="labels[datum.value]",
        labelAngle=alt.ExprRef(f"{crowded} ? -45 : 0"),
        labelAlign=alt.ExprRef(f"{crowded} ? 'right' : 'center'"),
        labelBaseline=alt.ExprRef(f"{crowded} ? 'middle' : 'top'"),
        labelLimit=alt.ExprRef("max(120, width / length(labels))"),
        labelOverlap=False,
        values=alt.ExprRef("sequence(0, length(labels), ceil(length(labels) * 17 / width))"),
        ticks=False,
    )
    return alt.X("x:O", axis=axis, scale=alt.Scale(domain=alt.ExprRef("sequence(length(labels))"), **scale), title="")


def _figures(**options: Any) -> alt.Axis:
    short = "abs(datum.value) >= 1e6 ? replace(format(datum.value, '~s'), 'G', 'B') : datum.label"
    return alt.Axis(labelExpr=short, **options)


def _colour() -> alt.Color:
    return alt.Color("series:N", scale=alt.Scale(domain=_PLACES, range=theme.COLOURS), legend=None)


def _spreads(chart: alt.Chart, colour: alt.Color | alt.ColorValue, opacity: float) -> list[alt.Chart]:
    """The caps keep a measured spread of zero visible."""
    known = chart.transform_filter("isValid(datum.low)").encode(color=colour)
    caps = [known.mark_tick(size=9, thickness=1.5, opacity=opacity, orient="horizontal", aria=False) for _ in range(2)]
    rule = known.mark_rule(strokeWidth=1.5, opacity=opacity, aria=False).encode(y="low:Q", y2="high:Q")
    return [rule, caps[0].encode(y="low:Q"), caps[1].encode(y="high:Q")]


@theme.reusable
def bars(spreads: bool) -> alt.TopLevelMixin:
    offset = alt.XOffset("series:N", scale=alt.Scale(domain=alt.ExprRef("sequence(seriesCount)"), paddingInner=0.1))
    # A few groups on a wide page would otherwise be slabs.
    margin = alt.ExprRef("max(0.15, (width / (40 + 56 * seriesCount) - length(labels)) / 2)")
    chart = _base().encode(x=_groups(paddingInner=0.25, paddingOuter=margin), xOffset=offset)
    y = alt.Y("y:Q", axis=_figures(tickCount=5), stack=None, title="")
    # The outline shows a measured zero, which must not look like a group that is missing.
    outline = alt.Stroke("series:N", scale=alt.Scale(domain=_PLACES, range=theme.COLOURS), legend=None)
    marks = chart.mark_bar(strokeWidth=1.5, strokeJoin="round")
    marks = marks.encode(y=y, color=_colour(), stroke=outline, description="tip:N")
    return alt.layer(marks, *(_spreads(chart, alt.ColorValue(theme.INK), 1) if spreads else []), height=300)


@theme.reusable
def lines(scale: Scale, spreads: bool, dots: bool) -> alt.TopLevelMixin:
    ticks = alt.ExprRef("clamp(width / 90, 3, 10)")
    x = {
        "places": _groups(type="point", padding=0.4),
        "number": alt.X("x:Q", scale=alt.Scale(zero=False, nice=False, padding=16), axis=_figures(tickCount=ticks)),
        "date": alt.X("x:T", scale=alt.Scale(type="utc", padding=16), axis=alt.Axis(tickCount=ticks)),
    }[scale]
    chart = _base().encode(x=x)
    y = alt.Y("y:Q", axis=_figures(tickCount=5), scale=alt.Scale(zero=False), title="")
    dashes = alt.StrokeDash("series:N", scale=alt.Scale(domain=_PLACES, range=theme.DASHES), legend=None)
    line = chart.mark_line(aria=False, invalid="break-paths-filter-domains").encode(
        y=y, color=_colour(), strokeDash=dashes
    )
    points = chart.mark_circle(size=alt.ExprRef("dotSize"), opacity=1).encode(y=y, color=_colour(), description="tip:N")
    return alt.layer(
        line, *(_spreads(chart, _colour(), 0.45) if spreads else []), *([points] if dots else []), height=300
    )


@theme.reusable
def scatter(tips: bool, names: bool) -> alt.TopLevelMixin:
    ticks = alt.ExprRef("clamp(width / 90, 3, 10)")
    chart = _base().encode(
        x=alt.X("x:Q", scale=alt.Scale(zero=False, nice=False, padding=36), axis=_figures(tickCount=ticks, grid=True)),
        y=alt.Y("y:Q", scale=alt.Scale(zero=False, nice=False, padding=28), axis=_figures(tickCount=5)),
    )
    shape = alt.Shape("series:N", scale=alt.Scale(domain=_PLACES[: len(SHAPES)], range=SHAPES), legend=None)
    points = chart.mark_point(filled=True, size=alt.ExprRef("dotSize"), opacity=0.85, aria=tips)
    points = points.encode(color=_colour(), shape=shape, **({"description": "tip:N"} if tips else {}))
    named = chart.transform_filter("datum.name").mark_text(dy=-13, fontSize=11, limit=130, aria=False)
    return alt.layer(points, *([named.encode(text="name:N")] if names else []), height=340)


@theme.reusable
def heatmap(tips: bool) -> alt.TopLevelMixin:
    axis = alt.Axis(
        labelExpr="rowLabels[datum.value]",
        labelLimit=alt.ExprRef("clamp(width / 3, 90, 220)"),
        grid=False,
        titlePadding=20,
    )
    y = alt.Y("row:O", axis=axis, scale=alt.Scale(domain=alt.ExprRef("sequence(length(rowLabels))"), paddingInner=0.06))
    chart = _base().encode(x=_groups(domain=False, paddingInner=0.04), y=y)
    fill = alt.FillOpacity("fill:Q", scale=None)
    cells = chart.mark_rect(fill=theme.COLOURS[0], aria=tips).encode(fillOpacity=fill)
    if not tips:
        return alt.layer(cells)
    fits = alt.ExprRef("bandwidth('x') >= figureRoom ? 1 : 0")
    figures = chart.mark_text(fontSize=12, opacity=fits, aria=False)
    return alt.layer(cells.encode(description="tip:N"), figures.encode(text="name:N"))
