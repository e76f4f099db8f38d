import pytest
from scipy.stats import chi2

from pipeline.stats.heterogeneity import chi_squared_tail


@pytest.mark.parametrize("degrees", [1, 2, 3, 10, 49, 364])
def test_the_tail_is_scipys(degrees):
    for value in (0, 1e-9, 0.5, degrees, 3 * degrees, 900):
        assert chi_squared_tail(value, degrees) == pytest.approx(chi2.sf(value, degrees), rel=1e-9, abs=0)
