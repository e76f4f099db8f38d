import pytest

from pipeline.store.dtypes import schema_of
from pipeline.store.layout import KEYED_TABLES
from pipeline.store.store import Store
from pipeline.tables import TABLES
from tests.support.projects import synced_store, write_project


@pytest.mark.parametrize("table", sorted(TABLES.keys() - set(KEYED_TABLES)))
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


def test_a_run_id_means_something_only_within_its_experiment(tmp_path):
    def run(day, experiment, cost):
        return {"run_id": "1", "time": f"2026-03-0{day}", "experiment": experiment, "cost_usd": cost}

    rows = [run(1, "", 1), run(1, "first", 2), run(2, "second", 3), run(3, "second", 4)]
    store = synced_store(write_project(tmp_path, {"sources": {"runs": "a.csv"}}, {"a.csv": rows}))
    assert store.read("runs", ["experiment", "cost_usd"]).rows() == [("first", 2), ("second", 4)]
    assert store.status("runs").repeats.differing == 2


def test_the_later_run_of_a_trial_counts_however_the_files_are_named(tmp_path):
    trial = {"evaluation": "e", "variant": "a", "task_id": "t", "attempt": 1}
    files = {"rerun.csv": [trial | {"time": "2026-03-20", "score": 0}], "results.csv": [trial | {"time": "2026-03-01"}]}
    store = synced_store(write_project(tmp_path, {"sources": {"trials": "*.csv"}}, files))
    assert store.read("trials")["score"].to_list() == [0]


def test_row_numbers_belong_to_their_file_and_equal_trials_are_attempts(tmp_path):
    trial = {"time": "2026-03-01", "evaluation": "e", "variant": "a", "task_id": "t", "score": 1}
    sources = {"runs": {"path": "?.csv", "columns": {"run_id": "$row"}}, "trials": "trials.csv"}
    files = {f"{name}.csv": [{"time": "2026-03-01", "model": name}] * 2 for name in "ab"} | {"trials.csv": [trial] * 3}
    store = synced_store(write_project(tmp_path, {"sources": sources}, files))
    assert (len(store.read("runs")), len(store.read("trials"))) == (4, 3)
