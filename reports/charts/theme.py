"""The look of every chart. Colours are the stylesheet's variables, so that one drawing serves light and dark."""

import json
from collections.abc import Callable
from functools import cache, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, ParamSpec

from reports.disk_cache import cached

if TYPE_CHECKING:  # Altair takes half a second to import, and only dashboards need it.
    import altair as alt

Spec = dict[str, Any]
Options = ParamSpec("Options")

# A series' place picks its colour and its dashes. No colour is the red or green of a verdict.
COLOURS = [f"var(--series-{place})" for place in range(8)]
DASHES = [[1, 0], [7, 4], [2, 3], [10, 3, 2, 3], [4, 3], [13, 4], [7, 3, 2, 3, 2, 3]]
INK, MUTED, RULE, PAPER = "var(--ink)", "var(--muted)", "var(--rule)", "var(--paper)"

_FONT = "Liberation Sans, Arial, sans-serif"  # vl-convert carries the first, so text measures the same on any host
CONFIG: Spec = {
    "background": "transparent",
    "font": _FONT,
    "padding": 4,
    "view": {"stroke": None},
    "axis": {
        "domainColor": "var(--rule-strong)",
        "gridColor": RULE,
        "tickColor": "var(--rule-strong)",
        "labelColor": MUTED,
        "labelFontSize": 12,
        "labelPadding": 6,
        "titleColor": MUTED,
        "titleFontSize": 12,
        "titleFontWeight": 500,
        "titlePadding": 10,
        "aria": False,
    },
    "axisX": {"grid": False},
    "axisY": {"domain": False, "ticks": False},
    "legend": {"labelColor": INK, "titleColor": MUTED, "labelFontSize": 12, "titleFontWeight": 500, "aria": False},
    "line": {"strokeWidth": 2, "strokeJoin": "round"},
    "mark": {"color": COLOURS[0]},
    "text": {"color": INK},
    "range": {"category": COLOURS},
}


def colour_of(place: int) -> str:
    return COLOURS[place % len(COLOURS)]


def dashes_of(place: int) -> list[int]:
    """There is one pattern fewer than colours, so the ninth series does not look like the first."""
    return DASHES[place % len(DASHES)]


def spec_of(chart: "alt.TopLevelMixin", *, validate: bool = False) -> Spec:
    """The chart as Vega-Lite, in our theme. Checking it against the schema is slow, and left to tests."""
    spec = chart.to_dict(validate=validate) | {"config": CONFIG, "autosize": {"type": "fit-x", "contains": "padding"}}
    spec.pop("$schema", None)
    return spec


def reusable(build: Callable[Options, "alt.TopLevelMixin"]) -> Callable[Options, Spec]:
    """Turns a function that builds a chart on named data into one that returns its spec, built once an install.

    Its arguments must be few and plain, such as a unit.
    """
    source = Path(build.__code__.co_filename)

    @cache
    def build_once(*args: Any, **options: Any) -> Spec:
        name = f"{build.__name__} {args} {options} {source.read_bytes()!r} {Path(__file__).read_bytes()!r}"
        spec: Spec = json.loads(cached(name, lambda: json.dumps(spec_of(build(*args, **options))).encode()))
        return spec

    return wraps(build)(build_once)  # type: ignore[return-value]
