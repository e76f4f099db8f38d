"""Connecting to a database that the project file names, without ever showing its password."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy as sa

from pipeline.errors import UserError, missing_extra
from pipeline.store.outages import OutageError

_CONNECT_SECONDS = 15
# Drivers give no error code for a failed connection, so the words tell a wrong setting from a server that is down.
_REFUSAL = re.compile(r"authentication|password|access denied|does not exist|unknown database|pg_hba", re.IGNORECASE)


def database_url(text: str, folder: Path) -> sa.URL:
    """An SQLite file is relative to `folder`, and PostgreSQL is reached through psycopg."""
    try:
        url = sa.make_url(text)
    except (sa.exc.ArgumentError, ValueError):
        url = None
    # An unescaped @ in the password leaves the rest of it in the host, which messages show.
    if url is None or "@" in (url.host or "") or (url.host and "@" in (url.database or "")):
        raise UserError(
            "A `database` setting is not a database URL. Write it as postgresql://user:password@host/name, "
            "with %40 for an @ in the password."
        )
    if url.drivername in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() == "sqlite" and url.database:
        return url.set(database=str(folder / Path(url.database).expanduser()))
    return url


def describe(url: sa.URL) -> str:
    """Which database this is, with no credentials or options."""
    port = f":{url.port}" if url.port else ""
    return f"{url.get_backend_name()}://{url.host or ''}{port}/{url.database or ''}"


def open_engine(url: sa.URL) -> sa.Engine:
    """Keeps no idle connection, so there is nothing to close, to go stale or to cross a fork."""
    if url.get_backend_name() == "postgresql" and "connect_timeout" not in url.query:
        url = url.update_query_dict({"connect_timeout": str(_CONNECT_SECONDS)})
    try:
        return sa.create_engine(url, poolclass=sa.NullPool, hide_parameters=True)
    except sa.exc.NoSuchModuleError:
        raise UserError(f"{describe(url)} is not a kind of database that SQLAlchemy knows. Check the URL.") from None
    except ImportError as error:
        if url.drivername == "postgresql+psycopg":
            raise missing_extra("postgres", "A PostgreSQL database") from None
        raise UserError(f"{describe(url)} needs the Python package {error.name}. Install it.") from None


def driver_message(error: sa.exc.DBAPIError, url: sa.URL) -> str:
    """The first line of what the driver said."""
    message = str(error.orig).strip().partition("\n")[0]
    for secret in (url.password, *url.normalized_query.get("password", ())):
        message = message.replace(secret, "***") if secret else message
    return message


@contextmanager
def connect(engine: sa.Engine) -> Iterator[sa.Connection]:
    try:
        connection = engine.connect()
    except sa.exc.DBAPIError as error:
        is_lasting = engine.url.get_backend_name() == "sqlite" or _REFUSAL.search(str(error.orig))
        raise (UserError if is_lasting else OutageError)(
            f"Cannot connect to {describe(engine.url)}: {driver_message(error, engine.url)}. "
            "Check that it is running, and the `database` setting."
        ) from None
    with connection:
        yield connection
