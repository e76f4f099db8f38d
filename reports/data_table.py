"""A long table that the reader can sort, search and download: what the `data_table` macro shows.

Every cell is printed and escaped for CSV here. The script only chooses rows and puts them in order.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from reports import formats
from reports.spreadsheet import Cell, csv_cells, csv_file, csv_text

ROWS_A_PAGE = 25


@dataclass(frozen=True)
class DataColumn:
    label: str
    values: Sequence[Cell]  # one a row: all text or all numbers, with None for unknown
    printed: Callable[[Any], str] = str
    links: Sequence[str | None] = ()  # a web address for each row

    @cached_property
    def is_text(self) -> bool:
        return any(isinstance(value, str) for value in self.values)

    def text(self, value: Cell) -> str:
        return formats.DASH if value is None else self.printed(value)

    def link(self, row: int) -> str | None:
        link = self.links[row] if self.links else None
        return link if link and link.lower().startswith(("http://", "https://")) else None

    def for_script(self) -> dict[str, Any]:
        """Each distinct value once, in order, and for each row the place of its value among them."""
        known: set[Any] = set(self.values) - {None}
        distinct = [*sorted(known, key=(lambda text: (text.casefold(), text)) if self.is_text else None), None]
        places = {value: place for place, value in enumerate(distinct)}
        return {
            "places": [places[value] for value in self.values],
            "texts": list(map(self.text, distinct)),
            "csv": csv_cells(distinct),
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
        rows = zip(*(column.values for column in self.columns), strict=True)
        return csv_file([column.label for column in self.columns], rows)

    def for_script(self) -> dict[str, Any]:
        return {
            "columns": [column.for_script() for column in self.columns],
            "csvHead": csv_text([column.label for column in self.columns], []),
        }
