import json
import random
from collections import Counter
from pathlib import Path

import pytest

from pipeline.config.project import Project
from pipeline.config.sources import Source
from pipeline.errors import UserError
from pipeline.ingest import limits
from pipeline.ingest.read import read_source_files
from pipeline.tables import TABLES, TOKENS
from tests.ingest.tools.exports import START, attributes, chat_span, monitoring, otlp, read_all, span, stored_text
from tests.support.projects import synced_store, write_files, write_project
from tests.support.reading import read, read_leniently

SAMPLES = Path(__file__).parent / "samples"  # spans that the real libraries wrote against a mock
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


@pytest.mark.slow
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


def sample(name):
    return {"a.jsonl": (SAMPLES / f"{name}.jsonl").read_text()}


def test_litellms_own_spans(tmp_path):
    batch = read_all(tmp_path, sample("litellm-async"), format="otlp")
    assert batch.rows.select("user_id", "status", *TOKENS[:3]).rows() == [
        ("u1", "ok", 700, 50, 300),
        (None, "ok", 700, 50, 300),
        (None, "ok", 8, 0, None),
        (None, "provider_error", None, None, None),
    ]
    assert not batch.not_understood


def test_vercels_cached_tokens_users_broken_streams_and_embeddings(tmp_path):
    batch = read_all(tmp_path, sample("vercel-ai-6"), format="otlp")
    assert batch.rows.select("user_id", "node", "status", *TOKENS[:3]).rows() == [
        ("gen", "chat", "ok", 200, 50, 800),
        ("stream", "chat", "ok", 200, 50, 800),
        ("streamerror", "chat", "provider_error", None, None, None),
        ("embed", "chat", "ok", 8, 0, None),
    ]
    assert (batch.passed_over.total(), batch.not_understood) == (4, {})


def test_vercels_retry_is_a_second_attempt(rows):
    tried = {"ai.operationId": "ai.generateText.doGenerate", "gen_ai.operation.name": None}
    again = chat_span("b", tried, parent="root", **times(1000, 1500))
    found = rows(otlp(chat_span("a", tried | NO_USAGE, parent="root", status={"code": 2}), again))
    assert found.select("request_id", "attempt").rows() == [("t1/b", 1), ("t1/b", 2)]


def test_an_answer_that_two_libraries_record_side_by_side_counts_once(tmp_path):
    found = read_all(tmp_path, sample("anthropic-recorded-twice"), format="otlp").rows
    assert found.select(TOKENS).rows() == [(1000, 50, 300, 200)]


def times(start, end):
    first = int(START.timestamp()) * 10**9
    return {"startTimeUnixNano": str(first + start * 10**6), "endTimeUnixNano": str(first + end * 10**6)}


def test_failures_count_once_each_and_calls_of_one_library_are_never_merged(rows):
    def failed(id, end, model="large"):
        return chat_span(id, NO_USAGE | {"gen_ai.request.model": model}, trace=id, status={"code": 2}, **times(0, end))

    reused = [chat_span(id, {"gen_ai.response.id": "1"}) for id in "xy"]
    outer = otlp(
        failed("a", 101), failed("b", 102), failed("c", 900), failed("d", 101, "other"), *reused, library="outer"
    )
    assert rows(outer, otlp(failed("A", 100), failed("B", 100), library="sdk")).height == 6


@pytest.mark.parametrize("prefix", ["gen_ai.usage.", "gen_ai.usage.details."])
def test_other_names_for_cached_tokens(rows, prefix):
    cached = {
        f"{prefix}cache_read_tokens": 70,
        f"{prefix}cache_write_tokens": 20,
        "gen_ai.usage.details.input_tokens": 10,
    }
    assert rows(otlp(chat_span("a", cached))).select(TOKENS).rows() == [(10, 10, 70, 20)]


def test_what_is_not_understood_is_named_for_its_own_file(tmp_path):
    files = {
        "1.jsonl": [otlp(chat_span("a", {"gen_ai.usage.dreams": 5, "gen_ai.usage.naps": 0}), span("b", {}))],
        "2.jsonl": [otlp(span("c", {"gen_ai.usage.input_tokens": 5, "gen_ai.operation.name": "ponder"}))],
        "3.jsonl": [otlp(chat_span("d", {"gen_ai.operation.name": "ponder", "gen_ai.usage.total_tokens": 999}))],
    }
    write_files(tmp_path, files)
    named = [(tmp_path / name, name) for name in files]
    batches = [
        batch for _, batch in read_source_files(named, TABLES["requests"], Source(path="*", format="otlp"), Project())
    ]
    assert [(dict(batch.passed_over), dict(batch.not_understood)) for batch in batches] == [
        ({"spans that are no model call": 1}, {"calls with the unknown usage key `dreams`": 1}),
        ({}, {"spans of the kind `ponder` with tokens and no model": 1}),
        ({}, {"calls whose tokens do not add up to their total": 1}),
    ]


