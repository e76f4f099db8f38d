"""Memory and thread settings for a process of our own. A program that imports Readout keeps its own."""

import ctypes
import os
import platform

# Options of glibc's mallopt.
_TRIM_THRESHOLD, _MMAP_MAX, _ARENA_MAX = -1, -4, -8


def tune_allocators() -> None:
    """Each day of logs needs the buffers that the last one freed. Reusing them saves a tenth of a large run.

    Polars, Arrow and NumPy read these settings when they are imported, so call this first.
    """
    os.environ.setdefault("_RJEM_MALLOC_CONF", "dirty_decay_ms:4000,oversize_threshold:0,narenas:1")
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    # Our own threads keep every core busy, so those of the linear algebra library would only spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if platform.libc_ver()[0] == "glibc":
        os.environ.setdefault("POLARS_THP", "1")
        mallopt = ctypes.CDLL(None).mallopt
        for option, value in {_TRIM_THRESHOLD: 2**31 - 1, _MMAP_MAX: 0, _ARENA_MAX: 1}.items():
            mallopt(option, value)


def release_free_memory() -> None:
    """What `tune_allocators` makes glibc keep. Polars gives its own back after four seconds."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
