"""Costs from tokens, for rows that bring no cost of their own. The project's prices come first, then list prices."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np
import polars as pl

from pipeline.config.prices import Price
from pipeline.config.project import Project
from pipeline.costs.groups import Indices, group_rows
from pipeline.costs.list_prices import LIST_PRICES_VERSION, listed_model
from pipeline.costs.schedule import PriceSchedule, Rates
from pipeline.store.dtypes import TIME
from pipeline.tables import TOKENS

_NAMES = ("model", "provider", "service_tier")
_COUNTS = (*TOKENS, "cache_write_1h_tokens")
PRICE_COLUMNS = (*_NAMES, *_COUNTS)

_BEGINNING = datetime(1, 1, 2, tzinfo=UTC)


@dataclass(frozen=True)
class OwnPrices:
    """The price schedule that the project gives a model, for one service tier or for any."""

    history: tuple[tuple[datetime, Price], ...]  # oldest first

    def changes(self, first: datetime, last: datetime) -> Iterator[datetime]:
        return (since for since, _ in self.history)

    def thresholds(self) -> Iterator[int]:
        return (tier.above for _, price in self.history for tier in price.tiers)

    def rates(self, moment: datetime, prompt_tokens: int) -> Rates | None:
        price = next((price for since, price in reversed(self.history) if since <= moment), None)
        if price is None:
            return None
        given: dict[str, float] = {}
        for each in (price, *(tier for tier in price.tiers if prompt_tokens > tier.above)):
            given |= each.model_dump(include=set(Rates._fields), exclude_none=True)
        return Rates(**{"cache_write_1h": given.get("cache_write"), **given})


@dataclass(frozen=True)
class PriceList:
    """Its repr says all that decides a cost, so it can stand in a cache key."""

    own: dict[tuple[str, str | None], OwnPrices]  # by model and service tier
    list_prices_version: str

    def schedules(self, model: str | None, provider: str | None, service_tier: str | None) -> list[PriceSchedule]:
        """In order of precedence."""
        if model is None:
            return []
        own = (self.own.get((model, tier)) for tier in dict.fromkeys((service_tier, None)))
        return [each for each in (*own, listed_model(model, provider, service_tier)) if each]


def price_list(project: Project) -> PriceList:
    own = {}
    for model, history in project.prices.items():
        dated = [(project.instant(price.since) if price.since else _BEGINNING, price) for price in history]
        dated.sort(key=lambda pair: pair[0])
        for tier in dict.fromkeys(price.service_tier for price in history):
            own[model, tier] = OwnPrices(tuple(pair for pair in dated if pair[1].service_tier == tier))
    return PriceList(own, LIST_PRICES_VERSION)


def with_prices(rows: pl.DataFrame, prices: PriceList, *, one_call_each: bool = True) -> pl.DataFrame:
    """Fill the empty `cost_usd` of rows that have `time` and any of the `PRICE_COLUMNS`, and add `estimated_usd`.

    `estimated_usd` is the cost where it came from a price, and otherwise 0. A cost stays unknown when a row lacks
    input or output tokens that have a price, or has tokens that have none. Rows that add up several calls, as a run's
    do, need `one_call_each=False`: their total is no long prompt.
    """
    counted = [name for name in TOKENS if name in rows.columns and rows[name].null_count() < len(rows)]
    if not counted or "model" not in rows.columns or not rows["cost_usd"].has_nulls():
        return rows.with_columns(estimated_usd=pl.lit(0.0))
    has_tokens = pl.any_horizontal(pl.col(counted).is_not_null())
    if one_call_each and "status" in rows.columns:
        # A call that succeeded used some tokens. Zeros stand for usage that was not logged, as often with streams.
        has_tokens &= (pl.sum_horizontal(counted) > 0) | (pl.col("status") != "ok").fill_null(False)
    is_wanted = rows.select(pl.col("cost_usd").is_null() & pl.col("time").is_not_null() & has_tokens).to_series()
    wanted = rows.select("time", pl.selectors.by_name(PRICE_COLUMNS, require_all=False)).filter(is_wanted)
    estimates = np.full(len(rows), np.nan)
    if len(wanted):
        estimates[is_wanted.to_numpy()] = token_costs(wanted, prices, one_call_each=one_call_each).to_numpy()
    estimated = pl.Series(estimates, nan_to_null=True)
    return rows.with_columns(pl.col("cost_usd").fill_null(estimated), estimated_usd=estimated.fill_null(0.0))


def token_costs(rows: pl.DataFrame, prices: PriceList, *, one_call_each: bool) -> pl.Series:
    """What each row's tokens cost at its time, whatever was logged. There is at least one row."""
    rows = rows.select(
        pl.col("time").cast(TIME),
        *(_or_null(rows, name).cast(pl.Categorical) for name in _NAMES),
        *(_or_null(rows, name).cast(pl.Float64) for name in _COUNTS),
    )
    prompt = pl.sum_horizontal("input_tokens", "cache_read_tokens", "cache_write_tokens") * one_call_each
    cell, rates = _rates_by_cell(rows, rows.select(prompt).to_series(), prices)
    for_an_hour = pl.col("cache_write_1h_tokens").fill_null(0)
    rows = rows.with_columns(cache_write_tokens=(pl.col("cache_write_tokens") - for_an_hour).clip(0))
    priced = rows.hstack(rates[cell])
    return priced.select(pl.sum_horizontal(map(_dollars, Rates._fields), ignore_nulls=False) / 1e6).to_series()


