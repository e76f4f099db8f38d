import re
from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest

from pipeline.traffic.inference.results import analyse
from tests.traffic.inference.made import START, analysed, around, copied, measured, share, statistics, valued

N = 40_000


def recommended(rate, *, cost=1.0, errors=0.0, others=None, **options):
    built_in = {
        "error_rate": measured(np.zeros(N), share(errors, N), looks=1),
        "cost_per_user": measured(around(0.01, N), around(0.01 * cost, N), looks=1),
    }
    options.setdefault("calls", {"b": {"cost_usd": 0.01 * cost * N}})
    return analysed(copied(0.3, rate, users=N) | (others or {}), built_in=built_in, **options).recommendations["b"]


@pytest.mark.parametrize(
    ("rate", "options", "action"),
    [
        (0.4, {"errors": 0.05}, "roll_back"),
        (0.2, {"cost": 0.5}, "roll_back"),
        (0.2, {"errors": 0.01}, "roll_back"),
        (0.4, {"errors": 0.01}, "keep_running"),
        (0.4, {"cost": 2}, "trade_off"),
        (0.4, {}, "ready_to_ship"),
        (0.3, {"cost": 0.5}, "ready_to_ship"),
        (0.292, {"cost": 0.5}, "keep_running"),
        (0.3, {}, "keep_running"),
    ],
)
def test_the_first_matching_action(rate, options, action):
    assert recommended(rate, **options).action == action


def test_reasons_go_from_errors_to_outcomes_to_cost():
    errors, outcome, cost, monthly = recommended(0.4, cost=2).reasons
    assert errors == "Error rate and Failure rate are shown safe."
    assert outcome.startswith("Copied, the primary metric, is better: +33.3% (likely ")
    assert cost.startswith("Cost per user is confirmed higher: $0.02 against $0.01")
    assert monthly == "With all traffic, b would cost about $2,400 more a month: $4,800, against $2,400 for a."


def test_remarks_leave_out_the_reasons_that_only_state_figures():
    assert recommended(0.4, cost=2).remarks == ["Error rate and Failure rate are shown safe."]


def test_a_guardrail_of_the_features_own_can_roll_back():
    refunds = valued("count(refund)", around(1, N), around(1.5, N), better="lower", guardrail="5%")
    recommendation = recommended(0.4, others=refunds)
    assert recommendation.action == "roll_back"
    assert "worse by more than 5%" in recommendation.reasons[0]


@pytest.mark.parametrize(
    ("spend", "action", "words"),
    [
        (1.0, "trade_off", "confirmed worse, by more than the 5%"),
        (1.9, "keep_running", "confirmed worse, and may be past the 5%"),
        (1.96, "ready_to_ship", "worse, within the 5% that is allowed"),
    ],
)
def test_another_metrics_decline_ships_only_when_it_is_shown_small(spend, action, words):
    recommendation = recommended(0.4, others=valued("sum(buy)", around(2, N), around(spend, N)))
    assert recommendation.action == action
    assert any(words in reason for reason in recommendation.reasons)


def test_no_worse_and_cheaper_says_what_is_ruled_out_and_what_is_saved():
    recommendation = recommended(0.3, cost=0.5, calls={"b": {"cost_usd": 0.005 * N}})
    assert re.fullmatch(
        r"it costs 50.0% less per user than a, and “Copied” is at most 3.\d% worse \(you allow 5%\)",
        recommendation.because,
    )
    assert recommendation.monthly_saving_usd == pytest.approx(0.005 * 2 * N * 3)
    assert "would save about $1,200 a month" in recommendation.reasons[-1]


def test_unknown_costs_are_never_a_saving():
    recommendation = recommended(0.3, cost=0.5, calls={"b": {"lacking": {"cost_usd": N // 2}}})
    assert (recommendation.action, recommendation.monthly_cost_usd) == ("keep_running", None)
    assert "could not be compared" in recommendation.reasons[-1]


def test_a_feature_with_no_metrics_is_told_to_add_one():
    recommendation = analysed(users=[N, N]).recommendations["b"]
    assert recommendation.action == "keep_running"
    assert any("No primary metric" in reason for reason in recommendation.reasons)


def monthly_cost(stats):
    return analyse(stats).recommendations["b"].monthly_cost_usd


def test_monthly_cost_scales_a_small_variant_to_all_traffic():
    assert monthly_cost(statistics(users=[9000, 1000], shares={"a": 0.9, "b": 0.1})) == pytest.approx(0.01 * 1000 * 30)


def test_days_before_the_logs_begin_do_not_dilute_the_monthly_cost():
    made = statistics(users=[1000, 1000])
    late = replace(made, users=made.users * (np.arange(10) >= 5))
    assert monthly_cost(late) == pytest.approx(2 * monthly_cost(made))


def test_a_few_hours_are_not_stretched_to_a_month():
    assert monthly_cost(statistics(users=[1000, 1000], last_request=START + timedelta(hours=5))) is None


def test_advice_to_ship_says_when_it_rests_on_under_a_week():
    assert "under a week" in recommended(0.4, last_request=START + timedelta(days=2)).reasons[-1]


@pytest.mark.parametrize(("users", "is_doubted"), [(150, True), (300, False)])
def test_a_small_experiment_with_no_errors_can_ship_and_says_how_little_that_proves(users, is_doubted):
    recommendation = analysed(copied(0.3, 0.8, users=users)).recommendations["b"]
    assert recommendation.action == "ready_to_ship"
    assert any("rest on only" in reason for reason in recommendation.reasons) == is_doubted


def test_a_variant_whose_requests_lose_their_status_is_not_safe():
    recommendation = recommended(0.4, calls={"b": {"lacking": {"status": N // 10}}})
    assert recommendation.action == "keep_running"
    assert "10% of b's requests have no status" in recommendation.reasons[0]
