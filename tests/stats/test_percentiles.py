import numpy as np
import pytest

from pipeline.stats.percentiles import distributions, percentile_contrast
from pipeline.stats.quantiles import GROUPS, GroupedHistogram, bins_of, values_of


def compared(values, variant, user, stratum=0, level=0.95):
    rounded = values_of(bins_of(values).astype(np.int64))
    rows = GroupedHistogram(stratum + 0 * user, variant * 1, user % GROUPS, rounded, np.ones_like(user))
    old, new = distributions(rows, 2)
    return percentile_contrast(new, old, level, len(set(user)), 2.0)


def test_the_percentiles_are_numpys_and_the_error_is_the_textbooks():
    user, values = np.arange(200_000), np.random.default_rng(0).exponential(1000, 200_000)
    found = compared(values, user >= 100_000, user)
    assert found.baseline == pytest.approx(np.quantile(values[:100_000], 0.95), rel=0.002)
    textbook = np.sqrt(2 * 0.95 * 0.05 / 100_000) / (0.05 / 1000)
    assert textbook < np.sqrt(found.variance) < 1.7 * textbook


def test_copies_of_a_users_requests_add_no_precision():
    user, values = np.arange(4000), np.random.default_rng(0).lognormal(7, 1, 4000)
    once = compared(values, user >= 2000, user)
    copied = compared(*(np.repeat(each, 25) for each in (values, user >= 2000, user)))
    assert copied.variance == pytest.approx(once.variance, rel=0.5)


def test_rounding_alone_confirms_nothing():
    user = np.arange(20_000)
    found = compared(np.where(user >= 10_000, 1026.01, 1025.99), user >= 10_000, user)
    assert found.difference == 4
    assert found.direction(2.0) == 0


def test_a_slow_step_is_not_blamed_on_the_variant_that_had_most_of_it():
    rng, user = np.random.default_rng(0), np.arange(40_000)
    step = user // 20_000
    found = compared(rng.lognormal(7 + step, 0.3), rng.random(40_000) < 0.05 + 0.45 * step, user, step, level=0.5)
    assert abs(found.difference / found.baseline) < 0.03


def test_too_few_values_beyond_the_percentile_give_no_range():
    user = np.arange(300)
    assert np.isnan(compared(user + 1.0, user >= 150, user, level=0.99).variance)
