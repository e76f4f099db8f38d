"""Requests counted and added up by variant, node and status. Tables of several days merge by concatenation."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np
import polars as pl

from pipeline.costs.groups import added_up, group_rows
from pipeline.traffic.arrays import NO_KEY, Array, starts_of
from pipeline.traffic.daily.runs import aggregate_runs, close_runs
from pipeline.traffic.daily.settings import DaySettings
from pipeline.traffic.histograms import Histogram
from pipeline.traffic.metrics import LATENCIES, Total
from pipeline.traffic.times import HOUR

_NODE = ["period", "variant", "node"]
_KEYS = [*_NODE, "status", "has_unit", "has_run"]
_HOURS = 26  # in the longest day


@dataclass(frozen=True)
class RequestTables:
    """Each table has a `variant`, and names are categories. `time` is the start of a day, or of an hour."""

    sums: pl.DataFrame  # a column for each total, by time, node, status, has_unit and has_run
    histograms: pl.DataFrame  # as `Histogram.table` gives them, by time, node and the `amounts` of a total
    run_lengths: pl.DataFrame
    run_durations: pl.DataFrame
    open_runs: pl.DataFrame  # parts of the runs that cross midnight

    @classmethod
    def concat(cls, parts: Sequence["RequestTables"]) -> Self:
        return cls(*(pl.concat(tables, rechunk=True) for tables in zip(*(p.frames for p in parts), strict=True)))

    @property
    def frames(self) -> list[pl.DataFrame]:
        return [getattr(self, field.name) for field in fields(self)]

    def map(self, change: Callable[[pl.DataFrame], pl.DataFrame]) -> "RequestTables":
        return RequestTables(*map(change, self.frames))

    def partition_by(self, column: str) -> dict[object, "RequestTables"]:
        parts = [frame.partition_by(column, as_dict=True) for frame in self.frames]
        return {
            key[0]: RequestTables(*(part.get(key, each.clear()) for part, each in zip(parts, self.frames, strict=True)))
            for key in parts[0]
        }

    def with_runs_closed(self) -> "RequestTables":
        if self.open_runs.is_empty():
            return self
        closed = close_runs(self.open_runs)
        lengths = pl.concat([self.run_lengths, closed.lengths])
        durations = pl.concat([self.run_durations, closed.durations])
        return RequestTables(self.sums, self.histograms, lengths, durations, self.open_runs.clear())


@dataclass(frozen=True)
class HourlyTables:
    """What the charts of a short period need."""

    sums: pl.DataFrame
    histograms: pl.DataFrame

    @classmethod
    def concat(cls, parts: Sequence["HourlyTables"]) -> Self:
        return cls(pl.concat(part.sums for part in parts), pl.concat(part.histograms for part in parts))

    def map(self, change: Callable[[pl.DataFrame], pl.DataFrame]) -> "HourlyTables":
        return HourlyTables(change(self.sums), change(self.histograms))


def request_tables(
    rows: pl.DataFrame, day_start: int, settings: DaySettings, unfinished: Array
) -> tuple[RequestTables, HourlyTables]:
    """Of one day's requests, sorted by user and time, as `requests.py` prepares them."""
    hour = ((rows["time"].to_numpy() - day_start) // HOUR).astype(np.uint8)
    keys = rows.select(*_NODE, "status", "has_unit", has_run=pl.col("run") != NO_KEY, hour=hour)
    cell, cells = group_rows(keys)
    sizes = np.bincount(cell, minlength=len(cells))
    sums = {total.amounts: added_up(rows[total.amounts], cell, sizes) for total in settings.summed}
    hourly = cells.with_columns(time=day_start + cells["hour"].cast(pl.Int64) * HOUR, **sums).drop("hour")
    day_cell, day_cells = _coarser(cells, _KEYS)
    by_day = {name: np.bincount(day_cell, each, len(day_cells)).astype(each.dtype) for name, each in sums.items()}
    daily = day_cells.with_columns(time=pl.lit(day_start, pl.Int64), **by_day)

    node_of_cell, nodes = _coarser(cells, _NODE)
    arm_of_cell, arms = _coarser(cells, ["period", "variant"])
    node, charted = node_of_cell.take(cell), list(dict.fromkeys([LATENCIES, *settings.charted]))
    histograms = _histograms(rows, charted, node, nodes.with_columns(time=pl.lit(day_start, pl.Int64)))
    hourly_histograms = histograms.clear()
    if settings.charted:
        hours = nodes.join(
            pl.DataFrame({"time": day_start + np.arange(_HOURS) * HOUR}), how="cross", maintain_order="left"
        )
        hourly_histograms = _histograms(rows, settings.charted, node * _HOURS + hour, hours)
    runs, open_runs = aggregate_runs(rows, arm_of_cell.take(cell), arms, unfinished)
    tables = RequestTables(daily, histograms, runs.lengths, runs.durations, open_runs)
    return tables, HourlyTables(hourly, hourly_histograms)


def _coarser(cells: pl.DataFrame, names: list[str]) -> tuple[Array, pl.DataFrame]:
    """As `group_rows`, for the leading columns of sorted cells."""
    group = cells.select(pl.struct(names).rle_id()).to_series().to_numpy().astype(np.intp)
    return group, cells[names].filter(starts_of(group))


def _histograms(rows: pl.DataFrame, totals: Sequence[Total], cell: Array, cells: pl.DataFrame) -> pl.DataFrame:
    frames = []
    for total in totals:
        bins = rows[total.amounts]
        counts = Histogram().add(cell.compress(bins.is_not_null().to_numpy()), bins.drop_nulls().to_numpy())
        frames.append(counts.table(cells.with_columns(amounts=pl.lit(total.amounts, pl.Categorical))))
    return pl.concat(frames)
