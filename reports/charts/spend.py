"""Spend by day, and the days around a change."""

from collections import Counter
from collections.abc import Sequence
from datetime import UTC, date, datetime, time
from typing import TYPE_CHECKING

from reports import formats
from reports.charts import theme
from reports.charts.figure import Figure, Table
from reports.charts.over_time import Line, Times, values_figure
from reports.models.spend import FIGURE_LABELS, FIGURE_UNITS, DetectedChange, SpendDay, printed_day

if TYPE_CHECKING:
    import altair as alt

_MOST_FEATURES = 6
_FEWEST_DAYS = 14  # the axis is at least this wide, so that one day is not one huge bar
_DAY = 86_400_000


def daily_figure(days: Sequence[SpendDay]) -> Figure:
    """Bars stacked by feature. A partial day is paler, and a day with no known cost has no bar."""
    totals: Counter[str] = Counter()
    for day in days:
        totals.update(day.features)
    ranked = sorted(totals, key=lambda name: (-totals[name], name))
    named = ranked if len(ranked) <= _MOST_FEATURES else ranked[: _MOST_FEATURES - 1]
    groups = [(name, [name]) for name in named]
    if rest := ranked[len(named) :]:
        groups.append((f"{len(rest):,} other features", rest))
    columns = [
        [None if day.usd is None else sum(day.features.get(name, 0) for name in names) for day in days]
        for _, names in groups
    ]
    x = [int(_midnight(day.day).timestamp()) * 1000 for day in days]
    series, low = [], [0.0] * len(days)
    for place, column in enumerate(columns):
        high = [float(f"{base + (usd or 0):.6g}") for base, usd in zip(low, column, strict=True)]
        opacity = [0.45 if day.partial else 1 for day in days]
        series.append({"colour": theme.colour_of(place), "day": x, "low": low, "high": high, "opacity": opacity})
        low = high
    like = formats.alike((day.usd for day in days), "usd")
    rows = [(day, [*parts, day.usd]) for day, *parts in zip(days, *columns, strict=True)]
    head = [*(label for label, _ in groups), "Total"]
    first = min(x[0], x[-1] - (_FEWEST_DAYS - 1) * _DAY)
    return Figure(
        "Spend by day",
        _spec()
        | {
            "datasets": {"series": series, "steps": [{"day": x, "row": list(range(len(days)))}]},
            "params": [{"name": "first", "value": first - _DAY / 2}, {"name": "last", "value": x[-1] + _DAY / 2}],
        },
        Table(
            ["Day", *head],
            [
                [printed_day(day.day) + " (partial)" * day.partial, *(formats.number(usd, like) for usd in amounts)]
                for day, amounts in rows
            ],
            series=range(len(head)),
        ),
        csv_head=["day", "partial", *head],
        csv_rows=[[day.day.isoformat(), str(day.partial).lower(), *amounts] for day, amounts in rows],
        legend=[(place, label) for place, (label, _) in enumerate(groups)],
        lines=False,
    )


def change_figure(change: DetectedChange) -> Figure:
    label, values = FIGURE_LABELS[change.figure], [day.value for day in change.series]
    lines = [Line(0, f"Daily {label}", values), Line(1, "Level before the change", [change.before] * len(values))]
    times = Times([_midnight(day.day) for day in change.series], UTC, daily=True)
    like = formats.alike(values, FIGURE_UNITS[change.figure])
    return values_figure(f"{change.feature} {label} around {printed_day(change.day)}", times, lines, like, height=150)


def _midnight(day: date) -> datetime:
    return datetime.combine(day, time(), UTC)


def chart() -> "alt.LayerChart":
    import altair as alt

    scale = alt.Scale(type="utc", domainMin=alt.ExprRef("first"), domainMax=alt.ExprRef("last"))
    axis = alt.Axis(format="%-d %b", tickCount=alt.ExprRef("max(3, width / 130)"), labelSeparation=12)
    x = alt.X("x:T", title=None, scale=scale, axis=axis)

    def spread(name: str, fields: list[str], share: float) -> alt.Chart:
        days = alt.Chart(alt.NamedData(name)).transform_flatten(["day", *fields])
        half = share * _DAY / 2
        return days.transform_calculate(x=f"datum.day - {half}", until=f"datum.day + {half}")

    bars = spread("series", ["low", "high", "opacity"], 0.8).mark_rect(aria=False)
    bars = bars.encode(
        x=x,
        x2="until:T",
        y=alt.Y("high:Q", title=None, axis=alt.Axis(format="$,f", tickCount=4), scale=alt.Scale(zero=True)),
        y2="low:Q",
        color=alt.Color("colour:N", scale=None),
        opacity=alt.Opacity("opacity:Q", scale=None),
    )
    strips = spread("steps", ["row"], 1).properties(name="hover").mark_rect(fill="transparent")
    return alt.LayerChart(layer=[bars, strips.encode(x=x, x2="until:T", description="row:N")], height=240)


_spec = theme.reusable(chart)
