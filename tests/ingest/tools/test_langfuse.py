import json

import pytest

from pipeline.errors import UserError
from pipeline.tables import TOKENS
from tests.ingest.tools.exports import PROMPT, START, monitoring, observation, read_all, score, stored_text, trace
from tests.support.projects import write_project
from tests.support.reading import read_leniently


@pytest.fixture
def rows(tmp_path):
    def rows(content, name="a.json", **options):
        content = json.dumps(content, indent=2) if isinstance(content, dict) else content
        return read_all(tmp_path, {name: content}, format="langfuse", **options).rows

    return rows


def exported(nested=lambda value: value):
    return {
        "id": "a",
        "trace_id": "t1",
        "trace_name": "chat",
        "user_id": "u1",
        "type": "GENERATION",
        "name": "answer large",
        "parent_observation_id": "",
        "start_time": "2026-03-02 12:00:00.000000",
        "end_time": "2026-03-02 12:00:00.750000",
        "provided_model_name": "large",
        "usage_details": nested({"input": 100, "output": 10}),
        "total_cost": 0.02,
        "tags": nested(["arm=b"]),
        "input": PROMPT,
    }


DOWNLOADED = trace(observation("a"), tags=["arm:b"])
FROM_THE_API = DOWNLOADED["trace"] | {"observations": DOWNLOADED["observations"]}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.json", DOWNLOADED),
        ("a.json", {"trace": FROM_THE_API, "observations": DOWNLOADED["observations"]}),
        ("a.json", FROM_THE_API),
        ("a.jsonl", [FROM_THE_API]),
        ("a.json", {"data": [observation("a", traceName="chat", userId="u1", traceTags=["arm:b"])], "meta": {}}),
        ("a.jsonl.gz", [exported()]),
        ("a.parquet", [exported()]),
        ("a.csv", [exported(json.dumps)]),
    ],
)
def test_every_layout_gives_the_same_request(rows, name, content):
    columns = (
        "time",
        "feature",
        "variant",
        "model",
        "node",
        "user_id",
        "run_id",
        "latency_ms",
        "cost_usd",
        *TOKENS[:2],
    )
    assert rows(content, name, columns={"variant": "tags.arm"}).select(columns).rows() == [
        (START, "chat", "b", "large", "answer", "u1", "t1", 750, 0.02, 100, 10)
    ]


def test_an_agent_that_repeats_its_generations_cost_is_no_call(rows):
    calls = [observation(id, parentObservationId="agent") for id in "ab"]
    found = rows(trace(observation("agent", type="AGENT", costDetails={"total": 0.04}), *calls))
    assert found["cost_usd"].to_list() == [0.02, 0.02]


def test_what_langfuse_does_not_know_is_unknown(rows):
    unknown = observation("a", endTime=None, costDetails={}, totalCost=0, usageDetails={}, inputUsage=0, outputUsage=0)
    assert rows(trace(unknown)).select("latency_ms", "cost_usd", *TOKENS).rows() == [(None,) * 6]


@pytest.mark.parametrize(
    "usage",
    [
        {"input": 60, "input_cached_tokens": 40, "output": 4, "output_reasoning_tokens": 6, "total": 110},
        {"input": 100, "input_cache_read": 40, "output": 10, "output_reasoning": 6, "total": 110},
        {"input": 60, "cache_read_input_tokens": 40, "output": 10},
        {"input": 100, "prompt_details.cache_read": 40, "output": 10, "total": 150},
    ],
)
def test_tokens_count_once_however_they_were_sent(rows, usage):
    assert rows(trace(observation("a", usageDetails=usage))).select(TOKENS).rows() == [(60, 10, 40, None)]


def test_metadata_comes_from_the_observation_then_its_parents_then_the_trace(rows):
    observations = [
        observation("a", metadata={"arm": "own", "note": PROMPT}, parentObservationId="step", promptVersion=3),
        observation("b", parentObservationId="step"),
        observation("step", type="SPAN", metadata='{"arm": "parent"}'),
        observation("c"),
    ]
    columns = {"variant": "metadata.arm", "feature": "trace.metadata.arm", "node": "promptVersion"}
    found = rows(trace(*observations, metadata='{"arm": "trace"}'), columns=columns)
    assert found.select(*columns).rows() == [("own", "trace", "3"), ("parent", "trace", None), ("trace", "trace", None)]


def test_the_variant_is_the_model_that_was_asked_for(rows):
    asked = json.dumps({"attributes": {"gen_ai.request.model": "large"}})
    assert rows(trace(observation("a", model="large-2026-01-01", metadata=asked)))["variant"].to_list() == ["large"]


@pytest.mark.parametrize(
    "content", [[{"id": "t1", "name": "chat"}], [{"id": "t1", "name": "chat", "observations": ["a"]}]]
)
def test_a_list_of_traces_is_refused(rows, content):
    with pytest.raises(UserError, match="holds no Langfuse observations"):
        rows(content)


