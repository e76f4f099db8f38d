"""Bringing a catalog's tables up to date. Alembic is slow to import, so only an old catalog loads it."""

from importlib import import_module

import sqlalchemy as sa

from pipeline.errors import UserError
from pipeline.store.catalog import schema

_LOCK = 0x7265_6164_6F75_74  # "readout"

_version = sa.Table(schema.VERSION_TABLE, sa.MetaData(), sa.Column("version_num", sa.String(32), primary_key=True))


def revision_of(connection: sa.Connection) -> str | None:
    if not sa.inspect(connection).has_table(_version.name):
        return None
    revision: str | None = connection.scalar(sa.select(_version.c.version_num))
    return revision


def migrate(connection: sa.Connection) -> None:
    if connection.dialect.name == "postgresql":  # SQLite has one writer at a time anyway
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_LOCK)))
    revision = revision_of(connection)
    if revision is None:
        schema.metadata.create_all(connection)
        _version.create(connection, checkfirst=True)
        connection.execute(_version.insert().values(version_num=schema.REVISION))
    elif revision > schema.REVISION:
        raise UserError(
            f"The catalog was written by a newer Readout (schema {revision}; this one reads up to {schema.REVISION}). "
            "Upgrade Readout."
        )
    elif revision < schema.REVISION:
        import_module("pipeline.store.catalog.upgrade").run_migrations(connection)
