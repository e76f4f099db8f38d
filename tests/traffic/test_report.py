import json
import random
import subprocess
import sys
from datetime import timedelta

import pytest

from benchmarks import yardstick
from benchmarks.agreement import disagreements
from pipeline.config.prices import Price
from pipeline.traffic import planner
from pipeline.traffic.report import feature_reports
from tests.support.projects import synced_store
from tests.support.workload import write_workload
from tests.traffic.written import START, event, project_of, report_of, request, split


@pytest.mark.slow
@pytest.mark.parametrize("daily_rows_per_bucket", [100_000, 200])
def test_the_figures_agree_with_plain_sql_however_many_buckets(tmp_path, monkeypatch, daily_rows_per_bucket):
    monkeypatch.setattr(planner, "_BUCKET_DAILY_ROWS", daily_rows_per_bucket)
    project = write_workload(tmp_path)
    (report,) = feature_reports(project, synced_store(project))
    expected = json.loads(subprocess.check_output([sys.executable, yardstick.__file__, tmp_path]))
    compared, faults = disagreements(expected, json.loads(report.to_json()))
    assert compared > 200
    assert faults == []


def test_attempts_across_midnight_are_one_request_on_the_first_ones_variant(tmp_path):
    attempts = [
        request(23.5, request_id="r", attempt=1, status="timeout", cost_usd=1, latency_ms=5),
        request(24.5, request_id="r", attempt=2, variant="b", status="ok", cost_usd=2, latency_ms=1000),
    ]
    (period,) = report_of(tmp_path, attempts).periods
    assert list(period.monitoring) == ["a"]
    card = period.monitoring["a"]
    assert (card.requests, card.error_rate, card.cost_per_request, card.latency_ms) == (1, 0, 3, 3_601_000)


def test_an_id_that_stays_away_for_a_whole_day_is_a_new_one(tmp_path):
    rows = [request(hours, request_id="r", run_id="run") for hours in (23, 49)]
    card = report_of(tmp_path, rows).periods[0].monitoring["a"]
    assert (card.requests, card.runs.count) == (2, 2)


def test_a_run_is_remembered_for_24_hours_across_a_day_of_23(tmp_path):
    times = ["2026-03-28T23:50:00+01:00", "2026-03-30T00:10:00+02:00"]
    rows = [request(0, run_id="r") | {"time": time} for time in times]
    assert report_of(tmp_path, rows, timezone="Europe/Berlin").periods[0].monitoring["a"].runs.count == 1


def test_a_short_period_is_charted_by_hour_and_a_long_one_by_the_projects_days(tmp_path):
    rows = [request(hours, status="ok") for hours in (1, 3, 12, 100)]
    report = report_of(tmp_path, rows, routing=split(0, a=1) + split(10, a=1, b=1), timezone="Asia/Kolkata")
    short, long = (period.trend for period in report.periods)
    assert (short.step, [f"{time:%H:%M}" for time in short.times]) == ("hour", ["00:30", "01:30", "02:30"])
    assert (long.step, {f"{time:%H:%M}" for time in long.times}) == ("day", {"18:30"})
    assert long.values["error_rate"]["a"] == [0, None, None, None, 0]
    assert report.all_time.monitoring["a"].requests == 4


def test_monitoring_gives_a_mixed_users_event_to_their_latest_variant(tmp_path):
    requests = [request(1), request(2, variant="b"), request(30)]
    events = [event(0, value=100), event(1, value=1), event(29, value=2), event(31, value=4)]
    metrics = {"total": {"value": "sum(copy)"}, "middle": {"value": "median(copy)"}}
    (period,) = report_of(tmp_path, requests, events, metrics=metrics).periods
    assert (period.mixed_users, period.users) == (1, {"a": 0, "b": 0})
    assert {name: card.bases["metric:total"] for name, card in period.monitoring.items()} == {"a": 5, "b": 2}
    assert period.monitoring["a"].bases["metric:middle"] == 2.5


@pytest.mark.parametrize("later", ["bob", None])
def test_a_run_whose_user_changes_at_midnight_is_one_unit(tmp_path, monkeypatch, later):
    monkeypatch.setattr(planner, "_BUCKET_DAILY_ROWS", 5)
    senders = {23.9: "ann", 24.1: later}
    requests = [request(at, u and f"{u}{n}", run_id=f"run{n}") for n in range(20) for at, u in senders.items()]
    (period,) = report_of(tmp_path, requests, unit="run").periods
    assert period.users == {"a": 20}


def test_a_run_with_several_users_is_one_unit_that_gets_all_their_events(tmp_path, monkeypatch):
    monkeypatch.setattr(planner, "_BUCKET_DAILY_ROWS", 5)
    requests = [request(1, user and f"{user}{n}", run_id=f"run{n}") for n in range(20) for user in ("ann", "bob", None)]
    events = [event(2, f"{user}{n}") for n in range(20) for user in ("ann", "bob")]
    (period,) = report_of(tmp_path, requests, events, unit="run", metrics={"copies": {"value": "count(copy)"}}).periods
    assert (period.users, period.metrics["copies"].variants["a"].value) == ({"a": 20}, 2)


def test_unknown_costs_are_never_zero(tmp_path):
    report = report_of(tmp_path, [request(1, run_id="r")], metrics={"spend": {"value": "sum(call.cost_usd)"}})
    card = report.periods[0].monitoring["a"]
    assert [card.cost_per_request, card.runs.cost_per_run, card.runs.duration_ms, card.bases["metric:spend"]] == [
        None
    ] * 4


