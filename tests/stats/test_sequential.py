import numpy as np
import pytest

from pipeline.stats.sequential import Boundary, detectable, multiplier


@pytest.mark.parametrize(("users", "width"), [(200, 5.1), (5000, 3.0352), (1_000_000, 3.6565)])
def test_the_multiplier(users, width):
    assert multiplier(users, 0.05, 5000) == pytest.approx(width, abs=5e-5)


@pytest.mark.parametrize("difference", [1, 0.1, 0.01, 0.0001])
def test_the_users_needed_make_the_difference_just_detectable(difference):
    needed = Boundary(0.05, 5000).users_to_detect(np.array(difference), np.array(1000), np.array(4 / 1000))
    assert detectable(np.sqrt(4 / needed), multiplier(needed, 0.05, 5000)) == pytest.approx(difference, rel=1e-3)


def test_a_planned_end_spends_a_fifth_early_and_the_rest_on_the_last_look():
    users = np.array([1000, 5000])
    assert Boundary(0.05, 5000, "early").widths(users) == pytest.approx(multiplier(users, 0.01, 5000))
    assert Boundary(0.05, 5000, "final").widths(users) == pytest.approx(
        [float(multiplier(1000, 0.01, 5000)), 2.0537], abs=1e-4
    )
    assert Boundary(0.05, 5000, "single").width(users) == pytest.approx(1.96, abs=1e-3)
