import shutil
import threading
from unittest import mock

import pytest
from polars.exceptions import PanicException

from pipeline.errors import UserError
from pipeline.health.record import failed_run
from pipeline.kinds import experiments, features
from pipeline.steps import ingest, render_pool
from pipeline.steps.context import open_run
from pipeline.store.cache import Cache
from pipeline.version import STAGE_VERSIONS
from tests.steps.shop import (
    DASHBOARD,
    SETTINGS,
    chat_users,
    published,
    refresh,
    runs,
    site_files,
    states,
    traffic,
    write_shop,
)
from tests.support.projects import write_files, write_project

FOLDERS = ("dashboards/default/spend", "experiments/fixes", "features/chat", "spend")
BROKEN_EVENTS = {"events/broken.csv": "when,who\n1,2\n"}


def report_files(folder):
    return {path: content for path, content in site_files(folder).items() if path.startswith(FOLDERS)}


def test_a_first_run_publishes_each_kind_of_report(first_run):
    files = site_files(first_run)
    assert all(f"{folder}/{name}" in files for folder in FOLDERS for name in ("index.html", "report.json"))
    assert chat_users(first_run) == 40
    assert published(first_run, "status.json")["state"] == "ok"


def test_a_run_with_nothing_new_parses_and_draws_no_report(shop, monkeypatch):
    monkeypatch.setattr(render_pool, "parse_report", lambda *_: pytest.fail("parsed a report"))
    refresh(shop)  # The store checks its parts once after being copied.
    written, put = [], Cache.put
    monkeypatch.setattr(
        Cache, "put", lambda cache, name, data: written.append(cache.namespace) or put(cache, name, data)
    )
    run, outcome = refresh(shop)
    assert (run.redone, written) == ({}, [])
    assert outcome.published.changes is None
    assert set(outcome.published.written) <= {"health/index.html", "status.json", "status.js"}
    assert len(outcome.summaries) == 4


def test_new_traffic_redoes_only_the_reports_that_read_it(shop):
    write_files(shop, traffic(1))
    run, _ = refresh(shop)
    assert run.redone == {"feature": 1, "spend": 1, "pages": 2}
    assert chat_users(shop) == 80


def test_a_new_dashboard_is_the_only_one_answered_and_a_deleted_one_leaves(shop):
    write_files(shop, {"dashboards/team/more.yaml": DASHBOARD})
    run, _ = refresh(shop)
    assert run.redone == {"dashboard": 1, "pages": 1}
    assert published(shop, "dashboards/team/more/report.json")["name"] == "Costs"

    (shop / "dashboards/spend.yaml").unlink()
    _, outcome = refresh(shop)
    assert "dashboards/default/spend/index.html" not in [summary.path for summary in outcome.summaries]


@pytest.mark.slow
def test_pages_drawn_in_several_processes_are_the_same(shop, monkeypatch):
    before = report_files(shop)
    shutil.rmtree(shop / ".readout/cache/pages")
    monkeypatch.setattr(render_pool.RenderJob, "seconds", 10)
    monkeypatch.setattr("polars.thread_pool_size", lambda: 2)
    drawn_here, parse = [], render_pool.parse_report
    monkeypatch.setattr(render_pool, "parse_report", lambda kind, text: drawn_here.append(kind) or parse(kind, text))
    run, _ = refresh(shop)
    assert (run.redone, drawn_here) == ({"pages": 4}, [])
    assert report_files(shop) == before


@pytest.mark.slow
@pytest.mark.parametrize(
    "edit",
    [
        {"title": "Another name"},
        {"timezone": "Asia/Tokyo"},
        {"board": {"history_start": "2026-01-01"}},
        {"features": {"chat": {"metrics": {"calls": {"value": "count(call)"}}}}},
    ],
    ids=lambda edit: next(iter(edit)),
)
def test_after_an_edit_of_the_project_file_the_pages_equal_those_of_a_fresh_run(shop, tmp_path, edit):
    before = report_files(shop)
    write_project(shop, SETTINGS | edit)
    refresh(shop)
    write_shop(tmp_path / "fresh", **edit)
    refresh(tmp_path / "fresh")
    assert report_files(tmp_path / "fresh").items() <= report_files(shop).items()
    assert report_files(shop) != before


