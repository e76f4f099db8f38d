"""A chart with its legend, table and CSV: what the `figure` macro shows."""

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from typing import Self

from markupsafe import Markup

from reports import formats
from reports.charts.plot import Line, Plot
from reports.charts.theme import Spec
from reports.spreadsheet import Cell

WIDE, NARROW = 960, 320


@dataclass(frozen=True)
class Column:
    head: str
    printed: Sequence[str]
    values: Sequence[Cell]  # what its CSV holds
    series: int | None = None  # the place of the series that it belongs to

    @classmethod
    def of(cls, line: Line, like: formats.Alike) -> Self:
        return cls(line.name, [formats.number(value, like) for value in line.values], line.values, line.place)


@dataclass(frozen=True)
class FigureTable:
    head: Sequence[str]
    rows: Sequence[Sequence[str]]  # printed already
    keys: int = 1  # how many of the first columns name the row; the rest are figures
    series: Sequence[int | None] = ()  # the place of the series that each column of figures belongs to, if any
    values: Sequence[Sequence[Cell]] = ()  # the same rows unrounded, from which the script makes the CSV

    @classmethod
    def of(cls, key: Column, *figures: Column) -> Self:
        columns = (key, *figures)
        return cls(
            [column.head for column in columns],
            list(zip(*(column.printed for column in columns), strict=True)),
            series=[column.series for column in figures],
            values=list(zip(*(column.values for column in columns), strict=True)),
        )

    def body(self) -> Markup:
        """Its rows as HTML. Most of a page's cells are here, and a template takes five times as long over them."""
        tags = ["th"] * self.keys + ["td"] * (len(self.head) - self.keys)
        html = []
        for place, row in enumerate(self.rows):
            values = [f' data-csv="{_attribute(value)}"' for value in self.values[place]] if self.values else None
            cells = zip(tags, values or [""] * len(row), map(escape, row), strict=True)
            html.append(f"<tr>{''.join([f'<{tag}{value}>{text}</{tag}>' for tag, value, text in cells])}</tr>")
        return Markup("".join(html))


@dataclass(frozen=True)
class Figure:
    title: str  # for screen readers, and the CSV's name
    spec: Plot | Spec | None  # a Vega-Lite spec has its data, and no width; None for a table alone
    table: FigureTable
    # For a CSV with more in it than the table has. Without these, the CSV is the table as it is shown.
    csv_head: Sequence[str] = ()
    csv_rows: Sequence[Sequence[Cell]] = ()
    legend: Sequence[tuple[int, str]] = ()  # each series' place and name
    lines: bool = True  # whether the legend shows dashed lines, or blocks


def lines_figure(title: str, plot: Plot, key: Column, lines: Sequence[Line], like: formats.Alike) -> Figure:
    columns = [Column.of(line, like) for line in lines]
    return Figure(title, plot, FigureTable.of(key, *columns), legend=[(line.place, line.name) for line in lines])


def _attribute(value: Cell) -> str:
    return escape(value) if isinstance(value, str) else formats.unrounded(value)
