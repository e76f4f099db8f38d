"""User-hour aggregates: a user's consecutive rows on one variant, for one unit, within one hour.

Their sums make each unit's totals, and their start times say to which variant and unit each event goes.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl

from pipeline.costs.groups import added_up
from pipeline.store.keys import key_of
from pipeline.tables import SEGMENT
from pipeline.traffic.arrays import NO_KEY, Array, as_lists, narrowed, starts_of
from pipeline.traffic.metrics import Total
from pipeline.traffic.times import HOUR

COMMON_SEGMENTS = 100  # per column and day

SEGMENTS = pl.selectors.starts_with(SEGMENT)
_OF_FIRST_ROW = (
    pl.selectors.by_name("period", "user", "time", "variant", "unit", "account", require_all=False) | SEGMENTS
)


def user_hours(rows: pl.DataFrame, day_start: int, totals: Sequence[Total]) -> pl.DataFrame:
    """`rows` are sorted by period, user and time. A histogram's column becomes a list of the known bins."""
    variant = rows["variant"].to_physical().fill_null(2**32 - 1)
    keys = [rows[name] for name in ("period", "user", "unit") if name in rows.columns]
    hour = (rows["time"].to_numpy() - day_start) // HOUR
    starts = starts_of(hour, *(key.to_numpy() for key in (*keys, variant)))
    firsts, group = np.flatnonzero(starts), np.cumsum(starts) - 1
    sizes = np.diff(firsts, append=len(starts))
    sums = (_added(rows[total.amounts], total, group, sizes) for total in totals)
    return rows.select(_OF_FIRST_ROW)[firsts].with_columns(sums)


def with_segment_keys(rows: pl.DataFrame) -> pl.DataFrame:
    """Keys take the place of segments' values, of which there may be very many."""
    return rows.with_columns(segment_keys(values) for values in rows.select(SEGMENTS))


def segment_keys(values: pl.Series) -> pl.Series:
    keys = values.to_frame("value").select(key_of(pl.col("value").cast(pl.String)))
    return keys.to_series().fill_null(NO_KEY).alias(values.name)


def common_segments(rows: pl.DataFrame) -> pl.DataFrame:
    """The commonest values of each segment column in each period, and their counts of rows."""
    schema = pl.Schema(
        {"period": rows["period"].dtype, "value": pl.String(), "rows": pl.Int64(), "column": pl.String()}
    )
    found = [schema.to_frame()]
    for values in rows.select(SEGMENTS):
        counts = pl.DataFrame({"period": rows["period"], "value": values}).drop_nulls().group_by(pl.all()).len("rows")
        ranked = counts.with_columns(column=pl.lit(values.name)).cast(schema).sort("rows", "value", descending=True)
        found.append(ranked.group_by("period", maintain_order=True).head(COMMON_SEGMENTS))
    return pl.concat(found)


def _added(amounts: pl.Series, total: Total, group: Array, sizes: Array) -> pl.Series:
    if total.kind == "histogram":
        return as_lists(amounts.drop_nulls().shrink_dtype(), added_up(amounts.is_not_null(), group, sizes))
    sums = added_up(amounts, group, sizes)
    return pl.Series(amounts.name, sums if total.kind == "sum" else narrowed(sums))
