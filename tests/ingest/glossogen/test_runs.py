import pytest

from pipeline.config.project import Project
from pipeline.dashboards.folder_source import FolderRuns
from pipeline.dashboards.sources import stored_runs
from pipeline.ingest.glossogen import find_runs, read_runs
from tests.support.projects import synced_store, write_files, write_project
from tests.support.runs import EPOCH, ask, ended, event, report, started, values, write_run


def only_run(root):
    (run,) = read_runs(find_runs(root)).rows.to_dicts()
    return run


def runs_in(root, **settings):
    return FolderRuns(Project(**settings), root, watch=False).load().runs


def test_a_run_is_a_folder_with_its_scenarios_log(tmp_path):
    write_run(tmp_path, f"{EPOCH}_2")
    write_files(tmp_path, {"relay/notes/relay.jsonl": "", "relay/5/other.jsonl": "", "README": "", "relay/7": ""})
    run = only_run(tmp_path)
    assert (run["run_id"], run["time"].timestamp()) == (f"relay/{EPOCH}_2", EPOCH)


def test_the_log_gives_the_runs_columns(tmp_path):
    agent = {"agent_id": "a", "role_name": "A", "provider": "p"}
    rounds = [event("round_advanced", round_number=number) for number in (3, 2)]
    registered = [event("agent_registered", **agent, model=model) for model in ("old", "new")]
    write_run(tmp_path, events=[started(), *registered, *rounds, ended(45, total_cost_usd=0)])
    run = only_run(tmp_path)
    expected = {"status": "scenario_complete", "current_round": 3, "total_messages": 7, "duration_seconds": 45}
    assert run.items() >= (expected | {"cost_usd": 0, "provider": "acme"}).items()
    assert run["agents"] == [{"id": "a", "role": "A", "model": "new", "provider": "p"}]


@pytest.mark.parametrize(
    ("files", "status"),
    [
        ({}, "error"),
        ({"fork_manifest.json": {}}, "starting"),
        ({"fork_manifest.json": {}, "stream.json": ""}, "in_progress"),
    ],
)
def test_a_run_without_an_end_has_no_duration_and_no_cost(tmp_path, files, status):
    write_run(tmp_path, events=[started(), event("message_sent"), '{"half": '], files=files)
    run = only_run(tmp_path)
    assert (run["status"], run["total_messages"], run["duration_seconds"], run["cost_usd"]) == (status, 1, None, None)
    assert read_runs(find_runs(tmp_path)).problems.is_empty()


def test_an_unfinished_run_is_priced_from_its_usage_with_cached_tokens_counted_once(tmp_path):
    def response(**usage):
        return event("llm_response_received", agent_id="a", usage={"input_tokens": 0, "output_tokens": 0} | usage)

    opening = [started(), event("agent_registered", agent_id="a", model="m"), response()]
    write_run(tmp_path, EPOCH, [*opening, response(input_tokens=3e6, cache_read_input_tokens=2e6, output_tokens=1e6)])
    write_run(tmp_path, EPOCH + 1, opening)

    def costs(**prices):
        result = ask(runs_in(tmp_path, prices=prices), "run_column:total_cost_usd:sum", group_by=["run_id"])
        return list(values(result).values())

    assert costs(m={"input": 1, "cache_read": 10, "output": 100}) == [121, None]
    assert costs() == [None, None]


@pytest.mark.parametrize(
    ("name", "agent", "derivation"),
    [
        ("fork_manifest.json", None, "fork"),
        ("cross_run_replace_manifest.json", "a", "cross_run_replace_agent"),
        ("replace_manifest.json", "a", "replace_agent"),
        ("replace_manifest.json", "", "resume_at_round"),
    ],
)
def test_a_manifest_gives_lineage_and_starts_the_clock_at_the_folders_epoch(tmp_path, name, agent, derivation):
    write_run(tmp_path, files={name: {"source_run_id": "s", "replaced_agent_id": agent, "source_run_dir": "/home/me"}})
    run = only_run(tmp_path)
    assert (run["derivation_type"], run["duration_seconds"]) == (derivation, 50)
    assert [entry["name"] for entry in run["lineage"]] == ["source_run_id", "replaced_agent_id"]


