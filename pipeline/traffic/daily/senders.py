"""Whose a request is: which users are left out, whose bucket it goes to, and which unit it counts for."""

import numpy as np
import polars as pl

from pipeline.store.timeline import Window
from pipeline.traffic.arrays import NO_KEY, SCATTER, Array, may_repeat
from pipeline.traffic.daily.merging import has_key

OWN_UNIT = 1  # the unit of a request that is a unit by itself, until it is numbered


def without_excluded(rows: pl.DataFrame, window: Window, excluded: dict[str, tuple[str, ...]]) -> pl.DataFrame:
    """Drops the requests of each feature's excluded users."""
    if not excluded:
        return rows
    users = window.user_ids()
    dropped = ((pl.col("feature") == feature) & is_excluded(users, patterns) for feature, patterns in excluded.items())
    return rows.filter(~pl.any_horizontal(dropped))


def is_excluded(users: pl.DataFrame, patterns: tuple[str, ...]) -> pl.Expr:
    """Whether a row's user matches a pattern. Rows hold only keys, and `users` gives each key's id."""
    user_id = pl.col("user_id")
    wildcards = [_as_regex(pattern) for pattern in patterns if "*" in pattern or "?" in pattern]
    matches = user_id.is_in(list(patterns)) | (user_id.str.contains("|".join(wildcards)) if wildcards else False)
    return has_key("user_key", users.filter(matches)["user_key"].to_numpy())


def users_and_units(rows: pl.DataFrame, time: Array, units: dict[str, str]) -> tuple[Array, Array | None]:
    """Each request's keys. There are no unit keys where every feature's unit is the user."""
    if not units:
        return rows["user_key"].fill_null(NO_KEY).to_numpy(), None
    user, run = pl.col("user_key"), pl.col("run_key")
    by_run, by_request = (
        pl.col("feature").is_in([name for name, unit in units.items() if unit == kind]) for kind in ("run", "request")
    )
    # Buckets go by user, so a request with none gets a stand-in: for a run, a key next to that of the run's user.
    beside_runs_user = user.max().over("feature", "run_key") ^ pl.lit(1, pl.UInt64)
    stand_in = pl.lit(pl.Series(time.astype(np.uint64) * SCATTER | np.uint64(1)))
    keys = rows.select(
        user=pl.when(by_run & run.is_not_null())
        .then(pl.coalesce(user, beside_runs_user, run))
        .when(by_request)
        .then(user.fill_null(stand_in))
        .otherwise(user),
        unit=pl.when(by_run).then(run).when(by_request).then(pl.lit(OWN_UNIT, pl.UInt64)).otherwise(user),
    ).fill_null(NO_KEY)
    return keys["user"].to_numpy(), keys["unit"].to_numpy()


def doubtful_units(period: Array, user: Array, unit: Array, unfinished: Array) -> pl.DataFrame:
    """Enough units and their senders, with the other days' lists, to tell whether any unit has several."""
    senders = pl.DataFrame({"period": period, "unit": unit, "sender": user >> np.uint64(1)})
    suspects = senders.filter(may_repeat(unit, unfinished) & (unit != NO_KEY)).unique()
    shared = suspects.filter(pl.len().over("period", "unit") > 1)
    examples = shared.filter(pl.col("unit") == pl.col("unit").min().over("period"))
    return pl.concat([examples, suspects.filter(has_key("unit", unfinished))]).sort(pl.all())


def _as_regex(pattern: str) -> str:
    return "^" + pl.escape_regex(pattern).replace(r"\*", ".*").replace(r"\?", ".") + "$"
