"""Where a catalog lives: on a database server, in an SQLite file, or in an SQLite file in a bucket."""

import random
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Protocol, TypeVar

import sqlalchemy as sa

from pipeline.errors import UserError
from pipeline.store.blobs import ABSENT, Blobs, Conflict
from pipeline.store.engines import connect, describe, driver_message, open_engine

T = TypeVar("T")
Work = Callable[[sa.Connection], T]

_BUSY_MILLISECONDS = 60_000
_ATTEMPTS = 20


class Database(Protocol):
    def read(self, work: Work[T]) -> T:
        """`work` sees one moment of the database."""

    def write(self, work: Work[T]) -> T:
        """All of `work` takes effect, or none. It may be called again if someone else wrote meanwhile."""


class Direct:
    """A database that SQLAlchemy reaches by itself."""

    def __init__(self, url: sa.URL) -> None:
        if url.get_backend_name() not in ("postgresql", "sqlite"):
            raise UserError(f"`database` names {describe(url)}, but the catalog needs PostgreSQL or SQLite.")
        self._engine = open_engine(url)

    def read(self, work: Work[T]) -> T:
        with self._transaction(sqlite="BEGIN", postgresql="SET TRANSACTION ISOLATION LEVEL REPEATABLE READ") as reader:
            return work(reader)

    def write(self, work: Work[T]) -> T:
        begin = {"sqlite": "BEGIN IMMEDIATE", "postgresql": "SET TRANSACTION ISOLATION LEVEL READ COMMITTED"}
        with self._transaction(**begin) as writer:
            return work(writer)

    @contextmanager
    def _transaction(self, **begin: str) -> Iterator[sa.Connection]:
        url = self._engine.url
        try:
            with connect(self._engine) as connection, connection.begin():
                if connection.dialect.name == "sqlite":
                    connection.exec_driver_sql(f"PRAGMA busy_timeout = {_BUSY_MILLISECONDS}")
                connection.exec_driver_sql(begin[connection.dialect.name])
                yield connection
        except sa.exc.IntegrityError:
            raise
        except sa.exc.OperationalError as error:
            kind = OSError if url.get_backend_name() == "sqlite" else ConnectionError
            raise kind(f"The catalog at {describe(url)} failed: {driver_message(error, url)}") from None
        except sa.exc.DatabaseError as error:
            raise _unusable(describe(url), driver_message(error, url)) from None


class InBucket:
    """An SQLite file that is worked on in memory, and written back only if nobody else changed it."""

    def __init__(self, bucket: Blobs, key: str) -> None:
        self._bucket = bucket
        self._key = key
        self._copy = (b"", ABSENT)
        self._writer = threading.Lock()

    def read(self, work: Work[T]) -> T:
        with self._opened(self._latest()[0]) as (connection, _):
            return work(connection)

    def write(self, work: Work[T]) -> T:
        with self._writer:
            for attempt in range(_ATTEMPTS):
                try:
                    return self._write_once(work)
                except _LostRace:
                    time.sleep(random.random() * 0.05 * attempt)
        raise Conflict(f"Others keep changing the catalog in {self._bucket.location}. Try again.")

    def _write_once(self, work: Work[T]) -> T:
        before, etag = self._latest()
        with self._opened(before) as (connection, memory):
            result = work(connection)
            connection.commit()
            after = memory.serialize()
        try:
            self._copy = after, self._bucket.put(self._key, after, expect=etag)
        except Conflict:
            if self._latest()[0] != after:  # equal when our write arrived, its answer was lost, and boto3 resent it
                raise _LostRace from None
        return result

    def _latest(self) -> tuple[bytes, str]:
        copy = self._copy
        etag = self._bucket.etag(self._key)
        if etag != copy[1]:
            copy = self._copy = self._bucket.get_with_etag(self._key) if etag else (b"", ABSENT)
        return copy

    @contextmanager
    def _opened(self, data: bytes) -> Iterator[tuple[sa.Connection, sqlite3.Connection]]:
        memory = sqlite3.connect(":memory:")
        if data:
            memory.deserialize(data)
        try:
            with sa.create_engine("sqlite://", creator=lambda: memory, poolclass=sa.NullPool).connect() as connection:
                yield connection, memory
        except sa.exc.IntegrityError:
            raise
        except sa.exc.DatabaseError as error:
            raise _unusable(f"{self._bucket.location}/{self._key}", str(error.orig)) from None


class _LostRace(Exception):
    pass


def _unusable(place: str, cause: str) -> UserError:
    return UserError(
        f"The catalog at {place} cannot be used: {cause}. If it is damaged, restore it from a backup; "
        "if access was refused, give Readout the right to create and change its tables."
    )
