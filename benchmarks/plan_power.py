"""Checks the power that `readout plan` states: python -m benchmarks.plan_power [--tests 1000] [--logs 3]

Each case writes synthetic logs, and plans from them with the real engine. It then draws the future of the same
population, plants the change, and counts the tests that confirm it on the plan's last day with the plan's settings.
"""

import argparse
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import yaml

from pipeline.config.load import load_project
from pipeline.ingest.sync import sync_table
from pipeline.stats.capping import CAP_QUANTILE
from pipeline.stats.contrast import contrast
from pipeline.stats.moments import Floats, Ints, Moments, sums_by_group
from pipeline.stats.sequential import Boundary, alpha_for
from pipeline.store.store import Store
from pipeline.traffic.power.plans import plan_test
from pipeline.traffic.power.request import plan_request
from reports.models.power import AbTestPlan, SampleSize

TOLERANCE = 0.05

_START, _DAY = 1_767_225_600, 86_400
_HISTORY_DAYS = 28
_FUTURES = 8  # The future is drawn at this many times the traffic, and each test is a sample of it.
_PAID, _SPENT = {"conversion": "paid"}, {"value": "sum(paid)"}


@dataclass(frozen=True)
class Case:
    name: str
    change: float
    metric: dict[str, str] = field(default_factory=_PAID.copy)
    regulars: int = 0  # who each come on their own share of days
    newcomers: int = 0  # a day, who come once
    weights: tuple[float, ...] = (1, 1)
    logged_days: int = 29
    history: bool = False
    account_size: int = 1
    errs_long: bool = False  # The logs are too short to show the whole gain from history, and the plan says so.

    @property
    def window(self) -> int:
        return int(self.metric.get("within", "0d").removesuffix("d"))


CASES = (
    Case("New users only", 0.1, newcomers=2000),
    Case("Returning users", 0.1, regulars=12_000, newcomers=100),
    Case("Returning users, with history", 0.08, regulars=12_000, newcomers=100, history=True, logged_days=57),
    Case("Revenue per user, with history", 0.15, _SPENT, regulars=12_000, newcomers=100, history=True, logged_days=57),
    Case("A ratio that falls", -0.1, {"value": "count(paid) / count(call)"}, regulars=12_000, newcomers=100),
    Case("A window of 7 days", 0.1, _PAID | {"within": "7d"}, regulars=6000, newcomers=700),
    Case("Accounts of 5 users", 0.15, regulars=15_000, account_size=5),
    Case("Weights of 90 and 10", 0.15, regulars=8000, newcomers=1000, weights=(90, 10)),
    Case("Four variants", 0.15, regulars=8000, newcomers=1000, weights=(1, 1, 1, 1)),
    Case("Twice as long as the logs", 0.07, regulars=6000, newcomers=700, logged_days=15),
    Case("History, from four weeks of logs", 0.08, regulars=12_000, newcomers=100, history=True, errs_long=True),
)


@dataclass(frozen=True)
class Visits:
    """A row for each user and day on which they came. Each visit is one call, and may end in one payment."""

    user: Ints
    time: Floats  # in days
    paid: Floats  # zero for no payment


