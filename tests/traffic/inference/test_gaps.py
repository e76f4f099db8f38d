"""Logs with gaps, or with a design, that would pass for a result. All data is synthetic."""

import numpy as np
import polars as pl
import pytest

from reports.pages.feature_answer import answer_of
from tests.traffic import written
from tests.traffic.inference.logged import PAID, PER_CALL, STEPS, at, covers, events, ramp, requests, result, visitors

pytestmark = pytest.mark.slow

USERS = 3000
SLOW = {"slow": {"value": "count(call where latency_ms > 5000) / count(call)"}}


def blank(rows, column, where):
    return rows.with_columns(rows[column].set(pl.Series(where), None))


def win(rng, days=8):
    is_new, calls = visitors(rng, USERS, days)
    return is_new, calls, events(calls, rng.random(USERS) < 0.3 + 0.2 * is_new)


def advice(test):
    return test.recommendations["new"]


def test_requests_without_a_latency_do_not_pass_for_fast_ones(report, rng):
    is_new, calls = visitors(rng, USERS)
    calls = blank(calls.with_columns(latency_ms=rng.lognormal(8, 0.6, USERS)), "latency_ms", is_new)
    meant = {"meant": {"value": "count(call where latency_ms is not null and latency_ms > 5000)"}}
    test = report(SLOW | meant, requests=calls).latest
    assert (result(test, "slow").verdict, result(test, "meant").verdict) == ("unavailable", "improvement")
    assert "100% of new's requests and 0% of old's have no latency" in result(test, "slow").reason


def test_harm_that_shows_in_spite_of_a_gap_stands(report, rng):
    is_new, calls = visitors(rng, USERS)
    calls = calls.with_columns(latency_ms=rng.lognormal(8 + is_new, 0.6))
    found = result(report(SLOW, requests=blank(calls, "latency_ms", is_new & (rng.random(USERS) < 0.2))).latest, "slow")
    assert found.verdict == "decline"
    assert any("no latency on record" in caution for caution in found.cautions)


def test_a_column_that_is_empty_where_it_does_not_apply_is_no_gap(report, rng):
    is_new, calls = visitors(rng, USERS)
    calls = blank(calls.with_columns(refusal=pl.lit("policy")), "refusal", rng.random(USERS) > 0.1 + 0.2 * is_new)
    metrics = {"refused": {"conversion": "call where refusal = 'policy'", "better": "lower"}}
    found = result(report(metrics, requests=calls).latest, "refused")
    assert (found.verdict, found.cautions) == ("decline", [])


def test_purchases_without_a_value_do_not_pass_for_free_ones(report, rng):
    is_new, calls = visitors(rng, USERS)
    paid = events(calls, True).with_columns(value=rng.lognormal(3, 0.5, USERS))
    paid = blank(paid, "value", ~is_new & (rng.random(USERS) < 0.5))
    test = report({"revenue": {"value": "sum(paid)"}}, requests=calls, events=paid).latest
    assert (result(test, "revenue").verdict, advice(test).action) == ("unavailable", "keep_running")


def test_a_judge_that_is_down_for_one_variant_does_not_make_its_bad_answers_fewer(report, rng):
    is_new, calls = visitors(rng, USERS)
    calls = calls.with_columns(request_id="user_id")
    scores = calls.select("time", "request_id", name=pl.lit("judge"), value=rng.integers(1, 6, USERS))
    metrics = {
        "bad": {"value": "count(judge where value < 3) / count(call)", "better": "lower"},
        "good": {"conversion": "judge where value > 3"},
        "mean": {"value": "avg(judge)"},
    }
    test = report(metrics, requests=calls, events=scores.filter(~is_new | (rng.random(USERS) < 0.2))).latest
    assert [result(test, key).verdict for key in metrics] == ["unavailable", "unavailable", "undecided"]


def test_failures_that_name_no_user_are_not_shown_safe(report, rng):
    is_new, calls, paid = win(rng)
    failed = calls.filter(is_new)[:150].with_columns(status=pl.lit("timeout"), user_id=pl.lit(None, pl.Int64))
    test = report(PAID, requests=pl.concat([calls, failed]), events=paid).latest
    assert (result(test, "error_rate").guardrail, advice(test).action) == ("unknown", "keep_running")
    assert "failed and name no user" in advice(test).reasons[0]


