"""Every figure that yardstick.py and the workload's report share, side by side."""

import math
from collections.abc import Iterator
from datetime import datetime

# Percentiles come from rounded values, and may be off by this much.
PERCENTILE_TOLERANCE = 0.005
CARD = ("requests", "error_rate", "cost_per_request", "latency_ms")
CAPS = {
    "revenue": ("revenue", None),
    "regenerations": ("regenerations", None),
    "order_value": ("revenue", "purchases"),
    "spend": ("spend", None),
    "latency": ("latency", "answered"),
    "copies_per_call": ("copies", "calls"),
}

Pair = tuple[str, float | None, float | None]


def disagreements(yardstick: dict, report: dict) -> tuple[int, list[str]]:
    """How many figures were compared, and those that differ."""
    period = report["periods"][-1]
    pairs = [*_monitoring(yardstick, period), *_by_day(yardstick, period), *_results(yardstick, period)]
    return len(pairs), [
        f"{name}: {ours} against {theirs}" for name, ours, theirs in pairs if _differ(name, ours, theirs)
    ]


def _differ(name: str, ours: float | None, theirs: float | None) -> bool:
    if ours is None or theirs is None:
        return ours != theirs
    return not math.isclose(ours, theirs, rel_tol=PERCENTILE_TOLERANCE if name[-3:] in ("p50", "p95", "p99") else 1e-6)


def _monitoring(yardstick: dict, period: dict) -> Iterator[Pair]:
    cards = period["monitoring"]
    for row in yardstick["variants"]:
        yield from ((f"{row['variant']} {key}", cards[row["variant"]][key], row[key]) for key in CARD)
    for row in yardstick["nodes"]:
        theirs = {key: row[key] for key in CARD} | _named(row["latency_percentiles"])
        nodes = cards[row["variant"]]["nodes"]
        ours = nodes[row["node"] or min(nodes)]  # a log that names no nodes has one
        yield from ((f"{row['variant']} {row['node']} {key}", ours[key], value) for key, value in theirs.items())
    for row in yardstick["runs"]:
        theirs = {key: row[key] for key in ("error_share", "requests_per_run", "cost_per_run", "duration_ms")}
        theirs |= {"count": row["runs"]} | _named(row["duration_percentiles"])
        ours = cards[row["variant"]]["runs"]
        yield from ((f"{row['variant']} runs {key}", ours[key], value) for key, value in theirs.items())
        shares = {str(bar["requests"]): bar["share"] for bar in ours["lengths"]}
        for length, runs in row["lengths"].items():
            yield f"{row['variant']} runs of {length}", shares.get(length), runs / row["runs"]


def _by_day(yardstick: dict, period: dict) -> Iterator[Pair]:
    trend = period["trend"]
    steps = {_day(time): step for step, time in enumerate(trend["times"])}
    for row in yardstick["daily_calls"]:
        variant, day = row["variant"], row["day"]
        for key in CARD[1:]:
            yield f"{variant} day {day} {key}", trend["values"][key][variant][steps[day]], row[key]


def _results(yardstick: dict, period: dict) -> Iterator[Pair]:
    yield "mixed users", period["mixed_users"], yardstick["mixed"][0]["users"]
    for key, columns in CAPS.items():
        for field, column in zip(("cap", "denominator_cap"), columns, strict=True):
            yield f"{key} {field}", period["metrics"][key][field], yardstick["caps"].get(column)
    for row in yardstick["results"]:
        yield f"{row['variant']} users", period["users"][row["variant"]], row["users"]
        for key, metric in period["metrics"].items():
            yield f"{row['variant']} {key}", metric["variants"][row["variant"]]["value"], row[key]["value"]


def _named(percentiles: list[float]) -> dict[str, float]:
    return dict(zip(("p50", "p95", "p99"), percentiles, strict=True))


def _day(time: str) -> int:
    return int(datetime.fromisoformat(time).timestamp()) // 86_400
