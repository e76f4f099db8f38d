"""Runs: the requests of one variant and period that share a run_id."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from pipeline.costs.groups import without_gaps
from pipeline.stats.quantiles import bins_of
from pipeline.store.cache import Cache
from pipeline.store.key_sets import may_repeat
from pipeline.store.timeline import Window
from pipeline.traffic.arrays import NO_KEY, Array, distinct, floats, starts_of
from pipeline.traffic.cache import encode
from pipeline.traffic.daily.units import has_key
from pipeline.traffic.histograms import Histogram
from pipeline.traffic.metrics import ERRORS

LONG_RUN = 100  # requests; longer runs share one bar

_LONGEST = 1e15  # microseconds; an absurd latency must not overflow a time
_KEYS_PER_ROW = 16  # so many keys take the memory of one row that is being aggregated
_AMOUNTS = ("requests", "error", "timed", "start", "end")
_MERGED = (pl.col("requests").sum(), pl.col("error", "timed").max(), pl.col("start").min(), pl.col("end").max())


@dataclass(frozen=True)
class RunSummaries:
    lengths: pl.DataFrame  # counts of runs, and their totals, by number of requests
    durations: pl.DataFrame  # a histogram


def find_shared_runs(windows: list[Window], cache: Cache, entry: str) -> None:
    """Writes the keys of the runs that occur in more than one of these days or slices."""

    def keys_of(window: Window, share: int) -> Array:
        # A run's requests mostly lie side by side, and dropping those first leaves far fewer to sort.
        keys = window.read(["run_key"])["run_key"].drop_nulls().to_numpy()
        keys = keys.compress(starts_of(keys))
        return distinct(keys if shares == 1 else keys.compress(keys % shares == share))

    # A share of the keys at a time, so that they take no more memory than the rows of one slice.
    shares, shared = 1 + len(windows) // _KEYS_PER_ROW, []
    for share in range(shares):
        keys = np.sort(np.concatenate([keys_of(window, share) for window in windows]))
        shared.append(distinct(keys.compress(~starts_of(keys))))
    cache.put(entry, encode(np.concatenate(shared)))


def aggregate_runs(
    requests: pl.DataFrame, arm: Array, arms: pl.DataFrame, unfinished: Array
) -> tuple[RunSummaries, pl.DataFrame]:
    """Summaries of the runs that lie within these requests, and their part of each `unfinished` run.

    `arm` is each request's place in `arms`, the table of variants within periods.
    """
    legs = _legs(requests, arm)
    # Most runs are one leg. Grouping is dear, so only the others are grouped.
    is_part = pl.Series(may_repeat(legs["run"].to_numpy(), np.append(unfinished, np.uint64(NO_KEY))))
    parts = legs.filter(is_part).filter(pl.col("run") != NO_KEY)
    pieced = parts.group_by("run", "arm").agg(_MERGED).sort("run", "arm")
    is_open = has_key("run", unfinished)
    still_open = pieced.filter(is_open)
    summaries = _summaries(pl.concat([legs.filter(~is_part), pieced.filter(~is_open)], rechunk=True), arms)
    return summaries, arms[still_open["arm"]].hstack(still_open.drop("arm"))


def close_runs(open_runs: pl.DataFrame) -> RunSummaries:
    """Of the runs that cross midnight or the end of a slice, from every day's part of them."""
    names = [name for name in open_runs.columns if name not in ("run", *_AMOUNTS)]
    runs = open_runs.group_by("run", *names).agg(_MERGED).sort(*names, "run")
    arms = runs.select(names).unique(maintain_order=True)
    return _summaries(runs.join(arms.with_row_index("arm"), on=names, nulls_equal=True, maintain_order="left"), arms)


def _legs(rows: pl.DataFrame, arm: Array) -> pl.DataFrame:
    """A row for each leg: an unbroken series of one run's requests."""
    run, user, time, is_error = (rows[name].to_numpy() for name in ("run", "user", "time", ERRORS.amounts))
    starts = starts_of(run, user, arm)
    firsts, leg = np.flatnonzero(starts), np.cumsum(starts) - 1
    requests, start = np.diff(firsts, append=len(starts)), time.take(firsts)
    latency = floats(rows["latency_ms"])
    end = start.copy()
    np.maximum.at(end, leg, time + np.fmin(np.fmax(latency * 1000 + 0.5, 0), _LONGEST).astype(np.int64))
    return pl.DataFrame(
        {
            "run": run.take(firsts),
            "arm": arm.take(firsts),
            "requests": requests,
            "error": np.bincount(leg[is_error], minlength=len(firsts)) > 0,
            "timed": np.bincount(leg[np.isnan(latency)], minlength=len(firsts)) < requests,
            "start": start,
            "end": end,
        }
    )


def _summaries(runs: pl.DataFrame, arms: pl.DataFrame) -> RunSummaries:
    arm, requests, error, timed, start, end = (runs[name].to_numpy() for name in ("arm", *_AMOUNTS))
    lengths = LONG_RUN + 1
    cell, cells = without_gaps(arm.astype(np.intp) * lengths + np.minimum(requests, LONG_RUN), len(arms) * lengths)
    amounts = {"runs": None, "with_error": error, "requests": requests, "timed": timed}
    amounts["microseconds"] = (end - start) * timed
    totals = {name: np.bincount(cell, each, len(cells)).astype(np.float64) for name, each in amounts.items()}
    return RunSummaries(
        lengths=arms[cells // lengths].with_columns(length=cells % lengths, **totals),
        durations=Histogram().add(arm[timed], bins_of((end - start)[timed] / 1000)).table(arms),
    )
