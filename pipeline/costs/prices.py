"""Costs from tokens, for rows that bring no cost of their own. The project's prices come first, then list prices."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from importlib import import_module, metadata

import numpy as np
import polars as pl

from pipeline.config.prices import Price
from pipeline.config.project import Project
from pipeline.costs.groups import Indices, group_rows
from pipeline.costs.schedule import PriceSchedule, Rates
from pipeline.store.dtypes import TIME
from pipeline.tables import AUDIO_TOKENS, TOKENS

_NAMES = ("model", "provider", "service_tier")
_COUNTS = (*TOKENS, "cache_write_1h_tokens", *AUDIO_TOKENS)
PRICE_COLUMNS = (*_NAMES, *_COUNTS)
PROMPT = pl.sum_horizontal(
    pl.selectors.by_name("input_tokens", "cache_read_tokens", "cache_write_tokens", require_all=False)
)

# Counts that are part of another, and have a price of their own.
_PARTS = {
    "cache_write_1h_tokens": "cache_write_tokens",
    "input_audio_tokens": "input_tokens",
    "output_audio_tokens": "output_tokens",
}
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
        # The list takes a while to load, and logs that bring their costs never need it.
        listed = import_module("pipeline.costs.list_prices").listed_model(model, provider, service_tier)
        return [each for each in (*own, listed) if each]


def price_list(project: Project) -> PriceList:
    own = {}
    for model, history in project.prices.items():
        dated = [(project.instant(price.since) if price.since else _BEGINNING, price) for price in history]
        dated.sort(key=lambda pair: pair[0])
        for tier in dict.fromkeys(price.service_tier for price in history):
            own[model, tier] = OwnPrices(tuple(pair for pair in dated if pair[1].service_tier == tier))
    return PriceList(own, _list_prices_version())


@cache
def _list_prices_version() -> str:
    return metadata.version("genai-prices")


def with_prices(calls: pl.DataFrame, prices: PriceList) -> pl.DataFrame:
    """Fills the empty `cost_usd` of single calls, which have `time` and any of the `PRICE_COLUMNS`, and adds:

    estimated_usd  the cost where it came from a price, and otherwise 0
    prompt_tier    where a cached prompt is long enough to cost more, the length at which that price begins
    """
    # A call that succeeded used some tokens. Zeros stand for usage that was not logged, as often with streams.
    is_metered = pl.sum_horizontal(0, *_counted(calls)) > 0
    if "status" in calls.columns:
        is_metered |= (pl.col("status") != "ok").fill_null(False)
    estimates = estimated_costs(calls, prices, PROMPT, among=is_metered)
    return with_estimates(calls, estimates).with_columns(prompt_tier=_prompt_tiers(calls, prices))


def with_estimates(rows: pl.DataFrame, estimates: pl.Series) -> pl.DataFrame:
    if not estimates.count():
        return rows.with_columns(estimated_usd=pl.lit(0.0))
    return rows.with_columns(pl.col("cost_usd").fill_null(estimates), estimated_usd=estimates.fill_null(0.0))


def estimated_costs(rows: pl.DataFrame, prices: PriceList, prompt: pl.Expr, among: pl.Expr | bool = True) -> pl.Series:
    """The `token_costs` of those rows that have tokens and no cost. The others get null."""
    estimates = pl.repeat(None, len(rows), dtype=pl.Float64, eager=True)
    has_models = "model" in rows.columns and rows["model"].count()
    if not (has_models and rows["cost_usd"].has_nulls() and (counted := _counted(rows))):
        return estimates
    has_tokens = pl.any_horizontal(pl.col(counted).is_not_null())
    is_wanted = rows.select(pl.col("cost_usd").is_null() & pl.col("time").is_not_null() & has_tokens & among)[:, 0]
    wanted = rows.select("time", pl.selectors.by_name(PRICE_COLUMNS, require_all=False), prompt=prompt).filter(
        is_wanted
    )
    return estimates.scatter(is_wanted.arg_true(), token_costs(wanted, prices, pl.col("prompt")))


def token_costs(rows: pl.DataFrame, prices: PriceList, prompt: pl.Expr) -> pl.Series:
    """What each row's tokens cost at its time, whatever was logged, at the prices for a prompt of this length.

    A cost is unknown when a row lacks input or output tokens that have a price, or has tokens that have none.
    """
    if rows.is_empty():
        return pl.Series(dtype=pl.Float64)
    counts = (_or_null(rows, name).cast(pl.Float64) for name in _COUNTS)
    rows = rows.select(pl.col("time").cast(TIME), *_names(rows), *counts, prompt=prompt)
    cell, rates = _rates_by_cell(rows, prices)
    # The logs do not say how much of a cached prompt is sound.
    heard = pl.col("input_audio_tokens")
    is_unclear = (heard > 0) & ((pl.col("cache_read_tokens") > 0) | (heard > pl.col("input_tokens")))
    apart = {whole: (pl.col(whole) - pl.col(part).fill_null(0)).clip(0) for part, whole in _PARTS.items()}
    priced = rows.with_columns(is_unclear=is_unclear.fill_null(False), **apart).hstack(rates[cell])
    dollars = pl.sum_horizontal(map(_dollars, Rates._fields), ignore_nulls=False) / 1e6
    return priced.select(pl.when(~pl.col("is_unclear")).then(dollars)).to_series()


def _counted(rows: pl.DataFrame) -> list[str]:
    return [name for name in TOKENS if name in rows.columns and rows[name].count()]


def _names(rows: pl.DataFrame) -> list[pl.Expr]:
    return [_or_null(rows, name).cast(pl.Categorical) for name in _NAMES]


def _or_null(rows: pl.DataFrame, name: str) -> pl.Expr:
    return pl.col(name) if name in rows.columns else pl.lit(None, pl.String).alias(name)


def _prompt_tiers(calls: pl.DataFrame, prices: PriceList) -> pl.Expr:
    cached = [name for name in _counted(calls) if name.startswith("cache")]
    if cached and "model" in calls.columns:
        _, models = group_rows(calls.select(_names(calls)))
        if shortest := _tier_starts(each for names in models.iter_rows() for each in prices.schedules(*names))[1:]:
            reached = [pl.when(length <= PROMPT).then(length) for length in reversed(shortest)]
            return pl.when(pl.sum_horizontal(cached) > 0).then(pl.coalesce(reached)).cast(pl.Int64)
    return pl.lit(None, pl.Int64)


def _tier_starts(schedules: Iterable[PriceSchedule]) -> list[int]:
    """The shortest prompt of each range of lengths within which none of these prices changes."""
    return [0, *sorted({threshold + 1 for each in schedules for threshold in each.thresholds()})]


def _rates_by_cell(rows: pl.DataFrame, prices: PriceList) -> tuple[Indices, pl.DataFrame]:
    """Rows of one model, between the same price changes and the same prompt thresholds, share one look-up."""
    model, models = group_rows(rows.select(_NAMES))
    schedules = [prices.schedules(*names) for names in models.iter_rows()]
    every = [schedule for own in schedules for schedule in own]
    first, last = rows.select(first=pl.min("time"), last=pl.max("time")).row(0)
    changes = {moment for each in every for moment in each.changes(first, last) if first < moment <= last}
    starts, shortest = [first, *sorted(changes)], _tier_starts(every)
    keys = {
        "model": model,
        "start": np.searchsorted(pl.Series(starts, dtype=TIME).to_numpy()[1:], rows["time"].to_numpy(), side="right"),
        "length": np.searchsorted(shortest[1:], rows["prompt"].to_numpy(), side="right"),
    }
    cell, cells = group_rows(pl.DataFrame(keys))
    rates = [_rates(schedules[model], starts[start], shortest[length]) for model, start, length in cells.iter_rows()]
    return cell, pl.DataFrame(rates, dict.fromkeys(Rates._fields, pl.Float64), orient="row")


def _rates(schedules: Sequence[PriceSchedule], moment: datetime, prompt_tokens: int) -> tuple[float | None, ...]:
    return tuple(next(filter(None, (each.rates(moment, prompt_tokens) for each in schedules)), Rates()))


def _dollars(kind: str) -> pl.Expr:
    tokens, price = pl.col(f"{kind}_tokens"), pl.col(kind)
    has_prices = pl.any_horizontal(pl.col(Rates._fields).is_not_null())
    # Most logs leave out the columns of the cache and of sound where there was none.
    may_be_absent = pl.lit(kind not in ("input", "output")) | (price.fill_null(0) == 0)
    is_free = has_prices & ((tokens == 0) | (tokens.is_null() & may_be_absent))
    return pl.when(is_free).then(0.0).otherwise(tokens * price)
