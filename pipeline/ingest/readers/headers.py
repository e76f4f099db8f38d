"""Finding the header of a table that may have a title and notes above it."""

from collections import Counter
from collections.abc import Sequence

import polars as pl

from pipeline.ingest.mapping import Mapping, spelling
from pipeline.ingest.records import check_width

ROWS_SEARCHED = 50
_BLANK = " \t\ufeff`"  # a table copied from a chat ends with ```


def best_header(rows: Sequence[Sequence[str]], mapping: Mapping) -> tuple[tuple[int, ...], int]:
    """The (score, index) of the row that names the most of our columns, or failing that looks most like names."""
    widths = Counter(map(len, rows))

    def score(index: int) -> tuple[int, ...]:
        row = rows[index]
        ours = len({spelling(cell) for cell in row if len(cell) < 200 and mapping.wants(cell)})
        names = len({cell for cell in row if cell.strip() and not cell.strip()[0].isdigit()})
        return ours if ours > 1 else 0, widths[len(row)] if len(row) > 1 else 0, names, ours, -index

    return max((score(index), index) for index in range(len(rows)))


def distinct_names(header: Sequence[str]) -> list[str]:
    """Repeats get trailing spaces, so that a frame can hold them and they still read as the same name."""
    check_width(len(header))
    names: dict[str, None] = {}
    for name in (cell.strip() for cell in header):
        while name in names:
            name += " "
        names[name] = None
    return list(names)


def is_data(cells: pl.DataFrame) -> pl.Series | None:
    """False for empty rows, and for the header again, as in files joined end to end. None if all rows are data."""
    first = cells.to_series(0)
    suspects = (first < "!") | first.str.starts_with(first.name.strip())
    suspects |= first.str.starts_with("\ufeff") | first.str.starts_with("`")
    if not (first.has_nulls() or suspects.any()):
        return None
    suspects = suspects.fill_null(True)
    texts = [pl.nth(n).str.strip_chars(_BLANK).fill_null("") for n in range(cells.width)]
    empty = pl.all_horizontal(text == "" for text in texts)
    repeated = pl.all_horizontal(text == name.strip() for text, name in zip(texts, cells.columns, strict=True))
    return ~suspects.scatter(suspects.arg_true(), cells.filter(suspects).select(empty | repeated).to_series())
