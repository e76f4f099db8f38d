"""`readout ui` with the real daemon. Cron ticks once a minute at most, so this mostly waits."""

import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import dagster as dg
import httpx
import psutil

from pipeline.cli import main
from tests.steps.shop import DASHBOARD, SETTINGS, chat_users, published, runs, traffic, write_shop
from tests.support.machine import free_port
from tests.support.projects import write_files, write_project

START = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0) - timedelta(days=4)
BACKFILL = """mutation($days: [String!]) { launchPartitionBackfill(backfillParams: {
    assetSelection: [{path: ["requests"]}, {path: ["events"]}], partitionNames: $days
}) { __typename } }"""
SCHEDULES = "{ repositoriesOrError { ... on RepositoryConnection { nodes { schedules { name } } } } }"


def until(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(FileNotFoundError, httpx.TransportError, psutil.NoSuchProcess):
            if condition():
                return
        time.sleep(0.5)
    raise TimeoutError


@contextmanager
def readout_ui(folder, port, ending=signal.SIGTERM):
    command = [Path(sys.executable).with_name("readout"), "ui", "--port", str(port)]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert any(f"http://127.0.0.1:{port}" in line for line in process.stdout)
            yield psutil.Process(process.pid)
        finally:
            process.send_signal(ending)
            process.communicate()
    assert process.returncode == (0 if ending == signal.SIGTERM else -ending)


def test_the_daemon_carries_a_tick_a_second_day_and_a_backfill_to_the_site(tmp_path):
    def ask(query, **variables):
        body = {"query": query, "variables": variables}
        return httpx.post(f"http://127.0.0.1:{port}/graphql", json=body, timeout=60, trust_env=False).text

    def all_runs_have_ended():
        return all(run.is_finished for run in instance.get_runs())

    port, home = free_port(), tmp_path / ".readout/dagster"
    write_shop(tmp_path, start=START, schedule="* * * * *")
    home.mkdir(parents=True)
    instance = dg.DagsterInstance.from_config(str(home))
    left_behind = instance.add_run(dg.DagsterRun("refresh", status=dg.DagsterRunStatus.STARTED))

    with instance, readout_ui(tmp_path, port) as ui:
        assert instance.get_run_by_id(left_behind.run_id).is_finished
        assert main(["ui", "-c", str(tmp_path / "readout.yaml"), "--port", str(free_port())]) == 2
        until(lambda: chat_users(tmp_path) == 40)

        # A second day, with a feature, an experiment, a dashboard and a title that are all new.
        news = {"runs.csv": runs(start=START, experiment="docs"), "dashboards/more.yaml": DASHBOARD | {"name": "More"}}
        write_project(tmp_path, SETTINGS | {"schedule": "* * * * *", "title": "Renamed"}, news)
        write_files(tmp_path, traffic(3, start=START, feature="search") | traffic(3, start=START))
        until(lambda: chat_users(tmp_path) == 80 and "Renamed" in published(tmp_path, "index.html"))
        for folder in ("features/search", "experiments/docs", "dashboards/default/more"):
            until(lambda folder=folder: published(tmp_path, f"{folder}/report.json"))

        # With the schedule gone, only the backfill can bring these late days to the site.
        write_project(tmp_path, SETTINGS)
        until(lambda: '"schedules":[]' in ask(SCHEDULES))
        until(all_runs_have_ended)
        assert all(run.tags.get("dagster/schedule_name") for run in instance.get_runs()[:-1])
        write_files(tmp_path, traffic(1, start=START) | traffic(2, start=START))
        days = [(START + timedelta(days=offset)).date().isoformat() for offset in (1, 2)]
        assert "LaunchBackfillSuccess" in ask(BACKFILL, days=days)
        until(lambda: chat_users(tmp_path) == 160)
        until(all_runs_have_ended)

        finished = instance.get_runs()[:-1]
        assert sum("dagster/backfill" in run.tags for run in finished) == 1
        assert any(run.tags.get("dagster/sensor_name") == "reports_follow_backfills" for run in finished)
        assert all(run.is_success for run in finished)
        family = ui.children(recursive=True)
        listening = [link for child in family if child.is_running() for link in connections(child)]
        assert {link.laddr.ip for link in listening if link.status == "LISTEN"} == {"127.0.0.1"}

    until(lambda: have_ended(family), seconds=30)


def test_killing_it_outright_leaves_no_daemon_behind(tmp_path):
    write_project(tmp_path, {"schedule": "manual"})
    with readout_ui(tmp_path, free_port(), ending=signal.SIGKILL) as ui:
        family = ui.children(recursive=True)
    assert family
    until(lambda: have_ended(family), seconds=120)


def have_ended(processes):
    return not any(process.is_running() and process.status() != "zombie" for process in processes)


def connections(process):
    with suppress(psutil.Error):
        return process.net_connections("inet")
    return []


def test_a_port_in_use_is_refused_with_the_fix(tmp_path, capsys):
    write_project(tmp_path)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert main(["ui", "-c", str(tmp_path / "readout.yaml"), "--port", str(taken.getsockname()[1])]) == 2
    assert "--port" in capsys.readouterr().err
