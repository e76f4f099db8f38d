"""Every release must open these stores. Each holds two runs, and its sources but one log have since gone."""

import gzip
import json
import tarfile
from pathlib import Path

import polars as pl
import pytest
import xxhash

from pipeline.cli import main
from pipeline.config.load import load_project
from pipeline.ingest.sync import sync_table
from pipeline.store.marker import FORMAT
from pipeline.store.store import Store
from pipeline.store.writer import MOST_SMALL_PARTS
from pipeline.tables import TABLES
from tests.support.logs import ALWAYS, request
from tests.support.projects import write_files


@pytest.fixture(params=["version-1", "version-2"])
def folder(request, tmp_path, monkeypatch):
    with tarfile.open(Path(__file__).with_name(f"{request.param}.tar.gz")) as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_every_table_and_the_catalog_can_be_read(folder):
    store = Store.open(load_project(folder / "readout.yaml"))
    stored = dict(zip(TABLES, [10, 1, 4, 2, 2, 2, 4, 2], strict=True))
    assert {table: store.status(table).rows_stored for table in TABLES} == stored
    for table in TABLES:
        rows = store.timeline(table).between(*ALWAYS).read() if table in ("requests", "events") else store.read(table)
        assert len(rows) == stored[table]
    first = store.timeline("requests").between(*ALWAYS).read().sort("time").row(0, named=True)
    assert (first["request_key"], first["user_id"], first["segment.plan"]) == (
        xxhash.xxh3_64_intdigest(b"q1"),
        "u1",
        "pro",
    )
    assert store.status("requests").vanished == ["logs/old.jsonl"]
    assert store.catalog.get_state("example") == {"kept": [1]}


def test_its_parts_merge_with_new_ones(folder):
    project = load_project(folder / "readout.yaml")
    before = Store.open(project).timeline("requests").between(*ALWAYS).read(["user_id", "request_key", "cost_usd"])
    for number in range(MOST_SMALL_PARTS):
        write_files(folder, {f"logs/{number}.jsonl": [request(hour, user_id="new") for hour in (1, 25)]})
        sync_table(project, Store.open(project), "requests")
    store = Store.open(project)
    after = store.timeline("requests").between(*ALWAYS).read(before.columns)
    assert sorted(after.filter(pl.col("user_id") != "new").rows()) == sorted(before.rows())
    assert all(key.endswith(".arrow") for key in store.contents("requests").parts)
    assert store.marker.format == FORMAT


def test_its_snapshots_are_listed_and_compared(folder, capsys):
    assert main(["snapshots"]) == 0
    assert "3 reports added" in capsys.readouterr().out
    assert main(["diff", "--format", "json"]) == 0
    changes = json.loads(capsys.readouterr().out)["changes"]
    assert [change["old"] for change in changes if change["subject"][-2:] == ["Copied", "b"]] == [0.5]


def test_a_run_knows_its_log_again_and_reports_on_the_rows_whose_files_are_gone(folder):
    log = folder / "logs/app.jsonl"
    (folder / "logs/app.jsonl.1.gz").write_bytes(gzip.compress(log.read_bytes()))
    log.unlink()
    assert main(["run"]) == 0

    def report(page):
        return json.loads((folder / "site" / page / "report.json").read_text())

    assert Store.open(load_project(folder / "readout.yaml")).status("requests").rows_stored == 10
    assert report("features/chat")["periods"][0]["users"] == {"a": 3, "b": 3}
    assert {name: each["cost_usd"] for name, each in report("experiments/coder")["variants"].items()} == {
        "a": 2,
        "b": 1,
    }
    rows = report("dashboards/default/noise")["charts"][0]["result"]["rows"]
    assert [(row["group_values"], row["cells"][0]["value"]) for row in rows] == [(["0.1"], 0.25), (["0.2"], 0.5)]
