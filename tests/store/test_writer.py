import pyarrow as pa

from pipeline.store import writer
from pipeline.store.blobs import Folder
from pipeline.store.catalog.catalog import Catalog
from tests.support.logs import requests


def test_many_small_files_share_a_part_for_each_day(logs):
    for hour in range(30):
        logs.write(f"{hour}.csv", requests(hour))
    logs.sync()
    assert sorted(key.split("/")[1] for key in logs.parts()) == ["day=2026-03-01", "day=2026-03-02"]


def test_a_growing_log_does_not_leave_a_part_for_each_run(logs):
    logs.write("a.jsonl", b"")
    for hour in range(10):
        logs.append("a.jsonl", requests(hour))
        logs.sync()
        assert len(logs.parts()) <= writer.MOST_SMALL_PARTS
    assert logs.hours() == list(range(10))


def test_a_part_is_sorted_by_user_and_holds_no_empty_column_and_no_id_but_the_users(logs):
    logs.write("a.jsonl", requests(*range(20), request_id="r", prompt="private"))
    logs.sync()
    [key] = logs.parts()
    part = pa.ipc.open_file(logs.store.blobs.get(key)).read_all()
    assert part["user_key"].to_pylist() == sorted(part["user_key"].to_pylist())
    expected = "time feature variant attempt latency_ms request_key user_key user_id file line"
    assert set(part.column_names) == set(expected.split())


def test_every_part_would_survive_a_power_cut_before_the_catalog_lists_it(logs, monkeypatch):
    durable, at_commit, commit = set(), [], Catalog.commit
    monkeypatch.setattr(Folder, "persist", lambda _, key: durable.add(key))
    monkeypatch.setattr(Catalog, "commit", lambda *arguments: at_commit.extend(durable) or commit(*arguments))
    logs.write("a.jsonl", requests(1, 25))
    logs.sync()
    assert set(at_commit) == logs.parts()
