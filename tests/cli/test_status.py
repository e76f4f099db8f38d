import shutil
from datetime import UTC, datetime, timedelta

import pytest

from pipeline.cli import main
from pipeline.health.announce import announce_failed_run
from pipeline.health.record import FailedRun, save_failed_run
from pipeline.health.status import alert_sentences, current_health
from tests.steps.shop import refresh, runs
from tests.support.projects import write_files, write_project

SETTINGS = {"sources": {"runs": "runs.csv"}}


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_project(tmp_path, SETTINGS, {"runs.csv": runs(start=datetime.now(UTC) - timedelta(hours=3))})


def test_a_project_that_never_ran_is_not_well_and_gets_no_store(project, capsys):
    assert main(["status"]) == 1
    assert "readout run" in capsys.readouterr().out
    assert not (project.folder / ".readout").exists()


def test_a_fresh_project_lists_its_sources_and_reports(project, capsys):
    refresh(project.folder)
    assert main(["status"]) == 0
    rows = [line.split()[:3] for line in capsys.readouterr().out.splitlines()]
    assert ["runs", "ok", "4"] in rows
    assert ["fixes", "coding", "agent"] in rows


def test_a_limit_counts_as_soon_as_it_is_set(project, capsys):
    refresh(project.folder)
    write_project(project.folder, SETTINGS | {"freshness": {"runs": "2h"}})
    assert main(["status"]) == 1
    assert "The runs source is stale" in capsys.readouterr().out


def test_a_failed_source_is_shown_with_its_cause(project, capsys):
    write_files(project.folder, {"runs.csv": "id,when\n1,2\n"})
    refresh(project.folder)
    assert main(["status"]) == 1
    assert "run_id" in capsys.readouterr().out


def test_a_run_that_failed_since_the_last_good_one_is_shown(project, capsys):
    refresh(project.folder)
    announce_failed_run(project, "The disk is full.")
    assert main(["status"]) == 1
    assert "The disk is full." in capsys.readouterr().out


def test_time_alone_stops_the_pipeline_and_then_stales_its_sources(project):
    refresh(project.folder)
    moments = [datetime.now(UTC) + timedelta(hours=hours) for hours in (1, 4, 200)]
    later = [alert_sentences(project, current_health(project, now), now) for now in moments]
    assert [len(alerts) for alerts in later] == [0, 1, 2]
    assert "has stopped" in later[1][0]


def test_each_time_comes_with_its_age(project, capsys):
    refresh(project.folder)
    main(["status"])
    out = capsys.readouterr().out
    assert all(age in out for age in ("(3 hours ago)", "(just now)"))


def test_a_failure_here_is_over_once_another_machine_has_run(project):
    refresh(project.folder)
    save_failed_run(project, FailedRun(at=datetime.now(UTC) - timedelta(hours=1), reason="No disk.", announced=True))
    assert main(["status"]) == 0


def test_a_rollback_shows_at_once_and_so_does_its_release(project, capsys):
    held = refresh(project.folder)[1].published.snapshot
    for arguments, shown in (([held], True), (["--release"], False)):
        assert main(["rollback", *arguments]) == 0
        capsys.readouterr()
        main(["status"])
        assert (held in capsys.readouterr().out) == shown


def test_the_kept_rows_of_a_retired_source_never_go_stale(project):
    write_files(project.folder, {"runs.csv": runs(start=datetime.now(UTC) - timedelta(days=30))})
    refresh(project.folder)
    assert main(["status"]) == 1
    write_project(project.folder)
    assert main(["status"]) == 0


def test_health_outlives_the_cache_and_is_found_where_an_older_store_has_it(project):
    refresh(project.folder)
    store = project.folder / ".readout"
    shutil.rmtree(store / "cache")
    assert main(["status"]) == 0
    write_files(store, {"cache/health/last": (store / "health.json").read_bytes()})
    (store / "health.json").unlink()
    assert main(["status"]) == 0
