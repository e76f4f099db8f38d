import json
import random

import pytest

from pipeline.config.load import load_project
from pipeline.errors import UserError
from pipeline.ingest import limits
from pipeline.tables import TOKENS
from tests.ingest.tools.exports import PROMPT, START, monitoring, read_all, spend_log, stored_text
from tests.support.projects import synced_store, write_project
from tests.support.reading import read, read_leniently


@pytest.fixture
def rows(tmp_path):
    return lambda *logs, name="spend.jsonl", **options: (
        read(tmp_path, name, list(logs), "requests", format="litellm", **options).rows
    )


def failure(n, code, kind="Exception"):
    error = {"error_information": {"error_code": code, "error_class": kind, "error_message": "confidential timeout"}}
    return spend_log(n, error, status="failure", call_type="", spend=0, prompt_tokens=0, completion_tokens=0)


@pytest.mark.parametrize("name", ["spend.csv", "spend.jsonl.gz", "spend.json", "spend.parquet", "spend.log"])
def test_the_spend_log_is_read_from_any_kind_of_file(rows, name):
    columns = ("time", "feature", "variant", "model", "user_id", "run_id", "latency_ms", "cost_usd", "input_tokens")
    assert rows(spend_log(), name=name).select(columns).rows() == [
        (START, "litellm", "large", "vendor/large-2", "u0", "s0", 750, 0.02, 100)
    ]


def test_the_logging_payload_has_other_names_and_nested_values(tmp_path):
    payload = {
        "id": "call",
        "trace_id": "trace",
        "call_type": "acompletion",
        "startTime": START.timestamp(),
        "endTime": START.timestamp() + 0.75,
        "response_time": 0.1,
        "model": "large",
        "model_group": "",
        "status": "failure",
        "response_cost": 0.0,
        "error_information": {"error_code": "429", "error_class": "", "traceback": "C:\\app.py\n\tline 1"},
        "metadata": {"user_api_key_team_alias": "support", "requester_metadata": {"arm": "b", "path": "C:\\x"}},
    }
    text = json.dumps(payload, indent=2)
    found = read(tmp_path, "a.json", text, "requests", format="litellm", columns={"variant": "metadata.arm"}).rows
    assert found.select("time", "feature", "variant", "run_id", "status", "latency_ms", "cost_usd").rows() == [
        (START, "support", "b", "trace", "rate_limited", 750, None)
    ]


def test_a_failure_is_told_by_its_class_then_its_code(rows):
    failures = [("500", "APIConnectionError"), ("400", "BudgetExceededError"), ("408",), ("401",), ("503",), ("",)]
    found = rows(*(failure(n, *how) for n, how in enumerate(failures)))
    expected = ["connection_error", "billing_error", "timeout", "auth_error", "provider_error", "provider_error"]
    assert found["status"].to_list() == expected
    assert found["cost_usd"].count() == found["input_tokens"].count() == 0


def test_cached_tokens_count_once_and_a_replayed_answer_is_free(rows):
    both = {
        "cache_read_input_tokens": 60,
        "cache_creation_input_tokens": 30,
        "prompt_tokens_details": {"cached_tokens": 60},
    }
    found = rows(
        spend_log(0, {"usage_object": both}),
        spend_log(1, {"additional_usage_values": {"prompt_tokens_details": {"cached_tokens": 40}}}),
        spend_log(2, cache_hit="True", spend=0),
        spend_log(3, spend=0),
    )
    assert found.select(*TOKENS, "cost_usd").rows() == [
        (10, 10, 60, 30, 0.02),
        (60, 10, 40, None, 0.02),
        (0, 0, 0, 0, 0),
        (100, 10, None, None, None),
    ]


def test_only_model_calls_count_and_embeddings_are_a_feature_apart(rows):
    kinds = ["call_mcp_tool", "aretrieve_batch", "aget_responses", "afile_list", "aembedding", "anovelty"]
    found = rows(*(spend_log(n, call_type=kind) for n, kind in enumerate(kinds)))
    assert found.select("line", "feature").rows() == [(5, "litellm embeddings"), (6, "litellm")]


def test_a_path_comes_before_a_constant_and_that_before_the_default(rows):
    logs = spend_log(0, {"spend_logs_metadata": {"arm": "b"}}), spend_log(1, request_tags="[]")
    columns = {"feature": "tags.feature", "variant": "metadata.arm", "user_id": "user", "segment.model": "model"}
    assert rows(*logs, columns=columns).select(*columns).rows() == [
        ("chat", "b", "key-owner", "vendor/large-2"),
        ("litellm", "large", "key-owner", "vendor/large-2"),
    ]
    assert rows(*logs, columns=columns, constants={"variant": "other"})["variant"].to_list() == ["b", "other"]


