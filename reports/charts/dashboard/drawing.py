"""What the kinds of chart share: which groups and series are drawn, their labels, and their tooltips."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from reports.charts.theme import Spec
from reports.dashboard_table import alike
from reports.formats import count, number
from reports.models.dashboard import EMPTY, QueryResult, ResultMeasure, ResultRow

MAX_SERIES = {"bar": 8, "line": 8, "scatter": 3}
LIGHT_MARKS = 400

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e]")

Mark = dict[str, Any]


@dataclass
class Drawing:
    kind: str
    light: bool = False
    spec: Spec | None = None
    is_plain: bool = False  # it has too many marks to be light with tooltips and error bars, and has none
    legend_title: str = ""
    legend: list[str] = field(default_factory=list)  # the series, by place
    shades: list[tuple[float, str]] = field(default_factory=list)  # a heatmap's opacities, and what each stands for
    notes: list[str] = field(default_factory=list)

    def expect(self, marks: int) -> None:
        self.is_plain = self.light and marks > LIGHT_MARKS

    def note_unknown(self, groups: int) -> None:
        """A gap in a chart must not pass for a zero."""
        if groups:
            self.notes.append(f"Not drawn, for lack of a value: {count(groups, 'group')}.")

    def series_by_key(self, result: QueryResult) -> dict[str, int]:
        """The place of each value of the second key that is drawn. Over the limit, those with the most runs are."""
        runs: Counter[str] = Counter()
        for row in result.rows:
            runs[row.group_values[1]] += row.run_count
        ranked = sorted(in_group_order(runs), key=lambda value: -runs[value])
        kept = in_group_order(ranked[: self.series_shown(len(runs), "with the most runs")])
        self.legend_title, self.legend = short(result.group_by[1]), list(map(short, kept))
        return {value: place for place, value in enumerate(kept)}

    def series_shown(self, total: int, which: str) -> int:
        most = MAX_SERIES[self.kind]
        if total > most:
            self.notes.append(f"{total - most:,} of {total:,} series left out: the chart has the {most} {which}.")
        return min(total, most)

    def places(self, values: Sequence[str], most: int, key: str) -> dict[str, int]:
        """Each value's place on an axis, for as many as can be told apart."""
        if len(values) > most:
            self.notes.append(f"The chart has the first {most} of {len(values):,} values of {short(key)}.")
        return {value: place for place, value in enumerate(values[:most])}

    def finish(self, spec: Spec, marks: list[Mark], x: str, y: str, labels: Iterable[str] = (), **values: Any) -> None:
        """Gives a reusable spec its rows, its axes' titles, the labels of its x axis, and its other parameters."""
        titles = {"x": short(x, 60), "y": short(y, 52)}
        layers = []
        for layer in spec["layer"]:
            titled = {axis: layer["encoding"][axis] | {"title": title} for axis, title in titles.items()}
            layers.append(layer | {"encoding": layer["encoding"] | titled})
        shown = [short(label, 60) for label in labels]
        values |= {"labels": shown, "room": 7 * max(map(len, shown), default=0) + 8}
        parameters = [{"name": name, "value": value} for name, value in values.items()]
        self.spec = spec | {"layer": layers, "datasets": {"rows": marks}, "params": parameters}


def as_number(text: str) -> float | None:
    try:
        return value if math.isfinite(value := float(text)) else None
    except ValueError:
        return None


def in_group_order(values: Iterable[str]) -> list[str]:
    """Numbers as numbers, then blank, then text."""
    return sorted(set(values), key=lambda value: (math.inf if (n := as_number(value)) is None else n, value))


def first_groups(result: QueryResult) -> list[str]:
    return list(dict.fromkeys(row.group_values[0] for row in result.rows))


def short(text: str, most: int = 80) -> str:
    """One printable line."""
    line = _CONTROL.sub(" ", text)
    return (line or EMPTY) if len(line) <= most else line[: most - 1] + "…"


def axis_title(measures: Sequence[ResultMeasure]) -> str:
    """A long unit is cut, so that the aggregate is never lost. The table's heads have it whole."""
    labels = ", ".join(dict.fromkeys(measure.label for measure in measures))
    details = [measure.aggregate for measure in measures] + [measure.unit for measure in measures if measure.unit]
    name = short(labels, 34)
    return f"{name} ({short(', '.join(dict.fromkeys(details)), 49 - len(name))})"


def tips(result: QueryResult) -> Callable[[ResultRow, Iterable[int]], str]:
    """Writes the tooltip of a row and some of its measures, with the figures as the table has them."""
    likes = [alike(result, place) for place in range(len(result.measures))]

    def tip(row: ResultRow, places: Iterable[int]) -> str:
        lines = [f"{short(key)}: {short(value)}" for key, value in zip(result.group_by, row.group_values, strict=True)]
        for place in places:
            measure, cell = result.measures[place], row.cells[place]
            missing = f", {cell.missing_count:,} missing" if cell.missing_count else ""
            missing += f", {count(row.errored_samples, 'errored sample')}" if row.errored_samples else ""
            name = f"{short(measure.label)} ({measure.aggregate})"
            lines.append(f"{name}: {number(cell.value, likes[place])} (n = {cell.observation_count:,}{missing})")
        return "\n".join(lines)

    return tip
