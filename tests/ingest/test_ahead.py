import threading
from itertools import count

import pytest

from pipeline.ingest.ahead import ahead


def test_items_come_in_order_and_then_the_error():
    def items():
        yield from range(3)
        raise KeyError

    seen = []
    with pytest.raises(KeyError):
        seen.extend(ahead(items()))
    assert seen == [0, 1, 2]


def test_it_makes_one_item_more_than_was_taken_and_leaves_no_thread():
    threads, numbers = set(threading.enumerate()), count()
    items = ahead(numbers)
    assert next(items) == 0
    items.close()
    assert next(numbers) == 2
    assert set(threading.enumerate()) <= threads
