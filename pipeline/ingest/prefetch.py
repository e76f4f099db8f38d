"""Letting the steps that read one large source run side by side."""

from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")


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
