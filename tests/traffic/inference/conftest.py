from functools import partial

import numpy as np
import pytest

from tests.traffic.inference.logged import report_of


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def report(tmp_path):
    """Makes a report from metrics and tables."""
    return partial(report_of, tmp_path)
