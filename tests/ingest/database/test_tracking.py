import random
from datetime import date

from pipeline.ingest import limits
from pipeline.ingest.database import relation
from pipeline.ingest.sync import sync_table
from pipeline.store.removal import of_gone_files
from tests.ingest.database.tables import Calls
from tests.support.logs import ALWAYS
from tests.support.projects import write_project

DAY = 24
MARCH = date(2026, 3, 1), date(2026, 3, 31)


def test_late_changed_and_deleted_rows_are_picked_up_in_the_window_and_by_a_backfill(calls):
    calls.add(1, 30, 9 * DAY, 9 * DAY + 1, 10 * DAY)
    calls.sync()
    calls.add(2, 31, 8 * DAY, 40 * DAY)
    calls.remove(f"= {9 * DAY}")
    calls.run(f"UPDATE calls SET variant = 'b' WHERE latency_ms = {10 * DAY}")
    calls.sync()
    assert calls.hours() == [1, 30, 8 * DAY, 9 * DAY + 1, 10 * DAY, 40 * DAY]
    assert calls.rows("variant")["variant"].to_list().count("b") == 1
    calls.sync(days=(date(2026, 3, 2), date(2026, 3, 2)))
    assert calls.hours()[:3] == [1, 30, 31]


def test_a_run_with_nothing_new_changes_nothing_whatever_the_order_of_rows(calls, monkeypatch):
    calls.add(1, 2, 3, 25, 26)
    calls.sync()
    before = calls.store.contents("requests")
    calls.remove("= 2")
    calls.add(2)
    monkeypatch.setattr(relation, "CHUNK_ROWS", 2)
    monkeypatch.setattr(limits, "GATHERED_ROWS", 3)
    assert calls.sync().intake.rows_read == 0
    assert calls.store.contents("requests") == before
    calls.add(27)
    calls.sync()
    assert len(calls.parts() & set(before.parts)) == 1


def test_purged_days_and_the_purged_part_of_a_day_keep_their_rows(calls):
    calls.add(1, 25, 30, 35, 40, 50)
    calls.sync()
    calls.remove("< 30")
    calls.add(33)
    calls.sync(days=MARCH)
    assert calls.hours() == [1, 25, 30, 33, 35, 40, 50]
    calls.remove("< 40")
    calls.sync()
    fingerprint = calls.store.fingerprint("requests")
    calls.sync(days=MARCH)
    assert (calls.hours(), calls.store.fingerprint("requests")) == ([1, 25, 30, 33, 35, 40, 50], fingerprint)
    assert set(calls.store.timeline("requests").between(*ALWAYS).user_ids()["user_id"]) >= {"u25", "u33"}
    calls.remove("> 0")
    assert calls.sync().rows_stored == 7
    assert calls.sync(rebuild=True).rows_stored == 0


def test_a_late_row_of_a_purged_day_replaces_only_itself(calls):
    calls.add(1, 2, 4, 25)
    calls.sync()
    calls.remove("< 24")
    calls.sync()
    calls.add(2, 3)
    calls.sync()
    assert calls.hours() == [1, 2, 3, 4, 25]
    calls.remove("= 3")
    calls.add(1, 4)
    calls.sync()
    assert calls.hours() == [1, 2, 4, 25]


def test_a_day_that_is_deleted_from_the_database_is_kept_until_it_is_forgotten(calls):
    calls.add(1, 25, 49, 73)
    calls.sync()
    calls.remove("= 49")
    assert (calls.sync().account.kept, calls.hours()) == (1, [1, 25, 49, 73])
    for removal in of_gone_files(calls.store, [], MARCH):
        removal.apply(calls.store)
    calls.sync()
    assert calls.hours() == [1, 25, 73]


def test_rows_that_are_restored_to_the_database_do_not_double(calls):
    calls.add(1, 5, 9)
    calls.sync()
    calls.remove("< 5")
    calls.sync()
    calls.add(1)
    calls.sync()
    assert calls.hours() == [1, 5, 9]


def test_an_edited_query_or_time_zone_replaces_the_rows_but_not_the_purged_ones(calls):
    calls.add(1, 47, 100, 300)
    calls.sync()
    calls.remove("= 1")
    calls.source(query="SELECT * FROM calls WHERE latency_ms <> 100")
    calls.sync()
    assert calls.hours() == [1, 47, 300]
    calls.configure({"database": calls.url, "table": "calls"}, timezone="Asia/Tokyo")
    calls.sync()
    assert calls.hours() == [1, 47, 100, 300]
    calls.configure(None)
    calls.sync()
    assert calls.hours() == [1]


