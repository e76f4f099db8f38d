import os
import subprocess
import sys
from datetime import UTC, date, datetime, timedelta

import polars as pl
import pytest
import xxhash

from pipeline.ingest.sync import sync_table
from pipeline.ingest.tracking import content, files, reading
from pipeline.ingest.unpack import open_unpacked
from pipeline.ingest.values import times
from pipeline.store.store import Store
from tests.support.logs import START, request, requests
from tests.support.projects import encode_rows, synced_store, write_files, write_project


def test_late_rows_land_on_their_own_day(logs):
    logs.write("a.jsonl", requests(1, 50))
    logs.sync()
    logs.write("b.jsonl", requests(25))
    status = logs.sync()
    assert logs.store.timeline("requests").days == [date(2026, 3, 1), date(2026, 3, 2), date(2026, 3, 3)]
    assert (status.files, status.rows_stored, status.intake.files_read, status.intake.rows_read) == (2, 3, 1, 1)
    assert status.newest == datetime(2026, 3, 3, 2, tzinfo=UTC)


def test_a_run_with_nothing_new_opens_no_source_and_writes_nothing(logs, monkeypatch):
    logs.write("a.jsonl", requests(1))
    logs.sync()
    before = logs.store.blobs.etags()
    monkeypatch.delattr(reading.FileReader, "read_all")
    assert logs.sync().intake.files_read == 0
    assert logs.store.blobs.etags() == before


