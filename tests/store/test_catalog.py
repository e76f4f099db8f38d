from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from pipeline.errors import UserError
from pipeline.store.catalog import migrate, schema, upgrade
from pipeline.store.catalog.catalog import Catalog
from pipeline.store.catalog.databases import Direct
from pipeline.store.engines import database_url


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.slow)])
def database(request, tmp_path):
    url = "sqlite:///app.db" if request.param == "sqlite" else request.getfixturevalue("postgres_url")
    return Direct(database_url(url, tmp_path))


def run(database, statement):
    return database.write(lambda connection: connection.exec_driver_sql(statement).close())


def test_the_migrations_build_the_schema_that_a_new_catalog_gets(database):
    def differences(connection):
        options = {"version_table": schema.VERSION_TABLE}
        return compare_metadata(MigrationContext.configure(connection, opts=options), schema.metadata)

    database.write(upgrade.run_migrations)
    assert database.read(differences) == []
    assert database.read(migrate.revision_of) == schema.REVISION


def test_an_applications_own_tables_are_left_alone(database):
    for table in ("alembic_version", "dashboards", "files"):
        run(database, f"CREATE TABLE {table} AS SELECT 'theirs' AS version_num")
    Catalog(database, "store")
    tables = database.read(lambda connection: sa.inspect(connection).get_table_names())
    assert {name for name in tables if not name.startswith("readout_")} == {"alembic_version", "dashboards", "files"}
    assert database.read(lambda connection: connection.scalar(sa.text("SELECT * FROM alembic_version"))) == "theirs"


def test_several_processes_may_start_on_a_new_database_at_once(database):
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda _: Catalog(database, "store").heads(), range(4))) == [{}] * 4


def test_a_catalog_from_a_newer_release_is_refused(database):
    Catalog(database, "store")
    run(database, f"UPDATE {schema.VERSION_TABLE} SET version_num = '9999'")
    with pytest.raises(UserError, match=r"newer Readout.*Upgrade"):
        Catalog(database, "store")


def test_writers_at_the_same_time_lose_no_state(placed_logs):
    assert placed_logs.store.catalog.get_state("a") is None
    placed_logs.store.catalog.set_state("a", "old")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda name: placed_logs.store.catalog.set_state(name, {name: [1]}), "abcd"))
    assert [placed_logs.store.catalog.get_state(name) for name in "abcd"] == [{name: [1]} for name in "abcd"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "url",
    [
        "postgresql://readout:hunter2@{server}/postgres",
        "postgres://readout@{server}/postgres?password=hunter2",
        "postgresql://readout:x@hunter2@{server}/postgres",
        "postgresql://readout:x@y/hunter2@{server}/postgres",
        "postgresql://readout:hunter2@{server}:port/postgres",
        "postgresql+nodriver://readout:hunter2@{server}/postgres",
        "mysql://readout:hunter2@{server}/postgres",
        "host={server} password=hunter2",
    ],
)
def test_a_database_that_cannot_be_used_is_explained_without_its_password(postgres_server, url):
    with pytest.raises(UserError) as caught:
        Catalog(Direct(database_url(url.format(server=postgres_server.rpartition("@")[2]), Path())), "store")
    assert "hunter2" not in str(caught.value)
    assert caught.value.__cause__ is None
    assert caught.value.__context__ is None or caught.value.__suppress_context__
