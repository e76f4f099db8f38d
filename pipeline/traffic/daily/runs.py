"""Runs: the requests of one variant and period that share a run_id."""

import numpy as np
import polars as pl

from pipeline.traffic.arrays import NO_KEY, Array, may_repeat, renumbered, starts_of
from pipeline.traffic.daily.calls import ARM, Calls
from pipeline.traffic.daily.merging import has_key
from pipeline.traffic.histograms import histogram

LONG_RUN = 100  # requests; longer runs share one bar

_LONGEST = 1e15  # microseconds; an absurd latency must not overflow a time
_MERGED = (pl.col("requests").sum(), pl.col("error", "timed", "end").max(), pl.col("start").min())


def reduce_runs(calls: Calls, unfinished: Array) -> dict[str, pl.DataFrame]:
    """`runs` and `durations` sum up the runs that lie within the day. `open_runs` has its part of the others."""
    arms = calls.sites.select(ARM).unique(maintain_order=True)
    legs = _legs(calls, _numbers(calls.sites, arms).take(calls.site))
    # Most runs are one leg. Grouping is dear, so only the others are grouped.
    is_part = pl.Series(may_repeat(legs["run_key"].to_numpy(), np.append(unfinished, np.uint64(NO_KEY))))
    parts = legs.filter(is_part).filter(pl.col("run_key") != NO_KEY)
    pieced = parts.group_by("run_key", "arm").agg(_MERGED).sort("run_key", "arm").select(legs.columns)
    is_open = has_key("run_key", unfinished)
    still_open = pieced.filter(is_open)
    summaries = _summaries(pl.concat([legs.filter(~is_part), pieced.filter(~is_open)]), arms)
    return summaries | {"open_runs": arms[still_open["arm"]].hstack(still_open.drop("arm"))}


def close_runs(open_runs: pl.DataFrame) -> dict[str, pl.DataFrame]:
    """Summaries of the runs that cross midnight, from every day's part of them."""
    runs = open_runs.group_by("run_key", *ARM).agg(_MERGED).sort("run_key", *ARM)
    arms = runs.select(ARM).unique(maintain_order=True)
    return _summaries(runs.with_columns(arm=_numbers(runs, arms)), arms)


def _legs(calls: Calls, arm: Array) -> pl.DataFrame:
    """A row for each leg: an unbroken series of one run's requests."""
    starts = starts_of(calls.run, calls.user, arm)
    firsts, leg = np.flatnonzero(starts), np.cumsum(starts) - 1
    requests, start = np.diff(firsts, append=len(starts)), calls.time.take(firsts)
    latency = calls.values["latency_ms"]
    end = start.copy()
    np.maximum.at(end, leg, calls.time + np.fmin(np.fmax(latency * 1000 + 0.5, 0), _LONGEST).astype(np.int64))
    return pl.DataFrame(
        {
            "run_key": calls.run.take(firsts),
            "arm": arm.take(firsts),
            "requests": requests,
            "error": np.bincount(leg[calls.is_error], minlength=len(firsts)) > 0,
            "timed": np.bincount(leg[np.isnan(latency)], minlength=len(firsts)) < requests,
            "start": start,
            "end": end,
        }
    )


def _summaries(runs: pl.DataFrame, arms: pl.DataFrame) -> dict[str, pl.DataFrame]:
    arm, requests, error, timed, start, end = (
        runs[name].to_numpy() for name in ("arm", "requests", "error", "timed", "start", "end")
    )
    cell, (cell_arm, length) = renumbered((arm, np.minimum(requests, LONG_RUN)), (len(arms), LONG_RUN + 1))
    amounts = {"runs": None, "with_error": error, "requests": requests, "timed": timed}
    amounts["microseconds"] = (end - start) * timed
    totals = {name: np.bincount(cell, each, len(length)).astype(np.float64) for name, each in amounts.items()}
    counted_arm, value, count = histogram(arm, np.where(timed, (end - start) / 1000, np.nan))
    return {
        "runs": arms[cell_arm].with_columns(length=length, **totals),
        "durations": arms[counted_arm].with_columns(value=value, count=count).cast({pl.String: pl.Categorical}),
    }


def _numbers(rows: pl.DataFrame, arms: pl.DataFrame) -> Array:
    return rows.select(ARM).join(arms.with_row_index("arm"), on=ARM, maintain_order="left")["arm"].to_numpy()