def test_a_mistyped_path_is_refused_rather_than_left_to_the_default(rows):
    with pytest.raises(UserError, match=r"no row has 'tags\.featur'.*Did you mean 'tags\.feature'"):
        rows(spend_log(), columns={"feature": "tags.featur"})


def test_a_cell_that_cannot_be_true_sets_its_row_aside(tmp_path):
    logs = [spend_log(0), spend_log(1, startTime="soon"), spend_log(2, prompt_tokens="many"), spend_log(3, spend=-1)]
    batch = read_leniently(tmp_path, "a.jsonl", logs, "requests", format="litellm")
    assert batch.rows["line"].to_list() == [1]
    assert [reason.split("`")[1] for reason in batch.rejected["reason"]] == ["time", "input_tokens", "cost_usd"]


def test_another_kind_of_file_is_refused(rows):
    with pytest.raises(UserError, match="neither LiteLLM's spend log"):
        rows({"time": "2026-03-02", "model": "large"})


def test_a_log_that_grows_is_read_on_and_its_times_are_utc(tmp_path):
    settings = {"timezone": "Asia/Tokyo", "sources": {"requests": {"path": "a.jsonl", "format": "litellm"}}}
    synced_store(write_project(tmp_path, settings, {"a.jsonl": [spend_log(0, call_type="afile_list"), spend_log(1)]}))
    with (tmp_path / "a.jsonl").open("a") as log:
        log.write(json.dumps(spend_log(0)) + '\n{"request_id": "half')
    status = synced_store(load_project(tmp_path / "readout.yaml")).status("requests")
    assert (status.rows_stored, status.oldest, status.waiting) == (2, START, ["a.jsonl"])


@pytest.mark.slow
def test_from_a_spend_log_to_the_published_figures(tmp_path):
    logs = [
        spend_log(0),
        spend_log(1, spend=0.04),
        failure(2, "500"),
        spend_log(3, model_group="own", model="own", spend=0),
    ]
    source = {"path": "spend.csv", "format": "litellm", "columns": {"feature": "tags.feature"}}
    settings = {"sources": {"requests": source}, "prices": {"own": {"input": 10, "output": 100}}}
    project = write_project(tmp_path, settings, {"spend.csv": logs})
    figures = monitoring(project, "chat")
    assert (figures["large"]["cost_per_request"], figures["large"]["error_rate"]) == pytest.approx((0.03, 1 / 3))
    assert figures["own"]["cost_per_request"] == pytest.approx(0.002)
    assert "confidential" not in stored_text(project)


def test_a_spend_log_that_went_through_a_spreadsheet(tmp_path):
    text = "startTime;call_type;model;spend;prompt_tokens;completion_tokens;cache_hit\n"
    text += (
        "2026-03-02 12:00;Acompletion ;large;0,5;1.200;10;FALSE\n2026-03-02 12:00;acompletion;large;0,00;7;1; TRUE\n"
    )
    found = read(tmp_path, "a.csv", text, "requests", format="litellm").rows
    assert found.select("cost_usd", "input_tokens").rows() == [(0.5, 1200), (0, 0)]


@pytest.mark.parametrize("odd", ["not JSON", "{},{}", "[1]", '{"usage_object": 5}', '{"user_api_key_team_alias": [], '])
def test_odd_metadata_costs_no_other_row_its_values(rows, odd):
    usage = {"prompt_tokens_details": {"cached_tokens": 30}}
    logs = [
        spend_log(0) | {"metadata": odd},
        spend_log(1, {"usage_object": usage, "user_api_key_team_alias": "support"}),
        spend_log(2, {"usage_object": None, "additional_usage_values": usage}),
        spend_log(3, {"usage_object": {}, "additional_usage_values": usage}),
    ]
    expected = [("litellm", None), ("support", 30), ("litellm", 30), ("litellm", 30)]
    assert rows(*logs).select("feature", "cache_read_tokens").rows() == expected
    assert rows(*logs[1:]).select("feature", "cache_read_tokens").rows() == expected[1:]


