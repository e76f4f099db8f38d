from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import pytest

from pipeline.store.arrange import split_by_day, user_order


@pytest.mark.parametrize("largest_key", [50, 2**64 - 1])
def test_users_are_sorted_stably_even_when_their_keys_share_their_top_bits(largest_key):
    random = np.random.default_rng(1)
    keys = random.choice(random.integers(1, largest_key, 40, dtype=np.uint64), 1000)
    rows = pl.DataFrame({"user_key": keys}).select(pl.when(pl.int_range(1000) % 9 > 0).then("user_key"))
    expected = rows.with_row_index().sort("user_key", maintain_order=True)["index"]
    assert user_order(rows).tolist() == expected.to_list()


@pytest.mark.parametrize("zone", ["UTC", "America/New_York", "America/Santiago", "America/Havana", "Asia/Kathmandu"])
def test_each_row_falls_on_its_local_date_across_daylight_saving_changes(zone):
    start, zone = datetime(2026, 1, 1, tzinfo=UTC), ZoneInfo(zone)
    times = [start + timedelta(minutes=45 * step) for step in range(12_000)]
    rows = pl.DataFrame({"time": times})
    days = {row: day for day, share in split_by_day(rows, user_order(rows), zone) for row in share.tolist()}
    assert days == {row: time.astimezone(zone).date() for row, time in enumerate(times)}
