"""Putting rows in their stored order: a part for each day, and each user's rows together."""

from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from typing import cast
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
from numpy.typing import NDArray

from pipeline.store import numpy_warmup  # noqa: F401
from pipeline.store.keys import key_columns, key_of
from pipeline.tables import Table

Positions = NDArray[np.uint32]


def with_keys(rows: pl.DataFrame, table: Table) -> pl.DataFrame:
    """Without the columns that hold no value."""
    rows = without_empty_columns(rows)
    keys = {name: key for name, key in key_columns(table).items() if name in rows.columns}
    keyed = rows.with_columns(key_of(pl.col(name)).alias(key) for name, key in keys.items())
    return keyed.drop(keys.keys() - {"user_id"})


def without_empty_columns(rows: pl.DataFrame) -> pl.DataFrame:
    return pl.DataFrame([column for column in rows if column.null_count() < len(rows)])


def user_order(rows: pl.DataFrame) -> Positions:
    """The positions that sort rows by user key, stably, with the rows of no user first."""
    if "user_key" not in rows.columns:
        return np.arange(len(rows), dtype=np.uint32)
    keys = rows["user_key"].fill_null(0).to_numpy()
    # Sorting the key's top bits with the position packed below them is several times faster than argsort.
    low = np.uint64((1 << len(keys).bit_length()) - 1)
    packed = keys & ~low
    packed |= np.arange(len(keys), dtype=np.uint32)
    packed.sort()
    packed &= low
    order: Positions = packed.astype(np.uint32)
    ordered = np.take(keys, order, out=packed, mode="clip")
    if (ordered[1:] < ordered[:-1]).any():  # two users share their top bits
        return order[np.argsort(ordered, kind="stable")]
    return order


def split_by_day(rows: pl.DataFrame, order: Positions, zone: ZoneInfo) -> Iterator[tuple[date | None, Positions]]:
    """Each day that has rows, and its share of `order`."""
    if "time" not in rows.columns:
        yield None, order
        return
    first, last = (moment.astimezone(zone).date() for moment in time_span(rows["time"]))
    if first == last:
        yield first, order
        return
    days = [first + timedelta(offset) for offset in range((last - first).days + 1)]
    midnights = np.array([int(datetime.combine(day, time(), zone).timestamp()) * 1_000_000 for day in days[1:]])
    times = rows["time"].to_physical().to_numpy()
    day_of = np.searchsorted(midnights, times, side="right").astype(np.min_scalar_type(len(days))).take(order)
    by_day = order.take(np.argsort(day_of, kind="stable"))
    for day, share in zip(days, np.split(by_day, np.bincount(day_of, minlength=len(days)).cumsum()[:-1]), strict=True):
        if len(share):
            yield day, share


def copy_of(rows: pl.DataFrame, positions: Positions) -> pl.DataFrame:
    """Some rows. A few get text of their own, since pointing into their batch would keep all its text alive."""
    picked = rows[pl.Series(positions)]
    return picked if 2 * len(picked) > len(rows) else picked.with_columns(pl.col(pl.String) + "")


def time_span(times: pl.Series) -> tuple[datetime, datetime]:
    return cast(datetime, times.min()), cast(datetime, times.max())