@pytest.mark.parametrize("seed", range(3))
def test_a_call_finds_its_nearest_parent_in_whichever_file(tmp_path, seed):
    draw, spans, expected = random.Random(seed), [], {}
    for n in range(20):
        arms = [draw.choice([None, f"v{n}-{depth}"]) for depth in range(draw.randrange(5))]
        spans += [span(f"s{at}", {"arm": arm} if arm else {}, f"s{at - 1}", f"t{n}") for at, arm in enumerate(arms)]
        spans.append(chat_span("call", parent=f"s{len(arms) - 1}", trace=f"t{n}"))
        expected[f"t{n}"] = next(filter(None, reversed(arms)), "large")
    draw.shuffle(spans)
    files = {f"{n}.jsonl": [otlp(*spans[n::7])] for n in range(7)}
    found = read_all(tmp_path, files, format="otlp", columns={"variant": "arm"}).rows
    assert sorted(found.select("run_id", "variant").rows()) == sorted(expected.items())


def test_a_parent_from_before_midnight_corrects_a_call_whose_file_is_gone(tmp_path):
    midnight = 12 * 3600 * 1000
    settings = {"sources": {"requests": {"path": "traces/*.jsonl", "format": "otlp", "columns": {"variant": "arm"}}}}
    call = otlp(chat_span("a", parent="root", **times(midnight + 1000, midnight + 2000)))
    project = write_project(tmp_path, settings, {"traces/1.jsonl": [call]})
    assert list(monitoring(project, "shop")) == ["large"]
    (tmp_path / "traces/1.jsonl").unlink()
    write_files(
        tmp_path, {"traces/2.jsonl": [otlp(span("root", {"arm": "b"}, **times(midnight - 1000, midnight + 3000)))]}
    )
    assert {name: each["requests"] for name, each in monitoring(project, "shop").items()} == {"b": 1}


@pytest.mark.parametrize("seed", range(4))
def test_stored_days_hold_what_linking_all_spans_at_once_gives(tmp_path, seed):
    draw, spans = random.Random(seed), []
    for n in range(120):
        start = draw.choice([0, 12, 36]) * 3_600_000 + draw.randrange(-4000, 4000)  # noon, or about midnight
        values = [draw.choice([{}, {"arm": draw.choice("abc"), "user.id": f"u{n}"}]) for _ in range(3)]
        spans.append(span("root", values[0], trace=f"t{n}", **times(start, start + 3000)))
        for place in (1, 2):
            at = times(start + 1000 * place, start + 1000 * place + 500)
            call = chat_span(
                f"c{place}", values[place], parent=draw.choice(["root", "c1"][:place]), trace=f"t{n}", **at
            )
            spans += [call] * draw.choice([1, 1, 1, 2])
    draw.shuffle(spans)
    files, source = (
        {f"{n}.jsonl": [otlp(*spans[n::5])] for n in range(5)},
        {"format": "otlp", "columns": {"variant": "arm"}},
    )
    columns = ["time", "variant", "user_id", "input_tokens"]
    expected = read_all(tmp_path, files, **source).rows.unique("request_id")[columns]
    store = synced_store(write_project(tmp_path, {"sources": {"requests": {"path": "*.jsonl", **source}}}))
    found = [row for day in store.days("requests") for row in day.read(columns).rows()]
    assert Counter(found) == Counter(expected.rows())
    account = store.status("requests").account
    assert (account.read, account.stored) == (len(spans), len(expected))


def test_calls_that_linking_leaves_alone_are_not_stored_twice(tmp_path):
    calls = [chat_span("a", {"user.id": f"u{n}"}, trace=f"t{n}") for n in range(50)]
    settings = {"sources": {"requests": {"path": "a.jsonl", "format": "otlp"}}}
    (day,) = synced_store(write_project(tmp_path, settings, {"a.jsonl": [otlp(*calls)]})).days("requests")
    assert not day.entry
    assert len(day.read(["user_key"])) == 50
