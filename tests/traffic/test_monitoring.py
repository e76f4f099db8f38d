"""Monitoring's figures that the row-by-row reference does not cover."""

import pytest

from pipeline.traffic.monitoring import monitored
from tests.traffic.written import event, report_of, request, split


def test_an_outage_shows_on_its_node_and_its_day(tmp_path):
    requests = [
        request(24 * day + 1, node=node, status="timeout" if (node, day) == ("plan", 2) else "ok", cost_usd=day)
        for day in range(4)
        for node in ("plan", "answer")
    ]
    trend = report_of(tmp_path, requests).all_time.trend
    assert trend.nodes["error_rate"] == {"answer": [0, 0, 0, 0], "plan": [0, 0, 1, 0]}
    assert (trend.nodes["cost_per_request"]["plan"], trend.node_requests["plan"]) == ([0, 1, 2, 3], [1] * 4)


def test_retries_count_whether_they_are_rows_or_a_column_and_are_unknown_without_either(tmp_path):
    attempts = [request(1, request_id="r", attempt=number) for number in (1, 2)]
    logged = report_of(tmp_path / "logged", [*attempts, request(2, retries=3), request(3), request(3, "other")])
    assert logged.all_time.monitoring["a"].retry_share == 0.5
    assert report_of(tmp_path / "silent", [request(1)]).all_time.monitoring["a"].retry_share is None


@pytest.mark.parametrize(
    ("statuses", "rate"),
    [([None, None], None), ([None, "timeout"], 0.5), ([None, None, None, "ok", "timeout"], 0.5)],
    ids=["none is logged", "only failures are logged", "some rows lack it"],
)
def test_a_request_with_no_status_is_timed_but_counts_as_no_success_unless_only_failures_are_named(
    tmp_path, statuses, rate
):
    requests = [request(1 + n, latency_ms=10) | ({"status": each} if each else {}) for n, each in enumerate(statuses)]
    (period,) = report_of(tmp_path, requests).periods
    assert period.monitoring["a"].error_rate == period.built_in["error_rate"].variants["a"].uncapped_value == rate
    assert period.monitoring["a"].latency_ms == 10


def test_the_menu_has_no_other_features_events_and_marks_what_repeats_a_metric(tmp_path):
    metrics = {"copied": {"conversion": "copy"}, "latency": {"value": "avg(call.latency_ms)"}}
    events = [event(2, name=name) for name in ("copy", "click", "share")]
    others = {"search": {"metrics": {"clicked": {"conversion": "click"}}}}
    report = report_of(tmp_path, [request(1)], events, metrics=metrics, others=others)
    repeats = {each.key: each.same_as for each in report.bases if each.kind == "event" or each.same_as}
    assert repeats == {"event:copy": "metric:copied", "event:share": None, "latency_ms": "metric:latency"}


def test_another_features_event_makes_no_user_active(tmp_path):
    requests, events = [request(1, "gone"), request(100)], [event(100), event(100, "gone", "click")]
    others = {"search": {"metrics": {"clicked": {"conversion": "click"}}}}
    report = report_of(tmp_path, requests, events, metrics={"copied": {"conversion": "copy"}}, others=others)
    assert report.all_time.trend.values["metric:copied"]["a"][-1] == 1


def test_all_time_shows_only_the_latest_variants_and_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr(monitored, "EARLIER_VARIANTS", 1)
    requests = [request(100 * n + 1, f"u{n}", name) for n, name in enumerate("abc")]
    routing = [row for n, name in enumerate("abc") for row in split(100 * n, **{name: 1})]
    all_time = report_of(tmp_path, requests, routing=routing).all_time
    assert list(all_time.monitoring) == list(all_time.trend.requests) == ["b", "c"]
    assert "leaves out the 1 oldest variant" in all_time.cautions[-1]
