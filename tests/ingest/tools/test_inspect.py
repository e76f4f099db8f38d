import json

import pytest

from pipeline.errors import UserError
from pipeline.ingest import limits
from tests.ingest.tools.exports import PROMPT, START, eval_file, inspect_log, published, stored_text, zipfile, zipped
from tests.support.projects import write_project
from tests.support.reading import read


@pytest.fixture
def run(tmp_path):
    def run(content, **options):
        name, content = ("a.eval", content) if isinstance(content, bytes) else ("a.json", json.dumps(content))
        return read(tmp_path, name, content, "runs", format="inspect", **options).rows.row(0, named=True)

    return run


def scores(run):
    return {each["name"]: each["score"] for each in run["metrics"]}


def samples(run):
    return [(each["metric"], *json.loads(each["keys"]).values(), each["value"]) for each in run["keyed_scores"]]


@pytest.mark.parametrize("method", [zipfile.ZIP_DEFLATED, zipfile.ZIP_ZSTANDARD])
def test_both_forms_of_a_log_are_the_same_run(run, method):
    found = run(inspect_log())
    assert run(eval_file(inspect_log(), method)) == found
    names = ("time", "scenario_name", "variant", "provider", "status", "duration_seconds", "input_tokens", "cost_usd")
    assert [found[name] for name in names] == [START, "sums", "vendor/large", "vendor", "success", 90, 100, None]
    assert scores(found) == {
        "match": 0.625,
        "match.accuracy": 0.625,
        "accuracy": 0.625,
        "match.stderr": 0.1,
        "stderr": 0.1,
        "errored_samples": 0,
    }
    assert [value for *_, value in samples(found)] == [1, 1, 0.5, 0]


def test_a_score_that_is_no_number_is_missing_and_a_dictionary_is_several(run):
    values = [{"a": True, "b": "0.25"}, "unsure", float("nan"), "Yes"]
    listed = [{"id": "q", "epoch": n, "scores": {"judge": {"value": value}}} for n, value in enumerate(values, 1)]
    found = run(inspect_log(samples=[*listed, {"id": "crashed", "error": {}}]))
    known = [sample for sample in samples(found) if sample[-1] is not None]
    assert known == [("judge.a", "q", "1", 1), ("judge.b", "q", "1", 0.25), ("judge", "q", "4", 1)]
    assert (len(samples(found)), scores(found)["errored_samples"]) == (15, 1)


def test_a_log_without_samples_has_their_reductions(run):
    reduced = [{"scorer": "match", "samples": [{"sample_id": 7, "value": 0.5}]}]
    assert samples(run(inspect_log(samples=[], reductions=reduced))) == [("match", "7", "", 0.5)]


def test_a_run_that_is_under_way_is_read_from_its_journal(run):
    log = inspect_log()
    found = run(zipped({"_journal/start.json": {"eval": log["eval"]}, "_journal/summaries/1.json": log["samples"][:1]}))
    assert (found["status"], scores(found)["match"], samples(found)) == ("started", None, [("match", "1", "1", 1)])
    assert run(zipped({"_journal/start.json": {"eval": log["eval"]}}))["run_id"] == found["run_id"]


def test_knobs_leave_out_prompts_and_keys_and_columns_reach_the_header(run):
    arguments = {"shots": 5, "style": "terse", "system": PROMPT, "api_key": "abc123"}
    spec = {"task_args": arguments, "tags": ["phase=main"], "metadata": {"arm": "b"}}
    found = run(inspect_log(spec=spec), columns={"variant": "metadata.arm", "experiment": "eval.tags.phase"})
    knobs = {knob["name"]: knob["text"] for knob in found["knobs"]}
    assert knobs == {"solver": "generate", "temperature": "0.5", "shots": "5", "style": "terse"}
    assert (found["variant"], found["experiment"], found["labels"]) == ("b", "main", [{"text": "phase=main"}])


def test_usage_has_the_grader_too_and_no_cached_token_twice(tmp_path, run):
    used = {"input_tokens": 100, "output_tokens": 10, "input_tokens_cache_read": 40}
    by_model = {"vendor/large": used | {"total_tokens": 110, "total_cost": 0.5}, "grader": used | {"total_tokens": 150}}
    log = eval_file(inspect_log(stats={"model_usage": by_model}))
    usage = read(tmp_path, "a.eval", log, "usage").rows
    assert usage.select("model", "input_tokens", "cost_usd").rows() == [
        ("vendor/large", 60, 0.5),
        ("grader", 100, None),
    ]
    assert (run(log)["input_tokens"], run(log)["run_id"]) == (60, usage["run_id"][0])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (eval_file(inspect_log())[:-30], "damaged or cut short"),
        (zipped({"a.txt": b"", "b.txt": b""}), "not an Inspect log"),
        (zipped({"header.json": b"[" * 100_000, "summaries.json": []}), "damaged"),
        (zipped({"header.json": {}, "summaries.json": b" " * 3 * limits.MB}), "unpack to over 2 MB"),
        ({"results": []}, "not an Inspect log"),
        ([1], "not an Inspect log"),
    ],
    ids=["cut", "other zip", "deep", "bomb", "other JSON", "a list"],
)
def test_what_is_no_log_is_refused(run, monkeypatch, content, message):
    monkeypatch.setattr(limits, "JSON_DOCUMENT_BYTES", 2 * limits.MB)
    with pytest.raises(UserError, match=message):
        run(content)


def test_from_logs_to_a_published_dashboard(tmp_path):
    charts = [
        {"title": "Models", "kind": "bar", "group_by": ["model"], "measures": ["accuracy:mean"]},
        {
            "title": "Samples",
            "kind": "bar",
            "grain": "keyed",
            "group_by": ["key.sample_id"],
            "measures": ["match:mean"],
        },
    ]
    files = {
        "logs/a.eval": eval_file(inspect_log()),
        "logs/a.json": json.dumps(inspect_log()),
        "logs/b.eval": eval_file(inspect_log("vendor/small", "CIII")),
        "logs/logs.json": "{}",
        "dashboards/sums.yaml": {"name": "Sums", "charts": charts},
    }
    project = write_project(tmp_path, {"sources": {"runs": {"path": "logs/*", "format": "inspect"}}}, files)
    results = [chart["result"] for chart in published(project, "dashboards/default/sums")["charts"]]
    values = [[row["cells"][0]["value"] for row in result["rows"]] for result in results]
    assert (values, results[0]["run_count"]) == ([[0.625, 0.25], [1, 0.5, 0.25, 0]], 2)
    assert "confidential" not in stored_text(project)
