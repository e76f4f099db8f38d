"""A chart with its legend, table and CSV: what the `figure` macro shows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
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
        return cls(line.name, formats.numbers(line.values, like), line.values, line.place)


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
        values, columns = list(zip(*self.values, strict=True)), []
        for place, texts in enumerate(zip(*self.rows, strict=True)):
            cells = _key_cells if place < self.keys else _cells
            columns.append(cells("th" if place < self.keys else "td", texts, values[place] if values else ()))
        return Markup("".join([f"<tr>{''.join(row)}</tr>" for row in zip(*columns, strict=True)]))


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


def _cells(tag: str, texts: Sequence[str], values: Sequence[Cell]) -> list[str]:
    if escape(whole := "".join(texts)) != whole:
        texts = list(map(escape, texts))
    if not values:
        return [f"<{tag}>{text}</{tag}>" for text in texts]
    return [
        f'<{tag} data-csv="{escape(value) if isinstance(value, str) else formats.unrounded(value)}">{text}</{tag}>'
        for text, value in zip(texts, values, strict=True)
    ]


_key_cells = lru_cache(8)(_cells)  # the charts of a view share their column of times
