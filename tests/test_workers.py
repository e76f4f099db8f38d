"""The same per-day and per-bucket functions on a real Dask scheduler, with the store on S3."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import dask
import pytest
from distributed import Client

from pipeline.config.project import Project
from pipeline.errors import UserError
from pipeline.traffic import planner
from pipeline.traffic.report import feature_reports
from pipeline.workers import workers
from tests.support.machine import free_port
from tests.support.projects import synced_store
from tests.support.workload import write_workload
from tests.traffic.reference.designs import design_report, random_design

LOOPBACK = ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]


@pytest.fixture
def cluster(s3_bucket, tmp_path):
    """The scheduler's address, a client, and the two workers' processes."""
    port = free_port()
    address = f"tcp://127.0.0.1:{port}"
    with ExitStack() as stack:

        def start(*arguments):
            command = [sys.executable, "-m", "dask", *arguments, *LOOPBACK]
            process = stack.enter_context(subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL))
            stack.callback(process.kill)
            return process

        start("scheduler", f"--port={port}")
        processes = [start("worker", address, "--no-nanny", "--nthreads=1", f"--name={name}") for name in "xy"]
        client = stack.enter_context(Client(address, timeout=120, set_as_default=False))
        client.wait_for_workers(2, timeout=120)
        yield address, client, processes


def reports(project):
    return [report.to_json() for report in feature_reports(project, synced_store(project))]


@pytest.mark.slow
def test_a_cluster_gives_one_machines_reports_also_when_a_worker_is_killed(cluster, s3_bucket, tmp_path, monkeypatch):
    address, client, (doomed, _) = cluster
    monkeypatch.setattr(planner, "_BUCKET_DAILY_ROWS", 500)
    alone = reports(write_workload(tmp_path / "project"))
    project = write_workload(tmp_path / "project", cluster=address, store=f"{s3_bucket}/store")

    assert reports(project) == alone

    for namespace in ("days", "traffic"):
        synced_store(project).cache(namespace).keep_only([])
    (victim,) = (at for at, worker in client.scheduler_info()["workers"].items() if worker["name"] == "x")
    with ThreadPoolExecutor(1) as background:
        running = background.submit(reports, project)
        while not any(task.startswith("aggregate_requests") for task in client.processing()[victim]):
            assert not running.done(), "the run ended before the worker had a day to aggregate"
        doomed.kill()
        assert running.result() == alone
    assert len(client.nthreads()) == 1


@pytest.mark.slow
def test_a_cluster_gives_one_machines_report_of_a_ramped_flag_with_scores(cluster, s3_bucket, tmp_path, monkeypatch):
    monkeypatch.setattr(planner, "_BUCKET_DAILY_ROWS", 60)
    logs = random_design(0)
    alone = design_report(logs, tmp_path / "alone")
    assert len(alone.tests[0].steps) > 1
    shared = design_report(logs, tmp_path / "shared", cluster=cluster[0], store=f"{s3_bucket}/store")
    assert shared.to_json() == alone.to_json()


def test_a_scheduler_that_does_not_answer_is_the_users_to_fix():
    project = Project(cluster=f"tcp://127.0.0.1:{free_port()}")
    quickly = dask.config.set({"distributed.comm.timeouts.connect": "0.2s"})
    with quickly, pytest.raises(UserError, match="No Dask scheduler answers"), workers(project):
        pass
