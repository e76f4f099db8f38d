import json
import random

import pytest

from pipeline.errors import UserError
from pipeline.ingest import limits
from pipeline.tables import TOKENS
from tests.ingest.tools.exports import START, attributes, chat_span, monitoring, otlp, read_all, span, stored_text
from tests.support.projects import synced_store, write_project
from tests.support.reading import read, read_leniently

NO_USAGE = {"gen_ai.usage.input_tokens": None, "gen_ai.usage.output_tokens": None}


@pytest.fixture
def rows(tmp_path):
    return lambda *lines, **options: read_all(tmp_path, {"a.jsonl": list(lines)}, format="otlp", **options).rows


@pytest.mark.parametrize(
    "layout", [json.dumps, lambda one: json.dumps(one, indent=2), lambda one: json.dumps([one, one])]
)
def test_a_call_is_read_from_lines_a_document_or_a_list(tmp_path, layout):
    found = read(tmp_path, "a.json", layout(otlp(chat_span("a"))), "requests", format="otlp").rows
    columns = ("time", "feature", "variant", "request_id", "run_id", "status", "latency_ms", "input_tokens")
    assert set(found.select(columns).rows()) == {(START, "shop", "large", "t1/a", "t1", "ok", 750, 100)}


def test_openinference_names_give_the_model_that_was_asked_for(rows):
    values = {
        "openinference.span.kind": "LLM",
        "llm.model_name": "large-2026-01-01",
        "llm.invocation_parameters": json.dumps({"model": "large", "stop": "\\n"}),
        "llm.token_count.prompt": 100,
        "llm.token_count.completion": 10,
        "llm.token_count.prompt_details.cache_read": 80,
        "llm.cost.total": 0.02,
    }
    found = rows(otlp(span("a", values), span("b", {"openinference.span.kind": "RETRIEVER"})))
    assert found.select("variant", *TOKENS, "cost_usd").rows() == [("large", 20, 10, 80, None, 0.02)]


def test_cached_tokens_are_not_taken_off_an_input_that_already_leaves_them_out(rows):
    larger = chat_span("a", {"gen_ai.usage.cache_read.input_tokens": 900})
    totalled = chat_span("b", {"gen_ai.usage.cache_read_input_tokens": 50, "gen_ai.usage.total_tokens": 160})
    assert rows(otlp(larger, totalled))["input_tokens"].to_list() == [100, 100]


def test_an_agent_and_a_second_library_do_not_count_a_call_again(rows):
    spans = [
        chat_span("agent", {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "clerk"}),
        chat_span("outer", parent="agent"),
        chat_span("inner", parent="outer"),
        chat_span("with usage", parent="agent"),
        chat_span("without", NO_USAGE, parent="with usage"),
    ]
    assert rows(otlp(*spans)).select("request_id", "node").rows() == [("t1/inner", "clerk"), ("t1/with usage", "clerk")]


def test_columns_reach_the_nearest_span_above_the_resource_and_into_json_and_tags(rows):
    root = span("root", {"metadata": '{"arm": "far"}', "user.id": "u1", "tag.tags": ["plan:pro"], "app.cost": 5.0})
    middle = span("middle", {"metadata": '{"arm": "near"}'}, parent="root")
    calls = otlp(chat_span("a", parent="middle"), chat_span("b", parent="root"), resource={"app.feature": "chat"})
    columns = {
        "feature": "resource.app.feature",
        "variant": "attributes.metadata.arm",
        "segment.plan": "tag.tags.plan",
        "cost_usd": "app.cost",
    }
    found = rows(
        calls, otlp(middle, root, chat_span("c", {"app.cost": 1.5}, trace="t2", parent="root")), columns=columns
    )
    assert found.select(*columns, "user_id").rows() == [
        ("chat", "near", "pro", None, "u1"),
        ("chat", "far", "pro", None, "u1"),
        ("shop", "large", None, 1.5, None),
    ]


