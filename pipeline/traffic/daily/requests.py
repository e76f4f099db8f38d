"""The work done once per day of requests or exposures. It needs no catalog, so it can run on another machine."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import polars as pl

from pipeline.costs.prices import with_prices
from pipeline.spend.daily import SPEND_COLUMNS, daily_spend
from pipeline.store.cache import Cache
from pipeline.store.codes import coded
from pipeline.store.days import DaySlice
from pipeline.tables import SEGMENT
from pipeline.traffic.arrays import NO_KEY, Array, by_user_and_time, first_of_group, narrowed, starts_of
from pipeline.traffic.cache import encode
from pipeline.traffic.daily.amounts import amounts_of, columns_read
from pipeline.traffic.daily.blocks import Block, write_blocks
from pipeline.traffic.daily.request_tables import RequestTables, request_tables
from pipeline.traffic.daily.settings import ESTIMATED_COST, DaySettings, daily_totals
from pipeline.traffic.daily.units import has_key, unit_is, unit_senders, with_units, without_excluded
from pipeline.traffic.daily.user_hours import SEGMENTS, common_segments, user_hours, with_segment_keys
from pipeline.traffic.limits import past_a_limit, refuse_too_many
from pipeline.traffic.times import BEGINNING, micros

PeriodStarts = Mapping[str, list[int]]  # by feature

_ASSIGNMENT_COLUMNS = ("time", "feature", "variant", "user_key", "account_key", "order", SEGMENT)
_REQUEST_COLUMNS = ("node", "status", "purpose", "request_key", "run_key", "retries", "failed_usd")


@dataclass(frozen=True)
class PeriodDay:
    """One feature's requests or exposures on one day, within one period."""

    feature: str
    since: int  # the period's start, which stays the same when an earlier split is added
    day: int
    first: int
    last: int
    variants: dict[str, int]  # counts of rows; those with no variant are under ""
    has_accounts: bool
    block: Block  # user-hours, or each request where the settings say so; without the rows of no user

    @classmethod
    def merged(cls, slices: Sequence["PeriodDay"]) -> "PeriodDay":
        if len(slices) == 1:
            return slices[0]
        return replace(
            slices[0],
            last=slices[-1].last,
            variants=dict(sorted(sum((Counter(each.variants) for each in slices), Counter[str]()).items())),
            has_accounts=any(each.has_accounts for each in slices),
            block=Block.joined([each.block for each in slices]),
        )


@dataclass(frozen=True)
class AssignmentDays:
    """Of requests or of exposures, on one slice of a day or on many days. Each table has a `feature` and a `since`."""

    periods: list[PeriodDay] = field(default_factory=list)
    segments: pl.DataFrame | None = None  # the commonest values of each segment column
    senders: pl.DataFrame | None = None  # see `unit_senders`
    tables: RequestTables | None = None
    crowded: dict[str, dict[str, int]] = field(default_factory=dict)  # features past a limit, which are in no table

    @classmethod
    def merged(cls, slices: Sequence["AssignmentDays"]) -> "AssignmentDays":
        """The slices must be in order."""
        periods = defaultdict(list)
        for period in (period for each in slices for period in each.periods):
            periods[period.day, period.feature, period.since].append(period)
        segments = [each.segments for each in slices if each.segments is not None]
        senders = [each.senders for each in slices if each.senders is not None]
        tables = [each.tables for each in slices if each.tables]
        return cls(
            [PeriodDay.merged(periods[key]) for key in sorted(periods)],
            pl.concat(segments, rechunk=True) if segments else None,
            pl.concat(senders, rechunk=True) if senders else None,
            RequestTables.concat(tables) if tables else None,
            {name: counts for each in slices for name, counts in each.crowded.items()},
        )