def test_a_long_log_keeps_its_lines_and_waits_for_a_half_written_one(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "BLOCK_BYTES", 1000)
    whole = "".join(json.dumps(spend_log(n)) + "\n" for n in range(3))
    batch = read_leniently(tmp_path, "a.jsonl", f"{whole}broken\n{whole}{whole[:50]}", "requests", format="litellm")
    assert (batch.rows["line"].to_list(), batch.rejected["line"].to_list()) == ([1, 2, 3, 5, 6, 7], [4])
    assert batch.waiting and batch.position.lines == 7


def test_a_tag_may_begin_late_in_a_long_log(rows, monkeypatch):
    monkeypatch.setattr(limits, "BLOCK_BYTES", 1000)
    monkeypatch.setattr(limits, "GATHERED_ROWS", 2)
    logs = [spend_log(n, request_tags="[]") for n in range(5)]
    assert rows(*logs, spend_log(5), columns={"feature": "tags.feature"})["feature"].to_list() == ["litellm"] * 5 + [
        "chat"
    ]


def payload(id, second, group="large", status="success", **changes):
    start = START.timestamp() + second
    return {
        "id": id,
        "trace_id": "trace",
        "call_type": "acompletion",
        "startTime": start,
        "endTime": start + 0.5,
        "model": f"vendor/{group}",
        "model_group": group,
        "status": status,
        "response_cost": 0.02 * (status == "success"),
        "messages": [{"content": PROMPT}],
        "metadata": {},
    } | changes


def attempts(folder, *payloads):
    files = {f"{-n}.json": json.dumps(each) for n, each in enumerate(payloads)}
    return read_all(folder, files, format="litellm").rows.select("request_id", "attempt", "variant").rows()


def test_a_fallback_stays_with_the_group_that_was_asked_for(rows):
    fell = {"original_model_group": "new", "attempted_fallbacks": 1, "attempted_retries": 2}
    found = rows(spend_log(0, fell), spend_log(1, {"original_model_group": "large", "attempted_retries": 0}))
    assert found.select("variant", "model", "retries").rows() == [
        ("new", "vendor/large-2", 3),
        ("large", "vendor/large-2", 0),
    ]


def test_payloads_in_separate_files_are_attempts_at_one_request(tmp_path):
    failed = payload("a", 0, "new", "failure")
    found = attempts(tmp_path, payload("c", 4), failed, payload("b", 2, "new", "failure"), failed)
    assert found == [("c", 3, "new"), ("c", 1, "new"), ("c", 2, "new"), ("c", 1, "new")]


@pytest.mark.parametrize(
    "later",
    [
        payload("b", 2, messages=[{"content": "the next turn"}]),
        payload("b", 600),
        payload("b", 0.1),
        payload("b", 2, trace_id="other"),
    ],
    ids=["another prompt", "much later", "at the same time", "another trace"],
)
def test_a_failure_is_not_hidden_by_another_call_of_its_conversation(tmp_path, later):
    assert attempts(tmp_path, payload("a", 0, status="failure"), later) == [("a", 1, "large"), ("b", 1, "large")]


def test_a_prompt_is_the_same_whatever_else_its_payload_holds(tmp_path):
    prompt = [{"role": "user", "content": "Two\nlines, \u00e9"}]
    failed = payload("a", 0, status="failure", messages=prompt, error_str='in "C:\\app.py"\tline 1')
    assert attempts(tmp_path, failed, payload("b", 2, messages=prompt)) == [("b", 1, "large"), ("b", 2, "large")]


def test_the_proxys_call_id_tells_a_retry_from_a_user_who_asks_again(tmp_path):
    def logged(id, second, call, status):
        return payload(id, second, status=status, litellm_call_id=call, metadata={"user_api_key_hash": "k"})

    found = attempts(
        tmp_path, logged("1", 0, "1", "failure"), logged("2", 2, "2", "failure"), logged("x", 4, "2", "success")
    )
    assert [attempt[:2] for attempt in found] == [("1", 1), ("x", 1), ("x", 2)]


def test_litellms_own_calls_have_a_purpose_and_keep_their_cost(rows):
    def refusal(n, **error):
        return spend_log(n, {"error_information": error}, status="failure")

    found = rows(
        spend_log(0, {"user_api_key_team_alias": "litellm-internal-health-check"}),
        spend_log(1, {"is_silent_experiment": True}),
        spend_log(2, {"internal_call_origin": "autorouter_classifier"}),
        spend_log(3, {"billed_retry_attempt": True}),
        refusal(4, error_code="401", error_class="ProxyException", llm_provider=""),
        refusal(5, error_class="Exception", error_message="No api key passed in."),
        refusal(6, error_code="401", error_class="AuthenticationError", llm_provider="openai"),
        spend_log(7, {"is_silent_experiment": False, "internal_call_origin": None}),
    )
    assert found["purpose"].to_list() == [
        "health_check",
        "shadow",
        "internal",
        "internal",
        "refused",
        "refused",
        None,
        None,
    ]
    assert found["cost_usd"].count() == 8


