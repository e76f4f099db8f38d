"""Vega, which turns a chart's spec into SVG. It runs in a process of its own: this file, as a script.

It takes as long to start as to draw twenty charts, and holds the interpreter's lock all the while.
"""

import atexit
import json
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from threading import RLock
from typing import Any

_WARM_UP = {"data": {"values": [{"x": 0}]}, "mark": "line", "encoding": {"x": {"field": "x", "type": "temporal"}}}

_turn = RLock()
_process: subprocess.Popen[bytes] | None = None


def start() -> subprocess.Popen[bytes]:
    """Does not wait. Call it as soon as a chart is sure to be needed."""
    global _process
    with _turn:
        _process = _process or subprocess.Popen(
            [sys.executable, "-P", __file__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"FONTCONFIG_FILE": str(Path(__file__).with_name("fonts.conf"))},
            start_new_session=True,  # Ctrl-C is ours to handle
        )
        return _process


def draw(spec: dict[str, Any]) -> str:
    """Raises ValueError for a spec that cannot be drawn."""
    question = f"{json.dumps(spec)}\n".encode()
    with _turn:
        try:
            answer: dict[str, str] = json.loads(_ask(start(), question))
        except BaseException:  # or the next chart could be given this one's answer
            stop()
            raise
    if "error" in answer:
        raise ValueError(answer["error"])
    return answer["svg"]


@atexit.register
def stop() -> None:
    global _process
    if process := _process:
        _process = None
        with suppress(OSError), process:
            process.kill()


def _ask(process: subprocess.Popen[bytes], question: bytes) -> bytes:
    assert process.stdin and process.stdout
    with suppress(BrokenPipeError):
        process.stdin.write(question)
        process.stdin.flush()
    if answer := process.stdout.readline():
        return answer
    raise OSError(f"The chart engine ended with status {process.wait()}.")


def _serve() -> None:
    """A line in and a line out, until the process that started this one ends."""
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # where Vega logs
    import vl_convert

    # For scripts that our font lacks. See fonts.conf.
    vl_convert.register_font_directory("/usr/share/fonts")
    vl_convert.vegalite_to_svg(_WARM_UP)
    for line in sys.stdin.buffer:
        try:
            answer = {"svg": vl_convert.vegalite_to_svg(json.loads(line), allowed_base_urls=[])}
        except ValueError as error:
            answer = {"error": str(error)}
        print(json.dumps(answer), file=answers, flush=True)


if __name__ == "__main__":
    with suppress(BrokenPipeError):
        _serve()