def _or_null(rows: pl.DataFrame, name: str) -> pl.Expr:
    return pl.col(name) if name in rows.columns else pl.lit(None, pl.String).alias(name)


def _rates_by_cell(rows: pl.DataFrame, prompt: pl.Series, prices: PriceList) -> tuple[Indices, pl.DataFrame]:
    """Rows of one model, between the same price changes and the same prompt thresholds, share one look-up."""
    model, models = group_rows(rows.select(_NAMES))
    schedules = [prices.schedules(*names) for names in models.iter_rows()]
    every = [schedule for own in schedules for schedule in own]
    first, last = rows.select(first=pl.min("time"), last=pl.max("time")).row(0)
    changes = {moment for each in every for moment in each.changes(first, last) if first < moment <= last}
    starts = [first, *sorted(changes)]
    shortest = [0, *sorted({threshold + 1 for each in every for threshold in each.thresholds()})]
    keys = {
        "model": model,
        "start": np.searchsorted(pl.Series(starts, dtype=TIME).to_numpy()[1:], rows["time"].to_numpy(), side="right"),
        "length": np.searchsorted(shortest[1:], prompt.to_numpy(), side="right"),
    }
    cell, cells = group_rows(pl.DataFrame(keys))
    rates = [_rates(schedules[model], starts[start], shortest[length]) for model, start, length in cells.iter_rows()]
    return cell, pl.DataFrame(rates, dict.fromkeys(Rates._fields, pl.Float64), orient="row")


def _rates(schedules: Sequence[PriceSchedule], moment: datetime, prompt_tokens: int) -> tuple[float | None, ...]:
    return tuple(next(filter(None, (each.rates(moment, prompt_tokens) for each in schedules)), Rates()))


def _dollars(kind: str) -> pl.Expr:
    tokens, price = pl.col(f"{kind}_tokens"), pl.col(kind)
    has_prices = pl.any_horizontal(pl.col(Rates._fields).is_not_null())
    # Most logs leave the cache columns out when nothing was cached.
    may_be_absent = pl.lit(kind.startswith("cache")) | (price.fill_null(0) == 0)
    is_free = has_prices & ((tokens == 0) | (tokens.is_null() & may_be_absent))
    return pl.when(is_free).then(0.0).otherwise(tokens * price)
