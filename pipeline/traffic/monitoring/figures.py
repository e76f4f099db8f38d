"""Each variant's cards, statuses, nodes and runs."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from pipeline.stats.quantiles import quantiles
from pipeline.tables import ERROR_STATUSES, REQUEST_STATUSES
from pipeline.traffic.arrays import Array
from pipeline.traffic.daily.request_tables import RequestTables
from pipeline.traffic.daily.settings import ESTIMATED_COST, RETRIED, WITH_RETRIES
from pipeline.traffic.histograms import flat_bins
from pipeline.traffic.metrics import COST, LATENCIES, REQUESTS, column_total
from reports.models.monitoring import NodeFigures, RunFigures, RunLength, StatusCount, VariantFigures

Columns = dict[str, Array]
Percentiles = dict[str, float | None]

_PERCENTILES = {"p50": 0.5, "p95": 0.95, "p99": 0.99}
_REQUESTS = REQUESTS.amounts
_NO_CALLS: dict[str, Any] = {"requests": 0, "error_rate": None, "cost_per_request": None, "latency_ms": None}
_NONE: Percentiles = dict.fromkeys(_PERCENTILES)


def variant_figures(
    tables: RequestTables | None, users: dict[str, int], bases: dict[str, Any]
) -> dict[str, VariantFigures]:
    """For those of the variants in `users` that had requests or users. `bases` is by variant too."""
    figures = {
        name: VariantFigures(**_NO_CALLS, users=count, statuses=[], nodes={}, runs=None, bases=bases[name])
        for name, count in users.items()
        if count
    }
    if tables is None:
        return figures
    if len(users) < len(bases):
        tables = tables.map(lambda table: table.filter(pl.col("variant").is_in(list(users))))
    latencies = _percentiles(tables.histograms.filter(pl.col("amounts") == LATENCIES.amounts), ["variant", "node"])
    durations, runs = _percentiles(tables.run_durations, ["variant"]), _by_variant(tables.run_lengths)
    logs_retries = tables.sums[WITH_RETRIES.amounts].sum() > 0
    for name, sums in _by_variant(tables.sums).items():
        figures[name] = VariantFigures(
            **_call_figures(sums, slice(None), logs_retries),
            users=users.get(name, 0),
            statuses=_statuses(sums),
            nodes={
                node: NodeFigures(
                    **_call_figures(sums, sums["node"] == node, logs_retries),
                    **latencies.get((name, node or None), _NONE),
                )
                for node in sorted(set(sums["node"]))
            },
            runs=_runs(runs[name], sums, durations.get((name,), _NONE)) if name in runs else None,
            bases=bases[name],
        )
    return dict(sorted(figures.items()))


def _by_variant(rows: pl.DataFrame) -> dict[str, Columns]:
    """As arrays, since on so few rows a call to Polars costs far more than its work. A missing name is empty."""
    parts = rows.with_columns(pl.col(pl.Categorical).cast(pl.String).fill_null("")).partition_by(
        "variant", as_dict=True
    )
    return {
        str(name): {column.name: column.to_numpy() for column in own.drop("variant")} for (name,), own in parts.items()
    }


def _call_figures(sums: Columns, rows: Array | slice, logs_retries: bool) -> dict[str, Any]:
    requests, status = sums[_REQUESTS][rows], sums["status"][rows]

    def mean(column: str) -> float | None:
        return _ratio(*(sums[column_total(kind, column).amounts][rows].sum() for kind in ("sum", "known")))

    return {
        "requests": int(requests.sum()),
        "error_rate": _ratio(requests[np.isin(status, ERROR_STATUSES)].sum(), requests[status != ""].sum()),
        "cost_per_request": mean("cost_usd"),
        "latency_ms": mean("latency_ms"),
        "retry_share": _ratio(sums[RETRIED.amounts][rows].sum(), requests.sum()) if logs_retries else None,
        "estimated_cost_share": _ratio(sums[ESTIMATED_COST.amounts][rows].sum(), sums[COST.amounts][rows].sum()),
    }


def _statuses(sums: Columns) -> list[StatusCount]:
    counts = {status: int(sums[_REQUESTS][sums["status"] == status].sum()) for status in REQUEST_STATUSES}
    total = sum(counts.values())
    return [
        StatusCount(status=status, requests=count, share=count / total, is_error=status in ERROR_STATUSES)
        for status, count in counts.items()
        if count
    ]


def _runs(by_length: Columns, sums: Columns, durations: Percentiles) -> RunFigures:
    total = {name: column.sum().item() for name, column in by_length.items()}
    in_runs, known = sums["has_run"], sums[column_total("known", "cost_usd").amounts]
    lacks_cost = (known < sums[_REQUESTS])[in_runs & np.isin(sums["status"], ("ok", ""))].any() or not known[
        in_runs
    ].any()
    lengths = [each for each in enumerate(np.bincount(by_length["length"], by_length["runs"]).tolist()) if each[1]]
    has_status = (sums["status"][in_runs] != "").any()
    return RunFigures(
        count=total["runs"],
        with_error=total["with_error"],
        error_share=total["with_error"] / total["runs"] if has_status else None,
        requests_per_run=total["requests"] / total["runs"],
        cost_per_run=None if lacks_cost else sums[COST.amounts][in_runs].sum() / total["runs"],
        duration_ms=_ratio(total["microseconds"] / 1000, total["timed"]),
        lengths=[RunLength(requests=length, share=runs / total["runs"]) for length, runs in lengths],
        **durations,
    )


def _percentiles(histograms: pl.DataFrame, keys: Sequence[str]) -> dict[tuple[Any, ...], Percentiles]:
    sizes, values, counts = flat_bins(histograms)
    pieces: dict[tuple[Any, ...], list[slice]] = defaultdict(list)
    for key, bounds in zip(histograms[list(keys)].iter_rows(), pairwise([0, *sizes.cumsum().tolist()]), strict=True):
        pieces[key].append(slice(*bounds))
    found = {}
    for key, own in pieces.items():
        value, count = (np.concatenate([column[each] for each in own]) for column in (values, counts))
        found[key] = dict(zip(_PERCENTILES, quantiles(value, count, list(_PERCENTILES.values())), strict=True))
    return found


def _ratio(numerator: float, denominator: float) -> float | None:
    return float(numerator / denominator) if denominator else None
