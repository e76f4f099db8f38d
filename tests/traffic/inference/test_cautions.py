import numpy as np

from tests.traffic.inference.made import analysed, around, copied, result_of, share, valued

N = 5000


def with_a_whale(mean):
    values = around(mean, N)
    values[-1] = N
    return values


def test_a_plain_verdict_has_no_cautions():
    assert result_of(valued("sum(call.cost_usd)", around(1, N), around(0.8, N), better="lower")).cautions == []


def test_a_cap_that_hides_spend_is_named_and_nothing_ships_on_it():
    results = analysed(valued("sum(call.cost_usd)", around(1, N), with_a_whale(0.8), cap=2, better="lower"))
    result = results.metrics["it"].variants["b"]
    assert result.verdict == "improvement"
    assert "Without the cap, b is at $1.80 and a is at $1.00" in result.cautions[0]
    assert results.recommendations["b"].action == "keep_running"
    assert result.cautions[0] in results.recommendations["b"].reasons


def test_a_guardrail_on_spend_is_not_safe_thanks_to_its_cap():
    spend = valued("sum(call.cost_usd)", around(1, N), with_a_whale(1), cap=2, better="lower", guardrail="10%")
    assert result_of(spend).guardrail == "unknown"


def test_a_variant_whose_slow_requests_get_cancelled_is_said_to_be_flattered():
    latency = valued("avg(call.latency_ms)", around(900, N), around(700, N), better="lower")
    (caution,) = result_of(latency, calls={"b": {"successful": 4500}}).cautions
    assert "b completes 90% of its requests" in caution


def test_a_baseline_that_fails_its_slow_requests_is_too():
    latency = valued("avg(call.latency_ms)", around(700, N), around(900, N), better="lower")
    assert "flatters a" in result_of(latency, calls={"a": {"successful": 4500}}).cautions[0]


def test_an_average_with_gaps_says_so():
    cost = valued("avg(call.cost_usd)", around(1, N), around(1, N))
    assert "speaks only for the rest" in result_of(cost, calls={"b": {"lacking": {"cost_usd": 900}}}).cautions[0]


def test_a_collapse_may_be_lost_tracking():
    assert "is recorded" in result_of(valued("sum(buy)", around(1, N), np.zeros(N))).cautions[0]


def test_a_narrow_verdict_among_many_metrics_may_be_chance_unless_it_is_the_primary():
    metrics = analysed({f"m{index}": copied(0.3, 0.332)["copied"] for index in range(30)}).metrics
    primary, other = metrics["m0"].variants["b"], metrics["m1"].variants["b"]
    assert primary.verdict == other.verdict == "improvement"
    assert primary.cautions == []
    assert "Among 30 metrics" in other.cautions[0]


def test_an_average_that_rises_because_fewer_buy_says_so():
    many, fewer = share(0.2, N), share(0.1, N)
    (caution,) = result_of(valued("avg(buy)", (many * 10, many), (fewer * 15, fewer))).cautions
    assert "divided by moved too: −50.0% per user on b" in caution
    assert result_of(valued("avg(buy)", (many * 10, many), (many * 15, many))).cautions == []


def test_a_cap_that_moves_a_narrow_range_is_named_though_it_removes_little():
    variant = around(2, N, spread=0.1)
    variant[-1] = 100
    (caution,) = result_of(valued("sum(buy)", around(1, N, spread=0.1), variant, cap=3)).cautions
    assert "moves this result" in caution