def test_two_sources_keep_their_own_days_when_they_swap_places(calls):
    calls.add(1, 2, 300, 301)
    both = [
        {"database": calls.url, "query": f"SELECT * FROM calls WHERE latency_ms IN {n}"} for n in ((1, 300), (2, 301))
    ]
    calls.configure(both)
    calls.sync()
    calls.remove("< 100")
    calls.configure(both[::-1])
    calls.sync()
    assert calls.hours() == [1, 2, 300, 301]


def test_rows_set_aside_stay_counted_and_too_many_fail_the_source(calls):
    calls.add(*range(300))
    calls.run("UPDATE calls SET feature = NULL WHERE latency_ms = 5")
    calls.run("UPDATE calls SET time = NULL WHERE latency_ms = 6")
    assert calls.sync().rows_set_aside == 2
    assert [(row.file, row.reason) for row in calls.sync().set_aside] == [
        ("database table calls/2026-03-01", "`feature` is empty"),
        ("database table calls/undated", "`time` is empty"),
    ]
    calls.run("INSERT INTO calls (feature, variant) VALUES ('chat', 'a')")
    assert calls.sync().rows_set_aside == 3
    calls.run("UPDATE calls SET feature = NULL WHERE latency_ms > 290")
    assert "more than 1%" in calls.try_sync().failure
    assert len(calls.hours()) == 298


def test_a_table_with_no_time_mirrors_the_database(calls):
    calls.add(1, 2)
    source = {"database": calls.url, "table": "calls", "columns": {"card_id": "user_id", "column": "variant"}}
    project = write_project(calls.folder, {"sources": {"cards": source}})

    def cards():
        assert sync_table(project, calls.store, "cards").failure is None
        return calls.store.read("cards", ["card_id", "column"]).rows()

    assert cards() == [("u1", "a"), ("u2", "a")]
    calls.run("UPDATE calls SET variant = 'Done'")
    calls.remove("= 1")
    assert cards() == [("u2", "done")]
    calls.remove("= 2")
    assert cards() == []


def test_under_a_rolling_purge_the_store_holds_every_row_once(tmp_path):
    calls, draw, written, purged_to = (
        Calls(tmp_path, "sqlite:///app.db", timezone="America/New_York"),
        random.Random(3),
        [],
        0,
    )
    for now in range(40, 400, 17):
        new = {draw.randrange(max(now - 40, purged_to), now) for _ in range(6)} - set(written)
        oldest = min((hour for hour in written if hour >= purged_to), default=0)
        if new := [hour for hour in new if hour > oldest]:
            calls.add(*new)
        written += new
        calls.sync(days=draw.choice([None, MARCH]))
        assert calls.hours() == sorted(written)
        purged_to = max(purged_to, now - draw.randrange(10, 60))
        calls.remove(f"< {purged_to}")


def test_an_old_run_is_updated_since_runs_are_read_whole(calls):
    calls.add(1, 30 * DAY)
    columns = {"run_id": "user_id", "status": "variant", "metric.score": "latency_ms", "knob.kind": "feature"}
    project = write_project(
        calls.folder, {"sources": {"runs": {"database": calls.url, "table": "calls", "columns": columns}}}
    )
    sync_table(project, calls.store, "runs")
    assert sync_table(project, calls.store, "runs").intake.rows_read == 0
    calls.run("UPDATE calls SET latency_ms = 5 WHERE user_id = 'u1'")
    assert sync_table(project, calls.store, "runs").intake.rows_read == 1
    assert [metrics[0]["score"] for metrics in calls.store.read("runs")["metrics"]] == [5, 30 * DAY]


def test_a_renamed_segment_is_stored_again(calls):
    calls.add(1)
    for name in ("segment.old", "segment.new"):
        calls.source(columns={name: "variant"})
        calls.sync()
    assert calls.rows("segment.").drop("order").to_dicts() == [{"segment.new": "a"}]


def test_times_in_several_zones_are_not_taken_for_a_purge(tmp_path):
    calls = Calls(tmp_path, "sqlite:///app.db")
    calls.add(5)
    calls.run("INSERT INTO calls VALUES ('2026-03-01T10:00:00+09:00', 'chat', 'a', 'u', 1)")
    calls.sync()
    calls.add(6)
    calls.sync()
    assert calls.hours() == [1, 5, 6]


def test_a_source_that_leaves_the_project_is_reported_and_keeps_only_its_purged_rows(calls):
    calls.add(1, 300)
    calls.sync()
    calls.remove("< 100")
    calls.sync()
    calls.configure(None)
    assert (calls.sync().intake.dropped, calls.hours()) == (["database table calls"], [1])
