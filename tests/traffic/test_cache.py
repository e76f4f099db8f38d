import numpy as np
import polars as pl
import pytest

from pipeline.traffic.cache import decode, encode
from pipeline.traffic.exposures.key_index import KeyIndex


@pytest.mark.parametrize("values", [[0, 255], [-1, 128], [-(2**63), 2**63 - 1], [0, 2**40], []])
def test_an_array_comes_back_whole_in_its_own_type(values):
    array = np.tile(np.array(values, np.int64), (600, 1))
    found = decode(bytes(encode({"nested": [array, pl.DataFrame({"a": values}), None]})), dict)["nested"]
    assert (found[0].dtype, found[0].tolist()) == (array.dtype, array.tolist())
    assert (found[1]["a"].to_list(), found[2]) == (values, None)


@pytest.mark.parametrize("seed", range(5))
def test_keys_keep_their_numbers_as_more_arrive_and_through_the_cache(seed):
    rng, index, numbers = np.random.default_rng(seed), KeyIndex(), {0: -1}
    for _ in range(6):
        keys = rng.integers(0, 300, rng.choice([0, 1, 200]), np.uint64) << np.uint64(55)
        for key, number in zip(keys.tolist(), index.add(keys).tolist(), strict=True):
            assert numbers.setdefault(key, number) == number
        index = decode(bytes(encode(index)), KeyIndex)
    assert sorted(numbers.values()) == list(range(-1, len(index)))
    assert index.find(np.array([1], np.uint64)).tolist() == [-1]
