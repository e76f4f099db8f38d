"""Where per-day and per-bucket work runs: on this machine's cores, or on a Dask cluster."""

from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from importlib import import_module

import polars as pl

from pipeline.config.project import Project
from pipeline.errors import UserError, missing_extra

# Each task holds a day of rows, so memory grows with the number of threads.
MOST_THREADS = 8


def cores(most: int) -> int:
    """Those that this process may use, which in a container are not the host's. POLARS_MAX_THREADS overrides them."""
    return min(pl.thread_pool_size(), most)


@contextmanager
def workers(project: Project) -> Iterator[Executor]:
    with _cluster(project.cluster) if project.cluster else _threads() as executor:
        yield executor


@contextmanager
def _threads() -> Iterator[Executor]:
    # Threads suffice: NumPy and Polars release the interpreter's lock.
    pool = ThreadPoolExecutor(cores(MOST_THREADS))
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def _cluster(address: str) -> Iterator[Executor]:
    try:
        distributed = import_module("distributed")
    except ImportError:
        raise missing_extra("cluster", "`cluster` in the project file") from None
    try:
        client = distributed.Client(address, set_as_default=False)
    except OSError:
        raise UserError(f"No Dask scheduler answers at {address}. Start it, or remove `cluster`.") from None
    with client:
        if not client.nthreads():
            raise UserError(f"The Dask scheduler at {address} has no workers. Start one: dask worker {address}")
        yield client.get_executor(pure=False)
