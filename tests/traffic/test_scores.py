"""Events that name a request, a run or a feature."""

import pytest

from pipeline.traffic.daily.scores import SCORE_DAYS
from tests.traffic.written import event, report_of, request, split

QUALITY = {"quality": {"value": "avg(judge)"}}


def score(hours, value=1, user=None, **ids):
    return event(hours, user, "judge", value=value, **ids)


def qualities(period):
    return {name: each.value for name, each in period.metrics["quality"].variants.items()}


@pytest.mark.parametrize(
    ("days", "expected"), [(SCORE_DAYS, {"a": 1, "b": None}), (SCORE_DAYS + 1, {"a": None, "b": 1})]
)
def test_a_score_belongs_to_its_request_up_to_the_limit_and_then_follows_its_user(tmp_path, days, expected):
    requests = [request(1, request_id="r"), request(2, variant="b")]
    late = [score(24 * days + 5, user="u", request_id="r")]
    assert qualities(report_of(tmp_path, requests, late, metrics=QUALITY, unit="request").periods[0]) == expected


def test_a_score_that_arrives_after_its_test_has_ended_counts_there_and_not_in_the_next(tmp_path):
    requests, routing = [request(1, request_id="r"), request(30, variant="b")], split(0, a=1, b=1) + split(24, b=1)
    report = report_of(tmp_path, requests, [score(100, user="u", request_id="r")], routing, metrics=QUALITY)
    assert [qualities(each) for each in (report.tests[0], report.periods[1])] == [{"a": 1, "b": None}, {"b": None}]


def test_a_score_is_charted_on_the_day_and_the_variant_of_its_request(tmp_path):
    requests = [
        request(hours, variant=name, request_id=hours) for hours, name in ((1, "a"), (2, "b"), (25, "a"), (99, "a"))
    ]
    (period,) = report_of(tmp_path, requests, [score(80, request_id=25)], metrics=QUALITY).periods
    assert period.trend.values["metric:quality"]["a"] == [None, 1, None, None, None]


def test_the_id_of_a_span_that_is_no_request_gives_way_to_the_run(tmp_path):
    requests = [request(1, request_id="r", run_id="run"), request(30, "other", "b", request_id="s", run_id="run2")]
    scores = [score(31, 1, request_id="span", run_id="run"), score(31, 0, request_id="s", run_id="run")]
    assert qualities(report_of(tmp_path, requests, scores, metrics=QUALITY).periods[0]) == {"a": 1, "b": 0}


def test_an_id_that_several_have_goes_to_the_scores_own_user_and_feature(tmp_path):
    requests = [request(1, "ann", request_id="1"), request(2, "bob", "b", request_id="1")]
    requests.append(request(25, "ann", feature="search", request_id="1"))
    scores = [score(26, 1, "ann", request_id="1", feature="chat"), score(26, 0, request_id="1", feature="search")]
    assert qualities(report_of(tmp_path, requests, scores, metrics=QUALITY).periods[0]) == {"a": 1, "b": None}


def test_a_score_that_is_stamped_before_its_request_still_belongs_to_it(tmp_path):
    report = report_of(tmp_path, [request(5, request_id="r")], [score(0, request_id="r")], metrics=QUALITY)
    assert qualities(report.periods[0]) == {"a": 1}


def test_an_event_of_another_feature_is_left_out_unless_no_feature_has_that_name(tmp_path):
    scores = [score(2, value, "u", feature=name) for name, value in (("search", 100), ("dark mode", 1), ("chat", 3))]
    report = report_of(tmp_path, [request(1), request(1, feature="search")], scores, metrics=QUALITY)
    assert report.periods[0].monitoring["a"].bases["metric:quality"] == 2
