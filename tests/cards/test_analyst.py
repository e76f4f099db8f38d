import sys
import time

import pytest

from pipeline.cards.analyst import analysis_digests, ask_analyst, with_agent_analyses
from pipeline.store.blobs import open_blobs
from tests.cards.boards import Board, around
from tests.support.projects import write_project

COUNTING = """
import json, sys
brief, report = sys.stdin.read().split("as JSON:")
print(".", end="", file=open("calls", "a"))
print("Read", len(json.loads(report)["cards"]), "cards.")
"""


def report_of(cost_of_b, cards=20):
    return Board().cards("a", around(4, cards)).cards("b", around(cost_of_b, cards)).report()


def project_with(folder, script, **settings):
    return write_project(folder, {"analyst": {"command": [sys.executable, "-c", script], **settings}})


@pytest.fixture
def blobs(tmp_path):
    return open_blobs(str(tmp_path / "store"))


def test_the_agent_is_asked_again_only_when_a_conclusion_changes(tmp_path, blobs):
    project = project_with(tmp_path, COUNTING)

    def text(report):
        return with_agent_analyses(project, blobs, [report])[0][0].agent_analysis

    assert text(report_of(1)) == text(report_of(1)) == text(report_of(1.1, cards=22)) == "Read 40 cards."
    before = analysis_digests(blobs, ["test"])
    assert text(report_of(9, cards=22)) == "Read 44 cards."
    assert (tmp_path / "calls").read_text() == ".."
    assert analysis_digests(blobs, ["test"]) != before


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("print('hunter2'); exit(3)", "ended with status 3"),
        ("pass", "printed nothing"),
        pytest.param("import time; time.sleep(60)", "longer than its timeout_seconds", marks=pytest.mark.slow),
        ("while True: print('hunter2')", "printed more than"),
    ],
)
def test_a_failure_is_named_and_changes_nothing_else(tmp_path, blobs, script, cause):
    report = report_of(1)
    reports, failures = with_agent_analyses(project_with(tmp_path, script, timeout_seconds=2), blobs, [report])
    assert reports == [report]
    assert cause in failures["test"]
    assert "hunter2" not in failures["test"]


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no process groups")
def test_the_time_limit_ends_what_the_agent_started_too(tmp_path, blobs):
    analyst = {"command": ["sh", "-c", "(sleep 0.5; touch survived) & wait"], "timeout_seconds": 0.1}
    with_agent_analyses(write_project(tmp_path, {"analyst": analyst}), blobs, [report_of(1)])
    time.sleep(0.8)
    assert not (tmp_path / "survived").exists()


def test_a_missing_program_is_tried_again_once_the_command_is_mended(tmp_path, blobs):
    broken = write_project(tmp_path, {"analyst": {"command": [str(tmp_path / "absent")]}})
    assert "cannot be started" in with_agent_analyses(broken, blobs, [report_of(1)])[1]["test"]
    (report,), failures = with_agent_analyses(project_with(tmp_path, COUNTING), blobs, [report_of(1)])
    assert (report.agent_analysis, failures) == ("Read 40 cards.", {})


def test_an_answer_outlasts_a_failed_request_but_not_its_conclusion(tmp_path, blobs):
    with_agent_analyses(project_with(tmp_path, COUNTING), blobs, [report_of(1)])
    failing = project_with(tmp_path, "exit(1)")
    assert ask_analyst(failing, failing.analyst, blobs, report_of(1)).failure
    assert with_agent_analyses(failing, blobs, [report_of(1)])[0][0].agent_analysis == "Read 40 cards."
    assert with_agent_analyses(failing, blobs, [report_of(9)])[0][0].agent_analysis is None