def test_excluded_users_are_dropped_from_everything(tmp_path):
    requests = [request(1, user) for user in ("qa-1", "qa-22", "a.c", "abc", "x-qa-1", None)]
    (period,) = report_of(tmp_path, requests, exclude_users=["qa-*", "a.c"]).periods
    assert (period.users, period.monitoring["a"].requests) == ({"a": 2}, 3)


def test_a_split_saved_just_after_the_newest_request_starts_an_empty_period(tmp_path):
    report = report_of(
        tmp_path, [request(1)], routing=split(0, a=1) + split(1.5, a=1, b=1), metrics={"c": {"conversion": "c"}}
    )
    assert report.as_of == START + timedelta(hours=1)
    assert (report.periods[1].users, report.periods[1].monitoring) == ({"a": 0, "b": 0}, {})


def test_the_page_cautions_when_cheap_requests_make_dear_runs(tmp_path):
    requests = [request(1, f"a{n}", "a", run_id=f"a{n}", cost_usd=3, node="answer") for n in range(100)]
    for node in ("plan", "answer"):
        requests += [request(1, f"b{n}", "b", run_id=f"b{n}", cost_usd=2, node=node) for n in range(100)]
    dearer, mix = report_of(tmp_path, requests).periods[0].cautions
    assert dearer.startswith("b is cheaper than a per request ($2.00 against $3.00) but dearer per run")
    assert "different mix of nodes" in mix


def test_an_excluded_users_events_leave_no_trace(tmp_path):
    requests, events = [request(1), request(1, "qa-1")], [event(2)]
    theirs = [event(2, "qa-1"), event(3, "qa-2", "buy"), event(200, "qa-1")]
    settings = {"exclude_users": ["qa-*"], "metrics": {"bought": {"conversion": "buy"}}}
    found = report_of(tmp_path / "with", requests, events + theirs, **settings)
    assert found.to_json() == report_of(tmp_path / "without", requests, events, **settings).to_json()


def test_a_user_whom_one_feature_excludes_still_counts_in_another(tmp_path):
    requests = [request(1, "qa"), request(1), request(1, "qa", feature="search")]
    project = project_of(tmp_path, requests, [event(2, "qa")], exclude_users=["qa"])
    chat, search = (each.periods[0].monitoring["a"].bases for each in feature_reports(project, synced_store(project)))
    assert (chat.get("event:copy"), search["event:copy"]) == (None, 1)


def test_a_feature_whose_users_are_all_excluded_has_no_report(tmp_path):
    project = project_of(tmp_path, [request(1)], [event(2)], exclude_users=["*"])
    assert feature_reports(project, synced_store(project)) == []


def test_a_segment_column_may_come_and_go(tmp_path):
    days = {1: {"segment.plan": "pro"}, 30: {}, 60: {"segment.os": "ios"}}
    requests = [
        request(hours, f"{hours}-{n}", "ab"[n % 2], **extra) for hours, extra in days.items() for n in range(100)
    ]
    (period,) = report_of(tmp_path, requests, metrics={"c": {"conversion": "copy"}}).periods
    assert {(each.column, each.value): each.users["a"] for each in period.segments} == {
        ("os", "ios"): 50,
        ("os", "(not set)"): 100,
        ("plan", "pro"): 50,
        ("plan", "(not set)"): 100,
    }


def test_a_period_with_nothing_routed_has_figures_but_no_verdicts(tmp_path):
    report = report_of(tmp_path, [request(1)], [event(2)], split(0, a=0, b=0), metrics={"c": {"conversion": "copy"}})
    (period,) = report.periods
    assert (period.baseline, period.recommendations, period.checks["unrouted_traffic"].status) == (None, {}, "warn")
    assert period.metrics["c"].variants["a"].model_dump() == {"value": 1, "uncapped_value": 1}


def test_requests_before_the_first_split_are_in_all_time_and_in_no_period(tmp_path):
    report = report_of(tmp_path, [request(1), request(2)], [event(60)], split(50, a=1, b=1))
    (period,) = report.periods
    assert (period.users, period.checks["before_routing"].figures) == ({"a": 0, "b": 0}, {"requests": 2})
    assert report.all_time.monitoring["a"].requests == 2


def test_rows_in_another_order_give_the_same_bytes(tmp_path):
    rng = random.Random(1)
    users = [rng.randrange(300) for _ in range(1000)]
    requests = [
        request(rng.uniform(0, 100), f"u{n}", "ab"[n % 2], cost_usd=rng.random(), run_id=f"r{n}") for n in users
    ]
    events = [event(rng.uniform(0, 100), f"u{n}", value=rng.random()) for n in users]
    metrics = {"total": {"value": "sum(copy)"}, "cost": {"value": "avg(call.cost_usd)"}}
    forwards, backwards = (
        report_of(tmp_path / str(step), requests[::step], events[::step], split(0, a=1, b=1), metrics=metrics).to_json()
        for step in (1, -1)
    )
    assert forwards == backwards


def test_a_changed_price_or_exclusion_reaches_days_that_were_reduced_before(tmp_path):
    requests = [request(1, user, model="m", input_tokens=1_000_000, output_tokens=0) for user in ("u", "qa")]
    project = project_of(tmp_path, requests)

    def card():
        (report,) = feature_reports(project, synced_store(project))
        return report.all_time.monitoring["a"].requests, report.all_time.monitoring["a"].cost_per_request

    assert card() == (2, None)
    project.prices["m"] = [Price(input=3, output=15)]
    assert card() == (2, 3)
    project.features["chat"].exclude_users.append("qa")
    assert card() == (1, 3)
