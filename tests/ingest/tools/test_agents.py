"""Coding agents' transcripts. Every file here is synthetic."""

import json
import random
from datetime import timedelta

import pytest

from pipeline.tables import TOKENS
from tests.ingest.tools.exports import PROMPT, START, answer, read_all, transcript_line
from tests.support.reading import read_leniently


@pytest.fixture
def claude(tmp_path):
    def claude(*files, table="requests", **options):
        return read_all(
            tmp_path, {f"{n}.jsonl": lines for n, lines in enumerate(files)}, table, format="claude-code", **options
        )

    return claude


def test_a_streamed_answer_counts_once_with_its_last_count(claude):
    cached = {"cache_read_input_tokens": 900, "cache_creation_input_tokens": 50, "speed": "fast"}
    cached["cache_creation"] = {"ephemeral_5m_input_tokens": 10, "ephemeral_1h_input_tokens": 40}
    prompt = transcript_line("user", 0, message={"role": "user", "content": PROMPT})
    # A tool's result and a line of progress repeat what a subagent used.
    result = transcript_line("user", 2, toolUseResult={"role": "assistant", "usage": {"output_tokens": 99}}, error={})
    progress = transcript_line("progress", 3, data={"message": answer(9)})
    batch = claude(
        [{"type": "summary"}, prompt, answer(1, 2, usage=cached), answer(1, 200, usage=cached), result, progress]
    )
    columns = ("feature", "variant", "run_id", "node", "service_tier", *TOKENS, "cache_write_1h_tokens")
    assert batch.rows.select(columns).rows() == [("claude-code", "large", "s1", "main", "fast", 100, 200, 900, 50, 40)]
    assert (batch.passed_over, batch.not_understood) == ({"lines that are no answer of a model": 4}, {})


def test_a_failure_belongs_to_the_sessions_model_and_an_answer_of_its_own_is_none(claude):
    zero = {"input_tokens": 0}
    failure = answer(2, 0, "<synthetic>", zero, isApiErrorMessage=True, error="rate_limit")
    rows = claude([answer(1), failure, answer(3, 0, "<synthetic>", zero)]).rows
    assert rows.select("variant", "status", "input_tokens").rows() == [
        ("large", "ok", 100),
        ("large", "rate_limited", None),
    ]


def test_an_advisor_is_a_call_of_its_own_model(claude):
    steps = [{"type": "message", "input_tokens": 100, "output_tokens": 10}]
    steps.append({"type": "advisor_message", "model": "wise", "input_tokens": 70, "output_tokens": 7})
    rows = claude([answer(1, usage={"iterations": steps})] * 2).rows
    assert rows.select("model", *TOKENS[:2]).rows() == [("large", 100, 10), ("wise", 70, 7)]


def test_a_gateway_that_reuses_an_id_loses_no_call(claude):
    lines = [answer(1) | {"requestId": None, "uuid": uuid} for uuid in "ab"]
    assert claude(lines).rows.height == 2


def test_a_run_has_its_subagents_and_leaves_mixed_models_to_usage(claude):
    files = [answer(1), answer(61)], [answer(2, 500, "small", isSidechain=True)], [answer(3, session="s2")]
    columns = ("run_id", "time", "model", "duration_seconds", "total_messages", "output_tokens")
    assert claude(*files, table="runs").rows.select(columns).rows() == [
        ("s1", START + timedelta(seconds=1), "large", 60, 3, None),
        ("s2", START + timedelta(seconds=3), "large", 0, 1, 10),
    ]
    usage = claude(*files, table="usage").rows.select("run_id", "model", "output_tokens")
    assert usage.rows() == [("s1", "large", 20), ("s1", "small", 500), ("s2", "large", 10)]


@pytest.mark.parametrize("seed", range(3))
def test_every_table_counts_each_message_once_and_in_the_same_session(claude, seed):
    draw, files, written = random.Random(seed), [], {}
    for session in range(6):
        lines = [line | {"sessionId": f"s{session}"} for line in draw.choice([[], *files])]
        if draw.random() < 0.5:
            lines = [line | {"forkedFrom": {"sessionId": "earlier"}} for line in lines]
        for n in range(len(written), len(written) + draw.randint(1, 4)):
            written[n] = draw.randint(5, 99)
            lines += [answer(n, count, session=f"s{session}") for count in (1, written[n])]
        files.append(lines)
    tables = [claude(*draw.sample(files, 6), table=table).rows for table in ("requests", "runs", "usage")]
    totals = [sorted(rows.select("run_id", "output_tokens").group_by("run_id").sum().rows()) for rows in tables]
    assert totals[0] == totals[1] == totals[2]
    assert (tables[0].height, tables[0]["output_tokens"].sum()) == (len(written), sum(written.values()))


