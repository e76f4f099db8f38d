"""Matching the events that carry a request_id or a run_id to the requests that they name."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

import polars as pl

from pipeline.store.cache import Cache
from pipeline.store.days import DaySlice
from pipeline.traffic.arrays import NO_KEY
from pipeline.traffic.cache import decode, encode
from pipeline.traffic.daily.blocks import Block, write_blocks
from pipeline.traffic.daily.requests import user_traffic
from pipeline.traffic.daily.settings import DaySettings
from pipeline.traffic.metrics import Total
from pipeline.traffic.times import DAY, HOUR, Span, micros

SCORE_DAYS = 35  # a score is matched to the requests of its own day, and of this many before it
SCORED = Total("scored").amounts

_REACH = SCORE_DAYS * DAY + 3 * HOUR  # with some hours to spare for a change of the clocks
_NO_MATCH = [
    pl.lit(None, pl.Categorical).alias("source"),
    pl.lit(None, pl.Categorical).alias("variant"),
    pl.lit(NO_KEY, pl.UInt64).alias("unit"),
    pl.lit(None, pl.UInt64).alias("link"),
    pl.lit(0, pl.UInt32).alias(SCORED),
    pl.col("time").alias("requested"),
]
_COLUMNS = ("time", "feature", "variant", "purpose", "user_key", "request_key", "run_key")


@dataclass(frozen=True)
class ScoreDay:
    """One day's events with ids. The block has a row for each feature in which an event's id was found.

    Such a row has the request's `user`, `unit` and `variant`, its feature as `source` and its time as `requested`.
    An event whose id matches nothing keeps its own user, and has no `source`.
    """

    day: int
    block: Block
    names: dict[str, list[str]]  # by feature: those of the events that matched its requests
    requested: dict[str, list[Span]]  # by feature: from the first to the last matched request of each day


@dataclass(frozen=True)
class UnmatchedDay:
    day: int
    events: list[str]  # the entries that hold them
    entry: str  # where the `ScoreDay` goes


def by_day(slices: Sequence[DaySlice]) -> dict[int, list[DaySlice]]:
    """By the start of their day."""
    return {micros(midnight): list(own) for midnight, own in groupby(slices, lambda each: each.midnight)}


def within_reach(requests: Sequence[DaySlice], day: int) -> list[DaySlice]:
    return [each for each in requests if day - _REACH <= micros(each.midnight) <= day]


def match_scores(
    days: list[UnmatchedDay],
    requests: list[DaySlice],
    settings: DaySettings,
    sources: Mapping[str, list[str]],
    cache: Cache,
) -> None:
    """Several days at once, so that they share the reading of earlier requests.

    `sources` has, for each feature of the project, the features whose requests its scores may name.
    """
    frames = (
        decode(cache.get(entry), pl.DataFrame).with_columns(day=pl.lit(each.day, pl.Int64))
        for each in days
        for entry in each.events
    )
    events = pl.concat(frames, how="diagonal_relaxed").with_row_index("event")
    unmatched, matched = events, []
    # A request's id says more than its run's, so runs are tried only when no day has the request.
    for key in ("request_key", "run_key"):
        going_on = events.clear()  # a run may have been in other features on the day before
        for start, slices in reversed(by_day(requests).items()):
            day_of_event = pl.col("day")
            is_in_reach = (day_of_event >= start) & (day_of_event <= start + _REACH)
            wanted, going_on = (
                pl.concat([unmatched, going_on]).filter(pl.col(key).is_not_null(), is_in_reach),
                events.clear(),
            )
            if len(wanted) and (named := _named(wanted[key], slices, settings)) is not None:
                matched.append(_matches(wanted, key, named, sources))
                unmatched = unmatched.join(matched[-1], on="event", how="anti")
                going_on = wanted.join(matched[-1], on="event", how="semi") if key == "run_key" else going_on
    rows = pl.concat([*matched, unmatched.with_columns(_NO_MATCH)], how="diagonal_relaxed")
    # Of a run's days, the latest counts, unless the event came before that day's requests and was moved up to them.
    rows = rows.sort("time", maintain_order=True).unique(["event", "source"], keep="first")
    rows = rows.with_columns(link=pl.coalesce("link", "request_key", "run_key")).sort("user", "time", "event", "source")
    # A request that is scored twice on a day is still one scored request.
    is_first = pl.struct("day", "name", "source", "link", "requested").is_first_distinct()
    rows = rows.with_columns(pl.col(SCORED) * is_first).drop("event", "request_key", "run_key")
    for each in days:
        _write(rows.filter(day=each.day).drop("day"), each, cache)


def _named(keys: pl.Series, slices: list[DaySlice], settings: DaySettings) -> pl.DataFrame | None:
    """A day's requests that have one of these keys, in the column of the same name."""
    is_named = pl.col(keys.name).is_in(keys.implode())
    found = [
        user_traffic(each.read(_COLUMNS), each, settings).filter(is_named)
        for each in slices
        if each.window.read([keys.name]).select(is_named.any()).item()
    ]
    return pl.concat(found) if found else None


