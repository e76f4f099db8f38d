import gc
import threading
from itertools import count, islice

import pytest

from pipeline.ingest.prefetch import parallel_map, prefetch


def test_items_come_in_order_and_then_the_error():
    def items():
        yield from range(3)
        raise KeyError

    seen = []
    with pytest.raises(KeyError):
        seen.extend(prefetch(items()))
    assert seen == [0, 1, 2]


def test_it_makes_one_item_more_than_was_taken_and_leaves_no_thread():
    threads, numbers = set(threading.enumerate()), count()
    items = prefetch(numbers, wait=True)
    assert next(items) == 0
    items.close()
    assert next(numbers) == 2
    assert set(threading.enumerate()) <= threads


def test_the_garbage_collector_does_not_wait_for_an_abandoned_reader():
    may_go_on, waited_in_vain = threading.Event(), []

    def items():
        yield 0
        waited_in_vain.append(not may_go_on.wait(5))

    threads, cycle = set(threading.enumerate()), [prefetch(items())]
    cycle.append(cycle)  # as the traceback of a bad file's error does
    assert next(cycle[0]) == 0
    (reader,) = set(threading.enumerate()) - threads
    del cycle
    gc.collect()
    may_go_on.set()
    reader.join()
    assert waited_in_vain == [False]


def test_a_parallel_map_keeps_the_order_and_takes_only_a_few_items_ahead():
    numbers = count()
    assert list(islice(parallel_map(str, numbers), 20)) == list(map(str, range(20)))
    assert next(numbers) <= 24
