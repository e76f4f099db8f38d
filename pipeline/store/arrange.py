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


def user_order(keys: NDArray[np.uint64]) -> tuple[Positions, NDArray[np.uint64]]:
    """The positions that sort user keys, stably, and the keys in that order."""
    # Sorting the key's top bits with the position packed below them is several times faster than argsort.
    low = np.uint64((1 << len(keys).bit_length()) - 1)
    packed = keys & ~low
    packed |= np.arange(len(keys), dtype=np.uint32)
    packed.sort()
    packed &= low
    order: Positions = packed.astype(np.uint32)
    ordered = np.take(keys, order, out=packed, mode="clip")
    if (ordered[1:] < ordered[:-1]).any():  # two users share their top bits
        within = np.argsort(ordered, kind="stable")
        return order[within], ordered[within]
    return order, ordered


def split_by_day(rows: pl.DataFrame, zone: ZoneInfo) -> Iterator[tuple[date | None, pl.DataFrame]]:
    """Each day that has rows, and those rows in their order."""
    if "time" not in rows.columns:
        yield None, rows
        return
    first, last = (moment.astimezone(zone).date() for moment in time_span(rows["time"]))
    if first == last:
        yield first, rows
        return
    days = [first + timedelta(offset) for offset in range((last - first).days + 1)]
    midnights = [int(datetime.combine(day, time(), zone).timestamp()) * 1_000_000 for day in days[1:]]
    day_of = np.searchsorted(midnights, rows["time"].to_physical().to_numpy(), side="right")
    by_day = np.argsort(day_of.astype(np.min_scalar_type(len(days))), kind="stable").astype(np.uint32)
    rows = rows.rechunk()
    ends = np.bincount(day_of, minlength=len(days)).cumsum()
    for day, positions in zip(days, np.split(by_day, ends[:-1]), strict=True):
        if len(positions):
            picked = rows[pl.Series(positions)]
            # A few rows get text of their own, since pointing into their batch would keep all its text alive.
            yield day, picked if 2 * len(picked) > len(rows) else picked.with_columns(pl.col(pl.String) + "")


def time_span(times: pl.Series) -> tuple[datetime, datetime]:
    return cast(datetime, times.min()), cast(datetime, times.max())
