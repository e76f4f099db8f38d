"""A refresh redoes only what changed, and ends at the same bytes as a first run."""

import shutil

import polars as pl
import pytest
from pipeline.traffic.users.ledger import Ledger

from pipeline.config.load import load_project
from pipeline.traffic import planner
from pipeline.traffic.daily import pieces
from pipeline.traffic.report import feature_reports
from tests.support.projects import synced_store
from tests.support.workload import write_workload


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setattr(planner, "_BUCKET_DAILY_STINTS", 1000)
    return write_workload(tmp_path, days=14)


@pytest.fixture
def work(monkeypatch):
    """The days that were reduced, and the days through which users were followed."""
    done = {"reduced": set(), "followed": set()}
    reduce_requests, advance = pieces.reduce_requests, Ledger.advance
    monkeypatch.setattr(pieces, "reduce_requests", lambda *a: done["reduced"].add(a[1]) or reduce_requests(*a))
    monkeypatch.setattr(Ledger, "advance", lambda *a: done["followed"].add(a[1].slot) or advance(*a))
    return done


def run(project, work=None):
    for days in (work or {}).values():
        days.clear()
    return [report.to_json() for report in feature_reports(project, synced_store(project))]


def fresh(project):
    shutil.rmtree(project.folder / ".readout")
    return run(project)


def test_nothing_new_is_no_work(project, work):
    first = run(project)
    assert run(project, work) == first
    assert work == {"reduced": set(), "followed": set()}


def test_each_new_day_redoes_only_the_last_days_and_leaves_no_litter(project, work):
    days = [sorted(project.folder.glob(f"*/2026-11-{day}.parquet")) for day in (12, 13, 14)]
    for path in (path for day in days for path in day):
        path.rename(path.with_suffix(".later"))
    run(project)
    for day in days:
        for path in day:
            path.with_suffix(".later").rename(path)
        refreshed = run(project, work)
        assert 1 <= len(work["reduced"]) <= 3
        assert 1 <= len(work["followed"]) <= 4
    cached = len(synced_store(project).cache("traffic").names())
    assert refreshed == fresh(project)
    assert cached == len(synced_store(project).cache("traffic").names())


def test_a_late_request_moves_an_exposure_on_an_old_day(project, work):
    first = run(project)
    late = pl.read_parquet(project.folder / "requests/2026-11-14.parquet").head(500)
    late = late.with_columns(pl.col("time").dt.offset_by("-7d"), pl.col("request_id", "run_id") + "-late")
    late.write_parquet(project.folder / "requests/late.parquet")
    refreshed = run(project, work)
    assert len(work["reduced"]) == 1
    assert first != refreshed == fresh(project)


def test_a_new_split_cuts_its_day_in_two_and_leaves_earlier_days_alone(project, work):
    first = run(project)
    with (project.folder / "routing.csv").open("a") as routing:
        routing.write("2026-11-13T12:00:00Z,chat,a,1,true\n2026-11-13T12:00:00Z,chat,b,1,false\n")
    refreshed = run(project, work)
    assert len(work["reduced"]) <= 3
    assert first != refreshed == fresh(project)


def test_a_changed_metric_reduces_no_day_again(project, work):
    first = run(project)
    project.features["chat"].metrics.pop("bought")
    refreshed = run(project, work)
    assert not work["reduced"]
    assert first != refreshed == fresh(project)


def test_a_changed_time_zone_gives_the_reports_of_a_fresh_run(project):
    first = run(project)
    config = project.folder / "readout.yaml"
    config.write_text(config.read_text() + "timezone: Asia/Kolkata\n")
    moved = load_project(config)
    assert first != run(moved) == fresh(moved)
