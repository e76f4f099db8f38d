import pytest

from pipeline.assets import errand, wiring
from pipeline.assets.errand import THE_RUN, Errand, carry_out
from pipeline.build import intake
from pipeline.config.load import load_project
from pipeline.health.record import failed_run
from pipeline.publish.lock import run_lock
from pipeline.tables import TABLES
from tests.build.shop import write_shop


@pytest.fixture
def project(tmp_path):
    write_shop(tmp_path)
    return load_project(tmp_path / "readout.yaml")


@pytest.fixture(params=[True, False], ids=["dagster is ready first", "the steps are done first"])
def either_order(request, monkeypatch):
    monkeypatch.setattr(errand._Loader, "is_loaded", request.param)


def assert_unlocked(project):
    with run_lock(project, on_wait=pytest.fail):
        pass


def test_each_step_is_taken_once_and_dagster_hears_of_every_asset(project, either_order, monkeypatch):
    read, materialised, lines = [], set(), []
    sync, materialise = intake.sync_table, wiring.materialise_here

    def noting_tables(project, store, table, **options):
        read.append(table)
        return sync(project, store, table, **options)

    def noting_assets(project, errand, instance):
        materialise(project, errand, instance)
        (run,) = instance.get_runs()
        assert run.is_success
        materialised.update(
            key.path[0] for key in instance.get_asset_keys() if instance.get_latest_materialization_event(key)
        )

    monkeypatch.setattr(intake, "sync_table", noting_tables)
    monkeypatch.setattr(wiring, "materialise_here", noting_assets)
    carry_out(project, asked := Errand(), lines.append)
    assert read == list(TABLES)
    assert len(lines) == len(set(lines))
    assert materialised >= {"requests", "runs", "features", "experiments", "dashboards", "site", "published"}
    assert (len(asked.outcome.summaries), asked.faults) == (3, {})
    assert_unlocked(project)


def test_a_step_that_raises_fails_the_run_and_is_announced(project, either_order, monkeypatch):
    monkeypatch.setattr(intake, "sync_table", lambda *_, **__: 1 / 0)
    carry_out(project, asked := Errand(), print)
    assert (asked.outcome, list(asked.faults)) == (None, [THE_RUN])
    assert failed_run(project)
    assert_unlocked(project)


def test_a_dagster_that_does_not_load_publishes_nothing_and_leaves_no_lock(project, monkeypatch):
    monkeypatch.setattr(wiring, "passing_instance", lambda: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        carry_out(project, Errand(), print)
    assert not (project.folder / "site/index.html").exists()
    assert failed_run(project)
    assert_unlocked(project)
