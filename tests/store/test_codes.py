import random

import polars as pl
import pytest

from pipeline.store.codes import coded


@pytest.mark.parametrize("kinds", [1, 2, 5, 255, 256, 257, 3000])
@pytest.mark.parametrize("rare", [[], ["a rare name"], [None]])
def test_codes_spell_the_column_whatever_a_sample_misses(kinds, rare):
    draws = random.Random(kinds)
    common = [f"name {number}" for number in draws.sample(range(10_000), kinds)]
    cells = [name for name in common for _ in range(101)]
    cells[1:1] = rare
    codes, labels = coded(pl.Series(cells, dtype=pl.Categorical))
    spelled = [cell or "" for cell in cells]
    assert labels == sorted(set(spelled))
    assert [labels[code] for code in codes] == spelled