def _matches(events: pl.DataFrame, key: str, requests: pl.DataFrame, sources: Mapping[str, list[str]]) -> pl.DataFrame:
    """In each feature, the latest request with the event's id, or else the first. One of its own user comes first."""
    named = requests.select(
        pl.col(key).alias("link"),
        "variant",
        source="feature",
        requested=pl.col("time").to_physical(),
        sender="user",
        unit="unit" if "unit" in requests.columns else "user",
        owner=pl.col("user_key").fill_null(NO_KEY),
    )
    covered = pl.len().over("link", "source") if key == "run_key" else pl.lit(1, pl.UInt32)
    named = named.with_columns(covered.alias(SCORED))
    of_anyone = named.filter(pl.col("owner") != NO_KEY).with_columns(owner=pl.lit(NO_KEY, pl.UInt64))
    named = pl.concat([named, of_anyone]).sort("requested", "unit", "variant")
    by = ["link", "source", "owner"]
    firsts = named.group_by(by).agg(first=pl.col("requested").min())

    pairs = events.with_columns(link=key).join(firsts.filter(owner=NO_KEY), on="link")
    allowed = [f"{feature}\0{source}" for feature, own in sources.items() for source in own]
    is_allowed = pl.concat_str("feature", "source", separator="\0").is_in(allowed)
    pairs = pairs.filter((~pl.col("feature").is_in(list(sources)) | is_allowed).fill_null(True))
    own = firsts.select("link", "source", user="owner", own_first="first")
    pairs = pairs.join(own, on=["link", "source", "user"], how="left").with_columns(
        owner=pl.when(pl.col("own_first").is_not_null()).then("user").otherwise("owner"),
        time=pl.max_horizontal("time", pl.coalesce("own_first", "first")),
    )
    found = pairs.sort("time").join_asof(named, left_on="time", right_on="requested", by=by, check_sortedness=False)
    return found.with_columns(user="sender").drop("sender", "owner", "first", "own_first")


def _write(rows: pl.DataFrame, day: UnmatchedDay, cache: Cache) -> None:
    (block,) = write_blocks(cache, f"{day.entry}.rows", [rows])
    matched, time = rows.drop_nulls("source"), pl.col("requested")
    spans = matched.group_by("source", day=time // DAY).agg(first=time.min(), last=time.max()).sort("source", "day")
    requested: dict[str, list[Span]] = {}
    for source, _, first, last in spans.iter_rows():
        requested.setdefault(source, []).append(Span(first, last + 1))
    names = dict(matched.group_by("source").agg(pl.col("name").unique().sort()).rows())
    cache.put(day.entry, encode(ScoreDay(day.day, block, names, requested)))
