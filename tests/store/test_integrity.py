import os
from datetime import date

import pytest

from pipeline.store import parts
from pipeline.store.parts import DamagedPartError
from tests.ingest.database.tables import Calls
from tests.support.logs import requests
from tests.support.projects import synced_store, write_project


def flip_a_bit(store, key):
    data = bytearray(store.blobs.get(key))
    data[len(data) // 2] ^= 0x10
    store.blobs.put(key, data)


def test_a_damaged_part_is_read_again_from_its_source(placed_logs):
    logs = placed_logs
    logs.write("a.jsonl", requests(1, 25))
    logs.write("b.jsonl", requests(2))
    logs.sync()
    flip_a_bit(logs.store, min(logs.parts()))
    assert logs.sync().intake.repaired == [date(2026, 3, 1)]
    assert logs.hours() == [1, 2, 25]


def test_damage_that_left_no_trace_is_met_by_a_reader_and_repaired_by_the_next_run(logs):
    logs.write("a.jsonl", requests(1))
    logs.sync()
    path = logs.store.blobs.path(min(logs.parts()))
    before = path.stat()
    path.write_bytes(path.read_bytes().replace(b"chat", b"chit"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    parts._remembered_checksum.cache_clear()  # as in another process
    with pytest.raises(DamagedPartError):
        logs.hours()
    assert logs.sync().intake.repaired
    assert logs.rows("feature")["feature"].to_list() == ["chat"]


def test_a_damaged_part_whose_source_is_gone_fails_its_table_until_it_is_restored(logs):
    logs.write("a.jsonl", requests(1))
    logs.write("b.jsonl", requests(2))
    logs.sync()
    [key] = logs.parts()
    backup = logs.store.blobs.get(key)
    logs.path("a.jsonl").unlink()
    flip_a_bit(logs.store, key)
    assert f"{key}, with requests of 2026-03-01, is missing or damaged" in logs.try_sync().failure
    logs.store.blobs.put(key, backup)
    logs.sync()
    assert logs.hours() == [1, 2]


def test_parts_from_a_database_and_from_inline_rows_are_repaired_too(tmp_path):
    calls = Calls(tmp_path, "sqlite:///app.db")
    calls.add(1, 300)
    calls.sync()
    flip_a_bit(calls.store, min(calls.parts()))
    calls.sync()
    assert calls.hours() == [1, 300]
    project = write_project(tmp_path / "board", {"sources": {"cards": {"rows": [{"card_id": 1, "column": "done"}]}}})
    store = synced_store(project)
    flip_a_bit(store, min(store.contents("cards").parts))
    assert synced_store(project).read("cards")["column"].to_list() == ["done"]
