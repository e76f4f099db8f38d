import numpy as np
import pytest
import statsmodels.api as sm

from pipeline.stats.calibration import as_mean, best_weight, labels_growth
from pipeline.stats.estimates import estimate
from pipeline.stats.moments import Moments


def answers(seed, count=20_000, share=0.05):
    rng = np.random.default_rng(seed)
    label = rng.integers(1, 6, count) * 1.0
    return np.clip(label / 5 + rng.normal(0.1, 0.2, count), 0, 1), label, rng.random(count) < share


def calibrated(score, label, has, user=None):
    columns = np.array([score, np.ones_like(score), label * has, score * has, has])
    moments = Moments.of(columns if user is None else np.array([np.bincount(user, each) for each in columns]))
    found = estimate(as_mean(moments, best_weight(moments)))
    return found.value, np.sqrt(found.variance / found.n)


@pytest.mark.parametrize("seed", range(3))
def test_it_is_the_regression_estimator_of_two_phase_sampling(seed):
    score, label, has = answers(seed)
    fit = sm.OLS(label[has], sm.add_constant(score[has])).fit()
    variance = fit.resid.var() / has.sum() + fit.params[1] ** 2 * score.var() / len(score)
    value, error = calibrated(score, label, has)
    assert value == pytest.approx(fit.params @ [1, score.mean()], abs=0.05 * error)
    assert error == pytest.approx(np.sqrt(variance), rel=0.02)


@pytest.mark.parametrize("judge", ["constant", "all labelled"])
def test_a_judge_that_adds_nothing_leaves_the_mean_of_the_labels(judge):
    score, label, has = answers(0, share=1 if judge == "all labelled" else 0.05)
    value, error = calibrated(np.full_like(score, 0.7) if judge == "constant" else score, label, has)
    assert (value, error) == pytest.approx((label[has].mean(), label[has].std() / np.sqrt(has.sum())), rel=1e-3)


def test_copies_of_a_users_answers_add_no_precision():
    once = answers(0, 2000, 0.2)
    copied = calibrated(*(np.repeat(each, 5) for each in once), user=np.repeat(np.arange(2000), 5))
    assert copied == pytest.approx(calibrated(*once))


def test_the_labels_that_are_said_to_be_needed_give_the_precision_that_was_asked_for():
    score, label, has = answers(0, 200_000, 0.01)
    variance = calibrated(score, label, has)[1] ** 2
    growth = labels_growth(variance, label[has].var() / has.sum(), has.mean(), variance / 4)
    assert calibrated(*answers(0, 200_000, 0.01 * growth))[1] ** 2 == pytest.approx(variance / 4, rel=0.1)
    assert np.isnan(labels_growth(variance, label[has].var() / has.sum(), has.mean(), variance / 1000))
