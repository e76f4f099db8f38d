"""Logs on which a true figure could lead to wrong advice."""

import numpy as np
import polars as pl
import pytest

from tests.traffic.inference.logged import PAID, covers, events, requests, result, visitors

pytestmark = pytest.mark.slow


def payments(rng, rates, lags, days, users=8000):
    is_new, calls = visitors(rng, users, days)
    lag = rng.exponential(np.where(is_new, lags[1], lags[0]))
    return {
        "requests": calls,
        "events": events(calls, rng.random(users) < np.where(is_new, rates[1], rates[0]), lag=lag, until=days),
    }


@pytest.mark.parametrize(
    ("rates", "lags", "days", "actions"),
    [
        ((0.4, 0.32), (6, 0.5), 10, {"keep_running", "roll_back"}),
        ((0.3, 0.3), (2, 1), 2, {"keep_running"}),
        ((0.3, 0.4), (2, 2), 10, {"ready_to_ship"}),
        ((0.3, 0.4), (0.001, 0.001), 1, {"ready_to_ship"}),
    ],
    ids=["sooner but fewer", "too early to tell", "more", "more, at once"],
)
def test_sooner_is_not_more(report, rng, rates, lags, days, actions):
    test = report(PAID, **payments(rng, rates, lags, days)).latest
    paid = result(test, "paid")
    assert paid.verdict == "improvement"
    assert test.recommendations["new"].action in actions
    assert (paid.matured is None) == (actions == {"ready_to_ship"})
    assert (test.metrics["paid"].by_age is None) == (days == 1)


def test_later_is_not_less(report, rng):
    test = report(PAID, **payments(rng, (0.3, 0.3), (0.5, 3), 6)).latest
    assert (result(test, "paid").verdict, test.recommendations["new"].action) == ("decline", "keep_running")


def test_a_window_counts_only_users_who_have_had_all_of_it(report, rng):
    tables = payments(rng, (0.4, 0.32), (0.5, 0.05), 6)
    slow = {"value": "p95(call.latency_ms)", "within": "3d"}
    test = report({"paid": {"conversion": "paid", "within": "3d"}, "slow": slow}, **tables).latest
    assert test.metrics["slow"].waiting == test.metrics["paid"].waiting
    assert covers(result(test, "paid"), -0.2)
    assert sum(test.metrics["paid"].waiting.values()) == pytest.approx(4000, abs=200)
    assert test.metrics["paid"].definition.endswith("within 3 days of exposure.")


def test_a_tail_that_triples_is_a_trade_off_though_the_mean_falls(report, rng):
    is_new, calls = visitors(rng, 6000)
    stalls = is_new & (rng.random(6000) < 0.1)
    calls = calls.with_columns(latency_ms=rng.lognormal(np.where(stalls, 9.2, np.where(is_new, 6.5, 7.6)), 0.2))
    metrics = PAID | {"wait": {"value": "avg(call.latency_ms)"}, "slowest": {"value": "median(call.latency_ms)"}}
    test = report(metrics, requests=calls, events=events(calls, rng.random(6000) < 0.3 + 0.1 * is_new)).latest
    assert [result(test, key).verdict for key in ("wait", "slowest", "latency_p95")] == ["improvement"] * 2 + [
        "decline"
    ]
    assert test.recommendations["new"].action == "trade_off"
    assert "“p95 latency” is" in test.recommendations["new"].because


@pytest.mark.parametrize(("conversion", "verdict"), [("thumbs", "unavailable"), ("thumbs where value > 0", "decline")])
def test_a_thumbs_down_is_no_success(report, rng, conversion, verdict):
    is_new, calls = visitors(rng, 2000)
    thumbs = events(calls, True, "thumbs").with_columns(value=(rng.random(2000) < np.where(is_new, 0.4, 0.8)) * 1)
    found = result(report({"liked": {"conversion": conversion}}, requests=calls, events=thumbs).latest, "liked")
    assert found.verdict == verdict
    assert verdict == "decline" or "`conversion: thumbs where value > 0`" in found.reason


def test_what_is_not_logged_is_neither_zero_nor_safe(report, rng):
    is_new, calls = visitors(rng, 2000)
    paid = events(calls, rng.random(2000) < 0.3 + 0.2 * is_new)
    test = report(PAID, exposures=calls.drop("status"), events=paid).latest
    assert [(each.measured, each.variants["new"].value) for each in test.built_in.values()] == [(False, None)] * 4
    assert result(test, "error_rate").guardrail == "not_measured"
    assert test.recommendations["new"].action == "ready_to_ship"
    assert "Errors, cost and latency are not measured" in " ".join(test.recommendations["new"].reasons)


