from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from pytest import approx

from benchmarks.spend_changes import PLANTED, SHAPES, Shape, false_alarms, power
from pipeline.spend.routing import routing_changes
from pipeline.stats.changepoints import LocalLevel
from tests.spend.logs import START, calls, day, report_of


def traffic(days=28, cost=lambda rows: 1, errors=lambda rows: 0.005, latency=lambda rows: 1, per_day=600, **columns):
    """Two nodes and two models. Each function gets the requests' `day`, `node` and `model`."""
    rng, count = np.random.default_rng(0), round(days * per_day)
    rows = {
        "day": np.sort(rng.uniform(0, days, count)),
        "node": rng.choice(["plan", "answer"], count),
        "model": rng.choice(["small", "large"], count),
    }
    rows |= {name: each(rows) for name, each in columns.items()}
    failed = rng.random(count) < errors(rows)
    return calls(
        rows["day"],
        node=rows["node"],
        model=rows["model"],
        status=np.where(failed, "provider_error", "ok"),
        cost_usd=0.01 * rng.lognormal(-0.08, 0.4, count) * cost(rows) * ~failed,
        latency_ms=1000 * rng.lognormal(0, 0.4, count) * latency(rows),
    )


def during(first, last, inside, outside=1, **only):
    def factor(rows):
        chosen = [rows["day"] >= first, rows["day"] < last + 1, *(rows[key] == name for key, name in only.items())]
        return np.where(np.all(chosen, axis=0), inside, outside)

    return factor


def found(report):
    return [(change.figure, change.kind, change.day, change.last_day) for change in report.changes]


def test_a_shift_has_its_day_size_place_and_monthly_cost():
    [change] = report_of(traffic(cost=during(20, 99, 3, node="plan"))).changes
    assert (change.figure, change.kind, change.day, change.node, change.model) == (
        "cost_per_request",
        "shift",
        day(20),
        "plan",
        None,
    )
    assert (change.before, change.after, change.usd_per_month, change.usd_so_far) == approx(
        (0.01, 0.02, 180, 48), rel=0.06
    )


def test_a_shift_in_the_middle_of_a_day_has_its_whole_size():
    [change] = report_of(traffic(cost=during(24.4, 99, 3))).changes
    assert change.after == approx(0.03, rel=0.04)


def test_a_change_everywhere_blames_no_node_or_model():
    [change] = report_of(traffic(latency=during(20, 99, 2))).changes
    assert (change.figure, change.node, change.model, change.usd_per_month) == ("p95_latency_ms", None, None, None)
    assert (change.before, change.after) == approx((1931, 3862), rel=0.03)


def test_a_move_to_a_dearer_model_names_it_and_the_routing_change():
    moved = traffic(model=during(20, 99, "large", "small"), cost=lambda rows: np.where(rows["model"] == "large", 4, 1))
    splits = [(0, "old"), (20, "new"), (20.5, "new"), (25, "newer")]
    routing = [
        {"time": START + timedelta(when), "feature": "chat", "variant": name, "weight": 1} for when, name in splits
    ]
    [change] = report_of(moved, routing=[routing]).changes
    assert (change.model, change.node) == ("large", None)
    assert (change.routing.time, change.routing.before, change.routing.after) == (
        START + timedelta(20),
        {"old": 1},
        {"new": 1},
    )


def test_a_split_that_is_saved_again_row_by_row_is_no_cause():
    moved = traffic(cost=during(20, 99, 4, 1))
    saves = [(0, "a"), (0, "b"), (20, "a"), (20.0001, "b")]
    routing = [{"time": START + timedelta(at), "feature": "chat", "variant": name, "weight": 1} for at, name in saves]
    [change] = report_of(moved, routing=[routing]).changes
    assert change.routing is None
    assert routing_changes(pl.DataFrame(routing))["chat"] == routing_changes(pl.DataFrame(routing[:2]))["chat"]


def test_an_outage_is_one_spike_and_no_saving():
    report = report_of(traffic(errors=during(17, 17, 0.9, 0.005, model="large")))
    assert found(report) == [("error_rate", "spike", day(17), day(17))]
    assert (report.changes[0].model, report.changes[0].errors_so_far) == ("large", approx(270, rel=0.15))


def test_a_shift_that_was_undone_costs_nothing_a_month():
    back, shift = report_of(traffic(35, cost=during(16, 25, 2))).changes
    assert (shift.day, shift.last_day, shift.usd_per_month, shift.usd_so_far) == (
        day(16),
        day(25),
        None,
        approx(60, rel=0.1),
    )
    assert (back.day, back.undoes, back.worse) == (day(26), day(16), False)


def test_the_end_of_a_short_dip_is_no_regression_but_the_loss_of_a_lasting_gain_is():
    back, dip = report_of(traffic(42, per_day=1500, cost=during(15.4, 21.4, 0.82))).changes
    assert (dip.worse, back.worse, back.undoes) == (False, True, dip.day)
    lost, _ = report_of(traffic(56, per_day=200, cost=during(15, 44, 0.5))).changes
    assert (lost.day, lost.undoes, lost.usd_per_month) == (day(45), None, approx(30, rel=0.15))


