from datetime import UTC, datetime, timedelta
from pathlib import Path

import dagster as dg
import pytest
import yaml

from pipeline.assets import service
from pipeline.assets.automation import REFRESH
from pipeline.assets.pipeline import WHATEVER_IS_NEW
from pipeline.assets.wiring import definitions_of
from pipeline.definitions import definitions
from pipeline.health.record import failed_run
from reports.kinds import KINDS
from tests.build.shop import refresh, runs
from tests.support.projects import write_project

ROOT = Path(__file__).parents[2]


def specs_of(project):
    return {spec.key.path[0]: spec for spec in definitions_of(project).resolve_all_asset_specs()}


def test_the_checkout_loads_its_example_with_the_settings_that_readout_ui_uses(monkeypatch):
    monkeypatch.chdir(ROOT)
    dg.Definitions.validate_loadable(definitions())
    assert yaml.safe_load(Path("workspace.yaml").read_text()) == yaml.safe_load(service.WORKSPACE)
    assert yaml.safe_load(Path("dagster.yaml").read_text()) == yaml.safe_load(service.SETTINGS)


def test_experiments_depend_on_just_the_tables_that_they_read():
    from pipeline.cards.board import BOARD_TABLES

    assert set(KINDS["experiment"].tables) == set(BOARD_TABLES)


def test_each_source_has_a_freshness_policy_at_its_own_limit(tmp_path):
    sources = dict.fromkeys(["requests", "events", "routing"], "rows.csv")
    specs = specs_of(write_project(tmp_path, {"sources": sources, "freshness": {"events": "3h"}}))
    windows = {
        name: spec.freshness_policy.fail_window.to_timedelta() for name, spec in specs.items() if spec.freshness_policy
    }
    assert windows == {"requests": timedelta(days=1), "events": timedelta(hours=3)}
    assert all(spec.description and spec.group_name for spec in specs.values())


def test_the_days_run_from_the_month_of_the_oldest_row_to_today(tmp_path):
    old = runs(start=datetime(2025, 6, 17, tzinfo=UTC))
    project = write_project(tmp_path, {"sources": {"runs": "runs.csv"}, "timezone": "Asia/Tokyo"}, {"runs.csv": old})
    refresh(tmp_path)
    days = specs_of(project)["runs"].partitions_def.get_partition_keys()
    assert (days[0], days[-1]) == ("2025-06-01", datetime.now(project.zone).date().isoformat())


def test_a_tick_asks_for_today_in_the_projects_zone_unless_runs_are_piling_up(tmp_path):
    project = write_project(tmp_path, {"timezone": "Pacific/Kiritimati"})
    definitions = definitions_of(project)
    schedule, now = definitions.resolve_schedule_def("refresh_on_schedule"), datetime.now(project.zone)
    instance = dg.DagsterInstance.local_temp(str(tmp_path))
    with dg.build_schedule_context(instance, now, repository_def=definitions.get_repository_def()) as context:
        for _ in range(2):
            (request,) = schedule.evaluate_tick(context).run_requests
            assert (request.partition_key, request.tags[WHATEVER_IS_NEW]) == (now.date().isoformat(), "true")
            instance.add_run(dg.DagsterRun(REFRESH, tags=request.tags, status=dg.DagsterRunStatus.STARTED))
        assert not schedule.evaluate_tick(context).run_requests


def test_a_manual_project_has_no_schedule(tmp_path):
    assert not definitions_of(write_project(tmp_path, {"schedule": "manual"})).schedules


def test_a_project_file_that_does_not_load_shows_dagster_no_secret(tmp_path, monkeypatch):
    (tmp_path / "readout.yaml").write_text("timezone: ${TOKEN}\nnotify: {webhook: '${TOKEN}'}\n")
    monkeypatch.setenv("READOUT_CONFIG", str(tmp_path / "readout.yaml"))
    monkeypatch.setenv("TOKEN", "hunter" + "2")
    with pytest.raises(dg.Failure, match="timezone") as failure:
        definitions()
    assert "hunter2" not in str(failure.value)
    assert failure.value.__context__ is None


def test_a_run_that_died_before_its_step_is_announced(tmp_path):
    project = write_project(tmp_path)
    sensor = definitions_of(project).resolve_sensor_def("announce_crashes")
    with dg.instance_for_test() as instance:
        run = instance.add_run(dg.DagsterRun(REFRESH, status=dg.DagsterRunStatus.STARTED))
        context = dg.build_run_status_sensor_context(sensor.name, instance.report_run_failed(run), instance, run)
        sensor(context.for_run_failure())
    assert "killed" in failed_run(project).reason
