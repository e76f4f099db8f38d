import json
import sys
from zoneinfo import ZoneInfo

import pytest
import sqlalchemy as sa

from pipeline.cli import main
from pipeline.ingest.database import relation
from pipeline.ingest.database.source import open_database
from pipeline.ingest.mapping import Mapping
from pipeline.tables import TABLES
from tests.ingest.database.tables import Calls, at
from tests.ingest.tools.exports import monitoring, stored_text
from tests.support.logs import Logs
from tests.support.servers import POSTGRES_PASSWORD

ZONE = "Pacific/Kiritimati"  # fourteen hours ahead
NOTATIONS = {
    "zoned": ("timestamptz", lambda time: time.astimezone(ZoneInfo("Etc/GMT+12")).isoformat()),
    "local": ("timestamp", lambda time: time.astimezone(ZoneInfo(ZONE)).replace(tzinfo=None)),
    "text": ("text", lambda time: time.strftime("%Y-%m-%dT%H:%M:%SZ")),
    "seconds": ("integer", lambda time: int(time.timestamp())),
    "fractions": ("float", lambda time: time.timestamp()),
    "milliseconds": ("bigint", lambda time: int(time.timestamp()) * 10**3),
    "nanoseconds as text": ("text", lambda time: int(time.timestamp()) * 10**9),
}


def fetched(calls, span):
    with open_database(calls.project, Mapping(TABLES["requests"], calls.project.sources["requests"][0])) as database:
        return [row for each in database.read(span) for row in each.batch.rows.select("latency_ms", "time").rows()]


@pytest.mark.parametrize("notation", NOTATIONS)
def test_the_database_picks_out_a_window_however_times_are_stored(tmp_path, url, notation):
    calls = Calls(tmp_path, url, *NOTATIONS[notation], timezone=ZONE)
    calls.add(*range(0, 480, 6))
    rows = dict(fetched(calls, (at(240), at(264))))
    assert {240, 246, 252, 258} <= set(rows) and len(rows) <= 12
    assert all(time == at(hour) for hour, time in rows.items())


def test_times_that_do_not_sort_are_read_whole(tmp_path, url):
    calls = Calls(tmp_path, url, "text", lambda time: time.strftime("%d/%m/%Y %H:%M"))
    calls.source(date_order="day_first")
    calls.add(24, 2000)
    calls.sync()
    calls.add(1, 900)
    calls.sync()
    assert calls.hours() == [1, 24, 900, 2000]


def test_a_query_may_hold_colons_percent_signs_comments_and_the_window(calls):
    calls.add(1, 240, 480)
    query = """SELECT time, 'a :b 5%' AS feature, variant, latency_ms FROM calls -- from :now on
               WHERE time >= :start AND time < :end AND feature LIKE 'ch%'; -- the end"""
    calls.source(query=query)
    calls.sync()
    assert calls.rows("feature", "latency_ms").drop("order").rows() == [("a :b 5%", hour) for hour in (1, 240, 480)]
    assert list(dict(fetched(calls, (at(240), at(264))))) == [240]


def test_json_columns_are_reached_by_dotted_paths_in_every_chunk(calls, monkeypatch):
    monkeypatch.setattr(relation, "CHUNK_ROWS", 2)
    calls.add(1, 2, 3)
    calls.run('ALTER TABLE calls ADD COLUMN "Extra" json')
    extra = {"arm": {"name": "007"}, "path": "C:\\temp"}
    calls.run(f"""UPDATE calls SET "Extra" = '{json.dumps(extra, indent=1)}' WHERE latency_ms = 3""")
    calls.source(columns={"node": "extra.arm.name"})
    calls.sync()
    assert calls.rows("latency_ms", "node").drop("order").rows() == [(1, None), (2, None), (3, "007")]


@pytest.mark.parametrize("text", ["a,b", 'say "x"', "C:\\\\share\\", "(a)", "two\nlines", "a\r\nb", "é 100%", "NULL"])
def test_text_is_fetched_as_it_is(calls, text):
    calls.add(1, 2)
    calls.run("UPDATE calls SET variant = :text WHERE latency_ms = 2", {"text": text})
    calls.sync()
    assert calls.rows("variant")["variant"].to_list() == ["a", text]


def test_postgres_types_read_alike_in_any_date_style(tmp_path, postgres_url):
    calls = Calls(tmp_path, postgres_url)
    calls.add(1)
    calls.run(f"ALTER DATABASE {calls.engine.url.database} SET DateStyle = 'German'")
    columns = "true AS variant, 0.250::numeric AS cost_usd, ARRAY['x', 'y'] AS steps, 5.0 AS \"segment.seats\""
    calls.source(
        query=f"SELECT time, feature, {columns} FROM calls WHERE feature LIKE 'c%'", columns={"node": "steps[1]"}
    )
    calls.sync()
    rows = calls.rows("time", "variant", "cost_usd", "node", "segment.seats").drop("order")
    assert rows.rows() == [(at(1), "true", 0.25, "y", "5")]


