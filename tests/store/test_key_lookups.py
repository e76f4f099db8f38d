import numpy as np
import pytest

from pipeline.store.key_sets import common, may_repeat


def lookalikes(random, count):
    """Keys that often share their low half, or all but its last bit."""
    return random.integers(0, 4, count, dtype=np.uint64) << np.uint64(32) | random.integers(0, 300, count, np.uint64)


@pytest.mark.parametrize("seed", range(20))
def test_common_keys_are_exact_even_when_their_halves_collide(seed):
    random = np.random.default_rng(seed)
    ours, theirs = (lookalikes(random, random.choice([0, 1, 30, 500])) for _ in range(2))
    assert common(ours, theirs).tolist() == sorted({*ours.tolist()} & {*theirs.tolist()})


@pytest.mark.parametrize("seed", range(5))
def test_every_repeat_is_found_with_few_others(seed):
    random = np.random.default_rng(seed)
    keys = random.integers(0, 2**64, 200_000, dtype=np.uint64)
    keys[:100] = keys[100:200]
    found = may_repeat(keys, keys[200:250])
    assert found[:250].all()
    assert found[250:].sum() < 50
