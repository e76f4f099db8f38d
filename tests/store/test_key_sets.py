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
