"""Runs in a process of their own, to which something happens."""

import multiprocessing
import os
import resource
import signal
import sys
import time

from pipeline.config.load import load_project
from tests.publish.logs import run

# Each process is forked from one that has done the slow imports, but started no threads.
_PROCESSES = multiprocessing.get_context("forkserver")
_PROCESSES.set_forkserver_preload(
    [
        __name__,
        "alembic.command",
        "pipeline.ingest.sync",
        "pipeline.ingest.read",
        "pipeline.traffic.report",
        "reports.pages.feature",
    ]
)


def run_and_kill(project, stage=None, after=0.0):
    """Kills the run some seconds into a stage, unless it is done by then. Returns when it entered each stage."""
    stages = {}
    process, messages = _start(project)
    while (message := _next(messages)) is not None:
        stages[message] = time.monotonic()
        if message == stage:
            process.join(after)
            process.kill()
    process.join()
    assert process.exitcode in (0, -signal.SIGKILL)
    return stages


def run_on_a_full_disk(project, stage, room):
    """Whether the run failed, when from this stage on no file could grow past `room` bytes."""
    process, messages = _start(project, stage, room)
    while _next(messages):
        pass
    process.join()
    return process.exitcode != 0


def _start(project, *full):
    messages, sender = _PROCESSES.Pipe(duplex=False)
    process = _PROCESSES.Process(target=_run, args=(project.folder, dict(os.environ), sender, *full))
    with sender:
        process.start()
    return process, messages


def _next(messages):
    assert messages.poll(300), "the run hangs"
    try:
        return messages.recv()
    except EOFError:
        return None


def _run(folder, environment, sender, full_from=None, room=None):
    os.environ.update(environment)

    def entering(stage):
        if stage == full_from:
            resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))
        sender.send(stage)

    if faults := run(load_project(folder / "readout.yaml"), entering):
        sys.exit(str(faults))
