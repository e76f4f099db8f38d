"""Running the project's `analyst` command, within limits."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

from pipeline.config.board import Analyst

MOST_BYTES = 100_000


class AgentError(Exception):
    """Its message may be published, so it quotes neither the command nor its output."""


def ask_agent(analyst: Analyst, question: bytes, folder: Path) -> str:
    # These are files, since a pipe would block on an agent that does not read, or on a child that outlives it.
    with TemporaryFile() as stdin, TemporaryFile() as stdout:
        stdin.write(question)
        stdin.seek(0)
        try:
            process = subprocess.Popen(analyst.command, stdin=stdin, stdout=stdout, cwd=folder, start_new_session=True)
        except (OSError, ValueError) as error:
            raise AgentError(f"its command cannot be started ({getattr(error, 'strerror', error)})") from error
        try:
            _await(process, stdout, analyst.timeout_seconds)
        finally:
            _end(process)
        if process.returncode:
            raise AgentError(f"its command ended with status {process.returncode}")
        stdout.seek(0)
        if answer := stdout.read(MOST_BYTES).decode(errors="replace").strip():
            return answer
        raise AgentError("its command printed nothing")


def _await(process: subprocess.Popen[bytes], output: IO[bytes], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while process.returncode is None:
        if time.monotonic() > deadline:
            raise AgentError(f"it took longer than its timeout_seconds, {seconds:g}")
        with suppress(subprocess.TimeoutExpired):
            process.wait(0.05)
        if os.fstat(output.fileno()).st_size > MOST_BYTES:
            raise AgentError(f"it printed more than {MOST_BYTES:,} bytes")


def _end(process: subprocess.Popen[bytes]) -> None:
    """Ends the process and whatever it started, if it is still running."""
    if process.poll() is None:
        if sys.platform == "win32":
            process.kill()
        else:
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
