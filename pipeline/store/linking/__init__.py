"""Settling what no single file of a tool's export can: a span's parent, a retry or a copy may be in another file.

Readers hand over every record with the `link.*` columns of `columns.py`. They are stored with the rows, so a file that
comes later still corrects rows whose own file is gone.
"""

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


def linked(rows: pl.DataFrame, table: Table) -> pl.DataFrame:
    """The rows that count, in their order, corrected, and without their `link.*` columns.

    Ids may be text or keys. Rows of other sources may be among them, and are left as they are.
    """
    if not any(name.startswith(LINK) for name in rows.columns):
        return rows
    # The store leaves out a column that has no value.
    absent = [name for name in columns.READ if name not in rows.columns]
    rows = rows.with_row_index(columns.PLACE)
    rows = rows.with_columns(pl.lit(None, columns.READ[name]).alias(name) for name in absent)
    for marker, step in _STEPS:
        if rows[marker].count():
            others = rows.filter(pl.col(marker).is_null())
            rows = step(rows.filter(pl.col(marker).is_not_null()), table)
            rows = pl.concat([others, rows], how="diagonal") if others.height else rows
    kept = [name for name in rows.columns if not name.startswith(LINK) and name not in absent]
    return rows.select(kept) if rows[columns.PLACE].is_sorted() else rows.sort(columns.PLACE).select(kept)
