"""Who is in a test: by exposures, by accounts, or not at all."""

import random
from operator import attrgetter

import pytest

from pipeline.errors import UserError
from pipeline.traffic import feature_analysis
from pipeline.traffic.inference.results import analyse
from pipeline.traffic.report import feature_reports, map_feature_reports
from tests.support.projects import synced_store
from tests.traffic.written import START, event, project_of, report_of, request, split

COPIED = {"copied": {"conversion": "copy"}}
EVEN = split(0, a=1, b=1)


def call(hours, user="u", **rest):
    return request(hours, user, None, feature="model", **rest)


def reports_and_notes(project):
    notes = []
    return map_feature_reports(project, synced_store(project), attrgetter("name"), None, notes.append), notes


def test_two_tests_take_one_features_calls_from_each_users_exposure_on(tmp_path):
    calls = [call(hours, cost_usd=cost) for hours, cost in ((1.1, 1), (1.3, 2), (30, 4))]
    exposures = [request(1.2, variant="b"), request(1, feature="reranker")]
    project = project_of(tmp_path, calls, exposures=exposures, calls=["model"], others={"reranker": {"calls": "model"}})
    chat, reranker = (each.periods[0] for each in feature_reports(project, synced_store(project)))
    assert (chat.built_in["cost_per_user"].variants["b"].value, chat.monitoring["b"].requests) == (6, 2)
    assert reranker.built_in["cost_per_user"].variants["a"].value == 7


def test_a_test_with_no_requests_has_outcomes_and_measures_no_errors_or_cost(tmp_path):
    exposures = [request(1, f"u{n}", "ab"[n % 2]) for n in range(4)]
    report = report_of(tmp_path, [], [event(2, "u1")], EVEN, exposures=exposures, metrics=COPIED)
    (test,), (period,) = report.tests, report.periods
    assert test.metrics["copied"].variants["b"].value == period.monitoring["b"].bases["metric:copied"] == 0.5
    assert {each.variants["b"].value for each in test.built_in.values()} == {None}
    assert period.trend.values["metric:copied"]["b"] == [0, 1]


def test_the_calls_of_a_user_who_was_exposed_once_count_through_a_ramp(tmp_path):
    routing = split(0, a=9, b=1) + split(24, a=1, b=1)
    report = report_of(
        tmp_path, [call(2, cost_usd=1), call(30, cost_usd=2)], [], routing, exposures=[request(1)], calls="model"
    )
    assert report.tests[0].built_in["cost_per_user"].variants["a"].uncapped_value == 3


def test_exposures_that_stop_while_calls_go_on_are_a_quiet_source(tmp_path):
    report = report_of(tmp_path, [call(2), call(80)], [], EVEN, exposures=[request(1)], calls="model")
    assert "no exposure for 3 days" in report.tests[0].checks["quiet_source"].finding


def test_exposures_cannot_assign_requests(tmp_path):
    with pytest.raises(UserError, match="`unit` cannot be request"):
        report_of(tmp_path, [call(1)], exposures=[request(1)], unit="request")


def test_requests_that_nothing_assigns_get_a_message(tmp_path):
    names, (note,) = reports_and_notes(project_of(tmp_path / "unnamed", [request(1), call(1)]))
    assert names == ["chat"]
    assert "'model' have no variant" in note
    with pytest.raises(UserError, match="Nothing assigns the requests of 'chat'"):
        report_of(tmp_path / "named", [request(1, variant=None)], metrics=COPIED)


def test_a_misspelt_feature_in_calls_gets_a_message(tmp_path):
    _, notes = reports_and_notes(project_of(tmp_path, [call(1)], exposures=[request(1)], calls="modle"))
    assert "Did you mean 'model'" in notes[0]


def test_a_request_with_no_variant_or_with_a_purpose_is_in_no_test(tmp_path):
    others = [
        request(2, variant=None),
        request(2, variant="b", purpose="shadow"),
        request(2, feature="ping", purpose="health_check"),
    ]
    project = project_of(tmp_path, [request(1), *others], routing=EVEN)
    (report,) = feature_reports(project, synced_store(project))
    assert (report.periods[0].users, report.all_time.monitoring["a"].requests) == ({"a": 1, "b": 0}, 1)


def users_of_accounts(variant_of):
    rng = random.Random(1)
    draws = [rng.choice("ab") for _ in range(300)]
    return [request(1, f"u{n}", draws[variant_of(n)], account_id=f"account{n // 10}") for n in range(300)]


