import json

import polars as pl
import pytest

from pipeline.cli import main
from tests.evaluations.trials import close_models
from tests.support.projects import write_files


def trials(score="solved"):
    return pl.concat(close_models()).rename({"variant": "model", "task_id": "task", "score": score, "cost_usd": "Cost"})


@pytest.fixture
def compare(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(rows, *options):
        write_files(tmp_path, {"bench.csv": rows.write_csv()})
        status = main(["compare", "bench.csv", "--variant", "model", "--task", "task", *options])
        report = tmp_path / "bench-report/evaluations/bench/report.json"
        return status, report.exists() and json.loads(report.read_text()), "".join(capsys.readouterr())

    return run


def test_repeated_rows_are_attempts_and_what_was_assumed_is_said(compare):
    status, report, printed = compare(pl.concat([trials().with_columns(attempt=n, steps=7) for n in (1, 1)]))
    big = report["variants"]["big"]
    assert (status, report["answer"]["best"], report["as_of"]) == (0, ["big"], None)
    assert (big["tasks"], big["trials"], big["cost_per_task"], big["metrics"]) == (500, 1000, 1, {"steps": 7})
    assert len(report["notes"]) == 2
    assert all(note in printed for note in report["notes"])


@pytest.mark.parametrize(("baseline", "status"), [("big", 1), ("Small", 0)])
def test_a_confirmed_regression_fails_the_command(compare, baseline, status):
    assert compare(trials(), "--baseline", baseline, "--fail-if-worse")[0] == status
    assert compare(trials(), "--baseline", baseline)[0] == 0


def test_a_run_that_broke_off_does_not_pass(compare):
    status, _, printed = compare(trials().head(600), "--baseline", "big", "--fail-if-worse")
    assert (status, "small ran 100 of the baseline's 500 tasks" in printed) == (2, True)


@pytest.mark.parametrize(
    ("column", "word", "otherwise"),
    [("status", "Timed out", "ok"), ("error", "Out of memory", None), ("solved", "ERROR", pl.col("solved"))],
)
def test_errors_count_as_failed_however_the_file_marks_them(compare, column, word, otherwise):
    marked = (
        pl.when(pl.int_range(pl.len()) < 100)
        .then(pl.lit(word))
        .otherwise(pl.lit(otherwise) if column != "solved" else otherwise)
    )
    big = compare(trials().with_columns(marked.alias(column)))[1]["variants"]["big"]
    assert (big["errors"], big["value"]) == (100, 0.36)


def test_a_score_whose_name_is_a_bad_thing_is_better_lower(compare):
    assert compare(trials("hallucinated"))[1]["answer"]["best"] == ["small"]


def test_the_same_id_in_two_benchmarks_is_two_tasks(compare):
    both = pl.concat([trials().with_columns(benchmark=pl.lit(name)) for name in "xy"])
    assert compare(both)[1]["variants"]["big"]["tasks"] == 1000


def test_groups_cluster_and_the_notes_name_options(compare):
    rows = trials().with_columns(repo=pl.col("task").str.head(4))
    _, report, printed = compare(rows, "--group", "repo")
    assert (report["clustered"], "add `--no-cluster`" in printed) == (True, True)
    assert not compare(rows, "--group", "repo", "--no-cluster")[1]["clustered"]


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (trials("zorp"), [], "--higher or --lower"),
        (trials("zorp").with_columns(steps=1), [], "with --score"),
        (trials(), ["--fail-if-worse"], "needs --baseline"),
        (trials(), ["--weights", "equal"], "row per user"),
        (trials(), ["--margin", "2"], "written as 2%"),
        (trials(), ["--scale", "5"], "as in 1,5"),
        (trials(), ["--higher", "solved", "--lower", "solved"], "both name solved"),
    ],
)
def test_a_mistake_is_named(compare, rows, options, message):
    status, _, printed = compare(rows, *options)
    assert status == 2
    assert message in printed