def test_parents_are_found_wherever_the_file_is_cut_into_pieces(rows, monkeypatch):
    monkeypatch.setattr(limits, "BLOCK_BYTES", 1500)
    monkeypatch.setattr(limits, "GATHERED_ROWS", 20)
    draw, spans = random.Random(1), []
    for n in range(30):
        family = [span("root", {"arm": f"v{n}"}, trace=f"t{n}"), span("step", {}, "root", f"t{n}")]
        spans += draw.sample([*family, chat_span("call", parent="step", trace=f"t{n}")], 3)
    assert rows(*map(otlp, spans), columns={"variant": "arm"})["variant"].to_list() == [f"v{n}" for n in range(30)]


def test_spans_that_are_their_own_ancestors_end_the_search(rows):
    found = rows(otlp(chat_span("a", parent="b"), span("b", {}, "c"), span("c", {}, "b"), span("d", {"user.id": "u"})))
    assert found["user_id"].to_list() == [None]


def test_failures_are_told_by_the_error_type_the_exception_or_the_message(rows):
    raised = [{"name": "exception", "attributes": attributes({"exception.type": "openai.APITimeoutError"})}]
    spans = [
        chat_span("a", {"error.type": "429"}, status={"code": 2}),
        chat_span("b", status={"code": "STATUS_CODE_ERROR"}, events=raised),
        chat_span("c", status={"code": 2, "message": "Error code: 401 - confidential"}),
        chat_span("d", status={"code": 2}),
        chat_span("e", status={"code": 1}),
    ]
    assert rows(otlp(*spans))["status"].to_list() == ["rate_limited", "timeout", "auth_error", "provider_error", "ok"]


def test_a_broken_line_loses_only_itself_and_a_cut_prompt_loses_nothing(tmp_path):
    cut = otlp(chat_span("a", {"gen_ai.input.messages": "half \ud83d"}))
    lines = [json.dumps(cut), '{"resourceSpans": [', "", '{"resourceMetrics": []}', json.dumps(otlp(chat_span("b")))]
    batch = read_leniently(tmp_path, "a.jsonl", "\n".join(lines) + "\n", "requests", format="otlp")
    assert (batch.rows["line"].to_list(), batch.rejected["line"].to_list()) == ([1, 5], [2])


@pytest.mark.parametrize("line", [{"name": "chat", "context": {}}, otlp(chat_span("a") | {"attributes": {"a": 1}})])
def test_other_json_is_refused(rows, line):
    with pytest.raises(UserError, match="OTLP JSON"):
        rows(line)


def test_a_parent_that_is_written_later_corrects_the_published_figures(tmp_path):
    source = {"path": "traces/*.jsonl", "format": "otlp", "columns": {"variant": "arm"}}
    settings = {"sources": {"requests": source}, "prices": {"large": {"input": 100, "output": 1000}}}
    calls = otlp(chat_span("a", parent="root"), chat_span("b", NO_USAGE, parent="root", status={"code": 2}))
    root = json.dumps(otlp(span("root", {"arm": "b"}))) + "\n"
    project = write_project(tmp_path, settings, {"traces/a.jsonl": json.dumps(calls) + "\n" + root[:50]})
    assert synced_store(project).status("requests").waiting == ["traces/a.jsonl"]
    with (tmp_path / "traces/a.jsonl").open("a") as log:
        log.write(root[50:])
    (variant, figures), *others = monitoring(project, "shop").items()
    assert (variant, others, figures["requests"], figures["error_rate"]) == ("b", [], 2, 0.5)
    assert figures["cost_per_request"] == pytest.approx(0.02)
    assert "confidential" not in stored_text(project)


def test_a_call_to_another_model_inside_a_call_is_a_second_call(rows):
    judge = chat_span("b", {"gen_ai.request.model": "judge", "gen_ai.usage.output_tokens": 3}, parent="a")
    assert rows(otlp(chat_span("a"), judge))["variant"].to_list() == ["large", "judge"]


def test_a_model_that_always_fails_is_not_hidden_under_its_dated_rival(rows):
    spans = chat_span("a", {"gen_ai.request.model": "large-2026-01-01"}), chat_span("b", status={"code": 2})
    assert rows(otlp(*spans))["variant"].to_list() == ["large-2026-01-01", "large"]
