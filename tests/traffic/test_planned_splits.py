"""A split counts once the logs reach it."""

import pytest

from pipeline.traffic.report import feature_reports
from reports.site import SiteInfo, render_report, summarise
from tests.support.projects import synced_store
from tests.traffic.written import event, project_of, report_of, request, split

RUNNING = split(0, old=1, new=1)
FAILING = [
    request(n / 20, f"u{n}", ("old", "new")[n % 2], status="timeout" if n % 4 == 1 else "ok") for n in range(600)
]  # for 30 hours


def page_of(report):
    return render_report(report, SiteInfo())["features/chat/index.html"].decode()


@pytest.mark.parametrize(
    ("planned", "coming"),
    [
        (split(270, old=1), "all traffic goes to old"),
        (split(42, old=0), "no variant gets traffic"),
        (split(42, old=1, new=3), "new gets 75% and old gets 25%"),
        ([row | {"restart": True} for row in split(42, old=1, new=1)], "the test restarts"),
        (split(40, old=2, new=2) + split(42, old=1, other=1), "old gets 50% and other gets 50%"),
    ],
)
def test_a_split_that_the_logs_have_not_reached_changes_nothing_yet(tmp_path, planned, coming):
    report = report_of(tmp_path, FAILING, routing=RUNNING + planned)
    (test,), (period,), summary = report.tests, report.periods, summarise(report)
    assert (test.end, period.end, report.next_test) == (None, None, None)
    assert (summary.status, summary.tone, summary.ready_to_decide) == ("Roll back", "bad", True)
    assert summary.answer.endswith(f"The logs have not reached the next split yet, at which {coming}.")
    assert page_of(report).count("Planned</span>") == len({row["time"] for row in planned})


def test_a_planned_split_hides_no_failed_check(tmp_path):
    report = report_of(tmp_path, FAILING, routing=split(0, old=9, new=1) + split(270, old=1))
    assert [each.name for each in summarise(report).checks if not each.passed] == ["assignment_ratio"]


def test_a_first_split_may_be_planned(tmp_path):
    report = report_of(tmp_path, [request(1, variant="old")], routing=split(50, old=1, new=1))
    assert (report.tests, summarise(report).status) == ([], "One variant")
    assert "Planned</span>" in page_of(report)


@pytest.mark.parametrize(
    ("end", "more", "events"),
    [(30.5, [], []), (42, [request(50, feature="search")], []), (42, [], [event(50)])],
    ids=["just after the last row", "another feature goes on", "events go on"],
)
def test_a_test_whose_traffic_stopped_at_its_end_has_ended(tmp_path, end, more, events):
    report = report_of(tmp_path, FAILING + more, events, RUNNING + split(end, old=0))
    assert summarise(report).answer.endswith("The test has ended, and no variant gets traffic.")


def test_a_roll_back_that_the_logs_belie_still_needs_attention(tmp_path):
    summary = summarise(report_of(tmp_path, FAILING, routing=RUNNING + split(15, old=1)))
    assert (summary.status, summary.tone) == ("Roll back", "bad")
    assert "all traffic goes to old, but 50% of it has gone to new." in summary.answer


def test_a_refresh_that_reaches_a_split_gives_the_report_of_a_first_run(tmp_path):
    routing, reports = RUNNING + split(42, old=1), []
    for folder, more in (("a", []), ("a", [request(50, variant="old")]), ("b", [request(50, variant="old")])):
        project = project_of(tmp_path / folder, FAILING + more, routing=routing)
        reports += feature_reports(project, synced_store(project))
    before, refreshed, fresh = reports
    assert before.tests[0].end is None and fresh.tests[0].end and not fresh.planned_splits
    assert refreshed.to_json() == fresh.to_json()