def test_replaced_knobs_replace_top_level_ones_whole(tmp_path):
    write_run(tmp_path, events=[started(a={"x": 1, "y": 2}, b=3)], files={"replace_config.json": {"a": {"x": 9}}})
    assert {knob["name"]: knob["text"] for knob in only_run(tmp_path)["knobs"]} == {"a.x": "9", "b": "3"}


def test_a_bad_line_score_or_file_loses_only_itself_and_is_counted(tmp_path):
    scores = report(good=1, bad="high")
    scores["measurements"] += [
        5,
        {"metric_name": "rounds", "per_round": [{"value": 1}, {"round_number": 1, "value": 2}]},
    ]
    files = {"labels.json": "[", "relay_report.json": scores, "communication_open_coding.json": "\xff"}
    write_run(tmp_path, events=[started(k=1), "garbage\n", "[]\n", "\n", ended()], files=files)
    batch = read_runs(find_runs(tmp_path))
    (run,) = batch.rows.to_dicts()
    assert run["status"] == "scenario_complete"
    assert {metric["name"]: metric["score"] for metric in run["metrics"]} == {"good": 1, "bad": None, "rounds": None}
    assert run["round_scores"] == [{"metric": "rounds", "round": 1, "value": 2}]
    assert batch.problems["line"].to_list() == [2, 3, *[None] * 5]


def test_files_saved_on_windows_read_the_same(tmp_path):
    write_run(
        tmp_path, files={"labels.json": '\ufeff["é"]\r\n', "relay.jsonl": '\ufeff{"event_type": "message_sent"}\r\n'}
    )
    assert (only_run(tmp_path)["labels"], only_run(tmp_path)["total_messages"]) == ([{"text": "é"}], 1)


def test_keyed_files_join_lists_and_leave_nulls_empty(tmp_path):
    pairs = [{"cutoff_a": 4, "cutoff_b": None, "similarity": 0.5}, {"cutoff_a": 1, "similarity": None}]
    files = {
        "protocol_probe_cutoff_trajectory.json": {"groups": [{"agent_id": "a", "pairs": pairs}]},
        "protocol_probe_agent_pair_similarity.json": {"groups": [{"agent_ids": ["a", "b"], "mean_similarity": 1}]},
    }
    write_run(tmp_path, files=files)

    def by(metric, *keys):
        return values(ask(runs_in(tmp_path), f"protocol_probe_{metric}:sum", grain="keyed", group_by=list(keys)))

    assert by("cutoff_trajectory", "key.agent_id", "key.cutoff_pair") == {("a", "4->"): 0.5}
    assert by("agent_pair_similarity", "key.agent_ids", "key.cutoff_round") == {("a, b", ""): 1}


def test_a_project_declares_keyed_files_and_maps_columns_of_its_own(tmp_path):
    tone = {"result": {"rows": [{"who": "a", "warmth": 3}]}}
    write_run(tmp_path / "runs", events=[started(mode="x")], files={"tone.json": tone, "labels.json": ["p=1"]})
    write_run(tmp_path / "runs", EPOCH + 1)
    mapping = {"columns": {"variant": "knob.mode", "model": "label.p"}, "constants": {"label.site": "lab"}}
    settings = {
        "sources": {"runs": {"path": "runs", "format": "glossogen", **mapping}},
        "keyed_files": {"tone": {"rows": "result.rows", "value": "warmth", "keys": {"agent": "who"}}},
    }
    project = write_project(tmp_path, settings)
    runs = stored_runs(project, synced_store(project))
    assert values(ask(runs, "tone:sum", grain="keyed", group_by=["key.agent", "variant"])) == {("a", "x"): 3}
    assert list(values(ask(runs, "m:sum", group_by=["label.site", "model"]))) == [("lab", "1"), ("lab", "")]
