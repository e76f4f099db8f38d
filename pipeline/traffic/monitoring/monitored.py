"""Monitoring of one period, or of all time."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from pipeline.tables import ERROR_STATUSES
from pipeline.traffic.arrays import Array
from pipeline.traffic.daily.request_tables import HourlyTables, RequestTables
from pipeline.traffic.metrics import REQUESTS
from pipeline.traffic.monitoring.bases import OF_REQUESTS, Chartable
from pipeline.traffic.monitoring.cautions import cautions_of, crossing_lines
from pipeline.traffic.monitoring.figures import variant_figures
from pipeline.traffic.monitoring.grid import Grid, MonitoredPeriod, variant_grid
from pipeline.traffic.statuses import requests_where
from pipeline.traffic.times import moment, without_strays
from reports.formats import count
from reports.models.monitoring import Monitored, Trend

CHARTED_NODES = 15  # the busiest, and as many more with the most errors
EARLIER_VARIANTS = 20  # that all time shows beside those of the last period. Charts would grow with their square


def monitored(periods: Sequence[MonitoredPeriod], charts: list[Chartable], *, hourly: bool) -> Monitored:
    daily = [each.tables for each in periods if each.tables]
    tables = RequestTables.concat(daily) if daily else None
    variants = list(dict.fromkeys(name for each in reversed(periods) for name in each.plan.variants))
    kept = set(variants[: len(periods[-1].plan.variants) + EARLIER_VARIANTS])
    whole = variant_grid(periods, tables, "all")
    overall = {chart.basis.key: _listed(chart.values(whole)[0]) for chart in charts}
    users = dict(zip(whole.columns, map(int, whole.active[0]), strict=True))
    bases = {name: {key: values[place] for key, values in overall.items()} for place, name in enumerate(whole.columns)}
    figures = variant_figures(tables, {name: users[name] for name in sorted(kept)}, bases)
    hours = [each.hourly for each in periods if each.hourly] if hourly else []
    trend = _trend(periods, HourlyTables.concat(hours) if hours else tables, charts, hourly, kept)
    cautions = cautions_of(figures)
    if left_out := len(variants) - len(kept):
        cautions.append(
            f"All time leaves out the {count(left_out, 'oldest variant')}. Choose their periods to see them."
        )
    return Monitored(monitoring=figures, trend=trend, cautions=cautions)


def _trend(
    periods: Sequence[MonitoredPeriod],
    tables: RequestTables | HourlyTables | None,
    charts: list[Chartable],
    hourly: bool,
    kept: set[str],
) -> Trend:
    """From the first step with requests to the last.

    A variant has no point where it had no request: its only active users then are those who sent events. A test
    with no requests at all has a point wherever it had active users.
    """
    grid = variant_grid(periods, tables, "hour" if hourly else "day")
    requests = grid.total(REQUESTS)
    traffic = requests if tables else grid.active
    busy = without_strays({time: int(rows) for time, rows in zip(grid.times, traffic.sum(axis=1), strict=True) if rows})
    shown = slice(grid.times.index(busy[0]), grid.times.index(busy[-1]) + 1) if busy else slice(0)
    seen = np.flatnonzero(traffic[shown].any(axis=0) & np.array([name in kept for name in grid.columns], bool))
    variants = [grid.columns[place] for place in seen]
    series = {
        chart.basis.key: np.where(traffic > 0, chart.values(grid), np.nan)[shown, seen]
        for chart in charts
        if chart.basis.kind != "term"
    }
    by_node = Grid(grid.times[shown], _charted_nodes(tables.sums) if tables and busy else [])
    if tables and by_node.columns:
        by_node.add_sums(tables.sums, "node")
    return Trend(
        step="hour" if hourly else "day",
        times=[moment(time) for time in grid.times[shown]],
        values={key: _by_name(values, variants) for key, values in series.items()},
        crossing={key: pairs for key, values in series.items() if (pairs := crossing_lines(values, variants))},
        users=_by_name(grid.active[shown, seen], variants),
        requests=_by_name(requests[shown, seen], variants),
        nodes={
            each.basis.key: _by_name(each.values(by_node), by_node.columns) for each in OF_REQUESTS if by_node.columns
        },
        node_requests=_by_name(by_node.total(REQUESTS), by_node.columns),
    )


def _charted_nodes(sums: pl.DataFrame) -> list[str]:
    """Requests with no node are under the empty name. A single node would repeat the whole."""
    errors = requests_where(pl.col("status").is_in(ERROR_STATUSES))
    nodes = sums.group_by(pl.col("node").cast(pl.String).fill_null("")).agg(
        requests=pl.sum(REQUESTS.amounts), errors=errors.sum()
    )
    leading = (nodes.sort(by, "node", descending=True)["node"].head(CHARTED_NODES) for by in ("requests", "errors"))
    return sorted({name for names in leading for name in names}) if len(nodes) > 1 else []


def _by_name(values: Array, names: list[str]) -> dict[str, list[Any]]:
    return {name: _listed(column) for name, column in zip(names, values.T, strict=True)}


def _listed(values: Array) -> list[float | None]:
    return list(np.where(np.isfinite(values), values, np.array(None)).tolist())