def test_a_folder_for_each_person_gives_the_user(tmp_path):
    files = {"team/ann/a.jsonl": [answer(1)], "team/bo/b.jsonl": [answer(2, session="s2")]}
    rows = read_all(tmp_path, files, format="claude-code", path="team/{user_id}/**/*.jsonl").rows
    assert rows["user_id"].to_list() == ["ann", "bo"]


def thread_id(second):
    """A UUID of version 7."""
    digits = f"{int(START.timestamp() + second) * 1000:012x}"
    return f"{digits[:8]}-{digits[8:]}-7000-8000-000000000000"


def rollout_line(second, kind, **payload):
    return {"timestamp": (START + timedelta(seconds=second)).isoformat(), "type": kind, "payload": payload}


def described(second, **more):
    own = {"id": thread_id(second), "cwd": "/confidential", "cli_version": "0.1.0", "model_provider": "openai"}
    return rollout_line(second, "session_meta", **own, source={"subagent": "review"}, **more)


def counted(second, calls):
    last = {
        "input_tokens": 100,
        "cached_input_tokens": 60,
        "output_tokens": 10,
        "reasoning_output_tokens": 4,
        "total_tokens": 110,
    }
    info = {"last_token_usage": last, "total_token_usage": {name: calls * count for name, count in last.items()}}
    return rollout_line(second, "event_msg", type="token_count", info=info)


def turn(second, model="large", dated=True):
    return rollout_line(second, "turn_context", model=model, turn_id=thread_id(second) if dated else None)


def test_codex_counts_each_call_once_under_the_model_of_its_turn(tmp_path):
    said = rollout_line(2, "response_item", type="message", content=[{"text": PROMPT + '"token_count"'}])
    no_count = rollout_line(2, "event_msg", type="token_count", info=None)
    lines = [described(0), turn(1), no_count, said, counted(3, 1), counted(4, 1), turn(5, "small"), counted(6, 2)]
    batch = read_all(tmp_path, {"a.jsonl": lines}, format="codex")
    assert batch.rows.select("feature", "model", "provider", "run_id", *TOKENS[:3]).rows() == [
        ("codex", model, "openai", thread_id(0), 40, 10, 60) for model in ("large", "small")
    ]
    assert not batch.not_understood


@pytest.mark.parametrize("dated", [True, False])
@pytest.mark.parametrize(("relation", "runs"), [("forked_from_id", 2), ("parent_thread_id", 1)])
def test_the_history_that_a_fork_of_codex_copies_days_later_is_no_call(tmp_path, dated, relation, runs):
    history, later = [described(0), turn(1, dated=dated), counted(3, 1), counted(9, 2)], 3 * 86400
    begins = described(later, **{relation: thread_id(0)})
    copied = [line | {"timestamp": begins["timestamp"]} for line in history]
    files = {"a.jsonl": history, "b.jsonl": [begins, *copied, turn(later, dated=dated), counted(later + 5, 3)]}
    assert read_all(tmp_path, files, format="codex").rows.height == 3
    found = read_all(tmp_path, files, "runs", format="codex").rows
    assert (found.height, found["output_tokens"].sum()) == (runs, 30)


@pytest.mark.parametrize(
    ("format", "lines"),
    [("claude-code", [answer(1), answer(2)]), ("codex", [described(0), counted(3, 1), counted(4, 2)])],
)
def test_a_broken_line_is_named_and_a_half_written_one_waits(tmp_path, format, lines):
    whole = [json.dumps(line) for line in lines]
    text = "\n".join([whole[-1][:-9], *whole, whole[-1][:40]])
    batch = read_leniently(tmp_path, "a.jsonl", text, "requests", format=format)
    assert (batch.rows.height, batch.rejected.height, batch.waiting) == (2, 0, True)
    assert batch.not_understood == {"lines that are not a whole JSON object": 1}


def test_a_file_that_is_not_codexs_is_named_and_gives_no_row(tmp_path):
    batch = read_all(tmp_path, {"a.jsonl": [answer(1)]}, format="codex")
    assert (batch.rows.height, batch.not_understood.total()) == (0, 1)


def test_tokens_in_a_line_of_an_unknown_kind_are_warned_of(tmp_path, claude):
    assert claude([answer(1) | {"type": "reply"}]).not_understood == {
        "lines of the kind `reply` with tokens that are no answer": 1
    }
    files = {"a.jsonl": [described(0), rollout_line(3, "token_usage_record", usage={"input_tokens": 5})]}
    assert read_all(tmp_path, files, format="codex").not_understood.total() == 1
