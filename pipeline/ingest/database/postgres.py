"""PostgreSQL's rows as text that the server writes and Polars parses, so that no cell becomes a Python object."""

from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl
import sqlalchemy as sa

from pipeline.ingest.batch import Chunk
from pipeline.ingest.mapping import Mapping
from pipeline.ingest.prefetch import prefetch
from pipeline.ingest.readers.json_lines import chunk_of

# The catalog's numbers for integers, floats, text, uuid and times, whose text says what their JSON would.
PLAIN_TYPES = frozenset({20, 21, 23, 700, 701, 25, 1043, 2950, 1082, 1114, 1184})


def chunks_of(
    connection: sa.Connection, rows: sa.Select[Any], plain: list[str], mapping: Mapping, size: int
) -> Iterator[Chunk]:
    """`plain` names columns of `PLAIN_TYPES`. The server works on the next chunk meanwhile."""
    for some in prefetch(_fetched(connection, _as_texts(rows, plain), size)):
        yield _chunk(some, plain, mapping)


def _fetched(connection: sa.Connection, rows: sa.SelectBase, size: int) -> Iterator[Sequence[Sequence[Any]]]:
    """The driver's own tuples, which cost less than half of what SQLAlchemy's rows do."""
    statement = rows.compile(connection)
    connection.exec_driver_sql(f"DECLARE source_rows NO SCROLL CURSOR FOR {statement}", statement.params)
    while some := connection.exec_driver_sql(f"FETCH {size} FROM source_rows").cursor.fetchall():
        yield some
    connection.exec_driver_sql("CLOSE source_rows")


def _as_texts(rows: sa.Select[Any], plain: list[str]) -> sa.SelectBase:
    """Two texts for each row: its plain columns as a record, which is far cheaper, and the others as JSON."""
    picked = rows.subquery("picked")
    end = sa.literal_column("0", sa.Integer)  # keeps the record's brackets out of its first and last cells
    record = sa.cast(sa.func.row(end, *(picked.c[name] for name in plain), end), sa.Text)
    if not (others := [column for column in picked.c if column.name not in plain]):
        return sa.select(record, sa.null())
    rest = sa.select(*others).correlate(picked).subquery("rest")
    as_json = sa.select(sa.literal_column("row_to_json(rest.*)::text", sa.Text)).select_from(rest)
    return sa.select(record, as_json.scalar_subquery()).select_from(picked)


def _chunk(rows: Sequence[Sequence[Any]], plain: list[str], mapping: Mapping) -> Chunk:
    # A record is a line of CSV, except that its backslashes are doubled.
    records = "\n".join([row[0] for row in rows]).encode()
    records = records.replace(b"\\\\", b"\\") if b"\\" in records else records
    schema = dict.fromkeys(["(", *plain, ")"], pl.String)
    cells = pl.read_csv(records, has_header=False, schema=schema)[:, 1:-1]
    if rows[0][1] is None:
        return Chunk(cells)
    parsed = _of_json([row[1] for row in rows], mapping)
    columns = [*(column.gather(parsed.numbered()) for column in cells), *parsed.cells]
    return Chunk(pl.DataFrame(columns), rejected=parsed.rejected)


def _of_json(rows: list[str], mapping: Mapping) -> Chunk:
    text = "\n".join(rows)
    if text.count("\n") >= len(rows) or "\r" in text:  # a json column keeps the line ends that it was given
        text = "\n".join(row.replace("\n", " ").replace("\r", " ") for row in rows)
    return chunk_of(text.encode(), pl.int_range(len(rows), eager=True), mapping)
