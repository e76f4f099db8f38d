import numpy as np
import pytest
from scipy import stats

from pipeline.stats.srm import log_bayes_factor, mismatched, mismatched_over_steps

EVEN = np.array([0.5, 0.5])


def test_a_thousand_against_twelve_hundred_just_fails():
    assert log_bayes_factor(np.array([1000, 1200]), EVEN) == pytest.approx(7.1403, abs=5e-5)
    assert mismatched(np.array([[1000, 1200], [1000, 1190]]), EVEN).tolist() == [True, False]


def test_the_factor_is_a_dirichlet_mixture_over_the_planned_multinomial():
    counts, shares = np.array([700, 250, 0]), np.array([0.7, 0.2, 0.1])
    mixture = stats.dirichlet_multinomial.logpmf(counts, 100 * shares, 950)
    assert log_bayes_factor(counts, shares) == pytest.approx(mixture - stats.multinomial.logpmf(counts, 950, shares))


def test_a_loss_too_small_for_any_one_step_shows_in_all_together():
    counts, shares = np.tile([1000, 930], (30, 1)), np.full((30, 2), 0.5)
    assert not mismatched(counts, shares).any()
    assert mismatched_over_steps(counts, shares)
