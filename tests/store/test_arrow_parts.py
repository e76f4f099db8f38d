from io import BytesIO

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from pipeline.store.arrow_parts import read_arrow, write_arrow


def read_back(rows, compressed=False):
    file = BytesIO()
    write_arrow(file, rows, compressed=compressed)
    return read_arrow(file.getvalue(), lambda _: True)


@pytest.mark.parametrize("seed", range(20))
def test_rows_come_back_sorted_by_user_and_otherwise_as_they_were(seed):
    random = np.random.default_rng(seed)
    count = int(random.choice([1, 2, 700, 3000]))
    scale = 2 ** int(random.integers(1, 63))
    rows = pl.DataFrame(
        {
            "user_key": random.integers(1, random.choice([50, 5000]), count, dtype=np.uint64),
            "count": random.integers(-scale, scale, count),
            "amount": np.round(random.random(count) * scale, int(random.choice([0, 6]))),
            "name": pl.Series(random.integers(0, random.choice([1, 3, 256, 400]), count)).cast(pl.String),
        }
    ).cast({"name": pl.Categorical})
    rows = rows.with_columns(user_id="ünï-" * (seed % 5) + pl.col("user_key").cast(pl.String))
    if count > 2:
        rows = rows.select(pl.when(pl.int_range(count) > seed % 3 * 40 - 1).then(pl.all()))
    found = read_back(pl.concat([rows[:1], rows[1:]], rechunk=False), compressed=seed % 2).cast(rows.schema)
    assert_frame_equal(found, rows.sort("user_key", maintain_order=True), check_exact=True, check_column_order=False)


@pytest.mark.parametrize(
    ("values", "dtype"),
    [
        ([None, 127, -128], pl.Int8),
        ([1, 128], pl.Int16),
        ([1, 2**31], pl.Int64),
        ([812.0, None, 0.5], pl.Float32),
        ([812.0, 0.1], pl.Float64),
        ([2.0**24 + 1], pl.Float64),
        ([1e300], pl.Float64),
    ],
)
def test_a_column_is_narrowed_only_if_every_value_fits(values, dtype):
    column = read_back(pl.DataFrame({"x": values}))["x"]
    assert (column.to_list(), column.dtype) == (values, dtype)
