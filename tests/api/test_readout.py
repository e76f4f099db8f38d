import re
import shutil
from pathlib import Path

import pytest

from pipeline.api import UserError, open_project
from pipeline.cli import main
from pipeline.config.load import load_project
from pipeline.publish.lock import run_lock
from tests.decisions.made import write_logs
from tests.support.projects import write_project

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("api") / "demo"
    assert main(["demo", str(folder)]) == 0
    return folder


@pytest.fixture(scope="module")
def project(demo):
    return open_project(demo)


def files_in(folder):
    return {
        path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and "catalog.sqlite-" not in path.name
    }


def test_the_manual_runs_during_a_pipeline_run_and_changes_no_file(demo, monkeypatch, capsys):
    page = (Path(__file__).parents[2] / "docs/python-api.md").read_text()
    monkeypatch.chdir(demo)
    with run_lock(load_project(demo / "readout.yaml")):
        before = files_in(demo)
        exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.S)), {})
        assert files_in(demo) == before
    assert "verdict" in capsys.readouterr().out


def test_users_values_add_up_to_the_published_results(project):
    for name in ("support-chat", "search-summary"):
        report, results = project.features[name], project.results(name, period=-1).set_index(["metric", "variant"])
        users = project.user_values(name, period=-1).groupby("variant")
        assert users.size().to_dict() == report.periods[-1].users
        assert users[report.primary].mean().to_dict() == pytest.approx(results["value"][report.primary].to_dict())


def test_frames_lead_with_the_latest_test_after_its_winner_has_all_traffic(tmp_path):
    write_logs(tmp_path, {0: {"old": 1, "new": 1}, 3: {"new": 1}}, 4)
    assert main(["run", "-c", str(tmp_path / "readout.yaml")]) == 0
    project = open_project(tmp_path)
    results, users = project.results("chat").set_index("variant"), project.user_values("chat").groupby("variant")
    assert users["paid"].mean().to_dict() == pytest.approx(results["value"].to_dict()) and len(results) == 2
    assert project.results("chat", test=0).equals(project.results("chat"))
    assert project.recommendations("chat")[["variant", "action"]].values.tolist() == [["new", "ready_to_ship"]]
    assert list(project.results("chat", period=-1)["variant"]) == list(project.monitoring("chat")["variant"]) == ["new"]
    assert project.decisions().empty
    with pytest.raises(UserError, match="either"):
        project.results("chat", test=0, period=0)


def test_results_can_be_had_against_another_baseline(project):
    name, report = next(iter(project.features.items()))
    other = next(variant for variant in report.periods[-1].routed if variant != report.periods[-1].baseline)
    results = project.results(name, baseline=other)
    assert set(results[results["verdict"].isna()]["variant"]) == set(results["baseline"]) == {other}


def test_frames_hold_the_reports_figures(project):
    name, feature = next(iter(project.features.items()))
    requests = {variant: figures.requests for variant, figures in feature.periods[0].monitoring.items()}
    assert project.monitoring(name, period=0).set_index("variant")["requests"].to_dict() == requests
    name, experiment = next(iter(project.experiments.items()))
    variant, cards = experiment.compared[0], project.cards(name)
    merged = cards[(cards["variant"] == variant) & cards["merged"] & (cards["left_out"].str.len() == 0)]
    cost = project.card_metrics(name).set_index(["metric", "variant"])["value"]["cost", variant]
    assert cost == pytest.approx(merged["cost_usd"].mean())


def test_a_query_answers_as_the_saved_chart_does(tmp_path):
    runs = [{"run_id": n, "time": "2026-03-02", "model": "ab"[n % 2], "metric.score": n or None} for n in range(4)]
    chart = {"group_by": ["model"], "measures": ["score:mean", "score:sem"]}
    saved = {"name": "Scores", "charts": [{"title": "By model", "kind": "table", **chart}]}
    write_project(tmp_path, {"sources": {"runs": "runs.csv"}}, {"runs.csv": runs, "dashboards/team/a.yaml": saved})
    project = open_project(tmp_path / "readout.yaml")
    with pytest.raises(UserError, match="Run `readout run` first"):
        project.query("score:mean")
    assert not (tmp_path / ".readout").exists()
    assert main(["run", "-c", str(tmp_path / "readout.yaml")]) == 0
    frame = project.query(("score:mean", "score:sem"), group_by="model")
    assert frame.equals(project.chart("team/Scores", "By model"))
    assert (frame["metric.score:mean"].tolist(), frame["metric.score:sem"].isna().tolist()) == ([2, 2], [True, False])
    assert project.query("score:sum", cohort={"run_id": ["3", "9"]}).attrs["missing_run_ids"] == ["9"]


def test_a_wrong_name_or_period_is_explained(project):
    name = next(iter(project.features))
    with pytest.raises(UserError, match=f"Did you mean '{name}'"):
        project.results(name + "s")
    with pytest.raises(UserError, match="are numbered 0 to"):
        project.monitoring(name, period=99)


def test_an_evaluation_as_frames(project):
    (name,) = project.evaluations
    board, scores = project.leaderboard(name).set_index("variant"), project.task_scores(name)
    assert list(board.index[board["best_value"]]) == ["birch-2"]
    assert dict(scores.mean()) == pytest.approx(dict(board["value"]))
    for pair in project.pairs(name).itertuples():
        assert pair.difference == pytest.approx((scores[pair.second] - scores[pair.first]).mean())


def test_a_notebook_reads_the_runs_aggregates_and_goes_on_when_a_run_clears_them(demo, tmp_path, monkeypatch):
    project = open_project(shutil.copytree(demo, tmp_path / "demo"))
    with monkeypatch.context() as patch:
        patch.setattr("pipeline.traffic.aggregate.aggregate_requests", lambda *_: pytest.fail("aggregated"))
        values = project.user_values("support-chat")
    for path in (tmp_path / "demo/.readout/cache/days").glob("*.rows"):
        path.unlink()
    assert project.user_values("support-chat").equals(values)