def test_the_prompt_that_the_proxy_counts_for_a_failure_is_not_priced(rows):
    assert rows(failure(0, "500") | {"prompt_tokens": 13})["input_tokens"].to_list() == [None]


def test_what_is_left_out_is_named_and_a_cost_among_it_is_a_warning(tmp_path):
    logs = [
        spend_log(0, call_type="afile_list", spend=0),
        spend_log(1, call_type="call_mcp_tool"),
        spend_log(2, total_tokens=500),
    ]
    batch = read_all(tmp_path, {"a.jsonl": logs}, format="litellm")
    assert batch.passed_over == {"rows of the kind `afile_list` that are no model call": 1}
    assert batch.not_understood == {
        "rows of the kind `call_mcp_tool` that are no model call, and whose cost is left out": 1,
        "calls whose tokens do not add up to their total": 1,
    }


def test_where_and_joined_paths_reach_tags_and_metadata(rows):
    logs = [spend_log(n, {"spend_logs_metadata": {"env": env}}) for n, env in enumerate(("test", "live"))]
    found = rows(*logs, where="metadata.env = 'live'", columns={"variant": "{tags.feature}/{model_group}"})
    assert found.select("line", "variant").rows() == [(2, "chat/large")]


@pytest.mark.parametrize("seed", range(3))
def test_a_log_reads_the_same_as_objects_as_text_and_as_many_files(tmp_path, seed):
    draw = random.Random(seed)
    details = {
        "cached_tokens": 30,
        "cache_creation_tokens": 20,
        "cache_creation_token_details": {"ephemeral_1h_input_tokens": 5},
    }
    extras = [
        {"usage_object": {"prompt_tokens_details": details, "speed": "fast"}},
        {"additional_usage_values": {"cache_read_input_tokens": 7}},
        {"spend_logs_metadata": {"arm": "b"}},
        {"arm": 3, "original_model_group": "first", "attempted_retries": 1},
        {"is_silent_experiment": True, "note": PROMPT},
    ]
    logs = [
        spend_log(n, call_type=draw.choice(["acompletion"] * 4 + ["afile_list"]))
        | {
            "metadata": {key: value for extra in draw.sample(extras, 2) for key, value in extra.items()},
            "request_tags": draw.choice([[], ["x", "feature=chat"], ["feature: help", "feature:other"], None]),
        }
        for n in range(30)
    ]
    as_text = [log | {key: json.dumps(log[key]) for key in ("metadata", "request_tags")} for log in logs]
    options = {"format": "litellm", "columns": {"feature": "tags.feature", "variant": "metadata.arm"}}
    layouts = [
        {"a.jsonl": logs},
        {"b.csv": as_text},
        {"c.jsonl": as_text},
        {f"{n}.json": json.dumps(logs[n]) for n in range(30)},
    ]
    first, *others = (read_all(tmp_path, files, **options) for files in layouts)
    assert first.rows["cache_write_1h_tokens"].count() and {"chat", "help"} <= set(first.rows["feature"])
    for other in others:
        assert (other.rows.drop("line").rows(), other.not_understood) == (
            first.rows.drop("line").rows(),
            first.not_understood,
        )


def test_all_of_the_callers_metadata_may_be_the_segments(rows):
    log = spend_log() | {"metadata": {"spend_logs_metadata": {"plan": "pro"}}}
    assert rows(log, columns={"segment": "metadata.spend_logs_metadata"})["segment.plan"].to_list() == ["pro"]


def test_a_shadow_call_neither_rescues_a_request_nor_parts_it_from_its_retry(tmp_path):
    shadow = payload("s", 0.6, "shadow", metadata={"is_silent_experiment": True})
    found = attempts(tmp_path, payload("a", 0, status="failure"), shadow, payload("b", 2))
    assert found == [("b", 1, "large"), ("s", 1, "shadow"), ("b", 2, "large")]