def aggregate_requests(
    day: DaySlice, unfinished_runs: Array, starts: PeriodStarts, settings: DaySettings, cache: Cache, entry: str
) -> None:
    """Writes an `AssignmentDays`, and beside it `.spend`, `.hourly` and the blocks."""
    start, totals = micros(day.midnight), daily_totals([*settings.per_user, *settings.summed])
    named = [name for name in columns_read(totals) if name != ESTIMATED_COST.column and not name.startswith(SEGMENT)]
    columns = list(dict.fromkeys([*_ASSIGNMENT_COLUMNS, *_REQUEST_COLUMNS, *named, *SPEND_COLUMNS]))
    rows = day.read(columns, partial(with_prices, prices=settings.prices)).rechunk()
    cache.put(f"{entry}.spend", encode(daily_spend(rows, start, settings.with_runs)))

    rows = _prepared(user_traffic(rows, day, settings), columns_read(totals), settings, unfinished_runs)
    rows, periods, crowded = _sorted_into_periods(rows, starts)
    if rows.is_empty():
        cache.put(f"{entry}.hourly", encode([]))
        cache.put(entry, encode(AssignmentDays(crowded=crowded)))
        return
    rows = _with_own_units(rows.with_columns(amounts_of(rows, totals)), settings)
    tables, hourly = request_tables(rows, start, settings, unfinished_runs)
    cache.put(f"{entry}.hourly", encode([hourly.map(partial(_named, periods))]))

    hours = user_hours(rows, start, settings.per_user)
    # A test that takes its requests from here adds them up by its own variants, so they keep what that needs.
    kept = [*hours.columns, *(total.amounts for total in totals), "node", "status", "run", "is_open_run", "latency_ms"]
    exact = rows.select(list(dict.fromkeys(kept)))
    frames = [
        whole if name in settings.exact else rolled
        for name, whole, rolled in zip(
            periods["feature"], *(_by_period(each, periods) for each in (exact, hours)), strict=True
        )
    ]
    found = AssignmentDays(
        periods=_period_days(rows, periods, frames, start, cache, entry),
        segments=_named(periods, common_segments(hours)),
        senders=_named(periods, unit_senders(hours, unfinished_runs)) if "unit" in hours.columns else None,
        tables=tables.map(partial(_named, periods)),
        crowded=crowded,
    )
    cache.put(entry, encode(found))


def aggregate_exposures(
    day: DaySlice, starts: PeriodStarts, excluded: Mapping[str, tuple[str, ...]], cache: Cache, entry: str
) -> None:
    rows = without_excluded(day.read(_ASSIGNMENT_COLUMNS), day.window, excluded)
    rows, periods, crowded = _sorted_into_periods(with_units(rows, {}).select(_assignments(rows)), starts)
    hours = user_hours(rows, micros(day.midnight), [])
    days = _period_days(rows, periods, _by_period(hours, periods), micros(day.midnight), cache, entry)
    cache.put(entry, encode(AssignmentDays(days, _named(periods, common_segments(hours)), crowded=crowded)))


def user_traffic(requests: pl.DataFrame, day: DaySlice, settings: DaySettings) -> pl.DataFrame:
    """The requests that count in tests, each with its `user` and perhaps its `unit`."""
    if requests["purpose"].null_count() < len(requests):
        requests = requests.filter(pl.col("purpose").is_null())
    return with_units(without_excluded(requests, day.window, settings.excluded), settings.units)


def _assignments(rows: pl.DataFrame) -> list[pl.Expr]:
    has_accounts = rows["account_key"].null_count() < len(rows)
    account = [pl.col("account_key").fill_null(NO_KEY).alias("account")] if has_accounts else []
    return [pl.col("time").to_physical(), pl.col("feature", "variant", "user", "order"), SEGMENTS, *account]


def _prepared(rows: pl.DataFrame, read: list[str], settings: DaySettings, unfinished_runs: Array) -> pl.DataFrame:
    """Only the columns that the aggregates are made from."""
    rows = rows.with_columns(
        *(pl.lit(None, pl.Categorical).alias(name) for name in read if name not in rows.columns),
    )
    own = {*read, "node", "status", "unit"}.intersection(rows.columns) - {"feature", "variant"}
    return rows.select(
        *_assignments(rows),
        *sorted(name for name in own if not name.startswith(SEGMENT)),
        run=pl.col("run_key").fill_null(NO_KEY),
        is_open_run=has_key("run_key", unfinished_runs) if settings.exact else False,
        has_unit=pl.col("unit" if "unit" in rows.columns else "user") != NO_KEY,
    )