def test_a_shift_that_wore_off_slowly_is_over():
    fading = traffic(
        70, per_day=200, cost=lambda rows: 2.5 ** np.interp(rows["day"], [14.999, 15, 25, 60], [0, 1, 1, 0])
    )
    shift = report_of(fading).changes[-1]
    assert (shift.day, shift.usd_per_month) == (day(15), None)
    assert day(30) < shift.last_day < day(50)


def test_a_shift_in_the_middle_of_a_day_or_rolled_out_over_days_is_one_change():
    assert found(report_of(traffic(cost=during(20.5, 99, 3)))) == [("cost_per_request", "shift", day(20), None)]
    rollout = traffic(cost=lambda rows: 1 + (rows["day"] - 18).clip(0, 3))
    assert found(report_of(rollout)) == [("cost_per_request", "shift", day(18), None)]


@pytest.mark.parametrize("days", [7, 21])
def test_a_cost_that_triples_gradually_is_one_change(days):
    [change] = report_of(
        traffic(49, per_day=300, cost=lambda rows: np.interp(rows["day"], [20, 20 + days], [1, 3]))
    ).changes
    assert (change.before, change.after) == approx((0.01, 0.03), rel=0.15)
    assert abs((change.day - day(20)).days) <= 2
    assert change.gradual_until > day(20 + days // 2)


@pytest.mark.parametrize(("factor", "days"), [(3, 7), (5, 7), (5, 14)])
def test_a_steep_rise_whose_shape_fits_loosely_is_one_change(factor, days):
    rows = traffic(70, per_day=300, cost=lambda rows: factor ** np.interp(rows["day"], [30, 30 + days], [0, 1]))
    [change] = report_of(rows).changes
    assert change.after / change.before == approx(factor, rel=0.1)


def test_partial_days_that_hold_only_the_dear_hours_are_no_change():
    def at_night(rows):
        return np.where((rows["day"] + 0.1) % 1 < 0.3, 8, 1)

    rows = traffic(21.2, cost=at_night, latency=at_night, errors=lambda rows: at_night(rows) ** 2 / 500)
    assert report_of(rows.filter(pl.col("time") > (START.timestamp() + 0.9 * 86_400) * 1e6)).changes == []


def test_an_outage_in_the_day_in_progress_is_found():
    report = report_of(traffic(21.4, errors=during(21, 21, 0.4, 0.005)))
    assert found(report) == [("error_rate", "spike", day(21), None)]


def test_costs_that_become_unknown_and_calls_that_no_user_made_are_no_change():
    rows = traffic(cost=lambda rows: np.where(rows["model"] == "large", during(20, 99, np.nan, 10)(rows), 1))
    checks = calls(np.linspace(22, 27, 3000), purpose="health_check", status="timeout", cost_usd=1.0)
    assert report_of(rows, checks).changes == []


def test_requests_with_no_status_give_no_error_rate_and_few_days_give_nothing():
    report = report_of(traffic(16).with_columns(status=None), traffic(10).with_columns(feature=pl.lit("new")))
    assert report.watched == {"chat": ["cost_per_request", "p95_latency_ms"], "new": []}


def test_figures_that_never_vary_or_are_zero_are_no_change():
    flat = calls(np.arange(0, 20, 0.02), cost_usd=0.0, latency_ms=0.0)
    assert report_of(flat, flat.with_columns(feature=pl.lit("down"), status=pl.lit("timeout"))).changes == []


def test_the_banded_algebra_agrees_with_the_full_covariance_matrix():
    rng = np.random.default_rng(0)
    days, variances = np.cumsum(rng.integers(1, 4, 12)), rng.uniform(0.001, 0.1, 12)
    model = LocalLevel.of(days, variances)
    # The grid's first point, with a level that is all but unknown.
    precision = np.linalg.inv(np.diag(variances + 0.01**2) + 0.003**2 * np.minimum.outer(days, days) + 1e5)
    steps = np.tril(np.ones((12, 12)))
    assert model.precision_times(np.eye(12))[0] == approx(precision, abs=1e-3)
    assert model.information[0, 0] == approx(np.diag(precision), abs=1e-3)
    assert model.information[1, 0] == approx(np.diag(steps.T @ precision @ steps), abs=1e-3)


@pytest.mark.slow
def test_ordinary_traffic_of_every_shape_raises_few_alarms():
    rng = np.random.default_rng(0)
    assert sum(false_alarms(rng, shape, 10).total() for shape in SHAPES.values()) <= len(SHAPES) * 10 / 20


@pytest.mark.parametrize("name", ["Cost doubles", "Cost triples for a day", "Errors 1% to 10%", "Latency +50%"])
def test_large_changes_are_found(name):
    assert power(np.random.default_rng(0), Shape(), PLANTED[name], 10) >= 0.9
