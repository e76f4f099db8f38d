"""How a worker process of ours starts."""

import atexit
import gc
import os
import signal
import time
from multiprocessing.queues import SimpleQueue
from threading import Thread

from pipeline.allocators import release_free_memory, tune_allocators

ENVIRONMENT = {
    "POLARS_MAX_THREADS": "1",  # there is a process for each core
    "LOKY_MAX_MEMORY_LEAK_SIZE": "1e15",  # the buffers that it keeps for the next day are no leak
}
_SECONDS_BETWEEN_CHECKS = 0.2


def prepare(parent: int, cores: "SimpleQueue[int] | None") -> None:
    """It stops when the run is killed, leaves Ctrl-C to the run, and gives back its memory while it has no work.

    It keeps to one of `cores`, and hands that on when it ends.
    """

    def watch() -> None:
        while os.getppid() == parent:
            used = time.process_time()
            time.sleep(_SECONDS_BETWEEN_CHECKS)
            if time.process_time() - used < _SECONDS_BETWEEN_CHECKS / 20:
                release_free_memory()
        os._exit(1)

    if cores:
        # Polars hands each call to a thread of its own, which finds the data in the cache only on the same core.
        os.sched_setaffinity(0, {core := cores.get()})
        atexit.register(cores.put, core)
    tune_allocators()
    # The collector would go over the libraries' half a million lasting objects again and again, also on the way out.
    gc.set_threshold(1_000_000)
    atexit.register(gc.freeze)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    Thread(target=watch, daemon=True).start()
