"""Synthetic logs, and their Spend report, with no store in between."""

from datetime import UTC, date, datetime, timedelta

import numpy as np
import polars as pl

from pipeline.config.project import Project
from pipeline.costs.prices import price_list, with_prices
from pipeline.spend.daily import SCHEMAS, daily_spend
from pipeline.spend.report import report_from
from pipeline.store.dtypes import schema_of
from pipeline.store.keys import key_of
from pipeline.tables import TABLES

START = datetime(2026, 6, 1, tzinfo=UTC)  # a Monday
PRICES = {
    "small": {"input": 1, "output": 2, "cache_read": 0.1, "cache_write": 1.25},
    "large": {"input": 10, "output": 20},
}


def day(number):
    return date(2026, 6, 1) + timedelta(number)


def steady(days, per_day=24, start=0, **columns):
    """Requests at even intervals. A column may be a function of each request's time in days."""
    return calls(start + np.arange(round(days * per_day)) / per_day + 1e-6, **columns)


def calls(when, **columns):
    when = np.asarray(when, float)
    values = {name: each(when) if callable(each) else each for name, each in columns.items()}
    times = pl.Series(START.timestamp() * 1e6 + when * 86_400e6).cast(pl.Int64)
    return pl.DataFrame({"time": times, "feature": "chat", "model": "small", "status": "ok"} | values, nan_to_null=True)


def table(name, *frames):
    schema = schema_of(TABLES[name])
    frames = [pl.DataFrame(frame).select(pl.selectors.by_name(schema.names(), require_all=False)) for frame in frames]
    typed = (frame.cast({column: schema[column] for column in frame.columns}) for frame in frames)
    return pl.concat([schema.to_frame(), *typed], how="diagonal")


def report_of(*requests, runs=(), usage=(), routing=(), **settings):
    project = Project(**{"prices": PRICES} | settings)
    rows = with_prices(table("requests", *requests), price_list(project)).with_columns(
        run_key=key_of(pl.col("run_id")),
        day=pl.col("time").dt.convert_time_zone(project.timezone).dt.truncate("1d").dt.epoch("us"),
    )
    days = [daily_spend(part, start, True) for (start,), part in rows.sort("day").group_by("day", maintain_order=True)]
    daily = {name: pl.concat([schema.to_frame(), *(each[name] for each in days)]) for name, schema in SCHEMAS.items()}
    return report_from(project, daily, table("runs", *runs), table("usage", *usage), table("routing", *routing))
