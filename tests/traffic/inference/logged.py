"""Small tests with a known truth, from logs to their report. All data is synthetic."""

import numpy as np
import polars as pl

from pipeline.traffic.report import feature_reports
from tests.support.projects import synced_store, write_project

MIDNIGHT = 1_772_323_200
PAID = {"paid": {"conversion": "paid", "primary": True}}
PER_CALL = {"paid": {"value": "count(paid) / count(call)"}}
STEPS = ((0, 0.05), (2, 0.25), (5, 0.5))


def at(days):
    return MIDNIGHT + np.round(np.asarray(days) * 86_400).astype("int64")


def requests(day, is_new, user=None, **columns):
    user = np.arange(len(day)) if user is None else user
    rows = {"time": at(day), "feature": "chat", "variant": np.where(is_new, "new", "old"), "user_id": user}
    return pl.DataFrame(rows | {"status": "ok"} | columns)


def visitors(rng, users, days=2):
    is_new = rng.random(users) < 0.5
    return is_new, requests(days * rng.random(users), is_new)


def events(calls, happened, name="paid", lag=0.001, until=99):
    rows = calls.select(pl.col("time") + pl.lit(at(lag) - MIDNIGHT), "user_id", name=pl.lit(name))
    return rows.filter(happened).filter(pl.col("time") < at(until))


def ramp(rng, assignment, lift=0.0, quits=0.0, users=8000):
    """Users come and go for a week, while everyone's rate doubles."""
    draw, rate, arrives = rng.random(users), rng.beta(2, 4, users), rng.integers(-4, 7, users)
    stays, kept, days = np.ones(users, bool), np.full(users, np.nan), []
    for day in range(7):
        share = [share for start, share in STEPS if start <= day][-1]
        if assignment == "drawn again" and day in dict(STEPS):
            draw = rng.random(users)
        user = np.flatnonzero(stays & (arrives <= day) & (rng.random(users) < 0.4))
        kept[user] = np.where(np.isnan(kept[user]), share, kept[user])
        is_new = draw[user] < (kept[user] if assignment == "kept" else share)
        stays[user[is_new & (rng.random(len(user)) < quits)]] = False
        won = rng.random(len(user)) < 0.6 * rate[user] * (1 + day / 7) * (1 + lift * is_new)
        calls = requests(
            day + 0.99 * rng.random(len(user)), is_new, user, won=won, cost_usd=np.where(is_new, 0.01, 0.02)
        )
        days.append(calls)
    calls = pl.concat(days)
    return {"steps": STEPS, "requests": calls.drop("won"), "events": events(calls, calls["won"])}


def report_of(folder, metrics, steps=((0, 0.5),), settings=None, **tables):
    tables["routing"] = pl.DataFrame(
        {"time": int(at(day)), "feature": "chat", "variant": name, "weight": float(weight), "origin": name == "old"}
        for day, share in steps
        for name, weight in (("old", 1 - share), ("new", share))
    )
    for name, rows in tables.items():
        rows.write_parquet(folder / f"{name}.parquet")
    sources = {name: f"{name}.parquet" for name in tables}
    project = write_project(folder, {"sources": sources, "features": {"chat": {"metrics": metrics} | (settings or {})}})
    (report,) = feature_reports(project, synced_store(project))
    return report


def result(test, metric):
    return (test.metrics | test.built_in)[metric].variants["new"]


def covers(found, change):
    return found.change_low <= change <= found.change_high
