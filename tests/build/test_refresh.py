import shutil
import threading

import pytest

from pipeline.build import drawing, tasks
from pipeline.build.refresh import refreshing
from pipeline.errors import UserError
from pipeline.health.record import failed_run
from reports.kinds import KINDS
from tests.build.shop import DASHBOARD, SETTINGS, chat_users, published, refresh, runs, site_files, traffic, write_shop
from tests.support.projects import write_files, write_project

FOLDERS = ("dashboards/default/spend", "experiments/fixes", "features/chat")
BROKEN_EVENTS = {"events/broken.csv": "when,who\n1,2\n"}


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    write_shop(folder)
    refresh(folder)
    return folder


@pytest.fixture
def shop(first_run, tmp_path):
    return shutil.copytree(first_run, tmp_path / "shop")


def states(outcome):
    return {report.name: report.state for report in outcome.health.reports}


def redone(run):
    return {kind.name: run.analysis(kind).redone for kind in KINDS.values()}


def report_files(folder):
    return {path: content for path, content in site_files(folder).items() if path.startswith(FOLDERS)}


def test_a_first_run_publishes_each_kind_of_report(first_run):
    files = site_files(first_run)
    assert all(f"{folder}/{name}" in files for folder in FOLDERS for name in ("index.html", "report.json"))
    assert chat_users(first_run) == 40
    assert published(first_run, "status.json")["state"] == "ok"


def test_a_run_with_nothing_new_parses_and_draws_no_report(shop, monkeypatch):
    monkeypatch.setattr(drawing, "parse_report", lambda *_: pytest.fail("parsed a report"))
    run, outcome = refresh(shop)
    assert redone(run) == {"experiment": 0, "feature": 0, "dashboard": 0}
    assert outcome.published.changes is None
    assert set(outcome.published.written) <= {"health/index.html", "status.json", "status.js"}
    assert len(outcome.summaries) == 3


def test_new_traffic_redoes_the_features_alone(shop):
    write_files(shop, traffic(1))
    run, _ = refresh(shop)
    assert redone(run) == {"experiment": 0, "feature": 1, "dashboard": 0}
    assert run.pages.redone == 1
    assert chat_users(shop) == 80


def test_a_new_dashboard_is_the_only_one_answered_and_a_deleted_one_leaves(shop):
    write_files(shop, {"dashboards/team/more.yaml": DASHBOARD})
    run, _ = refresh(shop)
    assert redone(run) == {"experiment": 0, "feature": 0, "dashboard": 1}
    assert published(shop, "dashboards/team/more/report.json")["name"] == "Spend"

    (shop / "dashboards/spend.yaml").unlink()
    _, outcome = refresh(shop)
    assert "dashboards/default/spend/index.html" not in [summary.path for summary in outcome.summaries]


def test_pages_drawn_in_several_processes_are_the_same(shop, monkeypatch):
    before = report_files(shop)
    shutil.rmtree(shop / ".readout/cache/pages")
    monkeypatch.setattr(drawing, "REPORTS_PER_PROCESS", 1)
    monkeypatch.setattr("polars.thread_pool_size", lambda: 2)
    drawn_here, parse = [], drawing.parse_report
    monkeypatch.setattr(drawing, "parse_report", lambda kind, text: drawn_here.append(kind) or parse(kind, text))
    run, _ = refresh(shop)
    assert (run.pages.redone, len(drawn_here)) == (3, 2)
    assert report_files(shop) == before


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


def test_a_new_version_of_readout_redoes_everything(shop, monkeypatch):
    monkeypatch.setattr("pipeline.store.cache.code_digest", lambda *_: "another build")
    run, _ = refresh(shop)
    assert redone(run) == {"experiment": 1, "feature": 1, "dashboard": 1}
    assert run.pages.redone == 3


@pytest.mark.parametrize("lost", ["cache", "cache/pages/index", "cache/features"])
def test_a_lost_cache_is_made_again(shop, lost):
    before = report_files(shop)
    path = shop / ".readout" / lost
    shutil.rmtree(path) if path.is_dir() else path.write_text("half a fi")
    run, _ = refresh(shop)
    assert not run.faults
    assert report_files(shop) == before


