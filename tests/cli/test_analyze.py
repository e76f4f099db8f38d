import json
import subprocess
import sys

import pytest

from pipeline.cli import main
from tests.support.projects import write_files, write_project
from tests.support.runs import EPOCH, ended, numbered, report, started, sweep, write_run


@pytest.fixture
def analyze(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write_project(tmp_path, {"sources": {"runs": "runs.jsonl"}}, {"runs.jsonl": sweep()})

    def run(arguments):
        return (main(["analyze", *arguments.split()]), *capsys.readouterr())

    return run


def test_the_table_has_the_keys_runs_obs_then_each_measure_with_n_and_missing(analyze):
    status, out, _ = analyze("--grain round --group-by knob.mode --measure success:mean --scenario relay")
    assert status == 0
    assert [line.split() for line in out.splitlines()[:3]] == [
        ["knob.mode", "runs", "obs", "success:mean", "n", "missing"],
        ["loose", "3", "6", "0.5", "6", "0"],
        ["strict", "6", "12", "1", "12", "0"],
    ]


def test_a_project_is_answered_before_any_run_and_never_from_old_rows(analyze, tmp_path):
    assert json.loads(analyze("--measure success:count --json")[1])["run_count"] == 12
    write_files(tmp_path, {"runs.jsonl": sweep(5)})
    assert json.loads(analyze("--measure success:count --json")[1])["run_count"] == 5
    write_files(tmp_path, {"runs.jsonl": [{"no": "run id"}]})
    status, out, err = analyze("--measure success:count")
    assert (status, out) == (2, "")
    assert "run_id" in err


def test_csv_has_no_formula_and_leaves_the_unknown_empty(analyze, tmp_path):
    write_files(tmp_path, {"runs.jsonl": numbered([{"variant": "=1+1", "metrics": {"m": -2}}])})
    assert (
        analyze("--group-by variant --measure m:sum --measure m:sem --csv")[1].splitlines()[1]
        == "'=1+1,1,1,-2,1,0,,1,0"
    )


def test_fields_are_listed_as_a_table_or_as_json(analyze):
    assert "0, 0.2, 0.4" in analyze("--list-fields")[1]
    assert "key.topic" in [
        each["key"] for each in json.loads(analyze("--list-fields --grain keyed --json")[1])["dimensions"]
    ]


def test_truncation_and_missing_runs_are_said_beside_csv(analyze, monkeypatch):
    monkeypatch.setattr("pipeline.dashboards.query.MAX_ROWS", 1)
    _, out, err = analyze("--run-id r1 --run-id r2 --run-id gone --group-by run_id --measure success:sum --csv")
    assert len(out.splitlines()) == 2
    assert "first 1 of 2 groups" in err
    assert "no longer exist: gone" in err


@pytest.mark.parametrize(
    "arguments",
    ["", "--measure success", "--measure success:sum --run-id a --label b", "--runs-dir nowhere --list-fields"],
)
def test_a_mistake_exits_with_2(analyze, arguments):
    status, out, err = analyze(arguments)
    assert (status, out) == (2, "")
    assert err.startswith("Error: ")


def test_a_bare_folder_is_read_without_writing_and_its_bad_lines_are_counted(analyze, tmp_path):
    write_run(tmp_path / "runs", events=[started(), "bad\n", ended()], files={"relay_report.json": report(m=2)})
    before = sorted(tmp_path.rglob("*"))
    status, out, err = analyze("--runs-dir runs --measure m:sum --json")
    assert (status, json.loads(out)["rows"][0]["cells"][0]["value"]) == (0, 2)
    assert f"relay/{EPOCH}/relay.jsonl, line 2" in err
    assert sorted(tmp_path.rglob("*")) == before


@pytest.mark.slow
def test_a_bare_folder_imports_no_library_for_statistics_charts_or_databases(tmp_path):
    write_run(tmp_path)
    arguments = ["analyze", "--runs-dir", str(tmp_path), "--list-fields"]
    code = f"import sys, pipeline.cli; pipeline.cli.main({arguments}); print(*sys.modules)"
    loaded = set(
        subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    )
    assert "polars" in loaded
    assert not loaded & {"dagster", "altair", "pandas", "scipy", "boto3", "alembic", "sqlalchemy", "fastapi"}
