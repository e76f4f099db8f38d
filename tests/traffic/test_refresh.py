"""A refresh redoes only what changed, and ends at the same bytes as a first run."""

import shutil

import polars as pl
import pytest

from pipeline.config.load import load_project
from pipeline.traffic import aggregate, feature_analysis, planner
from pipeline.traffic.report import feature_reports
from pipeline.traffic.scan.bucket import BucketScan
from tests.support.projects import synced_store
from tests.support.workload import write_workload

pytestmark = pytest.mark.slow


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setattr(planner, "_BUCKET_DAILY_ROWS", 400)
    return write_workload(tmp_path, requests=20_000, days=14)


@pytest.fixture
def work(monkeypatch):
    """The days that were aggregated and scanned, and the starts of the periods that were analysed."""
    done = {"aggregated": set(), "scanned": set(), "analysed": set()}
    requests, through, analyse = aggregate.aggregate_requests, BucketScan.through, feature_analysis.analyse
    monkeypatch.setattr(aggregate, "aggregate_requests", lambda *a: done["aggregated"].add(a[0].date) or requests(*a))
    monkeypatch.setattr(BucketScan, "through", lambda *a: done["scanned"].add(a[1].day) or through(*a))
    monkeypatch.setattr(feature_analysis, "analyse", lambda a: done["analysed"].add(a.period.start) or analyse(a))
    return done


def run(project, work=None):
    for days in (work or {}).values():
        days.clear()
    return [report.to_json() for report in feature_reports(project, synced_store(project))]


def fresh(project):
    shutil.rmtree(project.folder / ".readout")
    return run(project)


def entries(project):
    return [len(synced_store(project).cache(name).names()) for name in ("days", "traffic")]


def test_nothing_new_is_no_work(project, work):
    first = run(project)
    assert run(project, work) == first
    assert work == {"aggregated": set(), "scanned": set(), "analysed": set()}


def test_each_new_day_redoes_only_the_last_days_and_leaves_no_litter(project, work):
    days = [sorted(project.folder.glob(f"*/2026-11-{day}.parquet")) for day in (12, 13, 14)]
    for path in (path for day in days for path in day):
        path.rename(path.with_suffix(".later"))
    run(project)
    for day in days:
        for path in day:
            path.with_suffix(".later").rename(path)
        refreshed = run(project, work)
        assert 1 <= len(work["aggregated"]) <= 3
        assert 1 <= len(work["scanned"]) <= 4
        assert [start.day for start in work["analysed"]] == [6]
    cached = entries(project)
    assert refreshed == fresh(project)
    assert cached == entries(project)


def test_a_late_request_moves_an_exposure_on_an_old_day(project, work):
    first = run(project)
    late = pl.read_parquet(project.folder / "requests/2026-11-14.parquet").head(500)
    late = late.with_columns(pl.col("time").dt.offset_by("-7d"), pl.col("request_id", "run_id") + "-late")
    late.write_parquet(project.folder / "requests/late.parquet")
    refreshed = run(project, work)
    assert len(work["aggregated"]) == 1
    assert first != refreshed == fresh(project)


def test_a_new_split_cuts_its_day_in_two_and_leaves_earlier_days_alone(project, work):
    first = run(project)
    with (project.folder / "routing.csv").open("a") as routing:
        routing.write("2026-11-13T12:00:00Z,chat,a,1,true\n2026-11-13T12:00:00Z,chat,b,1,false\n")
    refreshed = run(project, work)
    assert len(work["aggregated"]) <= 3
    assert first != refreshed == fresh(project)


def test_a_changed_metric_aggregates_no_day_again(project, work):
    first = run(project)
    project.features["chat"].metrics.pop("bought")
    refreshed = run(project, work)
    assert not work["aggregated"]
    assert first != refreshed == fresh(project)


def test_a_changed_time_zone_gives_the_reports_of_a_fresh_run(project):
    first = run(project)
    config = project.folder / "readout.yaml"
    config.write_text(config.read_text() + "timezone: Asia/Kolkata\n")
    moved = load_project(config)
    assert first != run(moved) == fresh(moved)


def test_late_scores_of_a_ramp_are_added_without_scanning_its_earlier_days(project, work):
    with (project.folder / "routing.csv").open("a") as routing:
        routing.writelines(f"2026-11-08T00:00:00Z,chat,{name},1,{name == 'a'}\n" for name in "abc")
    first = run(project)
    scored = pl.read_parquet(project.folder / "requests/2026-11-09.parquet").head(200)
    scores = scored.select(pl.col("time").dt.offset_by("5d"), "request_id", name=pl.lit("like"))
    scores.write_parquet(project.folder / "events/scores.parquet")
    refreshed = run(project, work)
    assert not work["aggregated"]
    assert 1 <= len(work["scanned"]) <= 3
    assert first != refreshed == fresh(project)


def test_a_percentile_with_a_window_resumes_too(project, work):
    config = project.folder / "readout.yaml"
    config.write_text(
        config.read_text().replace(
            "      spend:", "      slow: {value: p95(call.latency_ms), better: lower, within: 3d}\n      spend:"
        )
    )
    project, last = load_project(config), sorted(project.folder.glob("*/2026-11-14.parquet"))
    assert "slow" in project.features["chat"].percentiles
    for path in last:
        path.rename(path.with_suffix(".later"))
    run(project)
    for path in last:
        path.with_suffix(".later").rename(path)
    refreshed = run(project, work)
    assert 1 <= len(work["scanned"]) <= 4
    assert refreshed == fresh(project)


def test_the_step_says_which_days_it_aggregated(project):
    assert len(aggregate.aggregate_days(project, synced_store(project)).redone) >= 14
    pl.read_parquet(project.folder / "events/2026-11-09.parquet").head(1).with_columns(
        event_id=pl.lit("new")
    ).write_parquet(project.folder / "events/late.parquet")
    assert [day.day for day in aggregate.aggregate_days(project, synced_store(project)).redone] == [9]


@pytest.mark.parametrize("entries", ["days/requests-*.rows", "traffic/checkpoint-*.0"])
def test_a_damaged_entry_is_worked_out_again(project, entries):
    last = project.folder / "events/2026-11-14.parquet"
    last.rename(last.with_suffix(".later"))
    run(project)
    damaged = list((project.folder / ".readout/cache").glob(entries))
    for path in damaged:
        path.write_bytes(bytes(byte ^ 1 for byte in path.read_bytes()))
    last.with_suffix(".later").rename(last)
    assert damaged
    assert run(project) == fresh(project)
