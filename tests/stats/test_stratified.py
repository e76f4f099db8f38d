import numpy as np
import pytest
import statsmodels.api as sm

from pipeline.stats.contrast import contrast
from pipeline.stats.heterogeneity import heterogeneity
from pipeline.stats.moments import Moments
from pipeline.stats.stratified import Stratified, StratifiedPair, cluster_scatter

STEPS, PAIRS, USERS = np.arange(3), np.array([[0, 1]]), 4000


def observed(seed, shares=(0.5, 0.5, 0.5), effects=(1, 1, 1)):
    """Every user is seen in every step, with a level of their own that their history shows."""
    rng = np.random.default_rng(seed)
    user, step = np.indices((USERS, 3)).reshape(2, -1)
    level, variant = rng.normal(10, 2, USERS), (rng.random(USERS)[user] < np.array(shares)[step]) * 1
    value = level[user] + 5 * step + variant * np.array(effects)[step] + rng.normal(0, 1, len(user))
    return user, step, variant, np.array([value, np.ones_like(value), level[user]])


def pair(rows, variant=1):
    return StratifiedPair(Stratified.of(STEPS, 2, PAIRS, *rows), variant, 1 - variant)


@pytest.mark.parametrize("seed", range(3))
def test_it_is_least_squares_with_an_intercept_per_stratum_and_errors_clustered_by_user(seed):
    rows = user, step, variant, columns = observed(seed, shares=(0.2, 0.35, 0.5))
    design = np.column_stack([variant, np.eye(3)[step]])
    fit = sm.OLS(columns[0], design).fit(cov_type="cluster", cov_kwds={"groups": user})
    found = pair(rows).contrast().latest()
    assert found.difference == pytest.approx(fit.params[0])
    assert np.sqrt(found.variance) == pytest.approx(fit.bse[0], rel=0.03)


def test_one_step_gives_the_contrast_of_one_period():
    user, step, variant, columns = observed(0)
    sides = Moments.stack([Moments.of(columns[:2, (variant == side) & (step == 0)]) for side in (0, 1)])
    plain, first = contrast(sides, np.array([1]), np.array([0]))[0], pair((user, step, variant, columns)).contrast()[0]
    assert vars(first) == pytest.approx(vars(plain))


def test_buckets_of_users_add_up():
    user, step, variant, columns = rows = observed(0)
    whole = Stratified.of(STEPS, 2, PAIRS, *rows)
    parts = [
        cluster_scatter(whole.cells, STEPS, PAIRS, user[each], step[each], variant[each], columns[:, each])
        for each in (user % 3 == 0, user % 3 != 0)
    ]
    assert sum(parts) == pytest.approx(whole.scatter)


def test_the_other_way_round_only_the_sign_changes():
    one, other = (pair(observed(0), variant).contrast().latest() for variant in (1, 0))
    assert (one.difference, one.variance) == pytest.approx((-other.difference, float(other.variance)))
    assert other.baseline == pytest.approx(one.baseline + one.difference)


def test_history_narrows_the_range_by_what_it_explains():
    found = pair(observed(0)).contrast(cuped=True).latest()
    assert found.variance / found.raw_variance == pytest.approx((1 / 3) / (4 + 1 / 3), rel=0.15)
    assert found.difference == pytest.approx(1, abs=3 * np.sqrt(found.variance))


def test_a_stratum_with_one_side_missing_counts_for_nothing():
    found = pair(observed(0, shares=(0, 0.5, 1), effects=(9, 1, 9)))
    assert found.observations[:, -1].sum() == USERS
    assert found.contrast().latest().difference == pytest.approx(1, abs=0.3)


@pytest.mark.parametrize(("effects", "differs"), [((1, 1.5, 2), False), ((2, 0, -2), True)])
def test_steps_differ_only_if_their_relative_changes_do(effects, differs):
    assert (heterogeneity(pair(observed(0, effects=effects)).step_contrasts()) < 0.002) == differs