def test_from_traces_to_the_published_figures(tmp_path):
    failed = observation(
        "c", level="ERROR", statusMessage="Request timed out: confidential", costDetails={}, usageDetails={}
    )
    files = {
        "traces/1.json": json.dumps(trace(*(observation(id, model="large-2026-01-01") for id in "ab"), failed)),
        "traces/2.json": json.dumps(trace(observation("a", traceId="t2", model="small"), id="t2")),
        "traces/3.json": json.dumps(trace(id="t3")),
    }
    project = write_project(tmp_path, {"sources": {"requests": {"path": "traces/*", "format": "langfuse"}}}, files)
    figures = monitoring(project, "chat")
    assert {name: each["requests"] for name, each in figures.items()} == {"large-2026-01-01": 3, "small": 1}
    large = figures["large-2026-01-01"]
    assert (large["error_rate"], large["cost_per_request"], large["latency_ms"]) == pytest.approx((1 / 3, 0.02, 750))
    assert "confidential" not in stored_text(project)


def test_an_id_in_a_traces_name_makes_no_feature_of_its_own(rows):
    named = trace(observation("a"), name="run_agent 0a1b2c3d-0000-4000-8000-0123456789ab")
    assert rows(named)["feature"].to_list() == ["run_agent"]


@pytest.mark.slow
def test_one_trace_in_a_folder_may_lack_the_tag(tmp_path):
    files = {
        "traces/1.json": json.dumps(trace(observation("a"), tags=["arm:b"])),
        "traces/2.json": json.dumps(trace(observation("b"))),
    }
    source = {"path": "traces", "format": "langfuse", "columns": {"variant": "tags.arm"}}
    assert list(monitoring(write_project(tmp_path, {"sources": {"requests": source}}, files), "chat")) == ["b", "large"]


@pytest.mark.parametrize(
    ("usage", "expected"),
    [
        (
            {"input": 7, "input_cached_tokens": 90, "input_cache_creation": 0, "input_cache_creation_5m": 20}
            | {"input_cache_creation_1h": 5, "output": 10, "total": 132},
            (7, 10, 90, 25, 5, None),
        ),
        (
            {"input": 7, "input_cache_creation": 25, "input_ephemeral_1h_input_tokens": 25, "output": 10, "total": 42},
            (7, 10, None, 25, 25, None),
        ),
        (
            {"input": 0, "input_flex": 70, "input_flex_cache_read": 30, "output": 0, "output_flex": 6}
            | {"output_flex_reasoning": 4, "total": 110},
            (70, 10, 30, None, None, "flex"),
        ),
        (
            {"input": 100, "input_priority": 70, "input_priority_cache_read": 30, "output": 10, "output_priority": 6}
            | {"output_priority_reasoning": 4, "total": 110},
            (70, 10, 30, None, None, "priority"),
        ),
        (
            {"input": 60, "input_audio_tokens": 40, "output": 2, "output_audio": 8, "total": 110},
            (100, 10, None, None, None, None),
        ),
        (
            {"input": 100, "output": 10, "prompt_tokens_details": {"cached_tokens": 30}, "total": 110},
            (70, 10, 30, None, None, None),
        ),
    ],
)
def test_usage_keys_for_lifetimes_tiers_and_audio(tmp_path, usage, expected):
    batch = read_all(tmp_path, {"a.jsonl": [observation("a", usageDetails=usage)]}, format="langfuse")
    assert (batch.rows.select(*TOKENS, "cache_write_1h_tokens", "service_tier").rows(), batch.not_understood) == (
        [expected],
        {},
    )


@pytest.mark.parametrize(
    ("heard", "spoken"),
    [
        ("input_audio_tokens", "output_audio"),
        ("prompt_details.audio", "completion_details.audio"),
        ("audio_prompt_tokens", "audio_tokens"),
    ],
)
def test_sound_is_counted_apart(tmp_path, heard, spoken):
    usage = {"input": 100, "output": 10, "total": 110, heard: 40, spoken: 8}
    rows = read_all(tmp_path, {"a.jsonl": [observation("a", usageDetails=usage)]}, format="langfuse").rows
    assert rows.select("input_audio_tokens", "output_audio_tokens").row(0) == (40, 8)


def test_an_unknown_key_is_warned_of(tmp_path):
    usage = {"input": 60, "input_audio": 40, "output": 10, "dreams": 5, "total": 115}
    batch = read_all(tmp_path, {"a.jsonl": [observation("a", usageDetails=usage, costDetails={})]}, format="langfuse")
    assert set(batch.not_understood) == {
        "calls with the unknown usage key `dreams`",
        "calls whose tokens do not add up to their total",
    }


