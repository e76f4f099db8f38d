from datetime import UTC, datetime, timedelta

import pytest

from pipeline.health.announce import announce_failed_run
from pipeline.store.store import Store
from tests.steps.shop import refresh, runs, site_files, traffic, write_shop
from tests.support.projects import write_files, write_project


def write_board(folder, hook, **settings):
    settings = {"schedule": "manual", "sources": {"runs": "runs.csv"}, "notify": {"webhook": hook.url}} | settings
    return write_project(folder, settings, {"runs.csv": runs()})


@pytest.mark.slow
def test_a_verdict_is_announced_once(tmp_path, hook):
    write_shop(tmp_path, notify={"webhook": hook.url}, site_url="https://reports.example/ai/")
    refresh(tmp_path)
    assert hook.texts == []

    write_files(tmp_path, traffic(1, users=600))
    refresh(tmp_path)
    write_files(tmp_path, traffic(2))
    refresh(tmp_path)
    (text,) = hook.texts
    assert "Copied" in text
    assert "Better" in text
    assert text.endswith("https://reports.example/ai/index.html")
    assert not any(b"SECRET-TOKEN" in content for content in site_files(tmp_path).values())


@pytest.mark.slow
def test_a_failed_check_is_announced(tmp_path, hook):
    write_shop(tmp_path, notify={"webhook": hook.url})
    refresh(tmp_path)
    lopsided = traffic(1, users=600)["requests/chat-1.csv"]
    write_files(tmp_path, {"requests/chat-1.csv": [row | {"variant": "a"} for row in lopsided]})
    refresh(tmp_path)
    (text,) = hook.texts
    assert "fail" in text.lower()


def test_a_stale_source_is_announced_once_and_so_is_its_recovery(tmp_path, hook):
    write_board(tmp_path, hook, freshness={"runs": "1h"})
    refresh(tmp_path)
    refresh(tmp_path)
    write_files(tmp_path, {"runs.csv": runs(start=datetime.now(UTC) - timedelta(minutes=1))})
    refresh(tmp_path)
    refresh(tmp_path)
    stale, well = hook.texts
    assert "The runs source is stale" in stale
    assert "The runs source is well again" in well


def test_a_failed_source_is_not_announced_again_for_each_report(tmp_path, hook):
    write_board(tmp_path, hook)
    refresh(tmp_path)
    write_files(tmp_path, {"runs.csv": "a,b\n1,2\n"})
    refresh(tmp_path)
    refresh(tmp_path)
    (text,) = hook.texts
    assert text.count("•") == 1
    assert "The runs source failed" in text


@pytest.mark.parametrize("status", [500, 302])
def test_what_was_not_delivered_goes_with_the_next_run(tmp_path, hook, status):
    write_board(tmp_path, hook, freshness={"runs": "1h"})
    hook.status = status
    run, outcome = refresh(tmp_path)
    assert not run.failures
    assert f"HTTP {status}" in outcome.warnings[-1]
    assert "SECRET-TOKEN" not in outcome.warnings[-1]

    hook.status = 200
    refresh(tmp_path)
    refresh(tmp_path)
    (text,) = hook.texts
    assert text.count("is stale") == 1


def test_a_string_of_failed_runs_is_announced_once_and_so_is_its_end(tmp_path, hook):
    project = write_board(tmp_path, hook)
    Store.open(project)
    announce_failed_run(project, "The disk is full.")
    announce_failed_run(project, "The disk is full.")
    refresh(tmp_path)
    refresh(tmp_path)
    failed, well = hook.texts
    assert "The disk is full." in failed
    assert "Runs succeed again." in well


def test_a_failed_run_that_could_not_be_announced_is_told_of_later(tmp_path, hook):
    project = write_board(tmp_path, hook)
    Store.open(project)
    hook.status = 503
    announce_failed_run(project, "The disk is full.")
    hook.status = 200
    refresh(tmp_path)
    (text,) = hook.texts
    assert "The disk is full." in text


def test_what_a_first_run_finds_is_no_change(tmp_path, hook):
    write_shop(tmp_path, notify={"webhook": hook.url})
    write_files(tmp_path, traffic(1, users=600))
    _, outcome = refresh(tmp_path)
    assert any("ready to ship" in summary.answer for summary in outcome.summaries)
    assert hook.texts == []


def test_a_webhook_that_fails_and_recovers_hears_of_each_change_once_and_in_order(tmp_path, hook):
    write_board(tmp_path, hook)
    refresh(tmp_path)
    hook.status = 500
    for rows in ("a,b\n1,2\n", runs()):
        write_files(tmp_path, {"runs.csv": rows})
        assert "The webhook was not told" in refresh(tmp_path)[1].warnings[-1]
    hook.status = 200
    assert refresh(tmp_path)[1].warnings == []
    refresh(tmp_path)
    (text,) = hook.texts
    failed, recovered = text.split("•")[1:]
    assert "The runs source failed" in failed
    assert "The runs source is well again" in recovered
