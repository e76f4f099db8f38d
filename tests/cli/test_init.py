import json
import time

import pytest

from pipeline.cli import main
from pipeline.config.load import load_project
from tests.support.projects import synced_store, write_files
from tests.support.reading import NOON


@pytest.fixture
def drafted(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def draft(files, *arguments):
        write_files(tmp_path, files)
        assert main(["init", *(arguments or files)]) == 0
        assert main(["check"]) == 0
        return load_project(tmp_path / "readout.yaml")

    return draft


def calls(count=40):
    return [
        {
            "id": f"q{n}",
            "createdAt": 1772452800000 + n,
            "model": "small" if n % 2 else "large",
            "outcome": "completed" if n % 10 else "Timed out",
            "duration_s": 1.5,
            "usage": {"prompt_tokens": 10, "completion_tokens": 5, "cost": 0.01},
            "metadata": {"userId": f"u{n}", "plan": "pro"},
            "prompt": "private",
        }
        for n in range(count)
    ]


def test_a_blank_project_is_valid_and_never_overwritten(tmp_path, capsys):
    assert main(["init", str(tmp_path / "new")]) == 0
    path = tmp_path / "new/readout.yaml"
    assert load_project(path).title == "new"
    assert "sources" in json.loads(path.with_name("readout.schema.json").read_text())["properties"]
    path.write_text("title: mine")
    assert main(["init", str(tmp_path / "new")]) == 2
    assert path.read_text() == "title: mine"
    assert "already exists" in capsys.readouterr().err


def test_its_commented_examples_are_valid(tmp_path):
    main(["init", str(tmp_path)])
    path = tmp_path / "readout.yaml"
    lines = [line for line in path.read_text().splitlines() if "If users" not in line]
    path.write_text("\n".join(line.replace("  # ", "  ", 1) if line.startswith("  #") else line for line in lines))
    project = load_project(path)
    assert (list(project.sources), list(project.features)) == (["requests", "events", "routing"], ["chat"])


def test_logs_in_other_columns_give_a_project_that_runs(drafted, tmp_path):
    names = ["regenerate", "regenerate", "purchase", "add to cart"]
    events = [
        {"Timestamp": NOON.replace("12:", "13:"), "distinct_id": f"u{n}", "event": names[n % 4], "amount": "$5.50"}
        for n in range(40)
    ]
    project = drafted({"logs/chat-2026-03-01.jsonl": calls(), "logs/chat-2026-03-02.jsonl": calls(), "x.csv": events})
    assert project.sources["requests"][0].path == "logs/chat-*.jsonl"
    assert project.features["chat"].primary == "purchase"
    assert project.features["chat"].metrics["regenerate"].better == "lower"
    assert main(["run"]) == 0
    period = json.loads((tmp_path / "site/features/chat/report.json").read_text())["periods"][0]
    assert period["users"] == {"large": 20, "small": 20}
    assert period["metrics"]["purchase"]["variants"]["large"]["value"] == 0.5
    assert (period["monitoring"]["large"]["error_rate"], period["monitoring"]["large"]["latency_ms"]) == (0.2, 1500)


def test_a_row_for_each_user_gives_requests_and_events_of_the_routed_feature(drafted):
    users = [{"treatment": "ab"[n % 2], "converted": n % 3 == 0, "spend": n * 1.5} for n in range(12)]
    routing = [{"time": NOON, "feature": "mail: ${X}", "variant": name, "weight": 1} for name in "ab"]
    project = drafted({"test.csv": users, "splits.csv": routing})
    assert list(project.features["mail: ${X}"].metrics) == ["converted", "spend_total"]
    assert project.sources["events"][0].unpivot == ["converted", "spend"]
    assert project.sources["requests"][0].constants["feature"] == "mail: ${X}"


def test_a_table_of_results_gives_runs_and_a_dashboard(drafted, tmp_path):
    rows = [
        {"dir": f"d{n}", "date": "2026-01-05", "mode": "xy"[n % 2], "score": n, "user": "ab"[n % 2]} for n in range(6)
    ]
    project = drafted({"results.yaml": rows})
    assert project.sources["runs"][0].columns == {
        "time": "date",
        "run_id": "dir",
        "knob.mode": "mode",
        "metric.score": "score",
    }
    assert synced_store(project).read("runs").height == 6
    assert "metric:score:mean" in (tmp_path / "dashboards/runs.yaml").read_text()


def test_each_table_of_a_board_is_recognised_by_its_columns(drafted):
    files = {
        "a.csv": [{"card_id": 1, "column": "done", "title": "T"}],
        "b.csv": [{"card_id": 1, "time": NOON, "kind": "moved", "reason": "merged"}],
        "c.csv": [{"card_id": 1, "experiment": "e", "variant": "v"}],
        "d.csv": [{"run_id": "r", "time": NOON, "card_id": 1, "experiment": "e", "variant": "v", "status": "failed"}],
        "e.csv": [{"run_id": "r", "model": "m", "cost_usd": 1}],
    }
    assert list(drafted(files).sources) == ["cards", "card_events", "pins", "runs", "usage"]


def test_a_pattern_never_takes_in_a_file_that_was_not_named(drafted):
    project = drafted({f"calls-{n}.jsonl": calls(4) for n in range(3)}, "calls-0.jsonl", "calls-1.jsonl")
    assert [source.path for source in project.sources["requests"]] == ["calls-0.jsonl", "calls-1.jsonl"]


@pytest.mark.parametrize("name", ["missing.csv", "empty.csv", "notes.docx"])
def test_a_file_that_gives_nothing_writes_nothing(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    write_files(tmp_path, {"empty.csv": "", "notes.docx": "x"})
    assert main(["init", name]) == 2
    assert not (tmp_path / "readout.yaml").exists()


def test_a_flag_tools_exposures_assign_the_calls_of_a_log_that_has_no_variant(drafted):
    exposures = [
        {"timestamp": NOON, "user_id": f"u{n}", "experiment_id": "new-prompt", "variation_id": n % 2} for n in range(40)
    ]
    scores = [{"time": NOON, "request_id": f"q{n}", "name": "thumbs", "score": n % 2} for n in range(40)]
    project = drafted({"chat.jsonl": calls(), "viewed.csv": exposures, "scores.csv": scores})
    assert sorted(project.sources) == ["events", "exposures", "requests"]
    assert "variant" not in project.sources["requests"][0].columns
    [(name, feature)] = project.features.items()
    assert (name, feature.calls, feature.metrics["thumbs"].value) == ("new-prompt", ["chat"], "avg(thumbs)")


def test_models_on_the_same_tasks_are_trials(drafted):
    rows = [{"model": model, "instance_id": f"t{n}", "resolved": n % 2, "cost": 1} for model in "ab" for n in range(9)]
    [source] = drafted({"bench.csv": rows}).sources["trials"]
    assert source.columns == {"variant": "model", "task_id": "instance_id", "score": "resolved", "cost_usd": "cost"}


@pytest.mark.parametrize(("hours_ago", "schedule"), [(1, "0 * * * *"), (72, "manual")])
def test_files_that_have_stopped_growing_get_no_schedule(drafted, hours_ago, schedule):
    newest = calls()[0] | {"createdAt": int(time.time() - 3600 * hours_ago), "id": "last"}
    assert drafted({"chat.jsonl": [*calls(), newest]}).schedule == schedule
