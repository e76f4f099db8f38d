"""Reading and writing one store's rows of the catalog."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import fields
from datetime import UTC, datetime
from typing import Any, TypeVar

import sqlalchemy as sa

from pipeline.store.blobs import Conflict
from pipeline.store.catalog import schema
from pipeline.store.catalog.databases import Database
from pipeline.store.catalog.migrate import migrate, revision_of
from pipeline.store.records import Contents, FileRecord, Part, TableHead

Record = TypeVar("Record", FileRecord, Part, TableHead)


class Catalog:
    """Several stores may share a database: each row names its store."""

    def __init__(self, database: Database, store_id: str) -> None:
        self.read = database.read
        self.write = database.write
        self._store = store_id
        if self.read(revision_of) != schema.REVISION:
            self.write(migrate)

    def heads(self) -> dict[str, TableHead]:
        query = _select(TableHead, schema.heads).add_columns(schema.heads.c.table_name).filter_by(store=self._store)
        return self.read(lambda connection: {row[-1]: TableHead(*row[:-1]) for row in connection.execute(query)})

    def contents(self, table: str) -> Contents:
        def load(connection: sa.Connection) -> Contents:
            def rows(record: type[Record], where: sa.Table, **filters: None) -> list[Record]:
                query = _select(record, where).filter_by(**self._of(table), **filters)
                return [record(*row) for row in connection.execute(query)]

            if not (heads := rows(TableHead, schema.heads)):  # most projects use only a few of the tables
                return Contents(TableHead(), {}, {})
            return Contents(
                head=heads[0],
                files={file.id: file for file in rows(FileRecord, schema.files)},
                parts={part.key: part for part in rows(Part, schema.parts, retired=None)},
            )

        return self.read(load)

    def commit(self, table: str, before: Contents, after: Contents) -> None:
        """Conflict, and no change, unless the table is still at the revision of `before`."""
        of_table = self._of(table)
        outdated = [id_ for id_, file in before.files.items() if after.files.get(id_) is not file]
        updated = [file for id_, file in after.files.items() if before.files.get(id_) is not file]

        def apply(connection: sa.Connection) -> None:
            self._replace_head(connection, table, before.head, after.head)
            _for_each(connection, schema.files.delete().filter_by(**of_table), schema.files.c.id, outdated)
            _insert(connection, schema.files, [of_table | vars(file) for file in updated])
            retire = schema.parts.update().filter_by(**of_table).values(retired=datetime.now(UTC))
            _for_each(connection, retire, schema.parts.c.key, before.parts.keys() - after.parts)
            added = [part for key, part in after.parts.items() if before.parts.get(key) != part]
            renewed = [part.key for part in added if part.key in before.parts]  # it has gained a checksum
            _for_each(connection, schema.parts.delete().filter_by(**of_table), schema.parts.c.key, renewed)
            _insert(connection, schema.parts, [of_table | vars(part) for part in added])

        self.write(apply)

    def retired_parts(self, table: str) -> dict[str, datetime]:
        key, retired = schema.parts.c.key, schema.parts.c.retired
        query = sa.select(key, retired).filter_by(**self._of(table)).where(retired.is_not(None))
        return self.read(lambda connection: {row.key: row.retired for row in connection.execute(query)})

    def forget_parts(self, table: str, keys: Collection[str]) -> None:
        delete = schema.parts.delete().filter_by(**self._of(table))
        self.write(lambda connection: _for_each(connection, delete, schema.parts.c.key, keys))

    def get_state(self, name: str) -> Any:
        """A small JSON value that outlives a run; None if it was never set."""
        query = sa.select(schema.state.c.value).filter_by(store=self._store, name=name)
        return self.read(lambda connection: connection.scalar(query))

    def set_state(self, name: str, value: Any) -> None:
        def replace(connection: sa.Connection) -> None:
            key = {"store": self._store, "name": name}
            if not connection.execute(schema.state.update().filter_by(**key).values(value=value)).rowcount:
                connection.execute(schema.state.insert().values(**key, value=value))

        try:
            self.write(replace)
        except sa.exc.IntegrityError:  # Another run inserted it first, so there is a row to update.
            self.write(replace)

    def copy_from(self, other: "Catalog") -> None:
        """Replace all that this catalog knows of the store with what the other knows."""
        tables = [table for table in schema.metadata.sorted_tables if "store" in table.c]

        def load(connection: sa.Connection) -> list[list[dict[str, Any]]]:
            queries = (table.select().filter_by(store=self._store) for table in tables)
            return [[dict(row) for row in connection.execute(query).mappings()] for query in queries]

        def save(connection: sa.Connection) -> None:
            for table, rows in zip(tables, loaded, strict=True):
                connection.execute(table.delete().filter_by(store=self._store))
                _insert(connection, table, rows)

        loaded = other.read(load)
        self.write(save)

    def _replace_head(self, connection: sa.Connection, table: str, old: TableHead, new: TableHead) -> None:
        update = schema.heads.update().filter_by(**self._of(table), revision=old.revision).values(vars(new))
        try:
            if not connection.execute(update).rowcount:
                connection.execute(schema.heads.insert().values(self._of(table) | vars(new)))
        except sa.exc.IntegrityError:
            raise Conflict(f"Another run changed the {table} table meanwhile.") from None

    def _of(self, table: str) -> dict[str, Any]:
        return {"store": self._store, "table_name": table}


def _select(record: type[Record], table: sa.Table) -> Any:
    return sa.select(*(table.c[field.name] for field in fields(record))).select_from(table)


def _insert(connection: sa.Connection, table: sa.Table, rows: Collection[Mapping[str, Any]]) -> None:
    if rows:
        connection.execute(table.insert(), list(rows))


def _for_each(
    connection: sa.Connection, statement: sa.Update | sa.Delete, column: sa.ColumnElement[Any], values: Iterable[object]
) -> None:
    if parameters := [{"each": value} for value in values]:
        connection.execute(statement.where(column == sa.bindparam("each")), parameters)
