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
    order, ordered = user_order(keys)
    assert order.tolist() == np.argsort(keys, kind="stable").tolist()
    assert ordered.tolist() == sorted(keys)


@pytest.mark.parametrize("zone", ["UTC", "America/New_York", "America/Santiago", "America/Havana", "Asia/Kathmandu"])
def test_each_row_falls_on_its_local_date_across_daylight_saving_changes(zone):
    start, zone = datetime(2026, 1, 1, tzinfo=UTC), ZoneInfo(zone)
    times = [start + timedelta(minutes=45 * step) for step in range(12_000)]
    rows = pl.DataFrame({"time": times}).with_row_index()
    days = {row: day for day, share in split_by_day(rows, zone) for row in share["index"]}
    assert days == {row: time.astimezone(zone).date() for row, time in enumerate(times)}


def test_shuffled_rows_keep_their_order_within_each_day_and_empty_days_are_skipped():
    hours = np.random.default_rng(2).choice([*range(48), *range(240, 300)], 500).tolist()
    times = [datetime(2026, 1, 1, tzinfo=UTC) + timedelta(hours=hour) for hour in hours]
    found = split_by_day(pl.DataFrame({"time": times}).with_row_index(), ZoneInfo("UTC"))
    assert [(day, rows["index"].to_list()) for day, rows in found] == [
        (day, [row for row, time in enumerate(times) if time.date() == day])
        for day in sorted({time.date() for time in times})
    ]
