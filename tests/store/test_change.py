import errno
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from itertools import count

import pytest

from pipeline.ingest.sync import sync_table
from pipeline.store import change
from pipeline.store.blobs import Conflict
from pipeline.store.change import Change
from pipeline.store.records import FileRecord
from pipeline.tables import TABLES
from tests.store.kills import Killed, fail_from
from tests.support.logs import ALWAYS, Logs, requests


@pytest.mark.slow
@pytest.mark.parametrize("failure", [Killed(), OSError(errno.ENOSPC, "No space left on device")])
def test_a_failure_at_any_step_leaves_the_old_rows_or_the_new_and_the_next_run_tidies_up(
    tmp_path, monkeypatch, failure
):
    monkeypatch.setattr(change, "GRACE", timedelta(0))
    for step in count():
        logs = Logs(tmp_path / str(step))
        logs.write("a.jsonl", requests(1))
        logs.write("b.jsonl", requests(2, 3))
        logs.sync()
        logs.path("a.jsonl").unlink()
        logs.write("b.jsonl", requests(2, 4))
        with monkeypatch.context() as patch:
            fail_from(patch, step, failure)
            try:
                logs.sync()
                break
            except type(failure):
                pass
        assert logs.hours() in ([1, 2, 3], [1, 2, 4])
        logs.append("b.jsonl", requests(5))
        logs.sync()
        assert logs.hours() == [1, 2, 4, 5]
        assert set(logs.store.blobs.list("requests/")) == logs.parts()
    assert step > 10


def test_a_reader_that_began_before_a_run_can_finish_and_its_parts_go_later(tmp_path, monkeypatch):
    logs = Logs(tmp_path)
    logs.write("a.jsonl", requests(1, 2))
    logs.sync()
    window = logs.store.timeline("requests").between(*ALWAYS)
    logs.write("a.jsonl", requests(1, 3))
    logs.sync()
    assert sorted(window.read()["latency_ms"]) == [1, 2]
    monkeypatch.setattr(change, "GRACE", timedelta(0))
    logs.sync()
    assert set(logs.store.blobs.list("requests/")) == logs.parts()


def test_sweeping_spares_files_that_are_not_ours_and_parts_of_a_change_under_way(tmp_path):
    logs = Logs(tmp_path)
    others = ["requests/day=2026-03-01/mine.parquet", "requests/day=2026-03-01/r2-0123456789abcdef.parquet"]
    store = logs.store
    for key in others:
        store.blobs.put(key, b"")
    logs.write("a.jsonl", requests(1))
    logs.sync()
    assert set(store.blobs.list("requests/")) == {*others, *logs.parts()}


def test_of_two_changes_from_one_revision_the_second_is_refused(placed_logs):
    store = placed_logs.store
    for name in ("first", "later"):
        with Change(store, TABLES["cards"]) as winner, Change(store, TABLES["cards"]) as loser:
            for each in (winner, loser):
                file = FileRecord(each.new_file_id(), name if each is winner else "lost")
                each.files[file.id] = file
            winner.commit()
            with pytest.raises(Conflict):
                loser.commit()
    assert sorted(file.name for file in store.contents("cards").files.values()) == ["first", "later"]


def test_runs_at_the_same_time_store_each_row_once(placed_logs):
    logs = placed_logs
    logs.write("a.jsonl", b"")
    for hour in range(2):
        logs.append("a.jsonl", requests(hour, hour + 24))
        with ThreadPoolExecutor(3) as pool:
            statuses = pool.map(lambda _: sync_table(logs.project, logs.store, "requests"), range(3))
            assert {(status.failure, status.rows_stored) for status in statuses} == {(None, 2 * hour + 2)}
    assert logs.hours() == [0, 1, 24, 25]
