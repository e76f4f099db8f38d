import json

import pytest

from pipeline.cli import main
from pipeline.errors import UserError
from pipeline.ingest import limits
from tests.ingest.tools.exports import (
    PROMPT,
    START,
    eval_file,
    inspect_log,
    published,
    read_all,
    stored_text,
    zipfile,
    zipped,
)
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


@pytest.mark.slow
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


def logs(*described):
    return {f"logs/{n}.json": json.dumps(log) for n, log in enumerate(described)}


def made(name, day=2, **spec):
    return {"eval_id": name, "task_id": name, "created": f"2026-03-0{day}T12:00:00Z"} | spec


@pytest.mark.parametrize("day", [2, 3])
@pytest.mark.parametrize(("table", "count"), [("runs", 1), ("usage", 1), ("trials", 4)])
def test_a_retry_replaces_the_log_that_failed(tmp_path, table, count, day):
    failed = inspect_log(grades="CC", spec=made("first", task_id="same"), status="error")
    retry = inspect_log(spec=made("retry", day, task_id="same"))
    rows = read_all(tmp_path, logs(retry, failed), table, format="inspect").rows
    assert rows.height == count
    assert rows["attempt"].max() == 1 if table == "trials" else rows["run_id"].item() == "retry"


def test_each_sample_is_a_trial_and_one_that_errored_has_no_score(tmp_path):
    used = {
        "vendor/large": {"input_tokens": 60, "output_tokens": 10, "input_tokens_cache_read": 40, "total_tokens": 110}
    }
    scored = {
        "id": "q",
        "scores": {"match": {"value": "P"}, "judge": {"value": 7}},
        "model_usage": used,
        "total_time": 1.5,
    }
    listed = [scored | {"metadata": {"topic": "sums"}}, {"id": "q", "epoch": 2, "error": "Boom", "scores": {}}]
    log = inspect_log(samples=listed, spec={"metadata": {"topic": "any"}})
    rows = read_all(tmp_path, logs(log), "trials", format="inspect", columns={"group": "metadata.topic"}).rows
    assert rows.select("evaluation", "variant", "task_id").unique().rows() == [("sums", "vendor/large", "q")]
    assert rows.select("attempt", "status", "score", "metric.judge", "group", "input_tokens", "latency_ms").rows() == [
        (1, "ok", 0.5, 7, "sums", 60, 1500),
        (2, "error", None, None, "any", None, None),
    ]


def test_logs_are_pooled_only_if_they_were_made_alike(tmp_path):
    def trials(*described, **options):
        rows = read_all(tmp_path, logs(*described), "trials", format="inspect", **options).rows
        return rows.select("evaluation", "variant", "attempt").rows()

    def log(name, config=None, **arguments):
        return inspect_log("m", "C", made(name, 2 + (name == "b"), task_args=arguments), plan={"config": config or {}})

    assert trials(log("b", {"max_retries": 9}), log("a"), log("a")) == [
        ("sums", "m", 2),
        ("sums", "m", 1),
        ("sums", "m", 1),
    ]
    assert trials(log("a"), log("b", {"temperature": 1})) == [("sums", "m", 1), ("sums", "m (temperature=1)", 1)]
    shots = log("a", shots=0), log("b", shots=5)
    assert trials(*shots) == [("sums (shots=0)", "m", 1), ("sums (shots=5)", "m", 1)]
    assert trials(*shots, columns={"variant": "task_args.shots"}) == [("sums", "0", 1), ("sums", "5", 1)]
    names = {name for name, *_ in trials(log("a", system=PROMPT), log("b", system=PROMPT * 2))}
    assert len(names) == 2 and "confidential" not in str(names)


@pytest.mark.parametrize("scored", [2, 0])
def test_dashboards_show_the_samples_that_errored(tmp_path, monkeypatch, capsys, scored):
    log = inspect_log(grades="CC", spec={"scorers": [{"name": "match"}]})
    log["samples"] = [*log["samples"][:scored], *({"id": n, "epoch": 1, "error": "Boom"} for n in (7, 8, 9))]
    write_project(tmp_path, {"sources": {"runs": "a.eval"}}, {"a.eval": eval_file(log)})
    monkeypatch.chdir(tmp_path)
    assert main(["analyze", "--json", "--grain", "keyed", "--measure", "match:mean"]) == 0
    result = json.loads(capsys.readouterr().out)
    [row] = result["rows"]
    assert (row["cells"][0]["missing_count"], row["errored_samples"], len(result["warnings"])) == (3, 3, 1)


@pytest.mark.parametrize("table", ["runs", "usage", "trials"])
@pytest.mark.parametrize(
    ("spec", "tier"),
    [
        ({"model_generate_config": {"batch": 100}}, "batch"),
        ({"model_args": {"service_tier": "flex"}}, "flex"),
        ({}, None),
    ],
)
def test_batches_and_tiers_are_kept_for_the_price(tmp_path, table, spec, tier):
    rows = read(tmp_path, "a.eval", eval_file(inspect_log(spec=spec)), table).rows
    assert set(rows["service_tier"]) == {tier}
