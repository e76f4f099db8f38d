"""Large jobs run in processes of our own, which must behave as threads do and never outlive the run."""

import os
import subprocess
import sys
import time

import psutil
import pytest

from pipeline import workers
from pipeline.steps.run import run_steps
from pipeline.traffic.report import feature_reports
from tests.support.projects import synced_store
from tests.support.workload import write_workload
from tests.traffic import written

pytestmark = pytest.mark.slow

WITHOUT_A_MAIN_GUARD = """
import os, time
from pipeline.workers import local_workers
with local_workers(60) as pool:
    print(pool.submit(os.getpid).result(), flush=True)
    pool.submit(time.sleep, 600).result()
"""


@pytest.fixture
def always_in_processes(monkeypatch):
    monkeypatch.setattr(workers, "_WORTH_PROCESSES", 0)
    monkeypatch.setattr("polars.thread_pool_size", lambda: 2)
    monkeypatch.setattr("pipeline.ingest.tracking.reading._GROUP_FILES", 2)


def reports(project):
    failures = run_steps(project)[1]
    assert failures == {}
    site = project.folder / "site"
    return [(site / folder / "report.json").read_bytes() for folder in ("features/chat", "spend")]


def test_processes_give_the_bytes_that_threads_give(tmp_path, request, monkeypatch):
    on_threads = reports(write_workload(tmp_path / "threads", requests=20_000))
    request.getfixturevalue("always_in_processes")
    for name in ("pipeline.store.parts.write_arrow", "pipeline.traffic.daily.requests.daily_spend"):
        monkeypatch.setattr(name, lambda *_, **__: pytest.fail("worked in this process"))
    assert reports(write_workload(tmp_path / "processes", requests=20_000)) == on_threads


def test_a_bad_file_is_named_and_nothing_is_stored(tmp_path, always_in_processes):
    project = write_workload(tmp_path, requests=5_000)
    (tmp_path / "requests/2026-11-07.parquet").write_bytes(b"PAR1 and no more")
    (problem,) = run_steps(project)[1].values()
    assert "2026-11-07.parquet: it is not a whole Parquet file" in problem.public
    assert not list(tmp_path.glob(".readout/requests/*/*"))


def test_after_a_worker_dies_the_next_step_gets_new_ones(always_in_processes):
    with pytest.raises(OSError, match="rows_in_memory"), workers.local_workers(1) as pool:
        pool.submit(os._exit, 1).result()
    with workers.local_workers(1) as pool:
        assert pool.submit(os.getpid).result() != os.getpid()


def cores_once_both_are_here(folder):
    (folder / str(os.getpid())).touch()
    deadline = time.monotonic() + 60
    while len(list(folder.iterdir())) < 2 and time.monotonic() < deadline:
        time.sleep(0.01)
    return os.getpid(), os.sched_getaffinity(0)


@pytest.mark.skipif(sys.platform != "linux" or len(os.sched_getaffinity(0)) < 2, reason="it needs two cores on Linux")
@pytest.mark.filterwarnings("ignore:A worker stopped while some jobs")
def test_workers_that_take_every_core_keep_to_one_each_also_after_a_pause(always_in_processes, monkeypatch, tmp_path):
    two = set(sorted(os.sched_getaffinity(0))[:2])
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: two)
    monkeypatch.setattr(workers, "_IDLE_SECONDS", 1)
    workers.stop_processes()
    for name in ("first", "second"):
        (folder := tmp_path / name).mkdir()
        with workers.local_workers(1) as pool:
            found = dict(pool.map(cores_once_both_are_here, [folder] * 2))
        assert sorted(map(sorted, found.values())) == [[core] for core in sorted(two)]
        deadline = time.monotonic() + 60
        while any(map(psutil.pid_exists, found)):
            assert time.monotonic() < deadline, "the idle workers are still there"
            time.sleep(0.05)
    workers.stop_processes()


def test_workers_stop_when_the_run_is_killed(tmp_path):
    (script := tmp_path / "script.py").write_text(WITHOUT_A_MAIN_GUARD)
    environment = os.environ | {"POLARS_MAX_THREADS": "2"}
    with subprocess.Popen(
        [sys.executable, script], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env=environment
    ) as run:
        worker = psutil.Process(int(run.stdout.readline()))
        assert worker.ppid() == run.pid
        run.kill()
    for _ in range(300):
        try:
            if worker.status() == psutil.STATUS_ZOMBIE:
                return
        except psutil.NoSuchProcess:
            return
        time.sleep(0.1)
    pytest.fail("the worker is still there")


def test_many_small_features_are_shared_out_whole_and_a_bad_one_is_named(tmp_path, request, monkeypatch):
    rows = [written.request(n, f"u{n}", "ab"[n % 2], feature=f"f{n % 5}") for n in range(200)]
    rows += [written.request(1, f"u{n}", f"v{n}", feature="ids") for n in range(101)]

    def run(folder):
        project, failed = written.project_of(tmp_path / folder, rows, others={"f0": {"calls": ["f1"]}}), {}
        store = synced_store(project)
        made = feature_reports(project, store, lambda name, error: failed.update({name: str(error)}))
        return [report.to_json() for report in made], failed, len(store.cache("traffic").names())

    on_threads = run("threads")
    assert (len(on_threads[0]), list(on_threads[1])) == (5, ["ids"])
    request.getfixturevalue("always_in_processes")
    monkeypatch.setattr("pipeline.traffic.feature_analysis.analyse", lambda _: pytest.fail("worked in this process"))
    monkeypatch.setattr("pipeline.traffic.report.FeatureLogs", lambda *_: pytest.fail("tried again in this process"))
    assert run("processes") == on_threads
