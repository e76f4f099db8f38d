"""Sufficient statistics made from per-user arrays, without logs."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np

from pipeline.config.features import Feature
from pipeline.stats.moments import Moments
from pipeline.traffic.inference.results import analyse
from pipeline.traffic.periods import Period
from pipeline.traffic.sufficient import MetricStatistics, RequestTotals, SufficientStatistics

START = datetime(2026, 3, 1, tzinfo=UTC)
DAYS = 10


def share(rate, users):
    """Users of whom exactly that share are 1, spread evenly."""
    return np.diff(np.floor(np.arange(users + 1) * rate + 1e-9))


def around(mean, users, spread=0.5):
    """Users who alternate below and above the mean."""
    return mean * (1 + spread * (-1.0) ** np.arange(users))


def measured(*variants, looks=DAYS, cap=None):
    """Each variant is its users' values, or a tuple of numerators, denominators and any history."""
    columns = [np.array(each if isinstance(each, tuple) else (each, np.ones(len(each))), float) for each in variants]
    uncapped = np.array([Moments.of(each[:2]).mean for each in columns])
    for each in columns:
        each[0] = np.minimum(each[0], cap or np.inf)
    seen = [[each[:, : each.shape[1] * (look + 1) // looks] for look in range(looks)] for each in columns]
    moments = Moments.stack([Moments.stack([Moments.of(users) for users in variant]) for variant in seen])
    senders = np.array([[np.count_nonzero(users[0]) for users in variant] for variant in seen])
    return MetricStatistics(moments, senders, uncapped, cap)


def statistics(metrics=None, *, users=None, settings=None, shares=None, built_in=None, calls=None, **changes):
    """Variants a, b and so on, each user making one request of a cent. `metrics` gives settings and data by key."""
    metrics = metrics or {}
    users = users or next(iter(metrics.values()))[1].moments.n[:, -1].tolist()
    names = list("abcdefghijkl"[: len(users)])
    shares = {name: 1 / len(names) for name in names} if shares is None else shares
    looks = [START + timedelta(days=day + 1) for day in range(DAYS)]
    never = measured(*map(np.zeros, users), looks=1)
    cents = measured(*(around(0.01, n) for n in users), looks=1)
    plain = {name: RequestTotals(n, n, 0, 0.01 * n) for name, n in zip(names, users, strict=True)}
    made = SufficientStatistics(
        feature=Feature(metrics={key: each[0] for key, each in metrics.items()}, **settings or {}),
        period=Period(START, None, list(shares), shares, next(iter(shares), None)),
        variants=names,
        unit=(settings or {}).get("unit", "user"),
        looks=looks,
        users=measured(*map(np.zeros, users)).moments.n,
        mixed_users=0,
        metrics={key: each[1] for key, each in metrics.items() if each[1]},
        built_in={"error_rate": never, "failure_rate": never, "cost_per_user": cents} | (built_in or {}),
        segments=[],
        calls={name: replace(each, **(calls or {}).get(name, {})) for name, each in plain.items()},
        events={"copy": 10},
        matched_events=10,
        requests_before_routing=0,
        now=looks[-1],
        last_request=looks[-1],
        last_event=looks[-1],
    )
    return replace(made, **changes)


def analysed(metrics=None, **options):
    return analyse(statistics(metrics, **options))


def copied(*rates, users=5000, **settings):
    return {"copied": ({"conversion": "copy", **settings}, measured(*(share(rate, users) for rate in rates)))}


def valued(formula, *variants, cap=None, **settings):
    return {"it": ({"value": formula, **settings}, measured(*variants, cap=cap))}


def result_of(metrics, **options):
    """b against a, on the first metric."""
    return analysed(metrics, **options).metrics[next(iter(metrics))].variants["b"]
