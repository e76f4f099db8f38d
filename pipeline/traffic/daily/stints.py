"""Stints: a user's consecutive requests on one variant, for one unit, within one hour.

They are all that Results needs of the requests. Their sums make the per-user values, and their start times
say to which variant and unit each event goes.
"""

import numpy as np
import polars as pl

from pipeline.store.cache import Cache
from pipeline.store.keys import key_of
from pipeline.traffic.arrays import NO_KEY, Array, narrowed, starts_of
from pipeline.traffic.daily.calls import PERIOD, Calls
from pipeline.traffic.daily.records import write_records
from pipeline.traffic.daily.senders import doubtful_units
from pipeline.traffic.daily.sums import sum_and_count

COMMON_SEGMENTS = 100  # per column and day


def write_stints(
    calls: Calls, summed: list[str], unfinished: Array, cache: Cache, entry: str
) -> dict[str, pl.DataFrame]:
    keys = {"user": calls.user, "label": calls.variant} | ({} if calls.unit is None else {"unit": calls.unit})
    starts = starts_of(calls.period, calls.hour, *keys.values())
    firsts, stint = np.flatnonzero(starts), np.cumsum(starts) - 1
    sizes = np.diff(firsts, append=len(starts))

    def how_many(flags: Array) -> Array:
        return np.bincount(stint[flags], minlength=len(firsts))

    counts = {
        "calls": sizes,
        "errors": how_many(calls.is_error),
        "failures": how_many(~calls.has_status("ok", "cancelled")),
        "answers": sizes - how_many(~calls.has_status("ok")),
    }
    columns = {name: key.take(firsts) for name, key in keys.items()} | {"time": calls.time.take(firsts)}
    for name in summed:
        columns[f"sum {name}"], counts[f"known {name}"] = sum_and_count(stint, calls.counted_values(name), sizes)
    columns |= {name: narrowed(count) for name, count in counts.items()}
    segments = calls.segments[firsts] if calls.segments.width else calls.segments
    columns |= {values.name: segment_keys(values) for values in segments}

    # Within each period, the stints of requests with no user come first. No bucket reads them.
    period = calls.period.take(firsts)
    ends = np.searchsorted(period, np.arange(len(calls.periods)), side="right")
    anonymous = np.bincount(period[columns["user"] == NO_KEY], minlength=len(ends))
    ranges = list(zip((np.r_[0, ends[:-1]] + anonymous).tolist(), ends.tolist(), strict=True))
    tables = {
        "stints": calls.periods.hstack(write_records(cache, entry, columns, calls.variants, ranges)),
        "segments": _common_segments(segments, period, calls.periods),
    }
    if calls.unit is not None:
        units = doubtful_units(period, columns["user"], columns["unit"], unfinished)
        tables["units"] = calls.periods[units["period"]].hstack(units.drop("period"))
    return tables


def segment_keys(values: pl.Series) -> Array:
    return values.to_frame("value").select(key_of(pl.col("value").cast(pl.String)))[:, 0].fill_null(NO_KEY).to_numpy()


def _common_segments(segments: pl.DataFrame, period: Array, periods: pl.DataFrame) -> pl.DataFrame:
    schema = {"period": pl.Int64(), "value": pl.String(), "stints": pl.Int64(), "column": pl.String()}
    found = [pl.DataFrame(schema=schema)]
    for values in segments:
        counts = pl.DataFrame({"period": period, "value": values}).drop_nulls().group_by(pl.all()).len("stints")
        ranked = counts.with_columns(column=pl.lit(values.name)).cast(pl.Schema(schema))
        found.append(ranked.sort("stints", "value", descending=True).group_by("period").head(COMMON_SEGMENTS))
    common = pl.concat(found)
    return periods.select(PERIOD)[common["period"]].hstack(common.drop("period"))
