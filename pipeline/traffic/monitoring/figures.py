"""Each variant's cards, statuses, nodes and runs."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from pipeline.stats.quantiles import quantiles
from pipeline.tables import ERROR_STATUSES, REQUEST_STATUSES
from pipeline.traffic.arrays import Array
from pipeline.traffic.daily.pieces import Frames
from reports.models.monitoring import NodeFigures, RunFigures, RunLength, StatusCount, VariantFigures

Columns = dict[str, Array]
Percentiles = dict[str, float | None]

_PERCENTILES = {"p50": 0.5, "p95": 0.95, "p99": 0.99}
_NONE: Percentiles = dict.fromkeys(_PERCENTILES)


def variant_figures(frames: Frames, users: dict[str, int], bases: dict[str, Any]) -> dict[str, VariantFigures]:
    """For the variants that had requests. `users` and `bases` are by variant."""
    latencies = _percentiles(frames["spreads"].filter(pl.col("column") == "latency_ms"), ["variant", "node"])
    durations = _percentiles(frames["durations"], ["variant"])
    runs = _by_variant(frames["runs"].group_by("variant", "length").agg(pl.col(pl.Float64).sum()))
    figures = {}
    for name, sums in _by_variant(frames["sums"]).items():
        figures[name] = VariantFigures(
            **_call_figures(sums, slice(None)),
            users=users[name],
            statuses=_statuses(sums),
            nodes={
                node: NodeFigures(**_call_figures(sums, sums["node"] == node), **latencies.get((name, node), _NONE))
                for node in sorted(set(sums["node"]))
            },
            runs=_runs(runs[name], sums, durations.get((name,), _NONE)) if name in runs else None,
            bases=bases[name],
        )
    return figures


def _by_variant(rows: pl.DataFrame) -> dict[str, Columns]:
    """As arrays, since on so few rows a call to Polars costs far more than its work."""
    columns = {column.name: column.to_numpy() for column in rows}
    variants = columns.pop("variant")
    places = {variant: np.flatnonzero(variants == variant) for variant in sorted(set(variants))}
    return {variant: {name: column[own] for name, column in columns.items()} for variant, own in places.items()}


def _call_figures(sums: Columns, rows: Array | slice) -> dict[str, Any]:
    requests = sums["requests"][rows]
    errors = requests[np.isin(sums["status"][rows], ERROR_STATUSES)]

    def mean(column: str) -> float | None:
        return _ratio(sums[f"sum {column}"][rows].sum(), sums[f"known {column}"][rows].sum())

    return {
        "requests": int(requests.sum()),
        "error_rate": _ratio(errors.sum(), requests.sum()),
        "cost_per_request": mean("cost_usd"),
        "latency_ms": mean("latency_ms"),
    }


def _statuses(sums: Columns) -> list[StatusCount]:
    counts = {status: int(sums["requests"][sums["status"] == status].sum()) for status in REQUEST_STATUSES}
    total = sum(counts.values())
    return [
        StatusCount(status=status, requests=count, share=count / total, is_error=status in ERROR_STATUSES)
        for status, count in counts.items()
        if count
    ]


def _runs(by_length: Columns, sums: Columns, durations: Percentiles) -> RunFigures:
    total = {name: column.sum().item() for name, column in by_length.items()}
    in_runs, known = sums["has_run"], sums["known cost_usd"]
    lacks_cost = (known < sums["requests"])[in_runs & (sums["status"] == "ok")].any() or not known[in_runs].any()
    lengths = sorted(zip(by_length["length"].tolist(), by_length["runs"].tolist(), strict=True))
    return RunFigures(
        count=total["runs"],
        with_error=total["with_error"],
        error_share=total["with_error"] / total["runs"],
        requests_per_run=total["requests"] / total["runs"],
        cost_per_run=None if lacks_cost else sums["sum cost_usd"][in_runs].sum() / total["runs"],
        duration_ms=_ratio(total["microseconds"] / 1000, total["timed"]),
        lengths=[RunLength(requests=length, share=runs / total["runs"]) for length, runs in lengths],
        **durations,
    )


def _percentiles(spreads: pl.DataFrame, keys: Sequence[str]) -> dict[tuple[Any, ...], Percentiles]:
    found = {}
    for key, rows in spreads.select(*keys, "value", "count").partition_by(keys, as_dict=True).items():
        levels = quantiles(rows["value"].to_numpy(), rows["count"].to_numpy(), list(_PERCENTILES.values()))
        found[key] = dict(zip(_PERCENTILES, levels, strict=True))
    return found


def _ratio(numerator: float, denominator: float) -> float | None:
    return float(numerator / denominator) if denominator else None
