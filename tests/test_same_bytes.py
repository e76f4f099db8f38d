import numpy as np
import polars as pl
import pytest


@pytest.mark.parametrize("rows", [300, 30_000])
@pytest.mark.parametrize("kind", [pl.DataFrame, pl.LazyFrame])
def test_polars_adds_a_group_up_in_the_same_order_each_time(kind, rows):
    random = np.random.default_rng(1)
    table = kind({"group": random.integers(0, 50, rows), "value": random.lognormal(0, 3, rows)})
    sums = {frozenset(table.group_by("group").sum().lazy().collect().rows()) for _ in range(10)}
    assert len(sums) == 1
