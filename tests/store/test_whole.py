import pytest

from pipeline.store.dtypes import schema_of
from pipeline.store.store import Store
from pipeline.tables import TABLES
from tests.support.projects import synced_store, write_project


@pytest.mark.parametrize("table", sorted(TABLES.keys() - {"requests", "events"}))
def test_a_table_without_a_source_is_empty_and_has_its_columns(tmp_path, table):
    rows = Store.open(write_project(tmp_path)).read(table)
    assert (len(rows), rows.schema) == (0, schema_of(TABLES[table]))


def test_of_rows_that_share_a_key_the_last_wins_even_from_another_day(tmp_path):
    def run(run_id, day, cost):
        return {"run_id": run_id, "time": f"2026-03-0{day}", "cost_usd": cost}

    files = {"b.csv": [run("007", 3, 2), run("7", 1, 3), run("007", 1, 4)], "a.jsonl": [run("007", 5, 1)]}
    store = synced_store(write_project(tmp_path, {"sources": {"runs": ["b.csv", "a.jsonl"]}}, files))
    assert store.read("runs", ["run_id", "cost_usd"]).rows() == [("7", 3), ("007", 4)]


def test_rows_without_an_id_are_never_merged(tmp_path):
    event = {"card_id": "1", "time": "2026-03-01", "kind": "fix_requested"}
    rows = [event, event, event | {"event_id": "e"}, event | {"event_id": "e"}]
    store = synced_store(write_project(tmp_path, {"sources": {"card_events": {"rows": rows}}}))
    assert store.read("card_events")["event_id"].to_list() == [None, None, "e"]