def test_a_parent_may_be_in_another_export(tmp_path):
    files = {
        "1.jsonl": [observation("a", parentObservationId="step")],
        "2.jsonl": [observation("step", type="SPAN", metadata={"arm": "b"})],
    }
    assert read_all(tmp_path, files, format="langfuse", columns={"variant": "metadata.arm"}).rows[
        "variant"
    ].to_list() == ["b"]


def test_where_sees_the_tags_of_a_calls_trace(rows):
    spans = observation("step", type="SPAN"), observation("a", parentObservationId="step")
    assert (
        rows(
            [trace(*spans, tags=[f"env:{env}"]) for env in ("live", "test")], "a.jsonl", where="tags.env = 'live'"
        ).height
        == 1
    )


def test_scores_are_events_of_their_call_or_trace(tmp_path):
    scores = [
        score("1", observation_id="a"),
        score("2", name="tone", data_type="CATEGORICAL", value=0, string_value="rude"),
        score("3", data_type="TEXT", string_value=PROMPT),
        score("4", trace_id=None),
    ]
    batch = read_all(tmp_path, {"a.csv": scores}, "events", format="langfuse")
    assert batch.rows.select("name", "value", "request_id", "run_id").rows() == [
        ("helpfulness", 0.75, "t1/a", "t1"),
        ("tone", None, None, "t1"),
    ]
    assert (batch.passed_over.total(), batch.not_understood.total()) == (1, 1)


@pytest.mark.parametrize("layout", ["api 2", "api 3", "trace"])
def test_scores_from_the_api_and_from_a_whole_trace(tmp_path, layout):
    core = {"id": "1", "timestamp": "2026-03-02T12:00:00.000Z", "name": "right", "dataType": "BOOLEAN"}
    older = core | {"traceId": "t1", "observationId": "a", "value": 0, "stringValue": "False"}
    newer = core | {"subject": {"kind": "observation", "id": "a", "traceId": "t1"}, "value": False}
    content = {
        "api 2": {"data": [older], "meta": {}},
        "api 3": {"data": [newer], "meta": {}},
        "trace": trace(scores=[older]),
    }
    found = read_all(tmp_path, {"a.json": json.dumps(content[layout])}, "events", format="langfuse").rows
    assert found.select("time", "value", "request_id").rows() == [(START, 0, "t1/a")]


def test_observations_are_no_scores(tmp_path):
    with pytest.raises(UserError, match="holds no Langfuse scores"):
        read_all(tmp_path, {"a.jsonl": [observation("a")]}, "events", format="langfuse")


@pytest.mark.parametrize("written", [dict, json.dumps])
@pytest.mark.parametrize(
    ("key", "inner", "column"), [("costDetails", "total", "cost_usd"), ("usageDetails", "output", "output_tokens")]
)
def test_a_boolean_is_not_read_as_a_number(tmp_path, written, key, inner, column):
    logs = [observation(str(value), **{key: written({inner: value})}) for value in (2.0, True, False)]
    found = read_leniently(tmp_path, "a.jsonl", logs, "requests", format="langfuse")
    assert found.rows[column].to_list() == [2]
    assert found.rejected.rows() == [(line, f"`{column}` is not a number") for line in (2, 3)]


@pytest.mark.parametrize(
    ("usage", "expected"),
    [('{"output": 7}', 7), ({"output": 7, "input_details": {"audio": 1}}, 7), ({}, None), (None, None), (5, None)],
)
def test_a_usage_of_another_shape_late_in_an_export_is_not_lost(rows, usage, expected):
    logs = [observation(str(n)) for n in range(30)] + [observation("last", usageDetails=usage)]
    assert rows(logs, "a.jsonl")["output_tokens"].to_list() == [10] * 30 + [expected]


@pytest.mark.parametrize(
    ("value", "reason"), [(2.5, "is not a whole number"), (-2, "is negative"), ("x", "is not a number")]
)
@pytest.mark.parametrize(
    ("key", "column"),
    [
        ("input", "input_tokens"),
        ("input_image", "input_tokens"),
        ("output", "output_tokens"),
        ("output_reasoning", "output_tokens"),
        ("input_cached_tokens", "cache_read_tokens"),
        ("cache_creation_5m", "cache_write_tokens"),
    ],
)
def test_a_count_that_is_no_count_sets_its_row_aside_whichever_part_it_is(tmp_path, key, column, value, reason):
    usage = {"input": 100, "output": 10, "input_text": 5, "cache_read": 1}
    logs = [observation("good", usageDetails=usage), observation("bad", usageDetails=usage | {key: value})]
    found = read_leniently(tmp_path, "a.jsonl", logs, "requests", format="langfuse")
    assert found.rows.select("input_tokens", "output_tokens").rows() == [(105, 10)]
    assert found.rejected.rows() == [(2, f"`{column}` {reason}")]