@pytest.mark.parametrize(
    ("variant_of", "unit", "count"), [(lambda n: n // 10, "account", 30), (lambda n: n, "user", 300)]
)
def test_accounts_are_used_unasked_only_when_their_users_share_a_variant(tmp_path, variant_of, unit, count):
    report = report_of(tmp_path, users_of_accounts(variant_of), routing=EVEN)
    assert (report.unit, sum(report.tests[0].users.values())) == (unit, count)


@pytest.mark.parametrize("settings", [{}, {"unit": "account"}])
def test_accounts_come_from_the_calls_when_the_flag_tool_logs_only_users(tmp_path, settings):
    rows = users_of_accounts(lambda n: n // 10)
    exposures = [request(1, row["user_id"], row["variant"]) for row in rows]
    calls = [call(30, row["user_id"], account_id=row["account_id"]) for row in rows[1:]]
    report = report_of(tmp_path, calls, routing=EVEN, exposures=exposures, calls="model", **settings)
    assert (report.unit, sum(report.tests[0].users.values())) == ("account", 31)


def test_users_who_arrive_together_in_a_ramp_are_not_taken_for_assigned_accounts(tmp_path):
    rng, shares = random.Random(2), {1: 0.02, 25: 0.98}
    rows = [
        request(hours, f"u{hours}-{n}", "ab"[rng.random() < share], account_id=f"{hours}-{n // 10}")
        for hours, share in shares.items()
        for n in range(300)
    ]
    assert report_of(tmp_path, rows, routing=split(0, a=49, b=1) + split(24, a=1, b=49)).unit == "user"


def test_a_planned_end_counts_from_the_first_traffic_and_cuts_the_test_but_not_its_period(tmp_path):
    requests, events = [request(1), request(49, "late")], [event(49)]
    report = report_of(tmp_path, requests, events, split(-240, a=1, b=1), metrics=COPIED, planned_days=2)
    (test,), (period,) = report.tests, report.periods
    assert (test.users["a"], test.metrics["copied"].variants["a"].value) == (1, 0)
    assert (period.users["a"], period.metrics["copied"].variants["a"].value) == (2, 0.5)


@pytest.mark.parametrize("routing", [[], EVEN])
@pytest.mark.parametrize("stray", [-200_000, 1000])
def test_one_stray_time_stretches_no_chart_and_still_counts(tmp_path, routing, stray):
    requests = [request(hours, f"u{hours}", "ab"[hours % 2]) for hours in range(1, 100)]
    report = report_of(tmp_path, [*requests, request(stray, "stray")], routing=routing)
    (period,) = report.periods
    assert (len(report.all_time.trend.times), len(period.trend.times), period.start.date()) == (5, 5, START.date())
    assert len(period.looks) <= 6
    assert sum(each.requests for each in report.all_time.monitoring.values()) == 100


def test_a_window_is_not_over_while_its_events_are_missing(tmp_path):
    requests = [request(hours, f"u{hours}") for hours in (1, 50, 200)]
    metrics = {"copied": {"conversion": "copy", "within": "2d"}}
    (period,) = report_of(tmp_path, requests, [event(2, "u1"), event(60, "other")], metrics=metrics).periods
    assert period.metrics["copied"].variants["a"].value == 1


def test_a_window_is_not_over_while_one_event_has_stopped_and_others_go_on(tmp_path):
    requests = [request(hours, f"u{hours}") for hours in range(200)]
    events = [
        event(hours + 1, f"u{hours}", name) for hours in range(200) for name in ("click", "copy")[: 1 + (hours < 70)]
    ]
    metrics = {"copied": {"conversion": "copy", "within": "1d"}}
    (period,) = report_of(tmp_path, requests, events, metrics=metrics).periods
    assert period.metrics["copied"].variants["a"].value == 1


@pytest.mark.parametrize(("logged_hours", "is_final"), [(60, False), (130, True)])
def test_one_late_row_does_not_bring_the_final_look(tmp_path, monkeypatch, logged_hours, is_final):
    analysed = []
    monkeypatch.setattr(feature_analysis, "analyse", lambda stats: analysed.append(stats) or analyse(stats))
    requests = [request(hours, f"u{hours}") for hours in range(logged_hours)]
    events = [event(hours, f"u{hours}") for hours in (*range(logged_hours), 480)]
    report_of(tmp_path, requests, events, EVEN, metrics=COPIED, planned_days=5)
    assert (analysed[-1].now >= analysed[-1].planned_end) == is_final


def test_a_call_that_is_stamped_a_second_before_its_exposure_counts_with_its_score(tmp_path):
    calls = [call(1.5 - seconds / 3600, cost_usd=seconds, request_id=seconds) for seconds in (60, 1)]
    scores = [event(5, None, "judge", value=number, request_id=number) for number in (60, 1)]
    metrics = {"quality": {"value": "avg(judge)"}}
    (period,) = report_of(
        tmp_path, calls, scores, EVEN, exposures=[request(1.5)], calls="model", metrics=metrics
    ).periods
    assert period.built_in["cost_per_user"].variants["a"].value == period.metrics["quality"].variants["a"].value == 1


def test_one_huge_account_does_not_hide_that_accounts_were_assigned(tmp_path):
    huge = [request(1, f"huge{n}", account_id="huge") for n in range(900)]
    assert report_of(tmp_path, users_of_accounts(lambda n: n // 10) + huge, routing=EVEN).unit == "account"
