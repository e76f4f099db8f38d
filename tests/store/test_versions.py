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
from pipeline.retention.frozen import frozen_reports
from pipeline.store.layout import KEYED_TABLES
from pipeline.store.marker import FORMAT
from pipeline.store.store import Store
from pipeline.store.writer import MOST_SMALL_PARTS
from pipeline.tables import TABLES
from tests.support.logs import ALWAYS, request
from tests.support.projects import synced_store, write_files

_BOTH = {"requests": 10, "events": 1, "runs": 2, "usage": 2, "cards": 2, "card_events": 4, "pins": 2}
STORED = {2: _BOTH | {"routing": 4}, 3: _BOTH | {"routing": 5, "exposures": 4, "trials": 4}}


@pytest.fixture(params=STORED)
def version(request):
    return request.param


@pytest.fixture
def project(version, tmp_path, monkeypatch):
    with tarfile.open(Path(__file__).with_name(f"version-{version}.tar.gz")) as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    return load_project(tmp_path / "readout.yaml")


def stored_rows(store, table):
    return store.timeline(table).between(*ALWAYS).read() if table in KEYED_TABLES else store.read(table)


def test_every_table_is_whole_before_and_after_a_run_with_all_sources_gone(project, version):
    (project.folder / "logs/app.jsonl").unlink()
    for opened in (Store.open, synced_store):
        store = opened(project)
        assert {table: count for table in TABLES if (count := len(stored_rows(store, table)))} == STORED[version]
        first = stored_rows(store, "requests").sort("time").row(0, named=True)
        assert (first["request_key"], first["user_id"]) == (xxhash.xxh3_64_intdigest(b"q1"), "u1")
        assert first["segment.plan"] == "pro"
        assert "logs/old.jsonl" in store.status("requests").vanished
        assert store.catalog.get_state("example") == {"kept": [1]}
    assert all(part.checksum for table in project.sources for part in store.contents(table).parts.values())
    assert Store.open(project).marker.format == FORMAT


def test_its_parts_merge_with_new_ones(project):
    before = stored_rows(Store.open(project), "requests").select("user_id", "request_key", "cost_usd")
    for number in range(MOST_SMALL_PARTS):
        write_files(
            project.folder, {f"logs/{number}.jsonl": [request(hour + number, user_id="new") for hour in (1, 25)]}
        )
        sync_table(project, Store.open(project), "requests")
    after = stored_rows(Store.open(project), "requests").select(before.columns)
    assert sorted(after.filter(pl.col("user_id") != "new").rows()) == sorted(before.rows())


@pytest.mark.parametrize("version", [3])
def test_its_copies_forgotten_users_and_kept_figures_hold(project):
    write_files(project.folder, {"logs/new.jsonl": [request(7)]})
    store = synced_store(project)
    assert "u7" not in stored_rows(store, "requests")["user_id"]
    assert [len(day.read(["user_key"])) for day in store.days("exposures")] == [2]
    [report] = frozen_reports(store.blobs)
    assert (report.tests[0].frozen, report.tests[0].users) == (True, {"a": 3, "b": 3})


@pytest.mark.slow
@pytest.mark.parametrize(("version", "old"), [(2, [0.5]), (3, [0.25])])
def test_its_snapshots_are_listed_and_compared(project, capsys, old):
    assert main(["snapshots"]) == 0
    assert "reports added" in capsys.readouterr().out
    assert main(["diff", "--format", "json"]) == 0
    changes = json.loads(capsys.readouterr().out)["changes"]
    assert {change["old"] for change in changes if change["subject"][-2:] == ["Copied", "b"]} == set(old)


@pytest.mark.slow
def test_a_run_knows_its_log_again_and_reports_on_the_rows_whose_files_are_gone(project):
    log = project.folder / "logs/app.jsonl"
    log.with_name("app.jsonl.1.gz").write_bytes(gzip.compress(log.read_bytes()))
    log.unlink()
    assert main(["run"]) == 0

    def report(page):
        return json.loads((project.folder / "site" / page / "report.json").read_text())

    assert Store.open(project).status("requests").rows_stored == 10
    assert report("features/chat")["periods"][0]["users"] == {"a": 3, "b": 3}
    variants = report("experiments/coder")["variants"]
    assert {name: each["cost_usd"] for name, each in variants.items()} == {"a": 2, "b": 1}
    rows = report("dashboards/default/noise")["charts"][0]["result"]["rows"]
    assert [(row["group_values"], row["cells"][0]["value"]) for row in rows] == [(["0.1"], 0.25), (["0.2"], 0.5)]
