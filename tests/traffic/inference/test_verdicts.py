import numpy as np
import pytest

from reports.models.results import Comparison
from tests.traffic.inference.made import analysed, around, copied, measured, result_of, share, valued

N = 5000
SPEND = "sum(call.cost_usd)"


@pytest.mark.parametrize(
    ("rate", "better", "verdict"),
    [
        (0.4, "higher", "improvement"),
        (0.4, "lower", "decline"),
        (0.2, "higher", "decline"),
        (0.31, "higher", "undecided"),
    ],
)
def test_the_verdict_reads_the_range_with_better(rate, better, verdict):
    assert result_of(copied(0.3, rate, better=better)).verdict == verdict


@pytest.mark.parametrize(("users", "verdict"), [(99, "collecting"), (100, "undecided")])
def test_a_verdict_needs_100_users_a_side(users, verdict):
    assert result_of(copied(0.5, 0.5, users=users)).verdict == verdict


def test_a_verdict_needs_25_senders_a_side_and_says_who_lacks_them():
    result = result_of(copied(0.025, 0.024, users=1000))
    assert (result.verdict, result.difference) == ("collecting", None)
    assert "b has 24 users" in result.reason
    assert result_of(copied(0.025, 0.025, users=1000)).verdict == "undecided"


@pytest.mark.parametrize(("rate", "verdict"), [(0.099, "collecting"), (0.1, "decline")])
def test_a_side_that_has_collapsed_is_judged(rate, verdict):
    assert result_of(copied(rate, 0, users=1000)).verdict == verdict


def test_an_average_of_a_handful_of_buyers_gets_no_verdict_from_the_other_sides_many():
    many, few = share(0.2, N), share(0.0004, N)
    prices = np.random.default_rng(0).exponential(20, N)
    assert result_of(valued("avg(buy)", (many * prices, many), (few * 30, few))).verdict == "collecting"
    assert result_of(valued("avg(buy)", (many * prices, many), (few * 900, few))).verdict == "improvement"


def test_a_denominator_of_zero_is_unavailable():
    result = result_of(valued("avg(buy)", (around(5, N), np.ones(N)), (np.zeros(N), np.zeros(N))))
    assert (result.verdict, result.value) == ("unavailable", None)
    assert "b has nothing to divide by" in result.reason


@pytest.mark.parametrize(("lacking", "verdict"), [(50, "improvement"), (51, "unavailable")])
@pytest.mark.parametrize("side", "ab")
def test_unknown_costs_do_not_pass_for_cheap(side, lacking, verdict):
    spend = valued(SPEND, around(2, N), around(1, N), better="lower")
    assert result_of(spend, calls={side: {"lacking": {"cost_usd": lacking}}}).verdict == verdict


def test_a_total_with_no_known_part_is_unknown_not_zero():
    results = analysed(valued(SPEND, around(2, N), np.zeros(N)), calls={"b": {"lacking": {"cost_usd": N}}})
    assert results.metrics["it"].variants["b"].value is None
    assert results.built_in["cost_per_user"].variants["b"].uncapped_value is None
    assert results.recommendations["b"].monthly_cost_usd is None


def test_a_baseline_near_zero_has_a_difference_and_says_why_it_has_no_change():
    noise = around(1, N, spread=100)
    result = result_of(valued("sum(mood)", noise, noise + 20))
    assert (result.verdict, result.change, result.change_low) == ("improvement", None, None)
    assert result.difference == pytest.approx(20)
    assert "cannot be told from zero" in result.reason


def test_a_variant_whose_calls_are_refused_is_not_cheap_or_fast():
    failures = {"failure_rate": measured(np.zeros(N), share(0.5, N), looks=1)}
    metrics = valued(SPEND, around(2, N), around(1, N), better="lower") | copied(0.3, 0.3)
    results = analysed(metrics, built_in=failures)
    assert results.metrics["it"].variants["b"].verdict == "unavailable"
    assert results.built_in["cost_per_user"].variants["b"].verdict == "unavailable"
    assert results.metrics["copied"].variants["b"].verdict == "undecided"


@pytest.mark.parametrize(
    ("better", "mean", "state"),
    [
        ("higher", 1.0, "safe"),
        ("higher", 0.95, "unknown"),
        ("higher", 0.9, "harmful"),
        ("lower", 0.9, "safe"),
        ("lower", 1.05, "unknown"),
        ("lower", 1.1, "harmful"),
    ],
)
def test_a_guardrail_is_read_against_its_margin(better, mean, state):
    metric = valued("sum(x)", around(1, N), around(mean, N), better=better, guardrail="5%")
    assert result_of(metric).guardrail == state


def test_a_guardrail_on_something_that_never_happened_before_can_be_harmful():
    assert result_of(copied(0, 0.1, better="lower", guardrail="5%")).guardrail == "harmful"


@pytest.mark.parametrize(
    ("users", "rate", "state"), [(N, 0, "safe"), (N, 0.01, "unknown"), (N, 0.03, "harmful"), (150, 0, "safe")]
)
def test_errors_are_guarded_within_a_point(users, rate, state):
    errors = {"error_rate": measured(np.zeros(users), share(rate, users), looks=1)}
    assert analysed(users=[users, users], built_in=errors).built_in["error_rate"].variants["b"].guardrail == state


def test_history_narrows_the_range_and_leaves_the_value_raw():
    rng = np.random.default_rng(1)
    before = rng.normal(10, 2, (2, N))
    after = before + rng.normal(0, 1, (2, N))
    metric = valued("sum(x)", *((now, np.ones(N), earlier) for now, earlier in zip(after, before, strict=True)))
    adjusted, plain = result_of(metric), result_of(metric, settings={"variance_reduction": False})
    assert adjusted.value == plain.value == pytest.approx(after[1].mean())
    assert adjusted.variance_removed == pytest.approx(0.8, abs=0.02)
    assert plain.variance_removed is None
    assert adjusted.detectable_change < plain.detectable_change / 2


def test_only_routed_variants_other_than_the_baseline_are_compared():
    metric = analysed(copied(0.3, 0.3, 0.3), shares={"a": 0.5, "b": 0.5}).metrics["copied"]
    assert [isinstance(metric.variants[name], Comparison) for name in "abc"] == [False, True, False]
    assert list(metric.other_baselines) == ["b"]
