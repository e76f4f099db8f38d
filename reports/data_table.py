"""A long table that the reader can sort, search and download: what the `data_table` macro shows.

Every cell is printed and escaped for CSV here. The script only chooses rows and puts them in order.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from reports import formats
from reports.spreadsheet import Cell, csv_bytes, csv_cells, csv_text

ROWS_A_PAGE = 25


@dataclass(frozen=True)
class DataColumn:
    label: str
    values: Sequence[Cell]  # one a row: all text or all numbers, with None for unknown
    printed: Callable[[Any], str] = str
    links: Sequence[str | None] = ()  # a web address for each row

    @cached_property
    def is_text(self) -> bool:
        return isinstance(next((value for value in self.values if value is not None), None), str)

    def text(self, value: Cell) -> str:
        return formats.DASH if value is None else self.printed(value)

    def link(self, row: int) -> str | None:
        link = self.links[row] if self.links else None
        return link if link and link.lower().startswith(("http://", "https://")) else None

    @cached_property
    def csv(self) -> dict[Cell, str]:
        """Each distinct value in order, with its cell in a CSV file. Most values come up again and again."""
        known: list[Any] = [value for value in dict.fromkeys(self.values) if value is not None]
        known.sort()
        distinct = [*(sorted(known, key=str.casefold) if self.is_text else known), None]
        return dict(zip(distinct, csv_cells(distinct), strict=True))

    def for_script(self) -> dict[str, Any]:
        """Each distinct value once, and for each row the place of its value among them."""
        places = {value: place for place, value in enumerate(self.csv)}
        return {
            "places": list(map(places.__getitem__, self.values)),
            "texts": list(map(self.text, self.csv)),
            "csv": list(self.csv.values()),
            "links": [self.link(row) for row in range(len(self.links))],
            "isText": self.is_text,
        }


@dataclass(frozen=True)
class DataTable:
    """Its state is in the URL: `<id>-search`, `<id>-sort`, `<id>-page`, and `<id>-above`.

    `<id>-above=3,2` keeps the rows in which column 3 is greater than column 2, counting from 0.
    """

    id: str  # unique on its page
    title: str  # for screen readers, and the CSV's name
    plural: str  # what its rows are
    columns: Sequence[DataColumn]  # the first names the row
    rows_a_page: int = ROWS_A_PAGE

    def __len__(self) -> int:
        return len(self.columns[0].values)

    def csv(self) -> bytes:
        rows = zip(*(map(column.csv.__getitem__, column.values) for column in self.columns), strict=True)
        return csv_bytes(self._csv_head + "\r\n".join([*map(",".join, rows), ""]))

    def for_script(self) -> dict[str, Any]:
        return {"columns": [column.for_script() for column in self.columns], "csvHead": self._csv_head}

    @property
    def _csv_head(self) -> str:
        return csv_text([column.label for column in self.columns], [])
