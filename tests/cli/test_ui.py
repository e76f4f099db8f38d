"""`readout ui` with the real daemon. Cron ticks once a minute at most, so this mostly waits."""

import signal
import socket
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import dagster as dg
import psutil
import pytest

from pipeline.cli import main
from tests.assets.launch import START, ask, until
from tests.steps.shop import DASHBOARD, SETTINGS, chat_users, published, runs, traffic, write_shop
from tests.support.machine import free_port
from tests.support.projects import write_files, write_project

SCHEDULES = "{ repositoriesOrError { ... on RepositoryConnection { nodes { schedules { name } } } } }"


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


@pytest.mark.slow
def test_the_daemon_carries_each_tick_to_the_site_and_follows_edits_of_the_project_file(tmp_path):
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

        write_project(tmp_path, SETTINGS)
        until(lambda: "'schedules': []" in str(ask(port, SCHEDULES)))
        until(all_runs_have_ended)
        assert all(run.is_success and run.tags.get("dagster/schedule_name") for run in instance.get_runs()[:-1])
        family = ui.children(recursive=True)
        listening = [link for child in family if child.is_running() for link in connections(child)]
        assert {link.laddr.ip for link in listening if link.status == "LISTEN"} == {"127.0.0.1"}

    until(lambda: have_ended(family), seconds=30)


@pytest.mark.slow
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


@pytest.mark.slow
def test_the_demo_can_run_in_dagster_where_the_ui_will_show_it(tmp_path, capfd):
    assert main(["demo", str(tmp_path / "demo"), "--dagster"]) == 0
    out, err = capfd.readouterr()
    assert (out.splitlines()[-1], err) == (f"Site: {(tmp_path / 'demo/site/index.html').as_uri()}", "")
    assert "  support-chat: " in out
    with dg.DagsterInstance.from_config(str(tmp_path / "demo/.readout/dagster")) as instance:
        assert [(run.job_name, run.is_success) for run in instance.get_runs()] == [("refresh", True)]
        assert instance.get_latest_materialization_event(dg.AssetKey("published"))