def test_ids_that_pandas_wrote_as_floats_are_whole_or_empty(tmp_path):
    def users(*ids):
        text = "".join(json.dumps(spend_log(n, end_user=id_)) + "\n" for n, id_ in enumerate(ids))
        return read(tmp_path, "a.jsonl", text, "requests", format="litellm").rows["user_id"].to_list()

    assert users("u", 5.0) == ["u", "5"]
    assert users("u", float("nan")) == ["u", None]
    assert users("5.0", 5, 2**70) == ["5.0", "5", str(2**70)]


@pytest.mark.parametrize("line", ["null", "[1]", "5", '{"spend": 1}{"spend": 2}', '{"model": "cut'])
def test_a_line_that_is_no_record_is_set_aside(tmp_path, line):
    whole = json.dumps(spend_log()) + "\n"
    batch = read_leniently(tmp_path, "a.jsonl", f"{whole}{line}\n{whole}", "requests", format="litellm")
    assert (batch.rows["line"].to_list(), batch.rejected["line"].to_list()) == ([1, 3], [2])


def test_a_value_of_another_type_late_in_a_log_is_not_lost(tmp_path):
    said = {"usage_object": {"prompt_tokens_details": {"cached_tokens": 30}}}
    usual = [spend_log(n) | {"metadata": said} for n in range(30)]

    def last(**changes):
        return read_leniently(tmp_path, "a.jsonl", [*usual, usual[0] | changes], "requests", format="litellm")

    assert last(metadata=json.dumps(said)).rows["cache_read_tokens"][-1] == 30
    assert last(spend="$0.5").rows["cost_usd"][-1] == 0.5
    assert last(prompt_tokens="many").rejected.rows() == [(31, "`input_tokens` is not a number")]


def test_sound_is_counted_apart(tmp_path):
    details = {"prompt_tokens_details": {"audio_tokens": 40}, "completion_tokens_details": {"audio_tokens": 8}}
    rows = read_all(tmp_path, {"a.jsonl": [spend_log(metadata={"usage_object": details})]}, format="litellm").rows
    assert rows.select("input_tokens", "input_audio_tokens", "output_audio_tokens").row(0) == (100, 40, 8)


def test_a_message_that_ends_in_half_a_character_costs_its_row_nothing(tmp_path):
    said = {"usage_object": {"cache_read_input_tokens": 30}, "error_information": {"error_message": "\ud83d"}}
    text = "".join(json.dumps(spend_log() | {"metadata": metadata}) + "\n" for metadata in ({}, said))
    assert read(tmp_path, "a.jsonl", text, "requests", format="litellm").rows["cache_read_tokens"][1] == 30


@pytest.mark.parametrize("value", [True, False])
@pytest.mark.parametrize(("key", "column"), [("spend", "cost_usd"), ("prompt_tokens", "input_tokens")])
def test_a_boolean_is_not_read_as_a_number(tmp_path, key, column, value):
    logs = [spend_log(n) for n in range(50)] + [spend_log(50, **{key: value})]
    found = read_leniently(tmp_path, "spend.jsonl", logs, "requests", format="litellm").rows
    assert found[column].drop_nulls().to_list() == [found[column][0]] * 50


@pytest.mark.parametrize("written", [dict, json.dumps])
@pytest.mark.parametrize("value", [True, False])
def test_a_boolean_in_the_metadata_is_not_read_as_a_count(tmp_path, written, value):
    usages = [{"usage_object": {"prompt_tokens_details": {"cached_tokens": each}}} for each in (30, 30.0, value)]
    logs = [spend_log(n) | {"metadata": written(usage)} for n, usage in enumerate(usages)]
    found = read_leniently(tmp_path, "spend.jsonl", logs, "requests", format="litellm")
    assert found.rows["cache_read_tokens"].to_list() == [30, 30]
    assert found.rejected.rows() == [(3, "`cache_read_tokens` is not a number")]


def test_a_row_that_counts_no_retries_has_them_unknown_whatever_its_neighbours_say(rows):
    assert rows(spend_log(0, {"attempted_retries": 1}), spend_log(1))["retries"].to_list() == [1, None]


def test_retries_that_cannot_be_read_are_unknown(tmp_path):
    logs = [spend_log(n, {"attempted_retries": each, "attempted_fallbacks": 1}) for n, each in enumerate([2, True])]
    found = read(tmp_path, "spend.jsonl", logs, "requests", format="litellm")
    assert found.rows["retries"].to_list() == [3, None]
    assert found.not_understood == {"rows whose `retries` is not a number": 1}
