from collections import Counter

import numpy as np
import pytest

from pipeline.store.key_sets import common, may_repeat, numbered


@pytest.mark.parametrize("count", [0, 1, 500])
def test_keys_are_compared_as_plain_sets_would_be(count):
    draw = np.random.default_rng(count)
    # Some differ only in the half of their bits that is not sorted.
    pool = draw.integers(1, 2**32, 400, np.uint64)[:, None] + (draw.integers(0, 2**31, (400, 2), np.uint64) << 32)
    ours, theirs = draw.choice(pool.ravel(), (2, count))
    assert common(ours, theirs).tolist() == sorted(set(ours) & set(theirs))
    seen, expected = Counter(), []
    for key in ours.tolist():
        expected.append(key + seen[key])
        seen[key] += 1
    assert numbered(ours).tolist() == expected
    assert {key for key in seen if seen[key] > 1} <= set(ours[may_repeat(ours)].tolist())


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
