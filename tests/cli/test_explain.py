import json
import sys

import pytest

from pipeline.cli import main
from tests.cards.boards import Board, around
from tests.reports.made import split, traffic, traffic_project
from tests.support.projects import synced_store, write_project


@pytest.fixture
def project(tmp_path, monkeypatch):
    def with_settings(**settings):
        files = {
            f"{table}.csv": rows
            for table, rows in Board().cards("a", around(4, 40)).cards("b", around(1, 40)).rows.items()
        }
        sources = {name.removesuffix(".csv"): name for name in files}
        synced_store(write_project(tmp_path, {"sources": sources, **settings}, files))
        monkeypatch.chdir(tmp_path)

    return with_settings


def agent(script):
    return {"command": [sys.executable, "-c", script]}


def test_it_prints_the_answer_and_the_analysis(project, capsys):
    project()
    assert main(["explain", "test"]) == 0
    printed = capsys.readouterr().out
    assert "b is the better buy" in printed
    assert "Recommendation\nGive new cards to b." in printed


def test_a_misspelt_name_gets_the_nearest(project, capsys):
    project()
    assert main(["explain", "tset"]) == 2
    assert "Did you mean 'test'?" in capsys.readouterr().err


def test_a_failing_agent_does_not_fail_the_command(project, capsys):
    project(analyst=agent("exit(4)"))
    assert main(["explain", "test"]) == 0
    printed, complaint = capsys.readouterr()
    assert "Give new cards to b." in printed
    assert "status 4" in complaint


def test_the_next_run_publishes_the_answer_that_was_asked_for_as_text(project, tmp_path, capsys):
    project(analyst=agent("open('calls', 'a').write('.'); print('<b>Answer', len(open('calls').read()))"))
    assert (main(["run"]), main(["explain", "test", "--no-agent"])) == (0, 0)
    assert capsys.readouterr().out.endswith("<b>Answer 1\n")
    assert (main(["explain", "test"]), main(["run"])) == (0, 0)
    folder = tmp_path / "site" / "experiments" / "test"
    assert json.loads((folder / "report.json").read_text())["agent_analysis"] == "<b>Answer 2"
    assert "&lt;b&gt;Answer 2" in (folder / "index.html").read_text()


def test_a_feature_gets_its_latest_tests_answer_and_reasons(tmp_path, monkeypatch, capsys):
    files = traffic({"old": {}, "new": {"copy": 0.6}})
    synced_store(traffic_project(tmp_path, files, split(0, {"old": 1, "new": 1}) + split(11, {"new": 1})))
    monkeypatch.chdir(tmp_path)
    assert main(["explain", "chat"]) == 0
    printed = " ".join(capsys.readouterr().out.split())
    assert "new is ready to ship" in printed
    assert "all traffic goes to new" in printed
    assert "- Copied, the primary metric, is better" in printed