def test_many_exposures_do_not_make_a_few_requests_safe(report, rng):
    _, calls, paid = win(rng)
    test = report(PAID, exposures=calls.drop("status"), requests=calls[:20].drop("variant"), events=paid).latest
    assert (result(test, "error_rate").verdict, advice(test).action) == ("collecting", "keep_running")


def test_advice_to_ship_names_what_has_no_verdict(report, rng):
    is_new, calls, paid = win(rng)
    calls = blank(calls.with_columns(latency_ms=rng.lognormal(8, 0.6, USERS)), "latency_ms", is_new)
    found = advice(report(PAID, requests=calls, events=paid).latest)
    assert found.action == "ready_to_ship"
    assert any(reason.startswith("p95 latency has no verdict") for reason in found.reasons)


@pytest.mark.parametrize("steps", [((0, 0.5),), ((0, 0.5), (1, 0.501))], ids=["one step", "ramp"])
def test_one_huge_account_confirms_nothing(report, rng, steps):
    account = np.r_[np.zeros(9000, int), rng.integers(1, 400, 2000)]
    rate = np.r_[0.6, rng.beta(6, 14, 399)]
    is_new = (np.arange(400) % 2 == 0)[account]
    latency = rng.lognormal(7 + (account == 0), 0.3)
    calls = requests(2 * rng.random(len(account)), is_new, account_id=account, latency_ms=latency)
    paid = events(calls, rng.random(len(account)) < rate[account])
    test = report(PAID, steps, {"unit": "account"}, requests=calls, events=paid).latest
    assert result(test, "paid").verdict == "undecided"
    assert not result(test, "latency_p95").is_confirmed


def test_a_ramp_whose_exposures_are_logged_only_on_a_change_is_paused(report, rng):
    tables = ramp(rng, "threshold")
    calls = tables["requests"].sort("time")
    exposures = calls.unique(["user_id", "variant"], keep="first").select("time", "feature", "variant", "user_id")
    test = report(PAID, STEPS, exposures=exposures, requests=calls.drop("variant"), events=tables["events"]).latest
    assert result(test, "paid").verdict == "paused"
    assert "on every visit" in test.checks["returning_users"].advice


@pytest.mark.parametrize(("within", "is_diluted"), [("6d", True), ("1h", False)])
def test_users_who_move_within_a_window_do_not_rule_out_a_loss(report, rng, within, is_diluted):
    draw = rng.random(20_000)
    first, second = requests(3 * rng.random(len(draw)), draw < 0.5), requests(np.full(len(draw), 4.5), draw < 0.95)
    pays = rng.random(len(draw)) < 0.6 * (1 - 0.12 * (draw < (0.95 if is_diluted else 0.5)))
    late = requests(np.arange(6.0, 12), np.zeros(6, bool))
    paid = pl.concat([events(second if is_diluted else first, pays), events(late, True)])
    metrics = {"paid": {"conversion": "paid", "within": within, "guardrail": "5%"}}
    test = report(metrics, ((0, 0.5), (4, 0.95)), requests=pl.concat([first, second]), events=paid).latest
    assert covers(result(test, "paid"), -0.12)
    assert result(test, "paid").guardrail == ("unknown" if is_diluted else "harmful")
    assert any("changed variant" in each for each in result(test, "paid").cautions) == is_diluted


@pytest.mark.parametrize(("visits", "cost", "action"), [(2, 0.015, "trade_off"), (5, 0.005, "ready_to_ship")])
def test_a_saving_from_lost_usage_is_a_trade_off(report, rng, visits, cost, action):
    is_new = rng.random(1000) < 0.5
    user = np.repeat(np.arange(1000), np.where(is_new, visits, 5))
    calls = requests(2 * rng.random(len(user)), is_new[user], user, cost_usd=np.where(is_new[user], cost, 0.01))
    ratings = events(calls, True, "rating").with_columns(value=rng.integers(3, 6, len(user)))
    assert advice(report({"rating": {"value": "avg(rating)"}}, requests=calls, events=ratings).latest).action == action


