"""Readout mounted beside a host's assets, under Dagster's real daemon and web server."""

import os
import subprocess
import sys
from pathlib import Path

import dagster as dg
import pytest

from pipeline.assets.service import SETTINGS
from pipeline.cli import main
from tests.assets.launch import START, ask, day, red_days, until
from tests.steps.shop import chat_users, published, traffic, write_shop
from tests.support.machine import free_port
from tests.support.projects import write_files

BACKFILL = """mutation($assets: [AssetKeyInput!], $days: [String!]) {
    launchPartitionBackfill(backfillParams: {assetSelection: $assets, partitionNames: $days}) { __typename }
}"""
EXPORT = """mutation { launchRun(executionParams: {selector: {repositoryLocationName: "host.py",
    repositoryName: "__repository__", jobName: "__ASSET_JOB", assetSelection: [{path: ["events"]}],
    assetCheckSelection: []}}) { __typename } }"""
CHECKS = """{ assetNodeOrError(assetKey: {path: ["readout", "events"]}) { ... on AssetNode { assetChecksOrError {
    ... on AssetChecks { checks { name executionForLatestMaterialization { status } } } } } } }"""


@pytest.fixture
def daemon(tmp_path):
    """Yields a function that starts Dagster. The watchdog stops it when its input is closed."""
    port, home = free_port(), tmp_path / "dagster-home"
    write_files(home, {"dagster.yaml": SETTINGS})
    command = [sys.executable, "-m", "pipeline.assets.watchdog", "dev", "-f", Path(__file__).with_name("host.py")]
    command += ["--host", "127.0.0.1", "--port", str(port), "--log-level", "warning"]
    environment = os.environ | {"DAGSTER_HOME": str(home), "SHOP": str(tmp_path)}

    def start():
        # It is started as a shell starts a background job, which must not keep it from stopping.
        started.append(
            subprocess.Popen(
                ["sh", "-c", 'trap "" INT; exec "$@"', "sh", *command], cwd=home, env=environment, stdin=subprocess.PIPE
            )
        )
        until(lambda: "readable" in str(ask(port, CHECKS)))
        return port, instance

    started = []
    with dg.DagsterInstance.from_config(str(home)) as instance:
        yield start
    for process in started:
        process.communicate(timeout=180)


@pytest.mark.slow
def test_the_daemon_carries_a_hosts_export_a_failure_a_fix_and_a_backfill_to_the_site(tmp_path, daemon, hook):
    def refreshes():
        runs = instance.get_runs()
        return [run.is_success for run in runs[::-1] if run.job_name == "readout_refresh" and run.is_finished]

    def export(files):
        write_files(tmp_path / "warehouse", files)
        assert "LaunchRunSuccess" in str(ask(port, EXPORT))

    def backfill(table, *days):
        assets = [{"path": ["readout", table]}]
        assert "LaunchBackfillSuccess" in str(ask(port, BACKFILL, assets=assets, days=list(map(day, days))))

    def checks():
        found = ask(port, CHECKS)["data"]["assetNodeOrError"]["assetChecksOrError"]["checks"]
        return {check["name"]: (check["executionForLatestMaterialization"] or {}).get("status") for check in found}

    write_shop(tmp_path, start=START, notify={"webhook": hook.url})
    port, instance = daemon()

    export({"events/late.csv": [{"time": START, "user_id": "stranger", "name": "copy"}]})
    until(lambda: refreshes() == [True])
    assert chat_users(tmp_path) == 40
    assert checks() == {"readable": "SUCCEEDED", "newest_row_is_recent": "SUCCEEDED"}

    write_files(tmp_path, {"events/broken.csv": "when,who\n1,2\n"})
    backfill("events", 0, 1)
    until(lambda: red_days(tmp_path, instance, "events") == [day(0), day(1)])
    assert published(tmp_path, "status.json")["state"] == "failed"
    assert main(["status", "-c", str(tmp_path / "readout.yaml")]) == 1
    assert ["The events source failed" in text for text in hook.texts] == [True]
    assert checks() == {"readable": "FAILED", "newest_row_is_recent": "SUCCEEDED"}

    (tmp_path / "events/broken.csv").unlink()
    assert main(["run", "-c", str(tmp_path / "readout.yaml")]) == 0
    until(lambda: refreshes() == [True, True])
    assert (red_days(tmp_path, instance, "events"), set(checks().values())) == ([], {"SUCCEEDED"})
    assert "The events source is well again" in hook.texts[1]

    write_files(tmp_path, traffic(1, start=START) | traffic(2, start=START))
    backfill("requests", 1, 2)
    until(lambda: refreshes() == [True, True, True])
    assert (chat_users(tmp_path), set(checks().values())) == (120, {"SUCCEEDED"})
    assert instance.get_materialized_partitions(dg.AssetKey(["readout", "events"])) == {day(0), day(1), day(2)}
