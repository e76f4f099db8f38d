"""PostgreSQL's rows as CSV that the server writes and Polars parses, so that no cell becomes a Python object."""

from collections.abc import Iterable, Iterator
from selectors import EVENT_READ, DefaultSelector
from typing import Any, cast

import polars as pl
import psycopg
import sqlalchemy as sa
from psycopg.errors import error_from_result
from psycopg.pq import ExecStatus
from psycopg.pq.abc import PGresult

from pipeline.ingest.batch import Chunk
from pipeline.ingest.mapping import Mapping, spelling
from pipeline.ingest.readers.json_lines import chunk_of

# The catalog's numbers for integers, floats, text, uuid and times, whose text says what their JSON would.
_PLAIN_TYPES = frozenset({20, 21, 23, 700, 701, 25, 1043, 2950, 1082, 1114, 1184})
_OTHERS = "#json"
_WITHOUT_WAITING = 1


def chunks_of(
    connection: sa.Connection, rows: sa.Select[Any], types: dict[str, object], mapping: Mapping, size: int
) -> Iterator[Chunk]:
    """A column of a family, such as a knob, needs JSON's types."""
    names = [column.name for column in rows.selected_columns]
    plain = [name for name in names if spelling(name) in mapping.headers and types[name] in _PLAIN_TYPES]
    texts = _as_texts(rows, plain)
    schema = dict.fromkeys([*plain, _OTHERS][: len(texts.selected_columns)], pl.String)
    try:
        for data in _copied(connection, texts, size):
            yield _chunk(pl.read_csv(data, has_header=False, schema=schema), mapping)
    except psycopg.Error as error:
        raise sa.exc.DBAPIError(None, None, error) from None


def _as_texts(rows: sa.Select[Any], plain: list[str]) -> sa.Select[Any]:
    """The plain columns as they are, which is far cheaper, and then any others as one of JSON."""
    picked = rows.subquery("picked")
    columns: list[sa.ColumnElement[Any]] = [picked.c[name] for name in plain]
    if others := [column for column in picked.c if column.name not in plain]:
        rest = sa.select(*others).correlate(picked).subquery("rest")
        columns.append(sa.select(sa.literal_column("row_to_json(rest.*)")).select_from(rest).scalar_subquery())
    return sa.select(*columns).select_from(picked)


def _copied(connection: sa.Connection, rows: sa.Select[Any], size: int) -> Iterator[bytes]:
    """So many rows at a time. It calls libpq itself, since psycopg's `copy` takes three times as long over each row."""
    driver, query = cast(psycopg.Connection, connection.connection.driver_connection), rows.compile(connection)
    copy = psycopg.ClientCursor(driver).mogrify(f"COPY ({query}) TO STDOUT (FORMAT csv, ENCODING UTF8)", query.params)
    libpq = driver.pgconn
    _check([libpq.exec_params(copy.encode(driver.info.encoding), None)])
    data, count = bytearray(), 0
    with DefaultSelector() as socket:
        socket.register(libpq.socket, EVENT_READ)
        while (row := libpq.get_copy_data(_WITHOUT_WAITING))[0] >= 0:
            if not row[0]:
                socket.select()  # other threads go on meanwhile, which they could not while libpq waited
                libpq.consume_input()
                continue
            data += row[1]
            if (count := count + 1) % size == 0:
                yield bytes(data)
                data.clear()
    _check(iter(libpq.get_result, None))
    if data:
        yield bytes(data)


def _check(results: Iterable[PGresult]) -> None:
    for result in results:
        if result.status not in (ExecStatus.COPY_OUT, ExecStatus.COMMAND_OK):
            raise error_from_result(result)


def _chunk(cells: pl.DataFrame, mapping: Mapping) -> Chunk:
    if _OTHERS not in cells.columns:
        return Chunk(cells)
    # A json column keeps the line ends that it was given.
    lines = cells[_OTHERS].str.replace_many(["\r", "\n"], [" ", " "]).str.join("\n").cast(pl.Binary).item()
    parsed = chunk_of(lines, pl.int_range(len(cells), eager=True), mapping)
    columns = [*(column.gather(parsed.numbered()) for column in cells.drop(_OTHERS)), *parsed.cells]
    return Chunk(pl.DataFrame(columns), rejected=parsed.rejected)