def test_a_guardrail_that_breaks_after_the_planned_end_still_rolls_back(report, rng):
    is_new, calls, paid = win(rng)
    calls = calls.with_columns(status=np.where(is_new & (calls["time"].to_numpy() > at(5)), "timeout", "ok"))
    test = report(PAID, settings={"planned_days": 5}, requests=calls, events=paid).latest
    assert (test.final, result(test, "paid").verdict, advice(test).action) == (True, "improvement", "roll_back")


def test_planned_from_leaves_earlier_tests_as_they_were(report, rng):
    _, calls, paid = win(rng)
    settings = {"planned_days": 2, "planned_from": "2026-03-05"}
    tests = report(PAID, ((0, 0.5), (3, 0), (4, 0.5)), settings, requests=calls, events=paid).tests
    assert [(each.final, each.planned_end is None) for each in tests] == [(False, True), (True, False)]


def test_requests_that_match_no_exposure_hold_a_win_back(report, rng):
    _, calls, paid = win(rng)
    others = calls.drop("variant").with_columns(pl.col("user_id") + USERS)
    test = report(PAID, exposures=calls.drop("status"), requests=others, events=paid).latest
    assert advice(test).action == "keep_running"
    assert "same `user_id`" in advice(test).reasons[0]


def test_a_split_that_spells_the_variants_otherwise_says_so(report, rng):
    is_new, calls, paid = win(rng)
    test = report(PAID, exposures=calls.drop("status").with_columns(variant=is_new), events=paid).latest
    assert "Spell each variant" in advice(test).reasons[0]


def test_complaints_that_never_arrive_from_one_variant_do_not_ship_it(report, rng):
    is_new, calls = visitors(rng, USERS)
    complaints = events(calls, ~is_new & (rng.random(USERS) < 0.3), "complaint")
    test = report(
        {"complained": {"conversion": "complaint", "better": "lower"}}, requests=calls, events=complaints
    ).latest
    assert (advice(test).action, "lost tracking" in advice(test).because) == ("keep_running", True)


def test_thirty_thumbs_up_do_not_rule_out_a_loss(report, rng):
    is_new, calls = visitors(rng, 600)
    calls = calls.with_columns(cost_usd=np.where(is_new, 0.01, 0.02))
    thumbs = events(calls, np.arange(600) < 70, "thumb").with_columns(value=1)
    test = report({"liked": {"value": "avg(thumb)"}}, requests=calls, events=thumbs).latest
    assert (result(test, "liked").verdict, advice(test).action) == ("undecided", "keep_running")


def judged(rng):
    is_new, calls = visitors(rng, 2 * USERS)
    calls, is_good = calls.with_columns(request_id="user_id"), rng.random(2 * USERS) < 0.5
    return calls, calls.select("time", "request_id", name=pl.lit("judge"), value=is_good * 1), is_new & ~is_good


def test_scores_that_are_sent_twice_do_not_move_a_calibrated_metric(report, rng):
    calls, scores, is_new_and_bad = judged(rng)
    labels = scores[:600].with_columns(name=pl.lit("label"))
    again = scores.filter(is_new_and_bad).with_columns(pl.col("time") + 60)
    metrics = {"quality": {"value": "avg(judge)", "calibrate_with": "label"}}
    assert covers(
        result(report(metrics, requests=calls, events=pl.concat([scores, labels, again])).latest, "quality"), 0
    )


def test_a_win_that_skipped_scores_could_explain_is_a_trade_off(report, rng):
    calls, scores, is_new_and_bad = judged(rng)
    scores = scores.filter(~is_new_and_bad | (rng.random(len(scores)) < 0.6))
    test = report({"quality": {"value": "avg(judge)"}}, requests=calls, events=scores).latest
    assert (result(test, "quality").verdict, advice(test).action) == ("improvement", "trade_off")


