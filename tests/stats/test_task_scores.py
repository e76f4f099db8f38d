import numpy as np
import pytest

from benchmarks.evaluations import coverage, equal_models
from pipeline.stats.task_scores import PairedTest, TaskSample, holm_level, score_range


def pair_range(gaps, starts=None):
    return np.ravel(PairedTest.of(TaskSample.of(gaps[None], starts)).range())


@pytest.mark.slow
@pytest.mark.parametrize("passes", [0, 1, 9, 20])
def test_a_pass_rate_has_the_exact_range_of_statsmodels(passes):
    from statsmodels.stats.proportion import proportion_confint

    found = np.ravel(score_range(TaskSample.of(1.0 * (np.arange(20) < passes)[None])))
    assert found == pytest.approx(proportion_confint(passes, 20, method="beta"), abs=1e-9)


@pytest.mark.slow
@pytest.mark.parametrize("attempts", [1, 5, 50])
@pytest.mark.parametrize("group_size", [1, 10])
def test_a_pair_has_the_range_of_statsmodels(attempts, group_size):
    from statsmodels.regression.linear_model import OLS

    rng, groups = np.random.default_rng(attempts), np.arange(600) // group_size
    one, other = (rng.binomial(attempts, rng.beta(a, 2, 600)[groups]) / attempts for a in (2, 3))
    fit = OLS(other - one, np.ones(600)).fit(cov_type="cluster", cov_kwds={"groups": groups}, use_t=True)
    (expected,) = fit.conf_int()
    starts = np.arange(0, 600, group_size) if group_size > 1 else None
    assert pair_range(other - one, starts) == pytest.approx(expected, abs=0.06 * np.ptp(expected))


@pytest.mark.slow
def test_holm_rejects_what_statsmodels_does():
    from statsmodels.stats.multitest import multipletests

    for p_values in np.random.default_rng(1).random((10, 6)) ** 6:
        assert list(p_values <= holm_level(p_values)) == list(multipletests(p_values, method="holm")[0])


def test_identical_scores_on_few_tasks_do_not_prove_equality():
    assert pair_range(np.zeros(20)) == pytest.approx([-0.135, 0.135], abs=0.001)


@pytest.mark.parametrize(("wins", "confirmed"), [(5, False), (6, True)])
def test_a_few_wins_and_no_losses_are_judged_as_by_the_sign_test(wins, confirmed):
    assert (pair_range(1.0 * (np.arange(500) < wins))[0] > 0) == confirmed


@pytest.mark.parametrize("sizes", [[1] * 20, [5] * 10])
@pytest.mark.parametrize("rates", [(0.02, 0.15), (0.5, 0.8), (0.9, 0.99)])
def test_ranges_hold_the_truth(sizes, rates):
    assert min(coverage(np.random.default_rng(1), sizes, 1, rates, repeats=2000)) >= 0.94


def test_ten_equal_models_seldom_have_a_winner_or_even_a_loser():
    winner, loser = equal_models(np.random.default_rng(1), tasks=100, repeats=200)
    assert winner <= loser <= 0.05


def test_the_tasks_said_to_be_needed_confirm_a_gap_four_times_in_five():
    seen = np.repeat([1.0, -1, 0], [15, 10, 75])
    (growth,) = PairedTest.of(TaskSample.of(seen[None])).growth_needed(np.array([0.05]))
    later = np.random.default_rng(1).choice(seen, (1000, round(100 * growth)))
    assert 0.75 <= (PairedTest.of(TaskSample.of(later)).p_value() <= 0.05).mean() <= 0.88
