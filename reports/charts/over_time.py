"""Lines over time, one a variant, with or without a band for the likely range."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from functools import partial
from itertools import pairwise
from typing import Any

import altair as alt

from reports import formats
from reports.charts import theme
from reports.charts.axis import reach
from reports.charts.figure import Figure, Table
from reports.models.base import Unit
from reports.models.results import Band

Values = Sequence[float | None]

_HOUR = 3_600_000
# Ticks are the one thing that Vega prints. It picks as many decimals as their step needs.
_TICKS: dict[str, tuple[str, str]] = {
    "share": ("%", "datum.label"),
    "change": ("+%", "datum.value ? datum.label : '0'"),
    "usd": ("$,f", "datum.label"),
    "ms": (",f", "datum.label + ' ms'"),
    "count": (",f", "datum.value % 1 ? '' : format(datum.value, ',')"),
}
_TIME_TICKS = "utcFormat(datum.value, utchours(datum.value) || utcminutes(datum.value) ? '%H:%M' : '%-d %b')"


@dataclass(frozen=True)
class Line:
    place: int
    name: str
    values: Values
    low: Values = ()
    high: Values = ()


class Times:
    """The points of an x axis, which several charts share."""

    def __init__(self, moments: Sequence[datetime], zone: tzinfo, *, daily: bool = False) -> None:
        self.printed = [(formats.day if daily else formats.minute)(moment, zone) for moment in moments]
        self.iso = [f"{moment.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}" for moment in moments]
        # The project's wall clock on a UTC scale, so that neither the host's zone nor the reader's matters.
        self.x = [int(moment.astimezone(zone).replace(tzinfo=UTC).timestamp()) * 1000 for moment in moments]
        between = [(before + after) // 2 for before, after in pairwise(self.x)]
        pad = 0 if between else 24 * _HOUR if daily else _HOUR
        self.edges = [self.x[0] - pad, *between, self.x[-1] + pad] if self.x else []


def values_figure(
    title: str, times: Times, lines: Sequence[Line], like: formats.Alike, *, height: int = 260, from_zero: bool = True
) -> Figure:
    cells = [[formats.number(value, like) for value in line.values] for line in lines]
    whole = all(isinstance(value, int) for line in lines for value in line.values)
    spec = _spec("count" if whole else like.unit, from_zero=from_zero) | {
        "height": height,
        "datasets": _datasets(times, lines),
    }
    return _figure(title, spec, times, lines, cells, [(line.name, line.values) for line in lines])


def band_figure(title: str, times: Times, bands: Sequence[tuple[int, str, Band]], unit: Unit) -> Figure:
    """The bands must all be of changes, or all of differences."""
    lines = [Line(place, name, band.middle, band.low, band.high) for place, name, band in bands]
    relative = bands[0][2].of == "change"
    # The last point reads as the metric's table does.
    like = formats.alike((reach(line.low[-1], line.high[-1]) for line in lines), "share" if relative else unit)
    printed = partial(formats.change if relative else formats.difference, unit=like)
    cells = [
        [
            formats.DASH if middle is None else f"{printed(middle)} ({formats.span(printed(low), printed(high))})"
            for middle, low, high in zip(line.values, line.low, line.high, strict=True)
        ]
        for line in lines
    ]
    columns = [
        (line.name + suffix, values)
        for line in lines
        for suffix, values in (("", line.values), (" low", line.low), (" high", line.high))
    ]
    spec = _spec("change" if relative else unit, banded=True)
    spec = spec | {"height": 260, "datasets": _datasets(times, lines), "params": _limits(lines)}
    return _figure(title, spec, times, lines, cells, columns)


def _figure(
    title: str,
    spec: theme.Spec,
    times: Times,
    lines: Sequence[Line],
    cells: list[list[str]],
    columns: list[tuple[str, Values]],
) -> Figure:
    rows = list(zip(times.printed, *cells, strict=True))
    return Figure(
        title,
        spec,
        Table(["Time", *(line.name for line in lines)], rows, series=[line.place for line in lines]),
        csv_head=["time", *(name for name, _ in columns)],
        csv_rows=list(zip(times.iso, *(values for _, values in columns), strict=True)),
        legend=[(line.place, line.name) for line in lines],
    )


def _datasets(times: Times, lines: Sequence[Line]) -> dict[str, list[dict[str, Any]]]:
    """A row holds a whole series, which the spec flattens: far smaller than a row a point."""
    series, dots = [], []
    for line in lines:
        look = {"series": line.place, "colour": theme.colour_of(line.place), "dash": line.place % len(theme.DASHES)}
        ranges = {"low": _rounded(line.low), "high": _rounded(line.high)} if line.low else {}
        series.append(look | {"x": times.x, "y": _rounded(line.values), **ranges})
        dots += [look | {"x": times.x[step], "y": line.values[step]} for step in _dotted(line.values)]
    steps = {"x": times.edges[:-1], "until": times.edges[1:], "row": list(range(len(times.x)))}
    return {"series": series, "dots": dots, "steps": [steps]}


def _rounded(values: Values) -> list[float | None]:
    return [value if value is None else float(f"{value:.6g}") for value in values]


def _dotted(values: Values) -> list[int]:
    """The last point, and any with no neighbour, which a line cannot show."""
    known = {step for step, value in enumerate(values) if value is not None}
    alone = {step for step in known if step - 1 not in known and step + 1 not in known}
    return sorted(alone | set(sorted(known)[-1:]))


def _limits(lines: Sequence[Line]) -> list[dict[str, Any]]:
    """The first ranges are so wide that they would flatten the rest. They run off the chart."""
    shown = [0.0]
    for line in lines:
        shown += [value for value in line.values if value is not None]
        for ends in (line.low, line.high):
            known = [end for end in ends if end is not None]
            shown += known[len(known) // 4 :]
    room = 0.08 * (max(shown) - min(shown)) or 0.01
    return [{"name": "bottom", "value": min(shown) - room}, {"name": "top", "value": max(shown) + room}]


def chart(ticks: str, *, banded: bool = False, from_zero: bool = True) -> alt.LayerChart:
    number_format, label = _TICKS.get(ticks, (",f", "datum.label"))
    time_axis = alt.Axis(labelExpr=_TIME_TICKS, tickCount=alt.ExprRef("max(3, width / 130)"), labelSeparation=12)
    x = alt.X("x:T", title=None, scale=alt.Scale(type="utc"), axis=time_axis)
    limits = alt.Scale(domainMin=alt.ExprRef("bottom"), domainMax=alt.ExprRef("top"), nice=False)
    y_axis = alt.Axis(format=number_format, labelExpr=label, tickCount=4)
    y, low = (
        alt.Y(f, title=None, scale=limits if banded else alt.Scale(zero=from_zero), axis=y_axis)
        for f in ("y:Q", "low:Q")
    )
    looks: dict[str, Any] = {"x": x, "color": alt.Color("colour:N", scale=None), "detail": "series:N"}
    dashes = alt.Scale(domain=list(range(len(theme.DASHES))), range=theme.DASHES)

    series = alt.Chart(alt.NamedData("series")).transform_flatten(["x", "y", "low", "high"] if banded else ["x", "y"])
    lines = series.mark_line(aria=False, invalid="break-paths-show-domains").encode(
        y=y, strokeDash=alt.StrokeDash("dash:N", scale=dashes, legend=None), **looks
    )
    dots = alt.Chart(alt.NamedData("dots")).mark_circle(size=36, opacity=1, aria=False).encode(y=y, **looks)
    # Unseen strips, one a step, whose tooltip is that row of the chart's table.
    strips = alt.Chart(alt.NamedData("steps"), name="hover").transform_flatten(["x", "until", "row"])
    hover = strips.mark_rect(fill="transparent").encode(x=x, x2="until:T", description="row:N")
    if not banded:
        return alt.LayerChart(layer=[lines, dots, hover])
    band = series.mark_area(opacity=0.14, clip=True, aria=False).encode(y=low, y2="high:Q", **looks)
    zero = alt.Chart(alt.NamedData("steps")).mark_rule(color=theme.MUTED, aria=False).encode(y=alt.datum(0))
    return alt.LayerChart(layer=[band, zero, lines, dots, hover])


_spec = theme.reusable(chart)
