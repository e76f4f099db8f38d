"""What the store does when the project, rather than a file, changes."""

import shutil
from datetime import UTC, date, datetime

import pytest

from pipeline.ingest.tracking import content
from pipeline.store.blobs import open_blobs
from pipeline.version import STAGE_VERSIONS
from tests.support.logs import Logs, request, requests
from tests.support.projects import encode_rows, synced_store, write_project


def test_a_new_mapping_applies_to_the_files_that_are_there(logs):
    logs.write("a.jsonl", requests(1, arm="x"))
    logs.write("b.jsonl", requests(2, arm="y"))
    logs.sync()
    logs.path("a.jsonl").unlink()
    logs.move("b.jsonl", "c.jsonl")
    logs.configure({"path": "logs/*", "columns": {"variant": "arm"}})
    logs.sync()
    assert logs.rows("variant")["variant"].to_list() == ["a", "y"]


def test_a_new_time_zone_moves_times_that_carry_none(logs):
    logs.write("a.csv", [request(1, time="2026-03-01 23:00")])
    logs.sync()
    logs.configure("logs/*", timezone="America/New_York")
    assert logs.sync().newest == datetime(2026, 3, 2, 4, tzinfo=UTC)
    assert logs.store.timeline("requests").days == [date(2026, 3, 1)]


def test_new_reader_code_reads_everything_again(logs, monkeypatch):
    logs.write("a.csv", requests(1))
    logs.sync()
    monkeypatch.setitem(STAGE_VERSIONS, "ingest", -1)
    assert logs.sync().intake.files_read == 1
    assert logs.hours() == [1]


def test_one_file_counts_once_for_each_way_of_reading_it(logs):
    logs.write("a.jsonl", requests(1, arm="x"))
    other = {"path": "logs/a.jsonl", "columns": {"variant": "arm"}}
    logs.configure(["logs/*", "./logs/a.jsonl", other])
    logs.sync()
    logs.append("a.jsonl", requests(2, arm="y"))
    logs.sync()
    assert logs.rows("variant")["variant"].to_list() == ["a", "a", "x", "y"]
    logs.configure(other)
    logs.sync()
    assert logs.rows("variant")["variant"].to_list() == ["x", "y"]


@pytest.mark.parametrize(("source", "left"), [("logs/c.jsonl", [1, 3]), (None, [1])])
def test_files_taken_out_of_the_project_lose_their_rows_unless_they_cannot_be_read_again(logs, source, left):
    for hour, name in enumerate("abc", 1):
        logs.write(f"{name}.jsonl", requests(hour))
    logs.sync()
    logs.path("a.jsonl").unlink()
    logs.configure(source)
    status = logs.sync()
    assert (status.vanished, logs.hours()) == (["logs/a.jsonl"], left)
    assert status.intake.dropped == ["logs/b.jsonl", "logs/c.jsonl"][: 3 - len(left)]
    logs.configure("logs/*")
    logs.sync()
    assert logs.hours() == [1, 2, 3]


def test_a_mistyped_path_fails_and_keeps_the_rows(logs):
    logs.write("a.jsonl", requests(1))
    logs.sync()
    logs.configure("logs/*.josnl")
    assert "No file matches logs/*.josnl" in logs.try_sync().failure
    assert logs.hours() == [1]


def test_one_pattern_of_several_may_match_nothing_yet(logs):
    logs.write("a.jsonl", requests(1))
    logs.configure(["logs/*.jsonl", "logs/*.gz"])
    assert logs.sync().intake.unmatched == ["logs/*.gz"]
    logs.configure(["logs/*.jsonl", "lgos/*.gz"])
    assert "No file matches lgos/*.gz" in logs.try_sync().failure


def test_inline_rows_follow_the_project_file_and_override_files(tmp_path):
    def columns(*inline):
        sources = {"cards": [*({"rows": [{"card_id": 1, "column": column}]} for column in inline), "z.csv"]}
        project = write_project(tmp_path, {"sources": sources}, {"z.csv": [{"card_id": 1, "column": "todo"}]})
        return synced_store(project).read("cards")["column"].to_list()

    assert [columns("doing"), columns("doing", "done"), columns("done", "doing"), columns()] == [
        ["doing"],
        ["done"],
        ["doing"],
        ["todo"],
    ]


@pytest.mark.slow
def test_sources_in_a_bucket_are_followed_as_files_are(tmp_path, s3_bucket):
    bucket, logs = open_blobs(s3_bucket), Logs(tmp_path, f"{s3_bucket}/logs/*")
    bucket.put("logs/app.jsonl", encode_rows("a.jsonl", requests(1, 2)))
    bucket.put("logs/old.parquet", encode_rows("a.parquet", requests(0)))
    logs.sync()
    assert logs.sync().intake.files_read == 0
    bucket.put("logs/app.jsonl.1.gz", encode_rows("a.jsonl.gz", requests(1, 2, 3)))
    bucket.put("logs/app.jsonl", encode_rows("a.jsonl", requests(4)))
    bucket.delete(["logs/old.parquet"])
    status = logs.sync()
    assert (logs.hours(), status.intake.rows_read) == ([0, 1, 2, 3, 4], 2)
    assert status.vanished == [f"{s3_bucket}/logs/old.parquet"]


@pytest.mark.slow
def test_a_bucket_that_is_missing_or_unreachable_fails_only_its_source(tmp_path, s3_bucket, monkeypatch):
    logs = Logs(tmp_path, f"{s3_bucket}-typo/*.csv")
    assert ("does not exist" in (status := logs.try_sync()).failure, status.transient) == (True, False)
    monkeypatch.setenv("AWS_ENDPOINT_URL", "http://127.0.0.1:0")
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
    assert ("could not be reached" in (status := logs.try_sync()).failure, status.transient) == (True, True)


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("wide", ["logs/*.csv", "logs"])
def test_settings_for_one_file_of_a_pattern_do_not_double_its_rows(logs, wide, order):
    logs.write("new.csv", requests(5))
    logs.write("old.csv", requests(2))
    logs.sync()
    logs.configure([wide, {"path": "logs/old.csv", "scale": {"latency_ms": 1000}}][::order])
    assert logs.sync().vanished == []
    assert logs.hours() == [5, 2000]


def test_one_path_may_give_a_request_for_each_of_its_columns(logs):
    logs.write("wide.csv", requests(1, plan_ms=7, answer_ms=7))
    logs.configure([{"path": "logs/*", "columns": {"latency_ms": column}} for column in ("plan_ms", "answer_ms")])
    logs.sync()
    assert logs.hours() == [7, 7]


def test_a_project_that_is_copied_elsewhere_with_its_store_doubles_and_loses_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(content, "_LARGE_PARQUET", 0)
    here = Logs(tmp_path / "here")
    for hour, name in enumerate(["a.csv", "b.jsonl.gz", "c.parquet", "gone.csv"]):
        here.write(name, requests(hour))
    here.sync()
    here.path("gone.csv").unlink()
    shutil.copytree(here.folder, tmp_path / "there", copy_function=shutil.copy)
    shutil.rmtree(here.folder)
    there = Logs(tmp_path / "there")
    there.append("a.csv", requests(4))
    assert there.sync().vanished == ["logs/gone.csv"]
    assert there.hours() == [0, 1, 2, 3, 4]
