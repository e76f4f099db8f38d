"""Where work on files, days and buckets runs: on threads, in processes of our own, or on a Dask cluster."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from multiprocessing import current_process
from typing import Any, TypeVar

import polars as pl

from pipeline.config.project import Project
from pipeline.errors import UserError, missing_extra
from pipeline.worker_process import ENVIRONMENT, prepare

# Each task holds a day of rows, so memory grows with the number of workers.
MOST_WORKERS = 8
# Threads wait for the interpreter's lock, and use about three quarters of two cores. Processes use all of them, and
# take half a second to start. That pays from about this many seconds of work.
_WORTH_PROCESSES = 2.0
_IDLE_SECONDS = 20  # after which a process gives back its memory, as in a notebook that stays open

T = TypeVar("T")


def cores(most: int) -> int:
    """Those that this process may use, which in a container are not the host's. POLARS_MAX_THREADS overrides them."""
    return min(pl.thread_pool_size(), most)


@contextmanager
def workers(project: Project, seconds: float = 0) -> Iterator[Executor]:
    """The project's cluster, or else `local_workers`. Tasks must be picklable."""
    with _cluster(project.cluster) if project.cluster else local_workers(seconds) as executor:
        yield executor


@contextmanager
def local_workers(seconds: float) -> Iterator[Executor]:
    """For about so many `seconds` of work on one core. No task outlasts the block."""
    count = cores(MOST_WORKERS)
    # A second task waits at each process, so that none is idle while its result is on the way.
    pool = _InProcesses(2 * count) if uses_processes(seconds) else ThreadPoolExecutor(count)
    try:
        yield pool
    except BrokenExecutor:
        stop_processes()
        raise OSError(
            "A worker process was killed, most likely for want of memory. Lower `rows_in_memory` in the project file, "
            "or set POLARS_MAX_THREADS to fewer workers."
        ) from None
    finally:
        pool.shutdown(cancel_futures=True)


def uses_processes(seconds: float) -> bool:
    """Once they have started, they take any work until `stop_processes`."""
    is_possible = cores(MOST_WORKERS) > 1 and not current_process().daemon  # a daemon may have no children
    return is_possible and (seconds >= _WORTH_PROCESSES or bool(_processes.cache_info().currsize))


def stop_processes() -> None:
    if _processes.cache_info().currsize:
        _processes().shutdown(wait=False)
        _processes.cache_clear()


class _InProcesses(ThreadPoolExecutor):
    """One step's tasks in the processes that all steps share."""

    def submit(self, work: Callable[..., T], /, *args: Any, **named: Any) -> Future[T]:
        processes = _processes()
        return super().submit(lambda: processes.submit(work, *args, **named).result())


@cache
def _processes() -> Executor:
    # Unlike the standard library's, loky's processes do not run the main script again, and can have an environment.
    loky, count, free = import_module("loky"), cores(MOST_WORKERS), None
    # Only processes that take every core keep to one each. With cores to spare, the system knows best which are idle.
    if hasattr(os, "sched_getaffinity") and len(allowed := os.sched_getaffinity(0)) == count:
        free = loky.backend.get_context().SimpleQueue()
        for core in allowed:
            free.put(core)
    executor: Executor = loky.ProcessPoolExecutor(
        count, timeout=_IDLE_SECONDS, initializer=prepare, initargs=(os.getpid(), free), env=ENVIRONMENT
    )
    return executor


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
