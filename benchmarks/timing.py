"""Timing whole processes."""

import compileall
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from threading import Event

import psutil

READOUT = str(Path(sys.executable).with_name("readout"))
ROOT = Path(__file__).parent.parent
WORKLOAD = (sys.executable, ROOT / "benchmarks/workload.py")
YARDSTICK = (sys.executable, ROOT / "benchmarks/yardstick.py")


@dataclass(frozen=True, order=True)
class Timing:
    seconds: float
    cpu_seconds: float
    peak_gb: float  # of the process and its children together
    output: str

    def __str__(self) -> str:
        return f"{self.seconds:6.1f} s  {self.cpu_seconds:6.1f} s of CPU  {self.peak_gb:5.2f} GB"


@cache
def _compile_as_an_install_does() -> None:
    for package in ("pipeline", "reports"):
        compileall.compile_dir(ROOT / package, quiet=1)


def _peak_bytes(process: psutil.Process, ended: Event) -> int:
    peak = 0
    while not ended.wait(0.1):
        with suppress(psutil.Error):
            peak = max(peak, sum(each.memory_info().rss for each in (process, *process.children(recursive=True))))
    return peak


def timed(*command: str | Path, cwd: Path | None = None) -> Timing:
    _compile_as_an_install_does()
    with tempfile.TemporaryFile("w+") as output, ThreadPoolExecutor(1) as watcher:
        started, ended = time.perf_counter(), Event()
        process = subprocess.Popen(command, cwd=cwd, stdout=output)
        try:
            peak = watcher.submit(_peak_bytes, psutil.Process(process.pid), ended)
            _, status, usage = os.wait4(process.pid, 0)
        finally:
            ended.set()
        seconds = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        if process.returncode:
            sys.exit(f"{command} ended with {process.returncode}:\n{output.read()}")
        return Timing(seconds, usage.ru_utime + usage.ru_stime, peak.result() / 1e9, output.read())