@pytest.mark.parametrize(
    ("stage", "redone"),
    [("render", {"pages": 4}), ("analyse", {"feature": 1, "experiment": 1, "spend": 1, "dashboard": 1})],
)
def test_a_new_version_of_a_stage_redoes_that_stage_alone(shop, monkeypatch, stage, redone):
    monkeypatch.setitem(STAGE_VERSIONS, stage, STAGE_VERSIONS[stage] + 1)
    monkeypatch.setattr("pipeline.steps.aggregate.aggregate_days", lambda *_: pytest.fail("aggregated"))
    assert refresh(shop)[0].redone == redone


def test_a_changed_stylesheet_redraws_the_pages_and_nothing_else(shop, monkeypatch):
    monkeypatch.setattr("pipeline.steps.render.static_files", lambda: {"static/site.0123456789abcdef.css": b""})
    assert refresh(shop)[0].redone == {"pages": 4}


@pytest.mark.parametrize("cache", ["features", "pages"])
def test_damaged_cache_entries_are_made_again_within_the_run(shop, cache):
    before = report_files(shop)
    for path in (shop / ".readout/cache" / cache).iterdir():
        if path.name != "index":
            path.write_bytes(path.read_bytes()[:-1] + b"~")
    shutil.rmtree(shop / "site")
    shutil.rmtree(shop / ".readout/snapshots")
    if cache == "features":
        shutil.rmtree(shop / ".readout/cache/pages")
    assert not refresh(shop)[0].failures
    assert report_files(shop) == before


@pytest.mark.parametrize("lost", ["cache", "cache/pages/index", "cache/features"])
def test_a_lost_cache_is_made_again(shop, lost):
    before = report_files(shop)
    path = shop / ".readout" / lost
    shutil.rmtree(path) if path.is_dir() else path.write_text("half a fi")
    run, _ = refresh(shop)
    assert not run.failures
    assert report_files(shop) == before


def test_a_failed_source_holds_back_its_reports_and_no_others(shop):
    write_files(shop, traffic(1) | BROKEN_EVENTS | {"runs.csv": runs(6)})
    run, outcome = refresh(shop)

    assert list(run.failures) == ["The events source"]
    assert states(outcome.health).items() >= {"chat": "out_of_date", "fixes": "ok", "Costs": "ok"}.items()
    assert chat_users(shop) == 40
    assert "The events source could not be read." in published(shop, "features/chat/index.html")
    assert len(published(shop, "experiments/fixes/report.json")["cards"]) == 6
    assert published(shop, "status.json")["state"] == "failed"

    (shop / "events/broken.csv").unlink()
    run, outcome = refresh(shop)
    assert not run.failures
    assert chat_users(shop) == 80
    assert "could not be read" not in published(shop, "features/chat/index.html")


def test_a_failed_source_takes_no_page_off_the_site_even_when_the_store_is_lost(shop):
    before = published(shop, "features/chat/index.html")
    shutil.rmtree(shop / ".readout")
    write_files(shop, BROKEN_EVENTS)
    _, outcome = refresh(shop)
    assert published(shop, "features/chat/index.html") == before
    assert states(outcome.health)["A/B tests"] == "failed"


def test_an_export_that_came_out_empty_keeps_its_reports_until_a_rebuild(shop):
    sources = SETTINGS["sources"] | {"runs": "export.csv"}
    write_project(shop, SETTINGS | {"sources": sources}, {"export.csv": "run_id,time\n"})
    run, outcome = refresh(shop)
    assert states(outcome.health).items() >= {"chat": "ok", "fixes": "out_of_date", "Costs": "out_of_date"}.items()
    assert all(problem.users_mistake and "`sources`" in problem.detail for problem in run.failures.values())

    refresh(shop, rebuild=True)
    run, outcome = refresh(shop)
    assert not run.failures
    assert states(outcome.health).items() >= {"chat": "ok", "Costs": "ok"}.items()


def test_a_page_that_cannot_be_drawn_keeps_its_last_good_one_and_publishes_no_data(shop, monkeypatch):
    draw = render_pool.render_report

    def fail_on_new_chat(report, site, **options):
        if report.name == "chat":
            raise ValueError("cannot draw user-chat-0-1")
        return draw(report, site, **options)

    write_files(shop, traffic(1) | traffic(1, feature="search"))
    with monkeypatch.context() as patch:
        patch.setattr(render_pool, "render_report", fail_on_new_chat)
        run, outcome = refresh(shop)
    assert (
        states(outcome.health).items() >= {"chat": "out_of_date", "search": "ok", "fixes": "ok", "Costs": "ok"}.items()
    )
    assert run.failures["The A/B test 'chat'"].detail == "ValueError: cannot draw user-chat-0-1"
    assert not any(b"user-chat" in content for content in site_files(shop).values())

    refresh(shop)
    assert chat_users(shop) == 80


