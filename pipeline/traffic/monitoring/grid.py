"""Everything that a basis is made from, by step in time and by variant or node."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np
import polars as pl

from pipeline.tables import ERROR_STATUSES
from pipeline.traffic.arrays import Array
from pipeline.traffic.daily.request_tables import HourlyTables, RequestTables
from pipeline.traffic.histograms import flat_bins
from pipeline.traffic.metrics import ERRORS, WITH_STATUS, Total
from pipeline.traffic.plan import ScanPlan
from pipeline.traffic.scan.activity import ACTIVE, IN_ALL, IN_DAY, IN_SLOT, Activity
from pipeline.traffic.statuses import requests_where, with_implied_statuses

Step = Literal["hour", "day", "all"]

_SCOPES = {"hour": IN_SLOT, "day": IN_DAY, "all": IN_ALL}


@dataclass(frozen=True)
class MonitoredPeriod:
    """What Monitoring takes from one period, or from the time before the first."""

    plan: ScanPlan
    activity: Activity
    events: list[str]  # the names of those that its units sent
    all_tables: RequestTables | None
    read_hourly: Callable[[], HourlyTables | None]

    @cached_property
    def tables(self) -> RequestTables | None:
        """Of the requests that have a variant."""
        if self.all_tables is None:
            return None
        tables = self.all_tables.map(_assigned)
        return RequestTables(with_implied_statuses(tables.sums, tables.sums), *tables.frames[1:])

    @cached_property
    def hourly(self) -> HourlyTables | None:
        if self.all_tables is None or (tables := self.read_hourly()) is None:
            return None
        tables = tables.map(_assigned)
        return HourlyTables(with_implied_statuses(tables.sums, self.all_tables.sums), tables.histograms)

    def times(self, step: Step) -> list[int]:
        """Where each slot of its scan lies on a chart."""
        days = self.plan.days
        return [
            0 if step == "all" else (slot if step == "hour" else day.day).start for day in days for slot in day.slots
        ]


@dataclass(frozen=True)
class Spread:
    """How often each value occurs, in long form."""

    cell: Array  # the step times the number of columns, plus the column
    value: Array
    count: Array


@dataclass(frozen=True)
class Grid:
    """Arrays are indexed by time, then column."""

    times: list[int]  # in order
    columns: list[str]  # variants or nodes, in order
    requests: dict[str, Array] = field(default_factory=dict)  # by a total's amounts, over all requests
    unit_requests: dict[str, Array] = field(default_factory=dict)  # the same, over those that have a unit
    totals: dict[str, Array] = field(default_factory=dict)  # by name: of events, and of requests within a window
    units: dict[str, Array] = field(default_factory=dict)  # by name: those that had any; a user counts in each period
    spreads: dict[str, list[Spread]] = field(default_factory=lambda: defaultdict(list))  # by name or amounts

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.times), len(self.columns)

    @property
    def active(self) -> Array:
        return self.units.get(ACTIVE, np.zeros(self.shape))

    def total(self, total: Total, *, of_units: bool = False) -> Array:
        if total.event is not None or total.window:
            return self.totals.get(total.name, np.zeros(self.shape))
        return (self.unit_requests if of_units else self.requests).get(total.amounts, np.zeros(self.shape))

    def senders(self, total: Total) -> Array:
        return self.units.get(total.name, np.zeros(self.shape))

    def histogram(self, total: Total) -> list[Spread]:
        return self.spreads.get(total.name if total.event is not None or total.window else total.amounts, [])

    def add_sums(self, sums: pl.DataFrame, column: str) -> None:
        status = pl.col("status")
        amounts = sums.with_columns(
            requests_where(status.is_in(ERROR_STATUSES)).alias(ERRORS.amounts),
            requests_where(status.is_not_null()).alias(WITH_STATUS.amounts),
        ).select(pl.selectors.numeric() - pl.selectors.by_name("time"))
        cells, size = self._cells(sums, column), self.shape[0] * self.shape[1]
        of_units = np.where(sums["has_unit"].to_numpy(), cells, size)
        for each in amounts:
            values = each.to_numpy()
            for found, places in ((self.requests, cells), (self.unit_requests, of_units)):
                found[each.name] = np.bincount(places, values, size + 1)[:size].reshape(self.shape)

    def add_histograms(self, histograms: pl.DataFrame, wanted: Sequence[str]) -> None:
        for amounts in wanted:
            rows = histograms.filter(pl.col("amounts") == amounts)
            sizes, value, count = flat_bins(rows)
            cells = self._cells(rows, "variant").repeat(sizes)
            shown = cells < self.shape[0] * self.shape[1]
            self.spreads[amounts].append(Spread(cells[shown], value[shown], count[shown]))

    def add_activity(self, period: MonitoredPeriod, step: Step) -> None:
        steps = np.array([bisect_left(self.times, time) for time in period.times(step)], int)
        columns = np.array([bisect_left(self.columns, name) for name in period.plan.variants], int)
        units = {name: counts[:, _SCOPES[step]] for name, counts in period.activity.units.items()}
        for found, own in ((self.totals, period.activity.totals), (self.units, units)):
            for name, amounts in own.items():
                if name not in found:
                    found[name] = np.zeros(self.shape)
                np.add.at(found[name], np.ix_(steps, columns), amounts)
        for name, histogram in period.activity.histograms.items():
            cell, value, count = histogram.columns()
            slot, variant = np.divmod(cell, len(columns))
            self.spreads[name].append(Spread(steps[slot] * len(self.columns) + columns[variant], value, count))

    def _cells(self, rows: pl.DataFrame, column: str) -> Array:
        """Rows that lie outside the grid go to the cell after its last."""
        names = rows[column].cast(pl.String).fill_null("").cast(pl.Enum(self.columns), strict=False)
        time = rows["time"].to_numpy() * (self.times != [0])
        cells = np.searchsorted(self.times, time) * len(self.columns) + names.to_physical().fill_null(0).to_numpy()
        return np.where(
            np.isin(time, self.times) & names.is_not_null().to_numpy(), cells, self.shape[0] * self.shape[1]
        )


def variant_grid(periods: Sequence[MonitoredPeriod], tables: RequestTables | HourlyTables | None, step: Step) -> Grid:
    times = sorted({time for period in periods for time in period.times(step)})
    grid = Grid(times, sorted({name for period in periods for name in period.plan.variants}))
    for period in periods:
        grid.add_activity(period, step)
    if tables:
        grid.add_sums(tables.sums, "variant")
        grid.add_histograms(tables.histograms, [total.amounts for total in periods[0].plan.settings.charted])
    return grid


def _assigned(table: pl.DataFrame) -> pl.DataFrame:
    """With the columns that every period's tables have, however its requests got their variants."""
    table = table[[name for name in table.columns if name not in ("feature", "since", "period")]]
    return table.drop_nulls("variant") if table["variant"].has_nulls() else table
