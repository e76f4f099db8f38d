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