def test_a_failed_source_holds_back_its_reports_and_no_others(shop):
    write_files(shop, traffic(1) | BROKEN_EVENTS | {"runs.csv": runs(6)})
    run, outcome = refresh(shop)

    assert list(run.faults) == ["The events source"]
    assert states(outcome) == {"chat": "out_of_date", "fixes": "ok", "Spend": "ok"}
    assert chat_users(shop) == 40
    assert "The events source could not be read." in published(shop, "features/chat/index.html")
    assert published(shop, "experiments/fixes/report.json")["left_out"]["cards"] == 6
    assert published(shop, "status.json")["state"] == "failed"

    (shop / "events/broken.csv").unlink()
    run, outcome = refresh(shop)
    assert not run.faults
    assert chat_users(shop) == 80
    assert "could not be read" not in published(shop, "features/chat/index.html")


def test_a_failed_source_takes_no_page_off_the_site_even_when_the_store_is_lost(shop):
    before = published(shop, "features/chat/index.html")
    shutil.rmtree(shop / ".readout")
    write_files(shop, BROKEN_EVENTS)
    _, outcome = refresh(shop)
    assert published(shop, "features/chat/index.html") == before
    assert states(outcome)["All features"] == "failed"


def test_an_export_that_came_out_empty_keeps_its_reports_until_a_rebuild(shop):
    sources = SETTINGS["sources"] | {"runs": "export.csv"}
    write_project(shop, SETTINGS | {"sources": sources}, {"export.csv": "run_id,time\n"})
    run, outcome = refresh(shop)
    assert states(outcome) == {"chat": "ok", "fixes": "out_of_date", "Spend": "out_of_date"}
    assert all(problem.users_mistake and "--rebuild" in problem.detail for problem in run.faults.values())

    refresh(shop, rebuild=True)
    run, outcome = refresh(shop)
    assert not run.faults
    assert states(outcome) == {"chat": "ok", "Spend": "ok"}


def test_a_page_that_cannot_be_drawn_keeps_its_last_good_one_and_publishes_no_data(shop, monkeypatch):
    draw = drawing.render_report

    def fail_on_new_chat(report, site, out_of_date, text):
        if report.name == "chat" and not out_of_date:
            raise ValueError("cannot draw user-chat-0-1")
        return draw(report, site, out_of_date, text=text)

    write_files(shop, traffic(1) | traffic(1, feature="search"))
    with monkeypatch.context() as patch:
        patch.setattr(drawing, "render_report", fail_on_new_chat)
        run, outcome = refresh(shop)
    assert states(outcome) == {"chat": "out_of_date", "search": "ok", "fixes": "ok", "Spend": "ok"}
    assert run.faults["The feature report 'chat'"].detail == "ValueError: cannot draw user-chat-0-1"
    assert not any(b"user-chat" in content for content in site_files(shop).values())

    refresh(shop)
    assert chat_users(shop) == 80


def test_a_broken_analysis_stops_no_other_and_is_tried_again(shop, monkeypatch):
    def one_fails(project, store, on_error):
        on_error("chat", UserError("Too many variants."))
        return []

    write_files(shop, traffic(1))
    with monkeypatch.context() as patch:
        patch.setattr("pipeline.traffic.report.feature_reports", one_fails)
        patch.setattr(tasks, "_experiments", lambda *_: 1 / 0)
        run, outcome = refresh(shop)
    assert states(outcome) == {"chat": "out_of_date", "fixes": "out_of_date", "Spend": "ok"}
    assert {subject: problem.users_mistake for subject, problem in run.faults.items()} == {
        "The experiment reports": False,
        "The feature report 'chat'": True,
    }

    _, outcome = refresh(shop)
    assert set(states(outcome).values()) == {"ok"}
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
    (spend,) = (report for report in outcome.health.reports if report.name == "Spend")
    assert (run.faults, outcome.health.notes, spend.state) == ({}, [], "ok")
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
        with refreshing(project, lambda line: waiting.set()):
            order.append("second")

    order, second = [], threading.Thread(target=second_run)
    with refreshing(project, print):
        second.start()
        assert waiting.wait(30)
        order.append("first")
    second.join()
    assert order == ["first", "second"]


def test_a_run_that_dies_is_remembered_until_one_succeeds(shop):
    project = write_project(shop, SETTINGS)
    with pytest.raises(OSError), refreshing(project, print):
        raise OSError(28, "No space left on device")
    assert "The disk is full. Free some space" in failed_run(project).reason
    refresh(shop)
    assert failed_run(project) is None


def test_a_store_and_a_site_on_s3_are_refreshed_like_folders(tmp_path, s3_bucket):
    write_shop(tmp_path, store=f"{s3_bucket}/store", publish=f"{s3_bucket}/site")
    _, first = refresh(tmp_path)
    run, second = refresh(tmp_path)
    assert "features/chat/report.json" in first.published.written
    assert (run.pages.redone, second.published.changes) == (0, None)
