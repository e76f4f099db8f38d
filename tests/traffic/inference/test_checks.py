from datetime import timedelta

import pytest

from tests.traffic.inference.made import START, analysed, copied, measured, share


@pytest.mark.parametrize(
    ("users", "status"), [([1000, 1100], "pass"), ([1000, 1200], "fail"), ([40, 59], "pending"), ([90, 0], "fail")]
)
def test_the_ratio_check(users, status):
    assert analysed(users=users).checks["assignment_ratio"].status == status


def test_a_failed_ratio_pauses_every_verdict():
    results = analysed({"copied": ({"conversion": "copy"}, measured(share(0.2, 1000), share(0.6, 1300)))})
    result = results.metrics["copied"].variants["b"]
    assert (result.verdict, result.difference) == ("paused", None)
    assert "b has 56.5% (planned 50%)" in result.reason
    assert results.metrics["copied"].graph.changes["a"] == {}
    assert results.recommendations["b"].action == "keep_running"


@pytest.mark.parametrize(
    ("mixed", "status", "verdict"), [(0, "pass", "undecided"), (100, "warn", "undecided"), (101, "fail", "paused")]
)
def test_over_five_percent_of_mixed_users_pause(mixed, status, verdict):
    results = analysed(copied(0.3, 0.3, users=950), mixed_users=mixed)
    assert (results.checks["mixed_users"].status, results.metrics["copied"].variants["b"].verdict) == (status, verdict)


def test_the_mixed_users_message_points_to_unit():
    assert "`unit: run`" in analysed(copied(0.3, 0.3), mixed_users=900).metrics["copied"].variants["b"].reason


def test_findings_name_the_features_unit():
    assert "split of runs" in analysed(users=[500, 500], settings={"unit": "run"}).checks["assignment_ratio"].finding


def test_healthy_logs_pass_every_check():
    assert {check.status for check in analysed(copied(0.3, 0.3)).checks.values()} == {"pass"}


@pytest.mark.parametrize(
    ("fault", "key", "words"),
    [
        ({"calls": {"a": {"without_unit": 100}}}, "requests_without_user", "100 requests (1%)"),
        ({"shares": {"a": 1.0}}, "unrouted_traffic", "b (5,000 requests)"),
        ({"calls": {"b": {"lacking": {"cost_usd": 500}}}}, "unknown_costs", "10% on b"),
        ({"events": {"Copy": 10}}, "missing_events", "No “copy” event"),
        ({"matched_events": 0}, "unmatched_events", "0% of"),
        ({"last_event": START + timedelta(days=7)}, "quiet_source", "no event for 3 days"),
        ({"last_request": START + timedelta(days=8)}, "quiet_source", "no request for 2 days"),
    ],
)
def test_each_fault_in_the_logs_raises_its_own_warning_with_advice(fault, key, words):
    checks = analysed(copied(0.3, 0.3), **fault).checks
    assert [name for name, check in checks.items() if check.status == "warn"] == [key]
    assert words in checks[key].finding
    assert checks[key].advice


def test_requests_before_the_first_split_are_counted():
    assert analysed(users=[5, 5], requests_before_routing=12).checks["before_routing"].figures == {"requests": 12}


def test_other_features_events_raise_no_warning():
    checks = analysed(copied(0.3, 0.3), events={"copy": 10, "search": 10_000}).checks
    assert checks["unmatched_events"].status == "pass"
