"""Variance reduction, from log files through the whole engine."""

from datetime import timedelta

import numpy as np
import pytest

from pipeline.traffic import planner
from tests.traffic.written import START, event, report_of, request, split

USERS = 600
SIDE = np.arange(USERS) % 2
HAS_HISTORY = np.arange(USERS) % 5 > 0
_RNG = np.random.default_rng(3)
# Whole numbers with ties at the top, so that no cap changes any.
BEFORE = _RNG.integers(1, 20, USERS) * HAS_HISTORY
AFTER = np.minimum(BEFORE + _RNG.integers(1, 6, USERS) + SIDE, 21)


def result(folder, routing, earlier_variants="aa", more_events=(), **settings):
    requests = [request(100, f"u{n}", "ab"[SIDE[n]]) for n in range(USERS)]
    events = [event(101, f"u{n}", value=int(AFTER[n])) for n in range(USERS)]
    for n in np.flatnonzero(HAS_HISTORY).tolist():
        requests.append(request(n % 100, f"u{n}", earlier_variants[SIDE[n]]))
        events.append(event(n % 100, f"u{n}", value=int(BEFORE[n])))
    metrics = {"total": {"value": "sum(copy)"}}
    report = report_of(folder, requests, [*events, *more_events], routing, metrics=metrics, **settings)
    (period,) = (each for each in report.periods if each.start == START + timedelta(hours=100))
    return period.metrics["total"].variants["b"]


@pytest.mark.parametrize("daily_rows_per_bucket", [100_000, 400])
@pytest.mark.parametrize("earlier", [[], split(0, a=1)], ids=["before the first split", "one variant routed"])
def test_the_difference_is_that_of_least_squares_on_history(tmp_path, monkeypatch, earlier, daily_rows_per_bucket):
    monkeypatch.setattr(planner, "_BUCKET_DAILY_ROWS", daily_rows_per_bucket)
    found = result(tmp_path, earlier + split(100, a=1, b=1))
    slopes, *_ = np.linalg.lstsq(np.column_stack([SIDE, np.ones(USERS), BEFORE, HAS_HISTORY]), AFTER)
    assert found.difference == pytest.approx(slopes[0])
    assert found.value == pytest.approx(AFTER[SIDE == 1].mean())
    assert found.variance_removed > 0.9


@pytest.mark.parametrize(
    ("earlier", "options"),
    [
        (split(0, a=2, b=1), {"earlier_variants": "ab"}),
        (split(0, a=2, b=1), {}),
        ([], {"earlier_variants": "ab"}),
        ([], {"variance_reduction": False}),
    ],
    ids=["an earlier split", "an earlier split that lost a side's logs", "a split that routing lacks", "switched off"],
)
def test_history_is_left_out(tmp_path, earlier, options):
    found = result(tmp_path, earlier + split(100, a=1, b=1), **options)
    assert found.difference == pytest.approx(AFTER[SIDE == 1].mean() - AFTER[SIDE == 0].mean())
    assert found.variance_removed is None


def everyone(hours):
    """Events that would give the outcome away, were they taken for history."""
    return [event(hours, f"u{n}", value=int(AFTER[n])) for n in range(USERS)]


def test_time_after_the_period_is_no_history(tmp_path):
    routing = split(100, a=1, b=1) + split(200, a=1)
    found = result(tmp_path / "with", routing, more_events=everyone(201))
    assert found.difference == pytest.approx(result(tmp_path / "without", routing).difference)


def test_history_is_the_latest_days(tmp_path, monkeypatch):
    monkeypatch.setattr(planner, "HISTORY_DAYS", 5)
    found = result(tmp_path / "with", split(100, a=1, b=1), more_events=everyone(-30))
    assert found.difference == pytest.approx(result(tmp_path / "without", split(100, a=1, b=1)).difference)


def test_one_extreme_past_does_not_spoil_the_adjustment(tmp_path):
    found = result(tmp_path, split(100, a=1, b=1), more_events=[event(5, "u1", value=1e9)])
    assert found.variance_removed > 0.9


def test_a_late_row_of_history_reaches_a_refresh(tmp_path):
    routing, late = split(100, a=1, b=1), [event(5, "u1", value=7)]
    first = result(tmp_path / "kept", routing)
    assert (
        first
        != result(tmp_path / "kept", routing, more_events=late)
        == result(tmp_path / "new", routing, more_events=late)
    )
