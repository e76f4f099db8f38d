"""A plot as HTML and SVG. A page has a hundred plots, and a template takes five times as long over them."""

from collections.abc import Iterable
from functools import lru_cache
from html import escape

from markupsafe import Markup

from reports.charts import theme
from reports.charts.plot import Mark, Plot, Tick


def plot_markup(plot: Plot, title: str) -> Markup:
    labels, grids = [], []
    for place, axis in enumerate(plot.y_axes):
        hidden = "" if axis is plot.y_axes[-1] else " hidden"
        labels.append(f'<g data-axis="{place}"{hidden}>{_y_labels(axis.ticks)}</g>')
        grids.append(f'<g data-axis="{place}" data-box="{plot.box(axis)}"{hidden}>{_grid(axis.ticks)}</g>')
    box = f'viewBox="{plot.box(plot.y_axes[-1])}" preserveAspectRatio="none"'
    bands = _paths(mark for mark in plot.marks if mark.kind == "band")
    return Markup(
        f'<div class="plot fluid" role="img" aria-label="Chart: {escape(title)}">'
        f'<svg width="{plot.label_width}" height="{plot.height}" text-anchor="end">{"".join(labels)}</svg>'
        f'<svg height="{plot.height}" data-points="{" ".join(plot.x.printed)}">'
        f'<rect class="backdrop" width="100%" height="100%"/>{"".join(grids)}'
        f'<svg class="x-axis" y="100%" text-anchor="middle">{_x_labels(plot.x.ticks)}</svg>'
        f"{bands and f'<svg {box}>{bands}</svg>'}"
        f'<svg class="marks" {box}>{_paths(mark for mark in plot.marks if mark.kind != "band")}</svg>'
        '<line class="cursor" y2="100%"/></svg>'
        f"{plot.x.title and f'<p>{escape(plot.x.title)}</p>'}</div>"
    )


def _y_labels(ticks: Iterable[Tick]) -> str:
    return "".join(f'<text x="100%" dx="-8" y="{tick.at}%" dy="4">{escape(tick.label)}</text>' for tick in ticks)


def _grid(ticks: Iterable[Tick]) -> str:
    return "".join(
        f'<line class="grid{" zero" * (tick.label == "0")}" x2="100%" y1="{tick.at}%" y2="{tick.at}%"/>'
        for tick in ticks
    )


def _x_labels(ticks: Iterable[Tick]) -> str:
    minor = ' class="minor"'
    return "".join(
        f'<line class="tick" x1="{tick.at}%" x2="{tick.at}%" y2="5"/>'
        f'<text{minor * tick.is_minor} x="{tick.at}%" y="19">{escape(tick.label)}</text>'
        for tick in ticks
    )


def _paths(marks: Iterable[Mark]) -> str:
    return "".join(f'<path {_look(m.kind, m.place, m.axis, m.is_pale)} d="{m.path}"/>' for m in marks)


@lru_cache
def _look(kind: str, place: int, axis: int, is_pale: bool) -> str:
    paint = "fill" if kind in ("band", "bars") else "stroke"
    look = f'class="{kind}{" pale" * is_pale}" data-series="{place}" {paint}="{theme.colour_of(place)}"'
    dashes = " ".join(map(str, theme.dashes_of(place)))
    return f'{look} data-axis="{axis}" stroke-dasharray="{dashes}"' if kind == "line" else look
