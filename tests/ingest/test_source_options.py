"""What lets a source be read without a script: filters, paths, documents, and the columns that metrics name."""

import json

import pytest

from pipeline.errors import UserError
from pipeline.ingest.sampling import sample_source
from pipeline.tables import TABLES
from tests.support.projects import write_project

DAY = "2026-09-01"
TRIAL = {"time": DAY, "evaluation": "e"}


def sampled(folder, table, source, files, **settings):
    project = write_project(folder, {"sources": {table: source}, **settings}, files)
    found = [sample_source(project, TABLES[table], each) for each in project.sources[table]]
    if failures := [sample.failure for each in found for sample in each.samples if sample.failure]:
        raise UserError(failures[0])
    return found[0] if len(found) == 1 else found


def cells(sample, *columns):
    return sample.rows.select(columns).rows()


def call(**more):
    return {"time": DAY, "feature": "chat", "variant": "a", **more}


@pytest.mark.parametrize("name", ["log.csv", "log.jsonl", "log.parquet"])
@pytest.mark.parametrize("where", ["env = 'Prod' and size > 1", {"env": ["prod"], "size": 2}])
def test_where_picks_rows_before_they_are_typed_and_counts_the_others(tmp_path, name, where):
    rows = [call(env="test", size=2, time="never"), call(env="prod", size=1), call(env="prod", size=2)]
    sample = sampled(tmp_path, "requests", {"path": name, "where": where, "columns": {"user_id": "$row"}}, {name: rows})
    batch = sample.samples[0].batch
    assert cells(sample, "user_id") == [("3",)]
    assert (batch.rows_read, len(batch.rejected), sum(batch.passed_over.values())) == (1, 0, 2)


@pytest.mark.parametrize("name", ["log.csv", "log.jsonl"])
def test_a_mistyped_column_in_where_is_refused(tmp_path, name):
    with pytest.raises(UserError, match="Did you mean 'environment'"):
        sampled(tmp_path, "requests", {"path": name, "where": "enviroment = 'a'"}, {name: [call(environment="a")]})


def test_parts_of_a_path_are_columns_that_can_be_joined(tmp_path):
    source = {
        "path": "./out/{variant}/samples_{subtask}_{time}.jsonl",
        "columns": {"task_id": "{subtask}/{doc_id}", "score": "acc"},
        "constants": {"evaluation": "e"},
    }
    files = {"out/small/samples_mmlu_law_2026-01-31T10-22-33.123456.jsonl": [{"doc_id": 0, "acc": True}]}
    sample = sampled(tmp_path, "trials", source, files)
    [(variant, task, score, time)] = cells(sample, "variant", "task_id", "score", "time")
    assert (variant, task, score, f"{time:%F %T}") == ("small", "mmlu_law/0", 1, "2026-01-31 10:22:33")


def test_objects_keyed_by_id(tmp_path):
    source = {"path": "runs/**/{time}_{variant}/details.json", "columns": {"task_id": "$key", "score": "resolved"}}
    files = {"runs/x/20260807_mini_v1/details.json": json.dumps({"t1": {"resolved": True}, "t2": {"resolved": "fail"}})}
    sample = sampled(tmp_path, "trials", source | {"constants": {"evaluation": "e"}}, files)
    assert cells(sample, "variant", "task_id", "score") == [("mini_v1", "t1", 1), ("mini_v1", "t2", 0)]


@pytest.mark.parametrize("name", ["r.json", "r.yaml"])
def test_rows_inside_a_document_take_values_from_around_them(tmp_path, name):
    document = {"results": {"model": "m", "failed": ["t1", "t2"], "passed": []}}
    columns = {"task_id": "$value", "variant": "$.results.model"}
    sources = [
        {"path": name, "rows_at": f"results.{place}", "columns": columns, "constants": TRIAL | {"score": score}}
        for place, score in (("failed", 0), ("passed", 1))
    ]
    failed, passed = sampled(tmp_path, "trials", sources, {name: json.dumps(document)})
    assert cells(failed, "variant", "task_id", "score") == [("m", "t1", 0), ("m", "t2", 0)] and passed.rows.is_empty()
    with pytest.raises(UserError, match=r"no list or object at 'result.failed'.*Did you mean 'results'"):
        sampled(tmp_path, "trials", sources[0] | {"rows_at": "result.failed"}, {})


def test_row_numbers_belong_to_their_file(tmp_path):
    files = {name: [{"time": DAY, "status": "done"}] for name in ("a.csv", "b.csv")}
    source = {"columns": {"run_id": "$row"}}
    assert cells(sampled(tmp_path, "runs", source | {"path": "a.csv"}, files), "run_id") == [("1",)]
    assert cells(sampled(tmp_path, "runs", source | {"path": "*.csv"}, files), "run_id") == [("a.csv:1",), ("b.csv:1",)]
    both = sampled(tmp_path, "runs", [source | {"path": name} for name in files], files)
    assert [cells(each, "run_id") for each in both] == [[("a.csv:1",)], [("b.csv:1",)]]