def visits_of(case: Case, days: int, rng: np.random.Generator, scale: int = 1) -> Visits:
    regulars, newcomers = case.regulars * scale, case.newcomers * scale * days
    day, regular = np.nonzero(rng.random((days, regulars), np.float32) < rng.beta(0.8, 4, regulars))
    user = np.concatenate([regular, regulars + np.arange(newcomers)])
    time = np.concatenate([day, rng.integers(days, size=newcomers)]) + 0.001 + 0.99 * rng.random(len(user))
    keenness = rng.beta(0.6, 3, regulars + newcomers)[user // case.account_size]
    return Visits(user, time, (rng.random(len(user)) < keenness) * rng.lognormal(0, 0.7, len(user)))


def plan_for(case: Case, rng: np.random.Generator, folder: Path) -> AbTestPlan:
    visits = visits_of(case, case.logged_days, rng)
    rows = pl.DataFrame({"time": (_START + visits.time * _DAY).astype(int), "user_id": visits.user})
    calls = rows.with_columns(feature=pl.lit("chat"), account_id=visits.user // case.account_size)
    calls.write_parquet(folder / "requests.parquet")
    events = rows.with_columns(pl.col("time") + 1, name=pl.lit("paid"), value=visits.paid)
    events.filter(visits.paid > 0).write_parquet(folder / "events.parquet")
    feature: dict[str, Any] = {"metrics": {"goal": case.metric}, "variance_reduction": case.history}
    feature["unit"] = "account" if case.account_size > 1 else "user"
    sources = {table: f"{table}.parquet" for table in ("requests", "events")}
    (folder / "readout.yaml").write_text(yaml.safe_dump({"sources": sources, "features": {"chat": feature}}))
    project = load_project(folder / "readout.yaml")
    store = Store.open(project)
    for table in sources:
        sync_table(project, store, table)
    return plan_test(project, store, "chat", plan_request(f"{case.change:+}", case.weights, None))


def unit_columns(case: Case, visits: Visits, days: int) -> Floats:
    """For each unit of a test that starts after the days of history: numerator, denominator and covariates."""
    users, time = visits.user.max() + 1, visits.time - _HISTORY_DAYS
    counted = (time >= 0) & (time < days)
    exposure = np.full(users, np.inf)
    np.minimum.at(exposure, visits.user[counted], time[counted])
    if case.window:
        counted &= time < exposure[visits.user] + case.window

    def columns(rows: np.ndarray) -> list[Floats]:
        calls, payments, spent = (
            np.bincount(visits.user, rows * each, users) for each in (1.0, visits.paid > 0, visits.paid)
        )
        if "conversion" in case.metric:
            return [np.minimum(payments, 1), np.ones(users), calls]
        if "/" in case.metric["value"]:
            return [payments, calls, calls]
        return [np.minimum(spent, np.quantile(spent[spent > 0], CAP_QUANTILE)), np.ones(users), calls]

    earlier, _, calls = columns(time < 0)
    table = np.stack([*columns(counted)[:2], *([earlier, calls, calls > 0] if case.history else [])], axis=1)
    kept = np.flatnonzero(exposure + case.window < days)
    accounts, account = np.unique(kept // case.account_size, return_inverse=True)
    return sums_by_group(table[kept], account, len(accounts)).T


def with_change(case: Case, columns: Floats, mean: float, rng: np.random.Generator) -> Floats:
    outcome, size = columns[:2]
    if case.change < 0:
        outcome = rng.binomial(outcome.astype(int), 1 + case.change)
    elif "conversion" in case.metric:
        outcome = outcome + rng.binomial((size - outcome).astype(int), case.change * mean / (1 - mean))
    else:
        outcome = outcome * (1 + case.change)
    return np.vstack([outcome, columns[1:]])


def simulated_power(case: Case, size: SampleSize, future: Visits, tests: int, rng: np.random.Generator) -> float:
    assert size.days and size.settings
    columns, settings = unit_columns(case, future, size.days), yaml.safe_load(size.settings)["features"]["chat"]
    stage = "final" if "planned_days" in settings else "open"
    boundary = Boundary(alpha_for(len(case.weights)), settings.get("planned_users", 5000), stage)
    sides = columns, with_change(case, columns, columns[0].sum() / columns[1].sum(), rng)
    expected = columns.shape[1] / _FUTURES * np.array(case.weights[:2]) / sum(case.weights)

    def sample(side: Floats, units: float) -> Moments:
        return Moments.of(side.take(rng.integers(side.shape[1], size=rng.poisson(units)), axis=1))

    moments = [Moments.stack([sample(*each) for _ in range(tests)]) for each in zip(sides, expected, strict=True)]
    found = contrast(Moments.stack(moments), np.array([1]), np.array([0]))
    return float(np.mean(found.direction(boundary.width(found.effective_users)) == np.sign(case.change)))


def measured(case: Case, seed: int, logs: int, tests: int) -> Iterator[tuple[str, list[SampleSize], list[float]]]:
    """For each kind of test, the plans from several logs, and the power that each really has."""
    rng, plans = np.random.default_rng(seed), []
    for _ in range(logs):
        with tempfile.TemporaryDirectory() as folder:
            plans.append(plan_for(case, rng, Path(folder)))
    future = visits_of(case, _HISTORY_DAYS + max(plan.open_ended.days or 0 for plan in plans), rng, _FUTURES)
    for kind in ("planned_end", "open_ended"):
        sizes = [getattr(plan, kind) for plan in plans]
        yield kind, sizes, [simulated_power(case, size, future, tests, rng) for size in sizes]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tests", type=int, default=1000, help="simulated tests for each plan")
    parser.add_argument("--logs", type=int, default=3, help="independent logs to plan from, for each case")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    print(
        "| Case | Planned end: days | stated | simulated | Open-ended: days | stated | simulated |\n" + "|---" * 7 + "|"
    )
    gaps, shortfalls = [], []
    for case in CASES:
        cells = [case.name]
        for _, sizes, powers in measured(case, options.seed, options.logs, options.tests):
            days, stated = np.mean([(size.days, size.power) for size in sizes], axis=0)
            cells += [f"{days:.0f}", f"{stated:.0%}", f"{np.mean(powers):.0%}"]
            gaps.append(stated - np.mean(powers) if case.errs_long else abs(np.mean(powers) - stated))
            shortfalls += [(size.power or 0) - power for size, power in zip(sizes, powers, strict=True)]
        print(f"| {' | '.join(cells)} |", flush=True)
    print(
        f"\nLargest gap: {100 * max(gaps):.1f} points. Largest shortfall of a single plan: {100 * max(shortfalls):.1f}."
    )
    return int(max(gaps) > TOLERANCE)


if __name__ == "__main__":
    sys.exit(main())