def test_sqlite_cells_may_each_have_their_own_type(tmp_path):
    calls = Calls(tmp_path, "sqlite:///app.db", "")
    calls.add(1)
    calls.run(f"INSERT INTO calls VALUES ({int(at(2).timestamp())}, 'chat', 1, 7, '2 ms')")
    calls.sync()
    assert calls.rows("time", "variant", "latency_ms").drop("order").rows() == [(at(1), "a", 1), (at(2), "1", 2)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"table": "call"}, "Did you mean 'calls'?"),
        ({"table": 'calls"; DROP TABLE calls; --'}, "the database says"),
        ({"query": "DELETE FROM calls RETURNING *"}, "must be one SELECT"),
        ({"query": "SELECT 1 AS time FROM nowhere"}, "nowhere"),
        ({"columns": {"cost_usd": "price"}}, "there is no column 'price'"),
        ({"query": "SELECT time, variant FROM calls WHERE 1 = 0"}, "`feature` is missing"),
        ({"columns": {"user_id": "$row"}}, "have no numbers"),
    ],
)
def test_a_mistake_is_named_and_changes_neither_side(calls, options, message):
    calls.add(1)
    calls.sync()
    calls.source(**options)
    assert message in calls.try_sync().failure
    assert calls.hours() == [1]
    calls.source()
    assert len(fetched(calls, None)) == 1


def test_a_function_cannot_write_and_an_error_quotes_no_row(tmp_path, postgres_url):
    calls = Calls(tmp_path, postgres_url)
    calls.add(1)
    calls.run("CREATE SEQUENCE counter")
    calls.source(query="SELECT *, nextval('counter') AS request_id FROM calls")
    assert "ReadOnlySqlTransaction" in calls.try_sync().failure
    calls.source(query="SELECT *, user_id::int AS attempt FROM calls")
    assert "InvalidTextRepresentation" in (failure := calls.try_sync().failure) and "u1" not in failure


def test_a_server_that_goes_away_amid_the_rows_fails_the_source_and_stores_none_of_them(tmp_path, postgres_url):
    calls = Calls(tmp_path, postgres_url)
    calls.add(1)
    calls.sync()
    stops = "CASE WHEN n = 60000 THEN pg_terminate_backend(pg_backend_pid())::text END AS node"
    calls.source(query=f"SELECT time, feature, variant, {stops} FROM calls, generate_series(1, 90000) AS n")
    assert "stopped with" in calls.try_sync().failure
    assert calls.hours() == [1]


def test_a_reading_that_is_given_up_midway_ends_quietly(tmp_path, postgres_url, caplog):
    calls = Calls(tmp_path, postgres_url)
    calls.add(1)
    calls.source(query="SELECT calls.* FROM calls, generate_series(1, 1000000)")
    with open_database(calls.project, Mapping(TABLES["requests"], calls.project.sources["requests"][0])) as database:
        assert 0 < next(database.chunks()).rows_read < 1_000_000
    assert not caplog.records


def test_text_arrives_whole_whatever_the_connections_encoding(tmp_path, postgres_url):
    calls = Calls(tmp_path, f"{postgres_url}?client_encoding=latin1")
    calls.add(1)
    calls.source(query="SELECT time, feature, 'é' || chr(8364) AS variant FROM calls")
    calls.sync()
    assert calls.rows("variant")["variant"].to_list() == ["é€"]


def test_a_missing_sqlite_file_is_not_created(tmp_path):
    logs = Logs(tmp_path, {"database": "sqlite:///none.db", "table": "calls"})
    assert "There is no SQLite file" in logs.try_sync().failure
    assert not (tmp_path / "none.db").exists()


def test_a_missing_driver_gives_the_install_command(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    logs = Logs(tmp_path, {"database": "postgres://127.0.0.1:0/app", "table": "calls"})
    assert 'pip install "psycopg[binary]"' in logs.try_sync().failure


def test_from_a_table_to_the_published_figures_and_check_samples_it(calls, capsys):
    calls.add(10, 20, 60)
    assert monitoring(calls.project, "chat")["a"]["latency_ms"] == 30
    assert main(["check", "-c", str(calls.folder / "readout.yaml")]) == 0
    assert "database table calls: 3 rows, none set aside" in capsys.readouterr().out


def test_a_password_reaches_no_output_store_or_page(tmp_path, postgres_url, capfd):
    calls = Calls(tmp_path, postgres_url.replace("postgresql://", "postgres://"))
    calls.add(1)
    config = ["-c", str(tmp_path / "readout.yaml")]
    assert main(["run", *config]) == 0
    wrong = sa.make_url(postgres_url).set(password=f"{POSTGRES_PASSWORD}-2").render_as_string(hide_password=False)
    for url in (wrong, postgres_url.replace("@", "@oops@"), postgres_url + "_gone", postgres_url.replace("://", ":/")):
        calls.source(database=url)
        assert main(["check", *config]) == 2
    calls.source(database=wrong)
    assert main(["run", *config]) == 2
    said = "".join(capfd.readouterr())
    assert "password authentication failed" in said
    assert POSTGRES_PASSWORD not in said + stored_text(calls.project)