def _sorted_into_periods(
    rows: pl.DataFrame, starts: PeriodStarts
) -> tuple[pl.DataFrame, pl.DataFrame, dict[str, dict[str, int]]]:
    """The rows by `period`, user and time; what each period's number stands for; and the features past a limit."""
    feature, features = coded(rows["feature"])
    refuse_too_many("feature", len(features))
    own_starts, time = [starts.get(name, [BEGINNING]) for name in features], rows["time"].to_numpy()
    period = narrowed(np.cumsum([0, *map(len, own_starts)])).take(feature)
    for index, own in enumerate(own_starts):
        if len(own) > 1:
            ours = feature == index
            period[ours] += np.searchsorted(own[1:], time[ours], side="right").astype(period.dtype)
    named = [(name, since) for name, own in zip(features, own_starts, strict=True) for since in own]
    periods = pl.DataFrame(named, {"feature": pl.Categorical, "since": pl.Int64}, orient="row")
    rows = rows.with_columns(period=period)

    crowded = {named[number][0]: {column: count} for number, column, count in sorted(past_a_limit(rows).rows())}
    if crowded:
        rows = rows.filter(~pl.col("feature").is_in(list(crowded)))
    if rows.is_empty():
        return rows, periods, crowded
    order = by_user_and_time(rows["user"].to_numpy(), rows["time"].to_numpy(), rows["order"])
    if len(periods) > 1:
        order = order.take(np.argsort(rows["period"].to_numpy().take(order), kind="stable"))
    return rows.drop("order")[order], periods, crowded


def _with_own_units(rows: pl.DataFrame, settings: DaySettings) -> pl.DataFrame:
    """Where the unit is the request, those that have no id and share a user and an instant are told apart."""
    if "request" not in settings.units.values():
        return rows
    repeat = np.arange(len(rows)) - first_of_group(starts_of(rows["period"].to_numpy(), rows["unit"].to_numpy()))
    return rows.with_columns(pl.col("unit") + pl.Series(repeat, dtype=pl.UInt64) * unit_is("request", settings.units))


def _by_period(rows: pl.DataFrame, periods: pl.DataFrame) -> list[pl.DataFrame]:
    period = rows["period"].to_numpy()
    ends = np.searchsorted(period, np.arange(len(periods), dtype=period.dtype), side="right").tolist()
    return [rows[start:end] for start, end in zip([0, *ends], ends, strict=False)]


def _period_days(
    rows: pl.DataFrame, periods: pl.DataFrame, frames: list[pl.DataFrame], day: int, cache: Cache, entry: str
) -> list[PeriodDay]:
    """Writes the frames, one for each period, as blocks."""
    parts = zip(periods.iter_rows(), _by_period(rows, periods), frames, strict=True)
    served = [part for part in parts if len(part[1])]
    of_users = (
        frame[int(np.searchsorted(frame["user"].to_numpy(), np.uint64(NO_KEY), "right")) :] for *_, frame in served
    )
    blocks = write_blocks(cache, f"{entry}.rows", [with_segment_keys(frame.drop("period")) for frame in of_users])
    found = []
    for ((feature, since), own, _), block in zip(served, blocks, strict=True):
        (variant, names), time = coded(own["variant"]), own["time"].to_numpy()
        variants = dict(zip(names, np.bincount(variant).tolist(), strict=True))
        has_accounts = "account" in own.columns and bool((own["account"] != NO_KEY).any())
        found.append(PeriodDay(feature, since, day, int(time.min()), int(time.max()), variants, has_accounts, block))
    return found


def _named(periods: pl.DataFrame, table: pl.DataFrame) -> pl.DataFrame:
    return periods[table["period"]].hstack([column for column in table if column.name != "period"])
