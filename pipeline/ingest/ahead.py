"""Letting the steps that read one large source run side by side."""

import gc
import threading
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")


class _Collector(threading.local):
    """Whether this thread is collecting garbage."""

    is_running = False

    def note(self, phase: str, _: object) -> None:
        self.is_running = phase == "start"


_collector = _Collector()
gc.callbacks.append(_collector.note)


def ahead(items: Iterator[T]) -> Generator[T, None, None]:
    """The same items, none of which may be None. Another thread makes the next while the caller works on one."""
    thread = ThreadPoolExecutor(1)
    try:
        coming = thread.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = thread.submit(next, items, None)
            yield item
    finally:
        # A reader that an error left behind is closed by the collector, which may strike while its thread holds any
        # lock. Waiting there can hang for good.
        thread.shutdown(wait=not _collector.is_running)
