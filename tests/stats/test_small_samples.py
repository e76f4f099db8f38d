import numpy as np
import pytest
from scipy import stats
from statsmodels.stats.proportion import confint_proportions_2indep

from benchmarks.card_coverage import POPULATIONS, SIZES, bar, bootstrap_ranges, coverage, our_ranges
from pipeline.stats.small_samples import Mean, Proportion


def mean_of(values):
    return Mean(len(values), np.mean(values), np.std(values, ddof=1), stats.skew(values, bias=False))


def test_wilsons_interval():
    assert Proportion(8, 10).range() == pytest.approx((0.4902, 0.9433), abs=5e-5)
    assert Proportion(0, 10).range() == (0, pytest.approx(0.2775, abs=5e-5))
    assert Proportion(0, 0).range() is None


def test_the_range_of_a_difference_runs_between_the_far_ends_and_holds_newcombes():
    one, other = Proportion(9, 10), Proportion(3, 12)
    gap = one.intervals(np.ones(1)) - other.intervals(np.ones(1))
    assert (gap.low[0], gap.high[0]) == (one.range()[0] - other.range()[1], one.range()[1] - other.range()[0])
    low, high = confint_proportions_2indep(9, 10, 3, 12, method="newcomb")
    assert gap.low[0] < low < high < gap.high[0]


def test_one_value_has_no_range():
    assert Mean(1, 3).range() is None
    assert Mean(1, 0, of_counts=True).range() is None


def test_equal_counts_take_the_exact_poisson_interval():
    assert Mean(5, 0, of_counts=True).range() == pytest.approx((0, 3.6889 / 5), abs=1e-4)
    assert Mean(5, 2, of_counts=True).range() == pytest.approx((4.7954 / 5, 18.3904 / 5), abs=1e-4)


@pytest.mark.parametrize("seed", range(20))
def test_a_range_contains_students_is_cut_at_zero_and_scales_with_its_unit(seed):
    rng = np.random.default_rng(seed)
    values = rng.beta(*rng.uniform(0.1, 5, 2), rng.integers(3, 60))
    low, high = mean_of(values).range()
    student = stats.ttest_1samp(values, 0).confidence_interval()
    assert 0 <= low <= max(student.low, 0) + 1e-12
    assert high >= student.high
    assert mean_of(values * 1e-6).range() == pytest.approx((low * 1e-6, high * 1e-6))


def test_one_freak_card_does_not_blow_up_the_range():
    assert mean_of([1] * 99 + [10_000]).range()[1] < 1000


@pytest.mark.parametrize("name", [name for name, population in POPULATIONS.items() if population.has_bar])
def test_ranges_hold_the_truth_as_often_as_promised_and_more_often_than_the_percentile_bootstrap(name):
    rng, population = np.random.default_rng(1), POPULATIONS[name]
    for cards in SIZES:
        samples = population.draw(rng, (1000, cards)).astype(float)
        ours = our_ranges(samples, population.metric)
        assert coverage(ours, population.mean) >= bar(cards)
        if cards == 5:
            percentile, _ = bootstrap_ranges(samples[:200], rng)
            assert coverage(percentile, population.mean) < coverage(ours, population.mean)
