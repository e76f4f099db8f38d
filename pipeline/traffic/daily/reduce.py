"""The work done once per day of logs. It needs no catalog, so it can run on another machine."""

from itertools import pairwise

import numpy as np
import polars as pl

from pipeline.costs.prices import with_prices
from pipeline.spend.daily import daily_spend
from pipeline.store.cache import Cache
from pipeline.store.codes import coded
from pipeline.store.timeline import Window
from pipeline.traffic.arrays import by_user_and_time, floats
from pipeline.traffic.daily.calls import Calls, place_calls
from pipeline.traffic.daily.crossings import Crossing
from pipeline.traffic.daily.merging import merge_attempts, merge_events, merged_day
from pipeline.traffic.daily.records import write_records
from pipeline.traffic.daily.runs import reduce_runs
from pipeline.traffic.daily.senders import is_excluded, without_excluded
from pipeline.traffic.daily.settings import DaySettings
from pipeline.traffic.daily.stints import write_stints
from pipeline.traffic.daily.sums import spreads, sums_by_day, sums_by_hour
from pipeline.traffic.limits import past_a_limit, refuse_too_many
from pipeline.traffic.packing import pack
from pipeline.traffic.times import Span

EVENT_COLUMNS = ["time", "user_key", "event_key", "name", "value"]


def reduce_requests(
    window: Window,
    day: Span,
    crossing: Crossing,
    period_starts: dict[str, list[int]],
    settings: DaySettings,
    cache: Cache,
    entry: str,
) -> None:
    """Writes the day's piece: a table of each kind, with a row or more per feature and period.

    sums       requests and their columns, added up by site and status
    spreads    how often each rounded latency, or other charted value, occurs by site
    runs, durations, open_runs    see `runs.py`
    stints     where each period's stints lie in the entry `<entry>.stints`
    units      see `doubtful_units`; absent where every feature's unit is the user
    segments   the commonest values of each segment column
    crowded    the features that are past a limit, and so are in no other table
    """
    rows = with_prices(window.read([*settings.columns, "order"]), settings.prices)
    rows = merged_day(rows, "request_key", merge_attempts, crossing.keys, crossing.rows)
    piece = daily_spend(rows, day.start, settings.with_runs)
    rows = rows.filter(pl.col("purpose").is_null()).with_columns(pl.col("status").fill_null("ok"))
    rows = without_excluded(rows, window, settings.excluded).drop("request_key", "attempt")
    calls = place_calls(rows, day, period_starts, settings) if len(rows) else None
    if calls and len(crowded := past_a_limit(calls.sites)):
        piece["crowded"] = crowded
        rows = rows.filter(~pl.col("feature").is_in(crowded["feature"].to_list()))
        calls = place_calls(rows, day, period_starts, settings) if len(rows) else None
    del rows  # the largest thing in memory
    if calls:
        piece |= _reduced(calls, crossing, settings, cache, entry)
    cache.put(entry, pack(piece))


def _reduced(
    calls: Calls, crossing: Crossing, settings: DaySettings, cache: Cache, entry: str
) -> dict[str, pl.DataFrame]:
    hourly = {"sums": sums_by_hour(calls)}
    if settings.charted:
        hourly["spreads"] = spreads(calls, settings.charted, hourly=True)
    cache.put(f"{entry}.hourly", pack(hourly))
    daily = {
        "sums": sums_by_day(hourly["sums"], calls.day.start),
        "spreads": spreads(calls, sorted({"latency_ms", *settings.charted}), hourly=False),
        **reduce_runs(calls, crossing.runs),
        **write_stints(calls, settings.summed_per_user, crossing.runs, cache, f"{entry}.stints"),
    }
    daily["stints"] = _with_times(daily["stints"], calls).with_columns(day=calls.day.start, piece=pl.lit(entry))
    return daily


def reduce_events(
    window: Window, day: Span, crossing: Crossing, excluded: tuple[str, ...], cache: Cache, entry: str
) -> None:
    """Writes the day's events sorted by user, and a piece that says where they lie."""
    rows = window.read([*EVENT_COLUMNS, "order"])
    rows = merged_day(rows, "event_key", merge_events, crossing.keys, crossing.rows)
    rows = rows.drop_nulls("user_key")
    if excluded:
        rows = rows.filter(~is_excluded(window.user_ids(), excluded))
    if rows.is_empty():
        cache.put(entry, pack({}))
        return
    label, names = coded(rows["name"])
    refuse_too_many("name", len(names))
    user, time = rows["user_key"].to_numpy(), rows["time"].to_physical().to_numpy()
    order = by_user_and_time(user, time, rows["order"])
    columns = {"user": user, "time": time, "value": floats(rows["value"]), "label": label}
    sorted_columns = {name: column.take(order) for name, column in columns.items()}
    index = write_records(cache, f"{entry}.events", sorted_columns, names, [(0, len(order))])
    cache.put(entry, pack({"events": index.with_columns(day=pl.lit(day.start, pl.Int64), last=int(time.max()))}))


def _with_times(periods: pl.DataFrame, calls: Calls) -> pl.DataFrame:
    """The periods that had requests today, with the times of the first and the last."""
    bounds = np.searchsorted(calls.period, np.arange(len(periods) + 1).astype(calls.period.dtype))
    times = [calls.time[start:end] for start, end in pairwise(bounds) if start < end]
    served = periods.filter(np.diff(bounds) > 0)
    return served.with_columns(
        first=np.array([each.min() for each in times]), last=np.array([each.max() for each in times])
    )
