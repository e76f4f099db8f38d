"""CSV files that are safe to open in a spreadsheet."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from types import SimpleNamespace

from reports.formats import unrounded

Cell = str | float | None

_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@＝＋－＠]")
_NUMBER = re.compile(r"-[0-9]+(\.[0-9]+)?([eE][+-]?[0-9]+)?")


def csv_text(head: Sequence[str], rows: Iterable[Sequence[Cell]]) -> str:
    """Unknown is an empty cell. Text that a spreadsheet would run as a formula gets an apostrophe before it."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_cell, head))
    writer.writerows(map(_cell, row) for row in rows)
    return text.getvalue()


def csv_cells(values: Iterable[Cell]) -> list[str]:
    """Each as `csv_text` writes it within a row."""
    lines: list[str] = []
    # The second cell keeps an empty first one from being quoted.
    csv.writer(SimpleNamespace(write=lines.append)).writerows((_cell(value), "") for value in values)
    return [line.removesuffix(",\r\n") for line in lines]


def csv_file(head: Sequence[str], rows: Iterable[Sequence[Cell]]) -> bytes:
    return csv_bytes(csv_text(head, rows))


def csv_bytes(text: str) -> bytes:
    """Text beyond ASCII gets a byte-order mark, without which Excel does not read UTF-8."""
    return text.encode("utf-8" if text.isascii() else "utf-8-sig")


def _cell(value: Cell) -> str:
    if isinstance(value, str):
        return f"'{value}" if _FORMULA.match(value) and not _NUMBER.fullmatch(value) else value
    return unrounded(value)
