import random

import pytest

from pipeline.store.blobs import Folder
from pipeline.store.cache import Cache

BLOCK = 1 << 16


@pytest.fixture
def cache(tmp_path):
    return Cache(Folder(str(tmp_path)), "tests")


@pytest.mark.parametrize("size", [0, 1, BLOCK - 1, BLOCK, 2 * BLOCK + 5])
def test_an_entry_and_any_range_of_it_come_back(cache, size):
    draw = random.Random(size)
    cache.put("entry", data := draw.randbytes(size))
    assert cache.get("entry") == data
    places = [0, size, *(min(each, size) for each in (BLOCK - 1, BLOCK)), *(draw.randint(0, size) for _ in range(4))]
    for start in places:
        assert cache.get("entry", start) == data[start:]
        assert all(cache.get("entry", start, end) == data[start:end] for end in places if end >= start)


@pytest.mark.parametrize(
    "harm",
    [
        lambda data: b"",
        lambda data: data[: BLOCK + 8],
        lambda data: data[:-1],
        lambda data: data[: BLOCK + 9] + b"!" + data[BLOCK + 10 :],
    ],
)
@pytest.mark.parametrize("span", [(), (BLOCK, BLOCK + 50)])
def test_a_damaged_entry_is_a_missing_one(cache, harm, span):
    cache.put("entry", bytes(BLOCK + 100))
    cache.blobs.put("cache/tests/entry", harm(cache.blobs.get("cache/tests/entry")))
    with pytest.raises(FileNotFoundError):
        cache.get("entry", *span)
    assert cache.names() == set()