@pytest.mark.slow
def test_a_run_on_local_files_loads_no_library_for_buckets_or_migrations(logs):
    logs.write("a.jsonl", requests(1))
    logs.sync()
    script = """
import sys, pathlib
from pipeline.config.load import load_project
from pipeline.ingest.sync import sync_table
from pipeline.store.store import Store
project = load_project(pathlib.Path("readout.yaml"))
assert sync_table(project, Store.open(project), "requests").rows_stored == 1
print(*{"pandas", "boto3", "alembic"}.intersection(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script], cwd=logs.folder, text=True).strip() == ""


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl", "a.json", "a.parquet", "a.csv.gz"])
def test_an_edited_file_replaces_its_rows(logs, name):
    logs.write(name, requests(1, 2, 30))
    logs.write("b.jsonl", requests(3))
    logs.sync()
    logs.write(name, requests(1, 4, 30))
    assert logs.sync().intake.replaced == [f"logs/{name}"]
    assert logs.hours() == [1, 3, 4, 30]


def test_an_edit_that_keeps_the_size_and_the_modification_time_is_seen(logs):
    logs.write("a.csv", requests(1, 2))
    logs.sync()
    before = logs.path("a.csv").stat()
    logs.write("a.csv", requests(1, 3))
    os.utime(logs.path("a.csv"), ns=(before.st_atime_ns, before.st_mtime_ns))
    logs.sync()
    assert logs.hours() == [1, 3]


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl"])
def test_only_the_new_lines_of_a_grown_log_are_read(logs, name):
    logs.write(name, requests(1, 2))
    logs.sync()
    logs.append(name, requests(3))
    assert logs.sync().intake.rows_read == 1
    assert logs.hours() == [1, 2, 3]


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl"])
@pytest.mark.parametrize(
    ("encoding", "line_end", "last_line_end"),
    [
        ("utf-8-sig", "\r\n", "\r\n"),
        ("utf-8", "\r\n", ""),
        ("utf-8", "\n\n", "\n"),
        ("utf-8", "\r", "\r"),
        ("utf-16", "\r\n", "\r\n"),
    ],
)
def test_a_log_is_known_again_after_growing_and_moving_however_it_was_saved(
    logs, name, encoding, line_end, last_line_end
):
    logs.configure({"path": "logs/*", "encoding": "utf-16"} if encoding == "utf-16" else "logs/*")
    for rotation, hours in enumerate([[1], [1, 2], [1, 2, 3]]):
        lines = encode_rows(name, requests(*hours)).decode().splitlines()
        logs.write(f"{name}.{rotation}", (line_end.join(lines) + last_line_end).encode(encoding))
        logs.path(f"{name}.{rotation - 1}").unlink(missing_ok=True)
        assert logs.sync().vanished == []
        assert logs.hours() == hours


def test_a_log_that_was_edited_in_the_middle_and_grew_is_read_whole(logs):
    logs.write("a.jsonl", requests(1, 2, 3, 4, 5))
    logs.sync()
    logs.write("a.jsonl", requests(1, 2, 9, 4, 5, 6))
    logs.sync()
    assert logs.hours() == [1, 2, 4, 5, 6, 9]


@pytest.mark.parametrize("lines", [3, 30_000])
def test_a_half_written_line_waits_for_the_next_run(logs, lines):
    line = encode_rows("a.jsonl", requests(2))
    logs.write("a.jsonl", encode_rows("a.jsonl", requests(1)) * lines + line[:30])
    status = logs.sync()
    assert (status.rows_stored, status.rows_set_aside, status.waiting) == (lines, 0, ["logs/a.jsonl"])
    logs.append("a.jsonl", line[30:])
    status = logs.sync()
    assert (status.rows_stored, status.intake.rows_read, status.waiting) == (lines + 1, 1, [])


def test_a_last_cell_that_was_cut_short_is_corrected_when_the_log_grows(logs):
    whole = encode_rows("a.csv", requests(1, 123))
    logs.write("a.csv", whole[:-2])
    logs.sync()
    logs.append("a.csv", whole[-2:])
    logs.sync()
    assert logs.hours() == [1, 123]


def test_a_renamed_or_compressed_file_is_not_read_again(logs):
    logs.write("a.jsonl", requests(1, 2))
    logs.sync()
    parts = logs.parts()
    logs.move("a.jsonl", "b.jsonl")
    logs.sync()
    logs.path("b.jsonl").unlink()
    logs.write("c.jsonl.gz", requests(1, 2))
    assert logs.sync().vanished == []
    assert logs.parts() == parts


def test_a_rename_changes_which_file_wins(tmp_path):
    files = {"a.csv": [{"card_id": "1", "column": "todo"}], "b.csv": [{"card_id": "1", "column": "done"}]}
    project = write_project(tmp_path, {"sources": {"cards": "*.csv"}}, files)
    before = synced_store(project).fingerprint("cards")
    (tmp_path / "a.csv").rename(tmp_path / "c.csv")
    store = synced_store(project)
    assert store.read("cards")["column"].to_list() == ["todo"]
    assert store.fingerprint("cards") != before


def test_a_log_that_grew_and_was_rotated_and_compressed_between_runs_loses_nothing(logs):
    logs.write("app.jsonl", requests(1, 2))
    logs.sync()
    logs.write("app.jsonl.1.gz", requests(1, 2, 3))
    logs.write("app.jsonl", requests(0, 4))
    status = logs.sync()
    assert (logs.hours(), status.intake.rows_read, status.vanished) == ([0, 1, 2, 3, 4], 3, [])


def test_the_oldest_log_keeps_its_rows_when_rotation_overwrites_it(logs):
    logs.write("app.jsonl.1", requests(1, 5))
    logs.write("app.jsonl", requests(2, 6))
    logs.sync()
    logs.move("app.jsonl", "app.jsonl.1")
    assert logs.sync().vanished == ["logs/app.jsonl.1"]
    assert logs.hours() == [1, 2, 5, 6]


@pytest.mark.parametrize("name", ["app.jsonl", "app.csv", "app.parquet"])
def test_a_path_that_holds_only_later_rows_is_a_new_file(logs, name):
    logs.write(name, requests(1, 2))
    logs.sync()
    logs.write(name, requests(3, 4))
    assert logs.sync().intake.vanished == [f"logs/{name}"]
    logs.write(name, requests(3, 5))
    logs.sync()
    assert logs.hours() == [1, 2, 3, 5]


def test_a_new_log_may_begin_with_a_request_that_started_just_before_the_old_one_ended(logs):
    logs.write("app.jsonl", requests(1, 10))
    logs.sync()
    logs.write("app.jsonl", requests(9.99, 11))
    logs.sync()
    assert logs.hours() == [1, 9.99, 10, 11]


def test_an_export_that_repeats_the_last_row_of_the_one_before_carries_on_from_it(logs):
    logs.write("app.jsonl", requests(1, 10))
    logs.sync()
    logs.write("app.jsonl", requests(10, 11))
    logs.sync()
    assert logs.hours() == [1, 10, 11]


@pytest.mark.parametrize("run_in_between", [False, True])
def test_copytruncate_doubles_nothing(logs, run_in_between):
    logs.write("app.jsonl", requests(1, 2))
    logs.sync()
    logs.write("app.jsonl.1", requests(1, 2, 3))
    if run_in_between:
        logs.sync()
    logs.write("app.jsonl", b"")
    logs.sync()
    logs.append("app.jsonl", requests(4))
    assert logs.sync().vanished == []
    assert logs.hours() == [1, 2, 3, 4]


def test_the_padding_that_copytruncate_leaves_is_passed_over_as_the_log_grows(logs):
    logs.write("app.jsonl", requests(1, 2))
    logs.sync()
    logs.write("app.jsonl", bytes(logs.path("app.jsonl").stat().st_size))
    for hour in (3, 4):
        logs.append("app.jsonl", requests(hour))
        logs.sync()
    assert logs.hours() == [1, 2, 3, 4]


@pytest.mark.parametrize("absence", ["emptied", "deleted"])
def test_an_export_that_was_caught_being_rewritten_is_an_edit(logs, absence):
    logs.write("a.csv", requests(1, 2))
    logs.sync()
    logs.write("a.csv", b"") if absence == "emptied" else logs.path("a.csv").unlink()
    logs.sync()
    assert logs.hours() == [1, 2]
    logs.write("a.csv", requests(1, 3))
    assert logs.sync().vanished == []
    assert logs.hours() == [1, 3]


def test_a_file_beside_its_compressed_copy_counts_once_whichever_goes(logs):
    for name in ("a.jsonl", "a.jsonl.gz"):
        logs.write(name, requests(1, 2))
    logs.sync()
    assert logs.hours() == [1, 2]
    logs.append("a.jsonl", requests(3))
    logs.sync()
    assert logs.hours() == [1, 2, 3]
    logs.write("a.jsonl.gz", requests(1, 2, 3))
    logs.path("a.jsonl").unlink()
    assert logs.sync().vanished == []
    assert logs.hours() == [1, 2, 3]


def test_a_log_that_is_being_compressed_does_not_fail_its_source(logs):
    logs.write("a.jsonl", requests(*range(200)))
    logs.write("a.jsonl.gz", encode_rows("a.jsonl.gz", requests(*range(200)))[:-100])
    assert logs.sync().rows_stored == 200


def test_a_compressed_file_with_other_rows_than_its_namesake_counts(logs):
    logs.write("a.jsonl", requests(3))
    logs.write("a.jsonl.gz", requests(1, 2))
    logs.sync()
    assert logs.hours() == [1, 2, 3]


def test_a_vanished_file_keeps_its_rows_until_a_rebuild(logs):
    logs.write("a.jsonl", requests(1))
    logs.write("b.jsonl", requests(2))
    logs.sync()
    logs.path("a.jsonl").unlink()
    assert logs.sync().intake.vanished == ["logs/a.jsonl"]
    status = logs.sync()
    assert (status.vanished, status.intake.vanished, logs.hours()) == (["logs/a.jsonl"], [], [1, 2])
    assert logs.sync(rebuild=True).vanished == []
    assert logs.hours() == [2]


def test_a_vanished_file_that_comes_back_under_any_name_counts_once(logs):
    logs.write("a.jsonl", requests(1))
    logs.sync()
    logs.path("a.jsonl").unlink()
    logs.sync()
    logs.write("restored.jsonl", requests(1, 2))
    assert logs.sync().vanished == []
    assert logs.hours() == [1, 2]


def test_a_backfill_reads_the_files_of_its_days_again_and_mends_their_parts(logs):
    logs.write("a.jsonl", requests(1))
    logs.write("b.jsonl", requests(25))
    logs.sync()
    first, second = sorted(logs.parts())
    logs.store.blobs.delete([second])
    assert logs.sync(days=(date(2026, 3, 2), date(2026, 3, 2))).intake.files_read == 1
    assert logs.hours() == [1, 25]
    assert first in logs.parts()


def test_rows_set_aside_are_counted_with_their_file_line_and_reason(logs):
    logs.write("a.csv", [*requests(*range(99)), request(1, time="soon")])
    logs.sync()
    status = logs.store.status("requests")
    assert (status.rows_read, status.rows_stored, status.rows_set_aside) == (100, 99, 1)
    [(file, line, reason)] = status.set_aside
    assert (file, line) == ("logs/a.csv", 101)
    assert "time" in reason


def test_the_limit_on_rows_set_aside_is_on_the_whole_of_a_grown_log(logs):
    logs.write("a.jsonl", requests(*range(150)))
    logs.sync()
    logs.append("a.jsonl", b"broken\n")
    assert logs.sync().rows_set_aside == 1
    logs.append("a.jsonl", b"broken\n")
    assert "2 of 152 rows" in logs.try_sync().failure


@pytest.mark.parametrize("rebuild", [False, True])
def test_a_failed_source_leaves_the_store_as_it_was_until_it_is_fixed(logs, rebuild):
    logs.write("a.csv", requests(1))
    logs.sync()
    fingerprint, parts = logs.store.fingerprint("requests"), logs.parts()
    logs.write("a.csv", requests(1, 2))
    logs.write("b.csv", "time,variant\n2026-03-01,a\n")
    assert "feature" in logs.try_sync(rebuild=rebuild).failure
    assert "feature" in logs.store.status("requests").failure
    assert (logs.store.fingerprint("requests"), set(logs.store.blobs.list("requests/"))) == (fingerprint, parts)
    logs.path("b.csv").unlink()
    logs.sync()
    assert (logs.hours(), logs.store.status("requests").failure) == ([1, 2], None)


@pytest.mark.parametrize("event", ["grows", "rotates"])
def test_a_log_may_change_between_being_recognised_and_being_read(logs, monkeypatch, event):
    logs.write("app.jsonl", requests(1, 2))
    logs.sync()
    logs.append("app.jsonl", requests(3))

    def scan_then_change(*arguments, **options):
        monkeypatch.undo()
        scanned = content.FileScan(*arguments, **options)
        if event == "grows":
            logs.append("app.jsonl", requests(4, 5, 6))
        else:
            logs.move("app.jsonl", "app.jsonl.1")
            logs.write("app.jsonl", requests(4, 5, 6))
        return scanned

    monkeypatch.setattr(reading, "FileScan", scan_then_change)
    logs.sync()
    logs.sync()
    assert logs.hours() == [1, 2, 3, 4, 5, 6]


def test_a_large_parquet_file_is_known_by_its_footer_but_an_edit_that_keeps_the_footer_is_seen(logs, monkeypatch):
    def write(name, hours):
        frame = pl.DataFrame(requests(1, 1, 1, 1)).with_columns(latency_ms=pl.Series(hours, dtype=pl.Float64))
        frame.write_parquet(logs.path(name), compression="uncompressed")

    monkeypatch.setattr(content, "_LARGE_PARQUET", 0)
    logs.path("").mkdir()
    write("a.parquet", [1, 2, 3, 9])
    logs.sync()
    logs.move("a.parquet", "b.parquet")
    assert logs.sync().intake.files_read == 0
    write("b.parquet", [1, 2, 4, 9])
    logs.move("b.parquet", "c.parquet")
    logs.sync()
    assert logs.hours() == [1, 2, 4, 9]


def test_a_large_parquet_file_that_is_copied_and_later_deleted_counts_once(logs, monkeypatch):
    monkeypatch.setattr(content, "_LARGE_PARQUET", 0)
    for name in ("a.parquet", "b.parquet"):
        logs.write(name, requests(1))
        logs.sync()
    logs.path("a.parquet").unlink()
    assert logs.sync().vanished == []
    assert logs.hours() == [1]


def test_a_row_that_is_too_far_ahead_is_taken_in_when_its_time_comes(logs, monkeypatch):
    soon = datetime.now(UTC) + timedelta(days=30)

    class Later(datetime):
        @classmethod
        def now(cls, zone):
            return soon

    logs.write("a.csv", [*requests(*range(200)), request(999, time=soon.isoformat())])
    assert logs.sync().rows_set_aside == 1
    assert logs.sync().intake.files_read == 0
    for module in (files, times):
        monkeypatch.setattr(module, "datetime", Later)
    assert (logs.sync().rows_set_aside, logs.hours()[-1], len(logs.hours())) == (0, 999, 201)


@pytest.mark.parametrize(("hours_ahead", "is_fresh"), [(2, True), (24, False)])
def test_a_row_from_tomorrow_does_not_make_a_source_fresh_but_a_wrong_time_zone_does(logs, hours_ahead, is_fresh):
    now = datetime.now(UTC)
    logs.write("a.csv", [request(1), request(2, time=(now + timedelta(hours=hours_ahead)).isoformat())])
    newest = logs.sync().newest
    assert now <= newest <= datetime.now(UTC) if is_fresh else newest == START + timedelta(hours=1)


def test_progress_counts_the_files_to_be_read(logs):
    logs.write("a.csv", requests(1))
    logs.sync()
    write_files(logs.folder / "logs", {"b.csv": requests(2), "c.csv": requests(3)})
    seen = []
    sync_table(logs.project, Store.open(logs.project), "requests", progress=lambda *counts: seen.append(counts))
    assert (seen[0], seen[-1]) == ((0, 2), (2, 2))


@pytest.mark.parametrize("name", ["a.jsonl", "a.jsonl.gz", "a.csv", "a.json", "a.parquet"])
def test_a_digest_that_is_taken_while_reading_is_that_of_the_file(logs, monkeypatch, name):
    monkeypatch.setattr(content, "_CHUNK", 300)
    logs.write(name, requests(*range(20)))
    logs.sync()
    (record,) = logs.store.contents("requests").files.values()
    with open_unpacked(logs.path(name)) as stream:
        assert record.digest == xxhash.xxh3_128_hexdigest(stream.read())
    logs.move(name, f"b{name}")
    assert logs.sync().intake.files_read == 0


@pytest.mark.parametrize("name", ["a.jsonl", "a.json"])
def test_a_new_file_that_is_edited_as_soon_as_it_was_read_is_read_again(logs, monkeypatch, name):
    monkeypatch.setattr(content, "_CHUNK", 300)
    logs.write(name, requests(*range(20)))
    described = reading._described

    def edit_then_describe(*arguments):
        monkeypatch.setattr(reading, "_described", described)
        logs.write(name, [*requests(*range(19)), request(19, latency_ms=1000)])
        return described(*arguments)

    monkeypatch.setattr(reading, "_described", edit_then_describe)
    logs.sync()
    logs.sync()
    assert logs.hours() == [*range(19), 1000]
