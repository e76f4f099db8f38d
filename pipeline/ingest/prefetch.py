"""Letting the steps that read one large source run side by side."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import TypeVar

from pipeline.workers import cores

T = TypeVar("T")
U = TypeVar("U")

_MOST_THREADS = 4


def prefetch(items: Iterator[T], *, wait: bool = False) -> Generator[T, None, None]:
    """The same items, none of which may be None. Another thread makes the next while the caller works on one.

    With `wait`, closing this waits for that thread. Only a caller that always closes it may ask for that: the garbage
    collector can close an abandoned one while any lock is held, and waiting there can hang for good.
    """
    thread = ThreadPoolExecutor(1)
    try:
        coming = thread.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = thread.submit(next, items, None)
            yield item
    finally:
        thread.shutdown(wait=wait)


def parallel_map(function: Callable[[T], U], items: Iterable[T]) -> Iterator[U]:
    """Like `map`, while other threads work on the next few items. The function must not call this in turn."""
    if (threads := cores(_MOST_THREADS)) == 1:
        yield from map(function, items)
        return
    coming = deque[Future[U]]()
    try:
        for item in items:
            coming.append(_pool().submit(function, item))
            if len(coming) > threads:
                yield coming.popleft().result()
        while coming:
            yield coming.popleft().result()
    finally:
        for unwanted in coming:
            unwanted.cancel()


@cache
def _pool() -> ThreadPoolExecutor:
    """Files that are read at once share it, since more threads than cores would only take more memory."""
    return ThreadPoolExecutor(cores(_MOST_THREADS))
