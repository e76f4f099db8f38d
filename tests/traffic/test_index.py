import numpy as np
import pytest

from pipeline.traffic.users.index import UNKNOWN, Index

KEYS = {
    "hashed": lambda rng, count: rng.integers(0, 2**64, count, dtype=np.uint64),
    "of one bucket": lambda rng, count: rng.integers(0, 2**54, count, dtype=np.uint64) | np.uint64(2**63),
    "counted off": lambda _, count: np.arange(count, dtype=np.uint64),
    "round": lambda _, count: np.arange(count, dtype=np.uint64) << np.uint64(48),
}


@pytest.mark.parametrize("count", [1, 2, 7, 300, 20_000])
@pytest.mark.parametrize("kind", KEYS)
def test_an_index_numbers_keys_as_a_dict_would(kind, count):
    rng = np.random.default_rng(count)
    everyone, index, numbers = KEYS[kind](rng, count), Index(), {}
    for step in range(12):
        assert index.find(everyone).tolist() == [numbers.get(key, UNKNOWN) for key in everyone.tolist()]
        arriving = rng.choice(everyone, rng.integers(count // 4 + 2))
        for key in sorted(arriving.tolist()):
            numbers.setdefault(key, len(numbers))
        assert index.admit(arriving).tolist() == [numbers[key] for key in arriving.tolist()]
        assert len(index) == len(numbers)
        if step % 5 == 4:
            index = Index(index.keys)