def test_a_broken_analysis_stops_no_other_and_is_tried_again(shop, monkeypatch):
    def one_fails(project, store, transform, on_error, *_):
        on_error("chat", UserError("Too many variants."))
        return []

    write_files(shop, traffic(1))
    with monkeypatch.context() as patch:
        patch.setattr(features, "map_feature_reports", one_fails)
        patch.setattr(experiments, "tasks", mock.Mock(side_effect=PanicException))
        run, outcome = refresh(shop)
    assert states(outcome.health).items() >= {"chat": "out_of_date", "fixes": "out_of_date", "Costs": "ok"}.items()
    assert {subject: problem.users_mistake for subject, problem in run.failures.items()} == {
        "The coding agent test reports": False,
        "The A/B test 'chat'": True,
    }

    _, outcome = refresh(shop)
    assert set(states(outcome.health).values()) == {"ok"}
    assert chat_users(shop) == 80


def test_health_names_an_unknown_status_and_a_misspelt_feature_on_every_run(shop):
    write_project(shop, SETTINGS | {"features": {"caht": {}}}, {"runs.csv": runs(status="suceeded")})
    for _ in range(2):
        notes = " ".join(refresh(shop)[1].health.notes)
        assert "'suceeded' (4)" in notes
        assert "feature 'caht', and no request names it. Did you mean 'chat'?" in notes


def test_a_broken_chart_is_a_flaw_of_its_own_dashboard_and_fails_nothing(shop):
    chart = DASHBOARD["charts"][0] | {"group_by": ["varaint"]}
    write_files(shop, {"dashboards/spend.yaml": DASHBOARD | {"charts": [chart]}})
    run, outcome = refresh(shop)
    (spend,) = (report for report in outcome.health.reports if report.name == "Costs")
    assert (run.failures, outcome.health.notes, spend.state) == ({}, [], "invalid")
    assert "varaint" in spend.problem
    assert "varaint" in outcome.warnings[0]


def test_the_run_says_what_it_set_aside_and_what_has_vanished(shop):
    files = traffic(1, users=400)
    files["requests/chat-1.csv"][0]["time"] = "soon"
    write_files(shop, files)
    (shop / "events/chat-0.csv").unlink()
    lines = []
    refresh(shop, lines=lines)
    said = "\n".join(lines)
    assert "1 row set aside" in said
    assert "requests/chat-1.csv, line 2" in said
    assert "Gone, with the rows kept: events/chat-0.csv" in said


def test_the_run_says_which_files_no_source_names_any_more_and_which_pattern_matches_nothing(shop):
    sources = {table: source for table, source in SETTINGS["sources"].items() if table != "routing"}
    write_project(shop, SETTINGS | {"sources": sources | {"events": ["events/*.csv", "events/*.gz"]}})
    lines = []
    refresh(shop, lines=lines)
    assert "  No source names these any more, so their rows are left out: routing.csv" in lines
    assert "  No file matches events/*.gz" in lines


def test_a_second_run_waits_for_the_first(shop):
    project, waiting = write_project(shop, SETTINGS), threading.Event()

    def second_run():
        with open_run(project, lambda line: waiting.set()):
            order.append("second")

    order, second = [], threading.Thread(target=second_run)
    with open_run(project):
        second.start()
        assert waiting.wait(30)
        order.append("first")
    second.join()
    assert order == ["first", "second"]


def test_a_run_that_dies_is_on_the_site_and_remembered_until_one_succeeds(shop, monkeypatch):
    def full_disk(*_, **__):
        raise OSError(28, "No space left on device")

    project = write_project(shop, SETTINGS)
    with monkeypatch.context() as patch, pytest.raises(OSError):
        patch.setattr(ingest, "sync_table", full_disk)
        refresh(shop)
    assert "The disk is full. Free some space" in failed_run(project).reason
    assert published(shop, "status.json")["state"] == "failed"
    assert "The disk is full." in published(shop, "health/index.html")
    refresh(shop)
    assert (failed_run(project), published(shop, "status.json")["state"]) == (None, "ok")


@pytest.mark.slow
def test_a_store_and_a_site_on_s3_are_refreshed_like_folders(tmp_path, s3_bucket):
    write_shop(tmp_path, store=f"{s3_bucket}/store", publish=f"{s3_bucket}/site")
    _, first = refresh(tmp_path)
    run, second = refresh(tmp_path)
    assert "features/chat/report.json" in first.published.written
    assert (run.redone, second.published.changes) == ({}, None)
