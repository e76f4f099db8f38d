"""Vega, which turns a chart's spec into SVG, in this process or in one that was started ahead of need.

It takes as long to start as to draw ten charts, and it holds the interpreter's lock, so a thread would not help.
"""

import atexit
import json
import os
import subprocess
import sys
from contextlib import suppress
from threading import Lock
from typing import Any

_turn = Lock()
_started: subprocess.Popen[bytes] | None = None


def start_ahead() -> None:
    """Has another core start the engine, which then draws all of this process's charts."""
    global _started
    with _turn:
        _started = _started or subprocess.Popen(
            [sys.executable, "-P", __file__], stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        )


def draw(spec: dict[str, Any]) -> str:
    """Raises ValueError for a spec that cannot be drawn."""
    with _turn:
        if not _started:
            return _draw_here(spec)
        try:
            answer = _ask(_started, spec)
        except BaseException:  # or the next chart could be given this one's answer
            stop()
            raise
    if "error" in answer:
        raise ValueError(answer["error"])
    return answer["svg"]


@atexit.register
def stop() -> None:
    global _started
    if process := _started:
        _started = None
        with suppress(OSError), process:
            process.kill()


def _ask(process: subprocess.Popen[bytes], spec: dict[str, Any]) -> dict[str, str]:
    assert process.stdin and process.stdout
    process.stdin.write(f"{json.dumps(spec)}\n".encode())
    process.stdin.flush()
    if not (line := process.stdout.readline()):
        raise OSError("The chart engine's process has ended.")
    answer: dict[str, str] = json.loads(line)
    return answer


def _draw_here(spec: dict[str, Any]) -> str:
    import vl_convert

    return vl_convert.vegalite_to_svg(spec, allowed_base_urls=[])


def _serve() -> None:
    """A line in and a line out, until the process that started this one ends."""
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # where Vega logs
    _draw_here({"data": {"values": [{"x": 0}]}, "mark": "line", "encoding": {"x": {"field": "x", "type": "temporal"}}})
    for line in sys.stdin.buffer:
        try:
            answer = {"svg": _draw_here(json.loads(line))}
        except ValueError as error:
            answer = {"error": str(error)}
        print(json.dumps(answer), file=answers, flush=True)


if __name__ == "__main__":
    _serve()
