import shutil

from pipeline.config.project import Project
from pipeline.dashboards.folder_source import FolderRuns
from pipeline.dashboards.sources import ProjectRuns
from pipeline.store.store import Store
from tests.support.projects import write_files, write_project
from tests.support.runs import EPOCH, ask, numbered, report, values, write_run


def test_a_watched_folder_follows_new_changed_and_deleted_runs(tmp_path):
    def files(score):
        return {"relay_report.json": report(m=score), "communication_open_coding.json": {"labels": [{}] * score}}

    for offset in range(3):
        write_run(tmp_path, EPOCH + offset, files=files(1))
    source = FolderRuns(Project(), tmp_path, watch=True)
    first = source.load().runs
    assert values(ask(first, "communication_open_coding:sum", grain="keyed")) == {(): 3}
    assert source.load().runs is first

    shutil.rmtree(tmp_path / "relay" / str(EPOCH))
    write_run(tmp_path, EPOCH + 1, files=files(10))
    write_run(tmp_path, EPOCH + 3, files=files(100))
    later = source.load().runs
    assert (
        values(ask(later, "m:sum")) == values(ask(later, "communication_open_coding:sum", grain="keyed")) == {(): 111}
    )


def test_runs_that_are_loaded_stay_in_line_while_the_store_changes(tmp_path):
    rows = numbered({"knobs": {"k": name}, "metrics": {"m": score}} for score, name in enumerate("abc"))
    project = write_project(tmp_path, {"sources": {"runs": "runs.jsonl"}}, {"runs.jsonl": rows[1:]})
    source = ProjectRuns(project, Store.open(project))
    earlier = source.load().runs
    assert values(ask(earlier, "m:sum")) == {(): 3}

    write_files(tmp_path, {"runs.jsonl": rows})
    assert values(ask(source.load().runs, "m:sum", group_by=["knob.k"])) == {"a": 0, "b": 1, "c": 2}
    assert values(ask(earlier, "m:sum", group_by=["knob.k"])) == {"b": 1, "c": 2}


def test_a_run_that_is_logged_again_on_an_earlier_day_brings_only_its_new_entries(tmp_path):
    def run(run_id, day, *scores):
        rounds = {"metrics": {"m": {"per_round": dict(enumerate(scores))}}} if scores else {}
        return {"run_id": run_id, "time": f"2026-03-0{day}", **rounds}

    rows = [run("a", 3, 1, 2, 4), run("b", 2), run("c", 4, 8), run("a", 1, 16, 32)]
    project = write_project(tmp_path, {"sources": {"runs": "runs.jsonl"}}, {"runs.jsonl": rows})
    runs = ProjectRuns(project, Store.open(project)).load().runs
    assert values(ask(runs, "m:sum", grain="round", group_by=["run_id"])) == {"a": 48, "c": 8}


def test_a_runs_cache_writes_for_an_hour_have_their_own_price(tmp_path):
    used = {"model": "m", "cache_write_tokens": 10**6, "cache_write_1h_tokens": 10**6}
    settings = {"sources": {"runs": "runs.jsonl"}, "prices": {"m": {"cache_write": 1, "cache_write_1h": 2}}}
    project = write_project(tmp_path, settings, {"runs.jsonl": numbered([used])})
    runs = ProjectRuns(project, Store.open(project)).load().runs
    assert values(ask(runs, "run_column:total_cost_usd:sum")) == {(): 2}
