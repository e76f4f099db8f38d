"""Dagster's UI and daemon for one project, as child processes with a lasting instance."""

import json
import os
import signal
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException
from pathlib import Path

import dagster as dg
from filelock import FileLock, Timeout

from pipeline.assets.automation import REFRESH, refresh_request
from pipeline.assets.defs import build_defs
from pipeline.assets.resources import Mount
from pipeline.config.project import Project
from pipeline.errors import UserError
from pipeline.health.record import local_folder

HOST = "127.0.0.1"
SETTINGS = "telemetry:\n  enabled: false\nnux:\n  enabled: false\npython_logs:\n  python_log_level: INFO\n"
WORKSPACE = "load_from:\n  - python_module:\n      module_name: pipeline.definitions\n      location_name: readout\n"

_SECONDS_TO_STOP = 30


@dataclass(frozen=True)
class DagsterService:
    process: subprocess.Popen[bytes]
    port: int
    log: Path

    @property
    def address(self) -> str:
        return f"http://{HOST}:{self.port}"

    def answers(self) -> bool:
        return self._ask("{ version }")

    def reload(self) -> bool:
        """Has Dagster read the project file again."""
        return self._ask("mutation { reloadWorkspace { __typename } }")

    def _ask(self, query: str) -> bool:
        connection = HTTPConnection(HOST, self.port, timeout=120)
        try:
            connection.request("POST", "/graphql", json.dumps({"query": query}), {"Content-Type": "application/json"})
            return connection.getresponse().status == 200
        except (OSError, HTTPException):
            return False
        finally:
            connection.close()


@contextmanager
def dagster_service(config: Path, project: Project, port: int) -> Iterator[DagsterService]:
    home = _home(project)
    with _sole_use(home):
        _require_free(port)
        _cancel_orphaned_runs(home)
        log = home / "ui.log"
        options = ["--host", HOST, "--port", str(port), "--log-level", "warning"]
        with log.open("wb") as output:
            # Run from the instance's folder, where no package of the user's can shadow ours.
            process = subprocess.Popen(
                [sys.executable, "-m", "pipeline.assets.watchdog", "dev", *options],
                cwd=home,
                env=os.environ | {"DAGSTER_HOME": str(home), "READOUT_CONFIG": str(config.resolve())},
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        try:
            yield DagsterService(process, port, log)
        finally:
            _stop(process)


def refresh_once(config: Path, project: Project, *, rebuild: bool = False) -> list[str]:
    """Runs the refresh job in this process, where `readout ui` will show it. Returns the failures of its steps."""
    mount = Mount(project, prefix=None)
    request = refresh_request(mount)
    settings = {
        "loggers": {"console": {"config": {"log_level": "CRITICAL"}}},
        "resources": {mount.resource_key: {"config": {"project_file": str(config.absolute()), "rebuild": rebuild}}},
    }
    job = build_defs(config, mount.prefix).resolve_job_def(REFRESH)
    with dg.DagsterInstance.from_config(str(_home(project))) as instance:
        result = job.execute_in_process(
            settings, instance, request.partition_key, raise_on_error=False, tags=request.tags
        )
    return [str(event.step_failure_data.error_display_string) for event in result.get_step_failure_events()]


@contextmanager
def _sole_use(home: Path) -> Iterator[None]:
    lock = FileLock(home / "lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise UserError("`readout ui` is already running for this project. Use that one, or stop it.") from None
    try:
        yield
    finally:
        lock.release()


def _require_free(port: int) -> None:
    try:
        socket.create_server((HOST, port)).close()
    except OSError as error:
        raise UserError(
            f"Cannot listen on port {port}: {os.strerror(error.errno or 0)}. Choose another with --port."
        ) from None


def _home(project: Project) -> Path:
    """Returns the folder of the project's Dagster instance, which it sets up if need be."""
    home = local_folder(project) / "dagster"
    home.mkdir(parents=True, exist_ok=True)
    (home / "workspace.yaml").write_text(WORKSPACE)
    if not (home / "dagster.yaml").exists():  # It is the user's to edit.
        (home / "dagster.yaml").write_text(SETTINGS)
    return home


def _cancel_orphaned_runs(home: Path) -> None:
    """A run that died with the last daemon would count as going on for ever, and hold up those after it."""
    going = [dg.DagsterRunStatus.STARTING, dg.DagsterRunStatus.STARTED, dg.DagsterRunStatus.CANCELING]
    with dg.DagsterInstance.from_config(str(home)) as instance:
        for run in instance.get_runs(dg.RunsFilter(statuses=going)):
            instance.report_run_canceled(run, "Dagster stopped while this run was going. The next one makes up for it.")


def _stop(process: subprocess.Popen[bytes]) -> None:
    """Asks first. A run that outlasts that is killed, which loses nothing: the store takes whole commits only."""
    try:
        process.terminate()
        with suppress(subprocess.TimeoutExpired):
            process.wait(_SECONDS_TO_STOP)
    finally:
        if sys.platform != "win32":
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
        process.communicate()