def test_accounts_are_counted_unasked_and_the_figure_stays_per_user(report, rng):
    account = np.repeat(np.arange(400), 20)
    calls = requests(rng.random(8000), (rng.random(400) < 0.5)[account], account_id=account)
    test = report(PAID, requests=calls, events=events(calls, (rng.random(400) < 0.3)[account])).latest
    paid = result(test, "paid")
    assert (sum(test.users.values()), sum(test.people.values()), paid.verdict) == (400, 8000, "undecided")
    assert paid.value == pytest.approx(0.3, abs=0.1)
    assert paid.difference_high - paid.difference_low > 0.25
    assert "count accounts" in test.checks["accounts"].finding


def judged(rng, good, labelled, scored=(1, 1)):
    """The judge passes 5% of the baseline's bad answers, and 40% of the variant's."""
    is_new, calls = visitors(rng, 20_000)
    is_good = rng.random(20_000) < np.where(is_new, good[1], good[0])
    passes = is_good | (rng.random(20_000) < np.where(is_new, 0.4, 0.05))
    score = calls.select("time", request_id="user_id")
    rows = [
        score.with_columns(name=pl.lit(name), value=value * 1).filter(rng.random(20_000) < share)
        for name, value, share in (("judge", passes, np.where(is_new, *scored[::-1])), ("label", is_good, labelled))
    ]
    return {"requests": calls.with_columns(request_id="user_id"), "events": pl.concat(rows)}


QUALITY = {"quality": {"value": "avg(judge)", "calibrate_with": "label"}}


def test_labels_correct_a_judge_that_flatters_one_variant(report, rng):
    test = report(QUALITY, **judged(rng, (0.7, 0.56), 0.1)).latest
    judge = test.metrics["quality"].judge
    assert covers(result(test, "quality"), -0.2)
    assert test.recommendations["new"].action == "roll_back"
    assert (judge["new"].bias, judge["old"].bias, judge["new"].agreement) == pytest.approx(
        (0.176, 0.015, 0.824), abs=0.03
    )


def test_an_undecided_calibrated_metric_says_how_many_labels_would_settle_it(report, rng):
    found = result(report(QUALITY, **judged(rng, (0.7, 0.66), 0.01)).latest, "quality")
    assert found.verdict == "undecided"
    assert f"About {found.labels_needed:,} more labels" in found.outlook


def test_a_judge_that_fails_more_on_one_variant_is_a_warning(report, rng):
    test = report({"quality": {"value": "avg(judge)"}}, **judged(rng, (0.7, 0.7), 0, scored=(0.2, 0.1))).latest
    assert test.metrics["quality"].scored_share == pytest.approx({"old": 0.2, "new": 0.1}, abs=0.02)
    assert test.checks["scored_share"].status == "warn"
    assert any("no fair sample" in reason for reason in test.recommendations["new"].reasons)


@pytest.mark.parametrize(("cap", "verdict"), [("upper", "undecided"), ("both", "improvement")])
def test_one_huge_refund_is_named_or_capped(report, rng, cap, verdict):
    is_new, calls = visitors(rng, 6000)
    value = rng.normal(2 + is_new, 4)
    value[np.argmax(is_new)] = -50_000
    rows = events(calls, True).with_columns(value=value)
    found = result(report({"net": {"value": "sum(paid)", "cap": cap}}, requests=calls, events=rows).latest, "net")
    assert found.verdict == verdict
    assert any("decides this figure" in caution for caution in found.cautions) == (cap == "upper")


@pytest.mark.parametrize(("on_mobile", "action"), [(-0.1, "trade_off"), (0.1, "ready_to_ship")])
def test_a_decline_in_a_segment_stands_in_the_answer(report, rng, on_mobile, action):
    is_new, calls = visitors(rng, 12_000)
    is_mobile = rng.random(12_000) < 0.25
    calls = calls.with_columns(pl.Series("segment.device", np.where(is_mobile, "mobile", "web")))
    paid = events(calls, rng.random(12_000) < 0.3 + is_new * np.where(is_mobile, on_mobile, 0.1))
    test = report(PAID, requests=calls, events=paid).latest
    advice, (difference,) = test.recommendations["new"], test.segment_differences
    assert advice.action == action
    assert ("worse where device is mobile" in advice.because) == difference.differs == (on_mobile < 0)


@pytest.mark.parametrize(("days", "stopped", "final"), [(3, None, False), (5, None, True), (5, 2, False)])
def test_only_a_test_that_runs_to_its_planned_end_gets_the_last_look(report, rng, days, stopped, final):
    _, calls = visitors(rng, 2000, days)
    tables = {"requests": calls, "events": events(calls, rng.random(2000) < 0.3)}
    steps = ((0, 0.5), (stopped, 1)) if stopped else ((0, 0.5),)
    test = report(PAID, steps, {"planned_days": 4}, **tables).latest
    paid = result(test, "paid")
    error = np.sqrt(sum(0.21 / users for users in test.users.values()))
    assert (test.final, test.recommendations["new"].action) == (final, "inconclusive" if final else "keep_running")
    assert ((paid.difference_high - paid.difference) / error < 2.2) == final
    assert ("final verdict is due in about 1 more day" in paid.outlook) == (days == 3)
