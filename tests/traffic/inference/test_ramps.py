import numpy as np
import polars as pl
import pytest

from tests.traffic.inference.logged import PAID, PER_CALL, at, covers, events, ramp, requests, result

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("assignment", ["threshold", "kept", "drawn again"])
def test_a_ramp_has_one_answer_from_all_of_its_steps(report, rng, assignment):
    found = report(PER_CALL, **ramp(rng, assignment, lift=0.2))
    (test,) = found.tests
    paid = result(test, "paid")
    assert (test.steps, test.start, paid.verdict) == ([0, 1, 2], found.periods[0].start, "improvement")
    assert covers(paid, 0.2)
    assert paid.value / test.metrics["paid"].variants["old"].value - 1 == pytest.approx(paid.change)
    assert {test.checks[key].status for key in ("assignment_ratio", "returning_users", "steps_agree")} == {"pass"}
    assert ("keep the variant" in test.checks["returning_users"].finding) == (assignment == "kept")
    assert all(period.recommendations == test.recommendations for period in found.periods)
    advice = test.recommendations["new"]
    assert advice.monthly_cost_usd / advice.baseline_monthly_cost_usd == pytest.approx(0.5, abs=0.03)


def test_a_variant_that_drives_users_away_does_not_ship(report, rng):
    test = report(PER_CALL, **ramp(rng, "threshold", lift=0.3, quits=0.15)).latest
    advice = test.recommendations["new"]
    assert (result(test, "came_back").verdict, advice.action) == ("decline", "trade_off")
    assert "“Return rate” is" in advice.because


def test_returning_users_who_fit_no_way_of_assigning_pause_the_test(report, rng):
    tables = ramp(rng, "drawn again")
    calls = tables["requests"]
    is_back = (pl.col("time") >= at(5)) & (pl.col("time").min().over("user_id") < at(5))
    tables["requests"] = calls.with_columns(variant=pl.when(is_back).then(pl.lit("new")).otherwise("variant"))
    test = report(PER_CALL, **tables).latest
    assert (test.checks["returning_users"].status, result(test, "paid").verdict) == ("fail", "paused")


def newcomers(rng, shares, lifts):
    step = rng.integers(0, 2, 8000)
    is_new = rng.random(8000) < np.array(shares)[step]
    calls = requests(step + rng.random(8000), is_new)
    paid = events(calls, rng.random(8000) < 0.3 * (1 + is_new * np.array(lifts)[step]))
    return {"steps": ((0, 0.3), (1, 0.5)), "requests": calls, "events": paid}


def test_the_step_whose_newcomers_miss_its_weights_is_named(report, rng):
    check = report(PAID, **newcomers(rng, (0.36, 0.44), (0, 0))).latest.checks["assignment_ratio"]
    assert check.status == "fail"
    assert "new users in step" in check.finding


def test_steps_that_disagree_are_told_with_the_advice(report, rng):
    test = report(PAID, **newcomers(rng, (0.3, 0.5), (0.8, 0))).latest
    assert test.checks["steps_agree"].status == "warn"
    assert test.checks["steps_agree"].finding in test.recommendations["new"].reasons


def test_a_step_with_no_traffic_yet_leaves_the_answer_as_it_was(report, rng):
    tables = newcomers(rng, (0.3, 0.5), (0.3, 0.3))
    before = result(report(PAID, **tables).latest, "paid")
    after = result(report(PAID, **tables | {"steps": (*tables["steps"], (3, 0.9))}).latest, "paid")
    assert (after.change, after.change_low) == pytest.approx((before.change, before.change_low))
