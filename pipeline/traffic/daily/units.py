"""Whose a row is: which users are left out, whose bucket it goes to, and which unit it counts for."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from pipeline.store.key_sets import may_repeat
from pipeline.store.timeline import Window
from pipeline.traffic.arrays import NO_KEY, SCATTER, Array


def without_excluded(rows: pl.DataFrame, window: Window, excluded: Mapping[str, tuple[str, ...]]) -> pl.DataFrame:
    """Drops the rows of each feature's excluded users."""
    if not excluded:
        return rows
    dropped = ((pl.col("feature") == feature) & is_excluded(window, patterns) for feature, patterns in excluded.items())
    return rows.filter(~pl.any_horizontal(dropped))


def is_excluded(window: Window, patterns: tuple[str, ...]) -> pl.Expr:
    """Whether a row's user matches a pattern. Rows hold only keys, and their window gives each key's id."""
    user_id = pl.col("user_id")
    wildcards = [_as_regex(pattern) for pattern in patterns if "*" in pattern or "?" in pattern]
    matches = user_id.is_in(list(patterns)) | (user_id.str.contains("|".join(wildcards)) if wildcards else False)
    return has_key("user_key", window.user_ids(matches)["user_key"].to_numpy())


def has_key(column: str, keys: Array) -> pl.Expr:
    return pl.col(column).is_in(pl.Series(keys, dtype=pl.UInt64).implode()).fill_null(False)


def unit_is(kind: str, units: Mapping[str, str]) -> pl.Expr:
    return pl.col("feature").is_in([name for name, unit in units.items() if unit == kind])


def with_units(requests: pl.DataFrame, units: Mapping[str, str]) -> pl.DataFrame:
    """Adds `user`, which decides the bucket, and `unit` if any feature's unit is the run or the request."""
    user, run = pl.col("user_key"), pl.col("run_key")
    if not {"run", "request"}.intersection(units.values()):
        return requests.with_columns(user=user.fill_null(NO_KEY))
    by_run, by_request = unit_is("run", units), unit_is("request", units)
    # An id may come back as another request, so a request's key also depends on its user and its time.
    ids = requests.select(user.fill_null(NO_KEY) ^ pl.col("request_key").fill_null(NO_KEY)).to_series().to_numpy()
    own = pl.lit(pl.Series((requests["time"].to_physical().to_numpy().view(np.uint64) ^ ids) * SCATTER))
    # Buckets go by user, so a request with none gets a stand-in: for a run, a key next to that of the run's user.
    beside_runs_user = user.max().over("feature", "run_key") ^ pl.lit(1, pl.UInt64)
    bucket = pl.when(by_run & run.is_not_null()).then(pl.coalesce(user, beside_runs_user, run))
    return requests.with_columns(
        user=bucket.when(by_request).then(user.fill_null(own)).otherwise(user).fill_null(NO_KEY),
        unit=pl.when(by_run).then(run).when(by_request).then(own).otherwise(user).fill_null(NO_KEY),
    )


def unit_senders(rows: pl.DataFrame, unfinished: Array) -> pl.DataFrame:
    """Enough units and their senders, with the other days' lists, to tell whether any unit has several."""
    unit = rows["unit"].to_numpy()
    senders = rows.select("period", "unit", sender=pl.col("user") // 2)
    suspects = senders.filter(may_repeat(unit, unfinished) & (unit != NO_KEY)).unique()
    shared = suspects.filter(pl.len().over("period", "unit") > 1)
    examples = shared.filter(pl.col("unit") == pl.col("unit").min().over("period"))
    return pl.concat([examples, suspects.filter(has_key("unit", unfinished))]).sort(pl.all())


def _as_regex(pattern: str) -> str:
    return "^" + pl.escape_regex(pattern).replace(r"\*", ".*").replace(r"\?", ".") + "$"
