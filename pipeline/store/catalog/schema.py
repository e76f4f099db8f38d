"""The catalog's tables. Every name has our prefix, since the database may be an application's own."""

from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

# The newest migration. A change to this file needs a new one.
REVISION = "0002"
VERSION_TABLE = "readout_alembic_version"


class Instant(sa.TypeDecorator[datetime]):
    """Stored as UTC without a zone, which every database reads back the same."""

    impl = sa.DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


metadata = sa.MetaData()


def _of_a_table() -> tuple[sa.Column[str], sa.Column[str]]:
    return sa.Column("store", sa.Text, primary_key=True), sa.Column("table_name", sa.Text, primary_key=True)


def _required(kind: type[sa.types.TypeEngine[Any]], *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name in names]


heads = sa.Table(
    "readout_tables",
    metadata,
    *_of_a_table(),
    sa.Column("revision", sa.BigInteger, nullable=False),
    sa.Column("next_file", sa.BigInteger, nullable=False),
    sa.Column("fingerprint", sa.Text, nullable=False),
    sa.Column("failure", sa.Text),
    sa.Column("repeats", sa.JSON(none_as_null=True)),
)

files = sa.Table(
    "readout_files",
    metadata,
    *_of_a_table(),
    sa.Column("id", sa.BigInteger, primary_key=True),
    *_required(sa.Text, "name", "kind", "state", "source", "reader", "etag", "digest", "head"),
    *_required(sa.Text, "run_id", "database", "selection"),
    *_required(sa.Integer, "source_index"),
    *_required(sa.BigInteger, "length", "copy_group", "rows_read", "rows_stored", "rows_without_id"),
    *_required(sa.BigInteger, "rows_replaced", "rows_removed", "rows_set_aside", "rows_passed_over"),
    *_required(sa.Boolean, "waiting"),
    *_required(sa.JSON, "set_aside", "passed_over", "not_understood"),
    sa.Column("resume", sa.JSON(none_as_null=True)),
    *(sa.Column(name, Instant) for name in ("first", "last", "newest", "due")),
)

parts = sa.Table(
    "readout_parts",
    metadata,
    *_of_a_table(),
    sa.Column("key", sa.Text, primary_key=True),
    sa.Column("day", sa.Date),
    sa.Column("first", Instant),
    sa.Column("last", Instant),
    sa.Column("rows", sa.BigInteger, nullable=False),
    sa.Column("files", sa.JSON, nullable=False),
    sa.Column("checksum", sa.Text, nullable=False),
    sa.Column("retired", Instant),  # when it left the table; readers that began earlier may still want it
)

state = sa.Table(
    "readout_state",
    metadata,
    sa.Column("store", sa.Text, primary_key=True),
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("value", sa.JSON, nullable=False),
)

# Dashboards belong to the database, so they outlive a store that is deleted and built again.
dashboards = sa.Table(
    "readout_dashboards",
    metadata,
    sa.Column("group_name", sa.Text, primary_key=True),
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("name_key", sa.Text, nullable=False),
    sa.Column("body", sa.Text, nullable=False),  # JSON, kept as it was written
    sa.Column("version", sa.Text, nullable=False),  # changes with each save, so that an editor can tell it is behind
    sa.Column("updated_at", sa.DateTime(timezone=True)),
    sa.UniqueConstraint("group_name", "name_key", name="readout_dashboards_name"),
)
