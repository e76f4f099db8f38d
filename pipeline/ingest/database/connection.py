"""A connection that cannot write, and whose errors quote neither a password nor a row."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy as sa

from pipeline.errors import UserError
from pipeline.store.engines import connect, describe, open_engine


@contextmanager
def read_only(url: sa.URL) -> Iterator[sa.Connection]:
    """Nothing is ever committed. PostgreSQL and SQLite also refuse to write, and show one snapshot throughout."""
    backend = url.get_backend_name()
    # SQLite would create the file.
    if backend == "sqlite" and not Path(url.database or "").is_file():
        raise UserError(f"There is no SQLite file at {url.database}. Correct the source's `database`.")
    with connect(open_engine(url)) as connection:
        try:
            if backend == "postgresql":
                connection.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
                connection.exec_driver_sql("SET LOCAL DateStyle = ISO")  # times are fetched as text
            elif backend == "sqlite":
                connection.exec_driver_sql("PRAGMA query_only = ON")
                connection.exec_driver_sql("BEGIN")
            yield connection
        except sa.exc.DBAPIError as error:
            # The driver's own words may quote the value that it failed on, and this message is published.
            raise UserError(
                f"Reading from {describe(url)} stopped with {type(error.orig).__name__}. "
                "Run again; if it stops again, try the query in the database's own client, which shows the cause."
            ) from None
        finally:
            connection.invalidate()  # which closes it. One that was left amid a COPY could not roll back
