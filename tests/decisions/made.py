"""Feature reports from small synthetic logs, and decisions on them."""

from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl

from pipeline.decisions.advice import kind_of
from pipeline.decisions.files import DecisionFile
from pipeline.decisions.record import decision_on
from pipeline.decisions.report import decision_report, report_folder
from tests.support.projects import write_project

START = datetime(2026, 3, 1, tzinfo=UTC)
COSTS = {"old": 1.0, "new": 0.5, "newer": 0.1}
RATES = {"old": 0.3, "new": 0.5, "newer": 0.7}
PAID = {"paid": {"conversion": "paid"}}


def day(number):
    return START + timedelta(days=number)


def write_logs(folder, steps, days, *, served=None, daily=300, costs=COSTS, rates=RATES, feature=None, **settings):
    """`steps` gives the weights from each day on, with the baseline first. `served` is what the gateway really did."""
    rng, time = np.random.default_rng(0), (np.arange(days * daily) + 0.5) / daily
    variant = np.empty(len(time), object)
    for start, weights in (served or steps).items():
        shares = np.array(list(weights.values())) / sum(weights.values())
        variant[time >= start] = rng.choice(list(weights), np.count_nonzero(time >= start), p=shares)
    seconds = (START.timestamp() + time * 86_400).astype(int)
    calls = pl.DataFrame(
        {"time": seconds, "user_id": [f"user-{n}" for n in range(len(time))], "variant": list(variant)}
    )
    cost = pl.col("variant").replace_strict(costs, return_dtype=pl.Float64)
    paid = calls.filter(
        rng.random(len(time)) < calls["variant"].replace_strict(rates, return_dtype=pl.Float64).to_numpy()
    )
    routing = [
        {"time": day(start), "feature": "chat", "variant": name, "weight": weight, "origin": not place}
        for start, weights in steps.items()
        for place, (name, weight) in enumerate(weights.items())
    ]
    files = {
        "requests.csv": calls.with_columns(feature=pl.lit("chat"), status=pl.lit("ok"), cost_usd=cost).write_csv(),
        "events.csv": paid.select("time", "user_id", name=pl.lit("paid")).write_csv(),
        "routing.csv": routing,
    }
    sources = {name.removesuffix(".csv"): name for name in files} | settings.pop("sources", {})
    features = {"chat": {"metrics": PAID} | (feature or {})}
    return write_project(folder, {"schedule": "manual", "sources": sources, "features": features, **settings}, files)


def decided(report, ship, on=100, **settings):
    return decision_on(report, ship, by="Team", why="Because", now=day(on), settings=settings)


def listed(records, *reports, retired=frozenset()):
    """The Decisions report. `records` come newest first."""
    files = [DecisionFile(f"decisions/{place}.yaml", record, edited=False) for place, record in enumerate(records)]
    by_folder = {report_folder(kind_of(report), report.name): report for report in reports}
    return decision_report(files, [], by_folder, retired)
