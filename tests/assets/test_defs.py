import subprocess
import sys
from datetime import UTC, datetime, timedelta
from importlib import import_module
from pathlib import Path

import dagster as dg
import pytest
import yaml

from pipeline.assets import build_defs, service
from pipeline.assets.automation import REFRESH
from pipeline.assets.tables import NEW_ROWS_TAG
from pipeline.cards.board import BOARD_TABLES
from pipeline.definitions import definitions
from pipeline.errors import UserError
from pipeline.health.record import failed_run
from pipeline.store.store import Store
from reports.kinds import KINDS
from tests.steps.shop import refresh, runs
from tests.support.projects import write_project

ROOT = Path(__file__).parents[2]


def definitions_of(project):
    return build_defs(project.folder / "readout.yaml", prefix=None)


def specs_of(project):
    return {spec.key.path[0]: spec for spec in definitions_of(project).resolve_all_asset_specs()}


def test_the_checkout_loads_its_example_with_the_settings_that_readout_ui_uses(monkeypatch):
    monkeypatch.chdir(ROOT)
    dg.Definitions.validate_loadable(definitions())
    assert yaml.safe_load(Path("workspace.yaml").read_text()) == yaml.safe_load(service.WORKSPACE)
    assert yaml.safe_load(Path("dagster.yaml").read_text()) == yaml.safe_load(service.SETTINGS)


def test_experiments_depend_on_just_the_tables_that_they_read():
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


@pytest.mark.slow
def test_a_tick_asks_for_today_in_the_projects_zone_unless_runs_are_piling_up(tmp_path):
    project = write_project(tmp_path, {"timezone": "Pacific/Kiritimati"})
    definitions = definitions_of(project)
    schedule, now = definitions.resolve_schedule_def("refresh_on_schedule"), datetime.now(project.zone)
    instance = dg.DagsterInstance.local_temp(str(tmp_path))
    with dg.build_schedule_context(instance, now, repository_def=definitions.get_repository_def()) as context:
        for _ in range(2):
            (request,) = schedule.evaluate_tick(context).run_requests
            assert (request.partition_key, request.tags[NEW_ROWS_TAG]) == (now.date().isoformat(), "true")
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


@pytest.mark.slow
def test_a_run_that_died_before_its_step_is_announced_unless_it_is_the_hosts(tmp_path, instance):
    project = write_project(tmp_path)
    Store.open(project)
    sensor = definitions_of(project).resolve_sensor_def("announce_crashes")
    for job in ("the_hosts_job", REFRESH):
        assert failed_run(project) is None
        run = instance.add_run(dg.DagsterRun(job, status=dg.DagsterRunStatus.STARTED))
        context = dg.build_run_status_sensor_context(sensor.name, instance.report_run_failed(run), instance, run)
        sensor(context.for_run_failure())
    assert "killed" in failed_run(project).reason


def test_two_projects_merge_with_a_host_that_uses_our_names(tmp_path):
    write_project(tmp_path)
    events = dg.asset(name="events", partitions_def=dg.HourlyPartitionsDefinition("2026-01-01-00:00"))(lambda: None)
    host = dg.Definitions(
        [events],
        jobs=[dg.define_asset_job(REFRESH, [events])],
        sensors=[dg.AutomationConditionSensorDefinition("host", target=dg.AssetSelection.all())],
        resources={"project": "the host's"},
        executor=dg.multiprocess_executor,
    )
    ours = [build_defs(tmp_path / "readout.yaml", prefix, {"events": events.key}) for prefix in ("readout", "other")]
    merged = dg.Definitions.merge(host, *ours)
    dg.Definitions.validate_loadable(merged)
    graph = merged.resolve_asset_graph()
    assert graph.get(dg.AssetKey(["readout", "events"])).parent_keys == {events.key}
    assert {key.path[0] for key in graph.get_all_asset_keys() - {events.key}} == {"readout", "other"}
    steps = [graph.get(key).assets_def.node_def.name for key in graph.get_all_asset_keys()]
    assert len(steps) == len(set(steps))


@pytest.mark.parametrize(
    ("options", "advice"),
    [({"upstream": {"event": dg.AssetKey("a")}}, "Did you mean 'events'"), ({"prefix": "a/b"}, "underscores")],
)
def test_a_wrong_way_to_mount_is_refused_with_the_fix(tmp_path, options, advice):
    write_project(tmp_path)
    with pytest.raises(UserError, match=advice):
        build_defs(tmp_path / "readout.yaml", **options)


@pytest.mark.parametrize("kind", KINDS.values(), ids=list(KINDS))
def test_each_registered_kind_has_its_four_modules(kind):
    assert {"name", "as_of"} <= set(
        getattr(import_module(f"reports.models.{kind.name}"), f"{kind.name.capitalize()}Report").model_fields
    )
    assert {"summarise", "render"} <= set(dir(import_module(f"reports.pages.{kind.name}")))
    assert callable(import_module(f"pipeline.kinds.{kind.folder}").tasks)
    assert callable(getattr(import_module(f"pipeline.publish.diff.{kind.folder}"), f"compare_{kind.name}"))
    assert all(list(KINDS).index(other) < list(KINDS).index(kind.name) for other in kind.reads_reports)


@pytest.mark.slow
def test_mounting_changes_nothing_in_the_hosts_process(tmp_path):
    write_project(tmp_path)
    script = """
import gc, os, signal, sys, threading
import dagster, numpy, polars
def state():
    handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]
    collector = gc.get_threshold(), gc.callbacks[:]
    return dict(os.environ), collector, sys.getswitchinterval(), threading.enumerate(), handlers
before = state()
from pipeline.assets import build_defs
build_defs("readout.yaml")
assert state() == before
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
