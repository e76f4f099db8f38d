"""A source's table or query, and the statements that read it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, date, datetime, time
from importlib import import_module
from typing import Any, cast

import polars as pl
import sqlalchemy as sa

from pipeline.errors import UserError, did_you_mean
from pipeline.ingest.batch import Chunk
from pipeline.ingest.database.bounds import Bound
from pipeline.ingest.mapping import Mapping
from pipeline.ingest.readers.headers import distinct_names
from pipeline.ingest.records import text_of
from pipeline.store.engines import driver_message

CHUNK_ROWS = 25_000

_ALL_TIME = date(1990, 1, 1), date(2200, 1, 1)
# Quoted text and comments come first, so that a colon inside them is never taken for a parameter.
_COLONS = re.compile(r"""('[^']*'|"[^"]*"|--[^\n]*|/\*.*?\*/|::)|:(start|end)\b|:""", re.DOTALL)

Days = tuple[date, date | None]


class Relation:
    """`mapping` says which of its columns to fetch. The others, prompts among them, never leave the database."""

    def __init__(self, connection: sa.Connection, table: str | None, query: str | None, mapping: Mapping) -> None:
        self._connection, self._table, self._mapping = connection, table, mapping
        self._is_postgres = connection.dialect.name == "postgresql"
        self._query = query and _COLONS.sub(_escaped, re.sub(r";\s*(--[^\n]*\s*)*$", "", query))
        self._types = self._columns()
        self.header = list(self._types)

    def extremes(self, column: str) -> tuple[object, object]:
        """The lowest and the highest value, as the database sorts them. An index answers at once."""
        ends: list[sa.ColumnElement[Any]] = [sa.func.min(_column(column)), sa.func.max(_column(column))]
        if self._is_postgres:  # its times include some that Python has not, such as infinity
            ends = [sa.cast(end, sa.Text) for end in ends]
        lowest, highest = self._connection.execute(sa.select(*ends).select_from(self._from())).one()
        return lowest, highest

    def chunks(
        self, days: Days | None = None, within: tuple[str, Bound, Bound | None] | None = None, limit: int | None = None
    ) -> Iterator[Chunk]:
        """`days` go to a query's own parameters. `within` is a column, its first value, and the one past its last."""
        names = [name for name in self.header if self._mapping.keeps(name)] or self.header[:1]
        rows = sa.select(*map(_column, names)).select_from(self._from(days)).limit(limit)
        if within:
            column, start, end = within
            since = _column(column) >= _untyped(start)
            # Rows without a time come with the open window, so that they are counted as set aside.
            rows = rows.where(
                since | _column(column).is_(None) if end is None else since & (_column(column) < _untyped(end))
            )
        is_empty, can_copy = True, self._connection.dialect.driver == "psycopg"
        for chunk in self._copied_chunks(rows) if can_copy else self._driver_chunks(rows, names):
            is_empty = False
            yield replace(chunk, header=self.header)
        if is_empty:
            yield Chunk(pl.DataFrame(schema=dict.fromkeys(names, pl.String)), header=self.header)

    def _driver_chunks(self, rows: sa.Select[Any], names: list[str]) -> Iterator[Chunk]:
        with self._connection.execute(rows, execution_options={"yield_per": CHUNK_ROWS}) as result:
            yield from (Chunk(_frame(some, names)) for some in result.partitions())

    def _copied_chunks(self, rows: sa.Select[Any]) -> Iterator[Chunk]:
        postgres = import_module(f"{__package__}.postgres")  # it needs the driver, which is an extra
        return cast(Iterator[Chunk], postgres.chunks_of(self._connection, rows, self._types, self._mapping, CHUNK_ROWS))

    def _from(self, days: Days | None = None) -> sa.FromClause:
        if not self._query:
            schema, _, name = (self._table or "").replace('"', "").rpartition(".")
            return sa.table(name, schema=schema or None)
        start, end = days or _ALL_TIME
        window = {"start": start, "end": end or _ALL_TIME[1]}
        used = [name for name in window if f"(:{name})" in self._query]
        bound = [sa.bindparam(name, self._midnight(window[name]), type_=sa.types.NullType()) for name in used]
        return sa.text(f"\n{self._query}\n").bindparams(*bound).columns().subquery("source")

    def _midnight(self, day: date) -> datetime | str:
        return day.isoformat() if self._connection.dialect.name == "sqlite" else datetime.combine(day, time(), UTC)

    def _columns(self) -> dict[str, object]:
        """With the driver's code for each type. No row is touched, so a mistake can be shown in its words."""
        nothing = sa.select(sa.text("*")).select_from(self._from()).where(sa.false())
        try:
            with self._connection.execute(nothing) as result:
                header, types = list(result.keys()), [column[1] for column in result.cursor.description]
        except sa.exc.DBAPIError as error:
            said = driver_message(error, self._connection.engine.url)
            raise UserError(f"the database says: {said}.{self._advice()}") from None
        if distinct_names(header) != [name.strip() for name in header]:
            raise UserError("the query gives two columns the same name. Rename one with AS.")
        return dict(zip(header, types, strict=True))

    def _advice(self) -> str:
        if self._query:
            return " Correct `query`, which must be one SELECT."
        self._connection.rollback()
        inspector = sa.inspect(self._connection)
        known = {*inspector.get_table_names(), *inspector.get_view_names()} - {self._table}
        return did_you_mean(self._table or "", known) or " Correct `table`, or let this user read it."


def _escaped(found: re.Match[str]) -> str:
    return f"(:{found[2]})" if found[2] else found[0].replace(":", r"\:")


def _column(name: str) -> sa.ColumnClause[Any]:
    return sa.column(name)


def _untyped(value: Bound) -> sa.BindParameter[Any]:
    """Without a cast, so that the database reads it in the column's own type."""
    return sa.bindparam(None, value, type_=sa.types.NullType())


def _frame(rows: Sequence[Sequence[Any]], names: list[str]) -> pl.DataFrame:
    return pl.DataFrame([_series(name, values) for name, values in zip(names, zip(*rows, strict=True), strict=True)])


def _series(name: str, values: tuple[Any, ...]) -> pl.Series:
    kinds = set(map(type, values)) - {type(None)}
    if kinds in ({str}, {int}, {float}, {bool}, {bytes}, {date}):
        return pl.Series(name, values)
    # SQLite lets each cell have its own type, and a driver may give any class at all.
    return pl.Series(name, list(map(text_of, values)), pl.String)
