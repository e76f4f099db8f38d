"""Settling what no single file of a tool's export can: a span's parent, a retry or a copy may be in another file.

Readers hand over every record with the `link.*` columns of `columns.py`. They are stored with the rows, so a file that
comes later still corrects rows whose own file is gone.
"""

from dataclasses import dataclass
from datetime import timedelta

import polars as pl

from pipeline.store.linking import attempts, columns, evaluation_logs, sessions, spans
from pipeline.tables import LINK, Table

MARGIN = timedelta(hours=1)  # how far into the days before and after it a day's requests have relatives

# Each step, with the column that marks the rows that it is for.
_STEPS = (
    (columns.SPAN, spans.calls),
    (columns.CHAIN, attempts.numbered),
    (columns.MESSAGE, sessions.totalled),
    (columns.TASK, evaluation_logs.latest),
)


@dataclass(frozen=True)
class Linked:
    """What linking makes of some stored rows."""

    stored: pl.DataFrame
    rows: pl.DataFrame  # those that count, in their order, corrected, and without their `link.*` columns
    places: pl.Series  # of each of those among the stored ones

    def dropped(self) -> pl.DataFrame:
        return self.stored.filter(pl.repeat(True, len(self.stored), eager=True).scatter(self.places, False))

    def is_corrected(self) -> pl.Series:
        """True for each of `rows` that differs from how it is stored."""
        differs = pl.repeat(False, len(self.rows), eager=True)
        for column in self.rows if self.rows is not self.stored else ():
            before = self.stored[column.name]
            if (column.count() or before.count()) and not differs.all():
                differs |= column.ne_missing(before if len(before) == len(column) else before.gather(self.places))
        return differs


def linked(stored: pl.DataFrame, table: Table) -> Linked:
    """Ids may be text or keys. Rows of other sources may be among them, and are left as they are."""
    rows = stored.with_row_index(columns.PLACE)
    if not any(name.startswith(LINK) for name in stored.columns):
        return Linked(stored, stored, rows[columns.PLACE])
    # The store leaves out a column that has no value.
    absent = [name for name in columns.READ if name not in rows.columns]
    rows = rows.with_columns(pl.lit(None, columns.READ[name]).alias(name) for name in absent)
    for marker, step in _STEPS:
        if rows[marker].count():
            others = rows.filter(pl.col(marker).is_null())
            rows = step(rows.filter(pl.col(marker).is_not_null()), table)
            rows = pl.concat([others, rows], how="diagonal") if others.height else rows
    kept = [name for name in rows.columns if not name.startswith(LINK) and name not in absent]
    rows = rows if rows[columns.PLACE].is_sorted() else rows.sort(columns.PLACE)
    return Linked(stored, rows.select(kept), rows[columns.PLACE])
