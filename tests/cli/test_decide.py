import json
import shutil
from pathlib import Path

import pytest

from pipeline.api import open_project
from pipeline.cli import main
from tests.decisions.made import write_logs
from tests.support.projects import write_files

pytestmark = pytest.mark.slow

SPLIT = {0: {"old": 1, "new": 1}}
SHIP = ["decide", "chat", "--ship", "new", "--by", "Support", "--why", "Cheaper"]
SETTINGS = {"exclude_users": ["user-7"], "hypothesis": "It pays"}


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    folder = tmp_path_factory.mktemp("decide")
    write_logs(folder, SPLIT, 5, feature=SETTINGS)
    assert main(["run", "-c", str(folder / "readout.yaml")]) == 0
    return folder


@pytest.fixture
def folder(published, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(published, tmp_path / "project"))
    return Path.cwd()


def decisions():
    return json.loads(Path("site/decisions/report.json").read_text("utf-8"))["decisions"]


def test_a_decision_leaves_home_and_outlives_an_edit_and_a_rebuild(folder):
    assert "Ready to decide" in Path("site/index.html").read_text("utf-8")
    assert main(SHIP) == main(["run"]) == 0
    (path,), (before,) = Path("decisions").iterdir(), decisions()
    text = path.read_text("utf-8")
    assert "user-" not in text and "conversion" in text and before["hypothesis"] == "It pays"
    assert "Ready to decide" not in Path("site/index.html").read_text("utf-8")

    write_logs(folder, SPLIT | {5: {"new": 1}}, 7, feature={"metrics": {"paid": {"conversion": "other"}}})
    assert main(["run", "--rebuild", "--yes"]) == 0
    (after,) = decisions()
    assert (after["figures"], after["recommended"], after["rollout"]) == (before["figures"], "ready_to_ship", "live")
    assert path.read_text("utf-8") == text

    project = open_project()
    assert project.decisions()[["name", "ship", "rollout"]].values.tolist() == [["chat", "new", "live"]]
    assert project.decision_figures().set_index(["metric", "variant"])["value"]["cost_per_user", "new"] == 0.5


def test_a_second_decision_must_be_meant(folder, capsys):
    keep = ["decide", "chat", "--keep", "--by", "Legal", "--why", "No contract"]
    assert (main(SHIP), main(keep)) == (0, 2) and "--replace" in capsys.readouterr().err
    assert main([*keep, "--replace"]) == 0 and "goes against the recommendation" in capsys.readouterr().out
    assert main(["run"]) == 0
    assert [(each["ship"], each["rollout"]) for each in decisions()] == [(None, "pending"), ("new", "replaced")]


def edit_a_metric(folder):
    write_logs(folder, SPLIT, 5, feature={"metrics": {"paid": {"conversion": "other"}}})


def break_a_source(folder):
    Path("requests.csv").write_text("a,b\n1,2\n")
    assert main(["run"]) == 2


def roll_back(folder):
    write_logs(folder, SPLIT, 6, feature=SETTINGS)
    assert main(["run"]) == main(["rollback", "previous"]) == 0


@pytest.mark.parametrize(
    ("mishap", "said"), [(edit_a_metric, "no longer give"), (break_a_source, "out of date"), (roll_back, "rolled back")]
)
def test_a_site_that_is_behind_is_refused_unless_forced(folder, capsys, mishap, said):
    mishap(folder)
    capsys.readouterr()
    assert main(SHIP) == 2 and said in capsys.readouterr().err
    assert not Path("decisions").exists()
    assert main([*SHIP, "--force"]) == 0
    text = next(Path("decisions").iterdir()).read_text("utf-8")
    assert said in " ".join(text.split()) and "settings:" not in text


def test_a_name_that_two_kinds_share_needs_its_kind(folder, capsys):
    same = {"evaluation": "chat", "time": "2026-03-01"}
    trials = [same | {"variant": "ab"[n % 2], "task_id": n // 2, "score": n % 2} for n in range(60)]
    write_files(folder, {"trials.csv": trials})
    write_logs(folder, SPLIT, 5, sources={"trials": "trials.csv"})
    assert (main(["run"]), main(SHIP)) == (0, 2) and "--kind feature or --kind evaluation" in capsys.readouterr().err
    assert main([*SHIP, "--kind", "feature"]) == 0
    assert main(["decide", "chat", "--kind", "evaluation", "--ship", "b", *SHIP[4:]]) == main(["run"]) == 0
    assert [(each["kind"], each["rollout"]) for each in decisions()] == [
        ("evaluation", "unknown"),
        ("feature", "pending"),
    ]


def test_mistakes_are_explained_and_write_nothing(folder, capsys):
    for words, said in [
        (["decide", "chta", *SHIP[2:]], "Did you mean 'chat'"),
        ([*SHIP, "--keep"], "either --ship"),
        ([*SHIP[:-1], " "], "must not be empty"),
    ]:
        assert main(words) == 2 and said in capsys.readouterr().err
    assert not Path("decisions").exists()
