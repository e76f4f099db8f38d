import subprocess
import sys

import pytest

RACE = """
import importlib, sys, threading, time
from concurrent.futures import ThreadPoolExecutor
import polars as pl
import numpy as np
importlib.import_module(sys.argv[1])

rows, start = pl.DataFrame({"n": range(100)}), threading.Barrier(4)

def pick(_):
    start.wait()
    sys.setprofile(lambda *_: time.sleep(1e-6))  # gives way at every call
    return rows[np.array([72])].item()

with ThreadPoolExecutor(4) as pool:
    print(*pool.map(pick, range(4)))
"""


@pytest.mark.slow
@pytest.mark.parametrize("work", ["ingest.tracking.reading", "store.writer", "traffic.aggregate"])
def test_threads_can_bring_polars_their_first_arrays_at_once(work):
    picked = subprocess.check_output([sys.executable, "-c", RACE, f"pipeline.{work}"], text=True)
    assert picked.split() == ["72"] * 4
