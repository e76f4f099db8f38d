"""Dagster's command line, which stops when its standard input closes.

`readout ui` holds the other end, so that even if it is killed it leaves no daemon behind to go on publishing.
"""

import os
import runpy
import signal
import sys
from threading import Thread


def _stop_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os.kill(os.getpid(), signal.SIGTERM)


if __name__ == "__main__":
    # Dagster handles SIGTERM as it finds SIGINT handled, and a shell starts a background job with SIGINT ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    Thread(target=_stop_with_parent, daemon=True).start()
    runpy.run_module("dagster", run_name="__main__")
