"""Vega, which turns a chart's spec into SVG. It runs in a process of its own, from vega_process.py.

It takes as long to start as to draw twenty charts, and holds the interpreter's lock all the while.
"""

import atexit
import json
import os
import resource
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from threading import RLock
from typing import IO, Any

_lock = RLock()
_process: subprocess.Popen[bytes] | None = None
_log: IO[bytes] | None = None  # what the process prints, which explains a crash


def start() -> subprocess.Popen[bytes]:
    """Starts the engine without waiting for it. Call this as soon as a chart is sure to be needed."""
    global _process, _log
    with _lock:
        if _process is None:
            _log = tempfile.TemporaryFile()  # noqa: SIM115  It is closed when the engine stops.
            _process = subprocess.Popen(
                [sys.executable, "-P", Path(__file__).with_name("vega_process.py")],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=_log,
                env=os.environ | {"FONTCONFIG_FILE": str(Path(__file__).with_name("fonts.conf"))},
                start_new_session=True,  # Ctrl-C is ours to handle
            )
            atexit.register(stop)
        return _process


def draw(spec: dict[str, Any]) -> str:
    """Raises ValueError for a spec that cannot be drawn, and OSError, with the cause, if the engine cannot run."""
    question = f"{json.dumps(spec)}\n".encode()
    with _lock:
        try:
            answer: dict[str, str] = json.loads(_ask(start(), question))
        except BaseException:  # or the next chart could be given this one's answer
            stop()
            raise
    if "error" in answer:
        raise ValueError(answer["error"])
    return answer["svg"]


def stop() -> None:
    global _process
    if (process := _process) and _log:
        _process = None
        atexit.unregister(stop)
        with suppress(OSError), process, _log:
            process.kill()


def _ask(process: subprocess.Popen[bytes], question: bytes) -> bytes:
    assert process.stdin and process.stdout
    with suppress(BrokenPipeError):
        process.stdin.write(question)
        process.stdin.flush()
    if answer := process.stdout.readline():
        return answer
    raise OSError(_cause_of_exit(process.wait()))


def _cause_of_exit(status: int) -> str:
    assert _log
    limit, _ = resource.getrlimit(resource.RLIMIT_AS)
    if limit != resource.RLIM_INFINITY and status != -signal.SIGKILL:
        return (
            f"Charts cannot be drawn while virtual memory is limited to {limit / 2**30:,.1f} GB (`ulimit -v`, or "
            "systemd's `LimitAS`). The chart engine reserves over 64 GB of addresses, though it uses little memory. "
            "Lift that limit, and limit real memory instead, as with `MemoryMax` or `docker run --memory`."
        )
    _log.seek(0)
    printed = _log.read().decode(errors="replace").partition("==== C stack trace")[0]
    return f"The chart engine ended with status {status}. {' '.join(printed.split())[-300:]}".strip()
