"""Dashboards in the project's database."""

import json
import secrets
from datetime import UTC, datetime
from typing import Any, NamedTuple

import sqlalchemy as sa

from pipeline.store.catalog.catalog import Catalog
from pipeline.store.catalog.schema import dashboards


class RowVersion(NamedTuple):
    """A row as it was read. A write changes it only if it still has this version."""

    group_name: str
    id: str
    version: str


class DashboardTable:
    """Each write says whether it happened. The database itself refuses a taken name or id, and a stale version."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog

    def groups(self) -> list[str]:
        query = sa.select(dashboards.c.group_name).distinct()
        return self._catalog.read(lambda connection: list(connection.scalars(query)))

    def rows(self, group: str) -> list[tuple[str, str, str]]:
        query = sa.select(dashboards.c.id, dashboards.c.version, dashboards.c.body).filter_by(group_name=group)
        return self._catalog.read(lambda connection: sorted(tuple(row) for row in connection.execute(query)))

    def insert(self, group: str, id_: str, name_key: str, body: dict[str, Any]) -> bool:
        return self._write(dashboards.insert().values(group_name=group, id=id_, **_values(name_key, body)))

    def update(self, row: RowVersion, name_key: str, body: dict[str, Any]) -> bool:
        return self._write(dashboards.update().filter_by(**row._asdict()).values(_values(name_key, body)))

    def delete(self, row: RowVersion) -> bool:
        return self._write(dashboards.delete().filter_by(**row._asdict()))

    def _write(self, statement: sa.Insert | sa.Update | sa.Delete) -> bool:
        try:
            return self._catalog.write(lambda connection: connection.execute(statement).rowcount) != 0
        except sa.exc.IntegrityError:
            return False


def _values(name_key: str, body: dict[str, Any]) -> dict[str, Any]:
    now = datetime.now(UTC)
    return {"name_key": name_key, "body": json.dumps(body), "version": secrets.token_hex(8), "updated_at": now}
