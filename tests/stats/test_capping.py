import numpy as np
import pytest

from pipeline.stats.capping import settle, tally

SHAPES = {
    "heavy tail": lambda rng, n: rng.lognormal(0, 2, n),
    "sparse": lambda rng, n: rng.lognormal(0, 1, n) * (rng.random(n) < 0.01),
    "ties": lambda rng, n: rng.poisson(0.3, n).astype(float),
    "signed": lambda rng, n: rng.standard_t(2, n),
    "far from zero": lambda rng, n: 1e9 + rng.normal(size=n),
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("users", "buckets"), [(300, 1), (300, 16), (120_000, 8)])
def test_buckets_merge_to_the_moments_of_exactly_capped_values(shape, users, buckets):
    rng = np.random.default_rng(users + buckets)
    columns = np.stack([SHAPES[shape](rng, users), 1 + rng.poisson(3, users), rng.normal(size=users)])
    group, bucket = np.sort(rng.integers(0, 3, users)), rng.integers(0, buckets, users)

    found = settle(
        [tally(columns[:, bucket == b], np.searchsorted(group[bucket == b], range(4)), 2) for b in range(buckets)]
    )

    caps = [np.quantile(column[column > 0], 0.999) for column in columns[:2]]
    lowered = np.minimum(columns, np.array([*caps, np.inf])[:, None])
    assert found.caps == pytest.approx(caps, rel=1e-12)
    assert found.touched == (lowered < columns).any(axis=0).sum()
    for each in range(3):
        assert found.moments.mean[each] == pytest.approx(lowered[:, group == each].mean(axis=1))
        assert found.moments.covariance[each] == pytest.approx(np.cov(lowered[:, group == each]), rel=1e-5, abs=1e-6)
        assert found.uncapped_mean[each] == pytest.approx(columns[:, group == each].mean(axis=1))


def test_without_a_positive_value_there_is_no_cap():
    found = settle([tally(np.array([[0.0, -1.0, -5.0]]), [0, 3, 3], 1)])
    assert found.caps == [None]
    assert found.moments.n.tolist() == [3, 0]
    assert found.moments.mean[0, 0] == -2


@pytest.mark.parametrize("buckets", [1, 4])
def test_capping_both_ends_raises_a_lone_huge_loss(buckets):
    values = np.r_[-1e9, np.arange(1.0, 400)]
    found = settle([tally(own[None], [0, len(own)], 1, both_ends=True) for own in np.split(values, buckets)])
    assert found.floor == -399
    assert found.moments.mean[0, 0] == pytest.approx(np.clip(values, -399, found.caps[0]).mean())
    assert found.uncapped_mean[0, 0] == pytest.approx(values.mean(), rel=1e-6)