def test_the_advice_for_a_renamed_column_keeps_the_older_files_readable(tmp_path):
    event = {"time": DAY, "name": "x"}
    files = {"e/1.csv": [event | {"user_id": "u1"}], "e/2.csv": [event | {"uid": "u2"}]}
    with pytest.raises(UserError, match=r"columns: \{user_id: \[user_id, uid\]\}"):
        sampled(tmp_path, "events", "e/*.csv", files)
    source = {"path": "e/*.csv", "columns": {"user_id": ["user_id", "uid"]}}
    assert cells(sampled(tmp_path, "events", source, files), "user_id") == [("u1",), ("u2",)]


def test_only_the_columns_that_metrics_name_are_read(tmp_path):
    metrics = {"a": {"value": "p95(call.ttft_ms where planType = 'pro' and depth > 1)"}}
    rows = [
        call(**{"TTFT ms": "12 ms"}, metadata={"planType": "Pro", "email": "x"}, steps=3, prompt="secret"),
        call(**{"TTFT ms": "slow"}),
    ]
    source = {"path": "log.jsonl", "columns": {"depth": "steps"}}
    sample = sampled(tmp_path, "requests", source, {"log.jsonl": rows}, metrics=metrics)
    assert cells(sample, "number.ttft_ms", "text.plantype", "number.depth") == [(12, "Pro", 3), (None, None, None)]
    assert len(set(sample.rows.columns) - {*TABLES["requests"].columns, "line"}) == 3
    assert sample.samples[0].batch.not_understood == {"rows whose `ttft_ms` is not a number": 1}


def test_an_event_needs_a_user_or_what_it_scores(tmp_path):
    rows = [{"time": DAY, "name": "judge", "request_id": n} for n in [*range(200), None]]
    batch = sampled(tmp_path, "events", "e.csv", {"e.csv": rows}).samples[0].batch
    assert len(batch.rows) == 200
    assert batch.rejected.rows() == [(202, "`user_id` is empty, and so are `request_id` and `run_id`")]


def test_requests_need_no_variant_but_one_under_another_name_is_not_lost(tmp_path):
    row = {"time": DAY, "feature": "chat", "purpose": "summarise"}
    sample = sampled(tmp_path, "requests", "r.csv", {"r.csv": [row]})
    assert cells(sample, "variant", "status", "purpose") == [(None, None, None)]
    with pytest.raises(UserError, match="If 'arm' is it"):
        sampled(tmp_path, "requests", "r.csv", {"r.csv": [row | {"arm": "a"}]})
    assert len(sampled(tmp_path, "requests", {"path": "r.csv", "constants": {"variant": None}}, {}).rows) == 1


@pytest.mark.parametrize("padding", [3, 300_000])
def test_the_padding_that_copytruncate_leaves_is_skipped(tmp_path, padding):
    files = {"log.jsonl": b"\0" * padding + (json.dumps(call()) + "\n").encode() * 2}
    sample = sampled(tmp_path, "requests", "log.jsonl", files)
    assert len(sample.rows) == 2 and sample.samples[0].batch.position.bytes == len(files["log.jsonl"])


def test_a_trial_with_a_word_for_its_score_is_kept_and_counted(tmp_path):
    rows = [TRIAL | {"variant": "m", "task_id": n, "score": score} for n, score in enumerate(["85%", "timeout"])]
    sample = sampled(tmp_path, "trials", "t.csv", {"t.csv": rows})
    assert cells(sample, "score") == [(0.85,), (None,)]
    assert sample.samples[0].batch.not_understood == {"rows whose `score` is not a number": 1}


def test_a_column_that_only_shares_a_name_with_ours_can_be_ignored(tmp_path):
    files = {"e.csv": [{"time": DAY, "name": "click", "user_id": "u", "Feature": "toolbar"}]}
    assert cells(sampled(tmp_path, "events", {"path": "e.csv", "ignore": "feature"}, files), "feature") == [(None,)]


def test_an_older_file_without_the_mapped_status_column_is_not_all_ok(tmp_path):
    files = {"r/1.csv": [call()], "r/2.csv": [call(outcome=None), call(outcome=500)]}
    sample = sampled(tmp_path, "requests", {"path": "r/*.csv", "columns": {"status": "outcome"}}, files)
    assert sample.rows["status"].to_list() == [None, "ok", "provider_error"]