def test_the_answer_names_the_best_of_several_winners_against_the_stated_baseline(tmp_path):
    rates = {"old": 2, "b": 5, "c": 8}
    calls = [written.request(n / 30, f"{name}{n}", name) for name in rates for n in range(300)]
    paid = [written.event(n / 30, f"{name}{n}", "paid") for name in rates for n in range(300) if n % 10 < rates[name]]
    found = written.report_of(tmp_path, calls, paid, written.split(0, old=1, b=1, c=1), metrics=PAID, baseline="old")
    headline = answer_of(found, found.latest).headline
    assert headline == "b and c are ready to ship. On “Paid”, c is the best of those that are ready."


def test_statuses_that_begin_late_are_not_diluted_into_safety(report, rng):
    is_new, calls, paid = win(rng, days=20)
    is_logged = calls["time"].to_numpy() > at(19)
    calls = calls.with_columns(status=np.where(is_new & (rng.random(USERS) < 0.05), "timeout", "ok"))
    calls = pl.concat([blank(calls, "status", ~is_logged)] * 20).with_columns(request_id=pl.int_range(pl.len()))
    test = report(PAID, requests=calls, events=paid).latest
    assert result(test, "error_rate").difference_high < 0.01
    assert (advice(test).action, "only during the test" in advice(test).reasons[0]) == ("keep_running", True)


def test_a_daily_export_of_events_does_not_cut_windows_short(report, rng):
    is_new, calls = visitors(rng, 2 * USERS, days=3)
    paid = events(calls, rng.random(2 * USERS) < 0.4, lag=np.where(is_new, 0.01, 0.9), until=2.1)
    assert covers(
        result(report({"paid": {"conversion": "paid", "within": "1d"}}, requests=calls, events=paid).latest, "paid"), 0
    )


def test_the_advice_says_when_one_event_has_stopped(report, rng):
    _, calls, paid = win(rng)
    logged = pl.concat([paid.filter(pl.col("time") < at(3.5)), events(calls, True, "click")])
    test = report({"paid": {"conversion": "paid", "within": "4d"}}, requests=calls, events=logged).latest
    assert any("no “paid” event for 4 days" in reason for reason in advice(test).reasons)


def test_each_test_keeps_the_length_that_was_planned_for_it(report, rng):
    _, calls, paid = win(rng)
    settings = {"planned_days": {"2026-03-05": 1, "2026-03-01": 2}}
    tests = report(PAID, ((0, 0.5), (3, 0), (4, 0.5)), settings, requests=calls, events=paid).tests
    assert [(each.final, (each.planned_end - each.start).days) for each in tests] == [(True, 2), (True, 1)]


@pytest.mark.parametrize(("on_both", "verdict"), [(False, "unavailable"), (True, "undecided")])
def test_judging_one_variants_bad_answers_again_is_no_decline(report, rng, on_both, verdict):
    is_new, calls = visitors(rng, 6000)
    calls, is_good = calls.with_columns(request_id="user_id"), rng.random(6000) < 0.7
    scores = calls.select("time", "request_id", name=pl.lit("judge"), value=is_good * 1.0)
    again = scores.filter(~is_good & (is_new | on_both)).with_columns(pl.col("time") + 5)
    test = report({"quality": {"value": "avg(judge)"}}, requests=calls, events=pl.concat([scores, again])).latest
    found = result(test, "quality")
    assert found.verdict == verdict and "each of them counts" in " ".join([found.reason or "", *found.cautions])


@pytest.mark.parametrize("logs_once", [True, False])
def test_a_flag_that_logs_each_user_once_passes_no_check_of_a_ramp_and_widens_its_ranges(report, rng, logs_once):
    tables = ramp(rng, "threshold", lift=0.4)
    calls = tables.pop("requests")
    exposures = calls.drop("status", "cost_usd").sort("time")
    exposures = exposures.unique("user_id", keep="first") if logs_once else exposures
    test = report(PER_CALL, exposures=exposures, requests=calls.drop("variant"), **tables).latest
    statuses = [test.checks[key].status for key in ("returning_users", "mixed_users")]
    assert statuses == (["warn", "skipped"] if logs_once else ["pass", "pass"])
    assert covers(result(test, "paid"), 0.4) and covers(result(test, "cost_per_user"), -0.5)
