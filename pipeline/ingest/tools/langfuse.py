"""Langfuse's traces with their observations, and its batch exports of observations."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import chain
from typing import Any

import polars as pl
from pydantic_core import from_json

from pipeline.errors import UserError
from pipeline.ingest.batch import Chunk, SourceFile
from pipeline.ingest.mapping import Mapping
from pipeline.ingest.records import frame_of
from pipeline.ingest.tools import calls
from pipeline.ingest.tools.choices import chosen_column
from pipeline.ingest.tools.fields import (
    Fields,
    decoded,
    first_of,
    inside,
    reach,
    reach_within,
    reachable,
    records_of,
    texts_at,
)
from pipeline.ingest.tools.traces import Spans, calls_of

# Each field under the names that the API and the exports give it.
_NAMES = {
    "id": ("id",),
    "type": ("type",),
    "name": ("name",),
    "level": ("level",),
    "message": ("statusMessage", "status_message"),
    "trace": ("traceId", "trace_id"),
    "trace_name": ("traceName", "trace_name"),
    "user": ("userId", "user_id"),
    "tags": ("traceTags", "tags"),
    "parent": ("parentObservationId", "parent_observation_id"),
    "start": ("startTime", "start_time"),
    "end": ("endTime", "end_time"),
    "model": ("model", "providedModelName", "provided_model_name"),
    "parameters": ("modelParameters", "model_parameters"),
    "metadata": ("metadata",),
    "usage": ("usageDetails", "usage_details", "usage"),
    "input": ("inputUsage", "promptTokens"),
    "output": ("outputUsage", "completionTokens"),
    "costs": ("costDetails", "cost_details"),
    "cost": ("totalCost", "total_cost", "calculatedTotalCost"),
}
_OBSERVATION = [name for names in _NAMES.values() for name in names]
_TRACE = ("id", "name", "userId", "tags", "metadata")
# Each kind of usage under the names that libraries give it.
_USAGE = {
    "input": ("input", "input_tokens", "prompt_tokens"),
    "output": ("output", "output_tokens", "completion_tokens"),
    "total": ("total", "total_tokens"),
    "reasoning": ("output_reasoning_tokens", "output_reasoning"),
    "cache_read": ("input_cached_tokens", "input_cache_read", "cache_read_input_tokens", "cached_tokens"),
    "cache_write": ("input_cache_creation", "cache_creation_input_tokens", "input_cache_write"),
    "part_read": ("prompt_details.cache_read",),
    "part_written": ("prompt_details.cache_write",),
}


def read(file: SourceFile) -> Iterator[Chunk]:
    asked = [path.removeprefix("trace.").partition(".")[0] for path in file.mapping.renamed.values()]
    records = records_of(file, [*_OBSERVATION, "trace", "observations", *asked])
    return calls_of(records, partial(_spans, mapping=file.mapping, asked=asked), file.mapping, inherited=("user_id",))


def _spans(chunk: Chunk, mapping: Mapping, asked: list[str]) -> Spans:
    lines, observed, traced = _observations(chunk, asked)
    own = pl.DataFrame({"tags": observed.json(*_NAMES["tags"]), "metadata": observed.json("metadata")})
    of_trace = pl.DataFrame({"tags": traced.json("tags"), "metadata": traced.json("metadata")})
    rows = {"line": lines, **_requests(observed, traced, own["metadata"], mapping)}
    is_top = rows["parent"].is_null() | ~rows["parent"].is_in(rows["span"].implode())
    for ours, path in mapping.renamed.items():
        from_trace = _reach(traced, of_trace, path.removeprefix("trace."))
        # The trace stands above the top observation, so that a nearer parent's value comes first.
        nearest = first_of(_reach(observed, own, path), from_trace.zip_with(is_top, traced.nothing))
        rows[chosen_column(ours)] = from_trace if path.startswith("trace.") else nearest
    paths = [path for path in (*reachable(own), *reachable(of_trace)) if "attributes." not in path.lower()]
    return Spans(pl.DataFrame(rows), paths=paths)


def _reach(fields: Fields, own: pl.DataFrame, path: str) -> pl.Series:
    head, dot, rest = path.partition(".")
    head = "tags" if head in _NAMES["tags"] else head
    return reach_within(own[head], head + dot + rest) if head in own.columns else reach(fields.cells, path)


def _observations(chunk: Chunk, asked: list[str]) -> tuple[pl.Series, Fields, Fields]:
    """The line of each observation, its fields, and those of its trace if the file has traces."""
    rows = Fields(chunk.cells)
    if not rows.has("observations", "trace"):
        if chunk.cells.height and not (rows.has("type") and rows.has(*_NAMES["start"])):
            raise _not_observations()
        return chunk.numbered(), rows, Fields(rows.nothing.to_frame("#"))
    # The API gives a trace that holds its observations; the download button gives the two side by side.
    trace = rows.json("trace")
    traces = pl.DataFrame({name: first_of(inside(trace, name), rows.text(name)) for name in {*_TRACE, *asked}})
    listed = first_of(rows.json("observations").replace("[]", None), inside(trace, "observations"))
    lists = [_objects(text) for text in listed]
    places = pl.Series([row for row, found in enumerate(lists) for _ in found], dtype=pl.UInt32)
    observed = frame_of([each for found in lists for each in found], {*_OBSERVATION, *asked}.__contains__)
    return chunk.numbered().gather(places), Fields(observed), Fields(traces[places])


def _objects(text: str | None) -> list[dict[str, Any]]:
    """In a list of traces, `observations` has only their ids."""
    with suppress(ValueError):
        listed = from_json(text or "[]")
        if isinstance(listed, list) and all(isinstance(each, dict) for each in listed):
            return listed
    raise _not_observations()


def _not_observations() -> UserError:
    return UserError(
        "it holds no Langfuse observations. A list of traces or scores has no model calls: "
        "export the observations, or whole traces, and name only those files."
    )


def _requests(observed: Fields, traced: Fields, metadata: pl.Series, mapping: Mapping) -> dict[str, pl.Series]:
    said = {meaning: observed.text(*names) for meaning, names in _NAMES.items()}
    kind = observed.word("type")
    asked = first_of(
        inside(metadata, "attributes", "gen_ai.request.model"),
        inside(metadata, "attributes.gen_ai.request.model"),
        inside(metadata, "ls_model_name"),
    )
    model = first_of(asked, inside(observed.json(*_NAMES["parameters"]), "model"), said["model"])
    trace = first_of(said["trace"], traced.text("id"))
    failed = observed.word("level") == "error"
    return {
        "span": said["id"],
        "parent": said["parent"],
        # A span or an agent may repeat the cost of the generations below it.
        "is_call": kind.is_in(["generation", "embedding"]).fill_null(False),
        "is_asked": asked.is_not_null(),
        **calls.timing(said["start"], said["end"], mapping.source),
        "feature": calls.default_feature(
            _without_ids(first_of(traced.text("name"), said["trace_name"])), "langfuse", kind == "embedding"
        ),
        "variant": model,
        "model": model,
        "request_id": trace.fill_null("") + "/" + said["id"],
        "run_id": trace,
        "user_id": first_of(traced.text("userId"), said["user"]),
        # "chat model-a" and "chat model-b" are the same step.
        "node": _without_ids(said["name"]).str.strip_suffix(" " + model.fill_null("")),
        "status": calls.statuses(failed, said["message"]),
        "cost_usd": calls.known_cost(first_of(inside(observed.json(*_NAMES["costs"]), "total"), said["cost"])),
        **_tokens(observed.json(*_NAMES["usage"]), said["input"], said["output"]),
    }


def _without_ids(names: pl.Series) -> pl.Series:
    """Some frameworks put an id in the name, which would make a feature of every trace."""
    return first_of(names.str.replace_all(r"[\s:_-]*[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}", ""))


def _tokens(usage: pl.Series, all_input: pl.Series, all_output: pl.Series) -> dict[str, pl.Series]:
    """Langfuse means its kinds of usage not to overlap, but stores what it is sent. The total shows which it was."""
    written = decoded(usage, texts_at(*chain(*_USAGE.values()))).struct.unnest()
    used = {kind: first_of(*written[names]) for kind, names in _USAGE.items()}
    given, output = first_of(used["input"], all_input), first_of(used["output"], all_output)
    total, reasoning = calls.count(used["total"]), calls.count(used["reasoning"])
    if reasoning.count():
        is_apart = (total != calls.count(given) + calls.count(output)).fill_null(True)
        with_reasoning = (calls.count(output) + reasoning).cast(pl.String).fill_null(output)
        output = with_reasoning.zip_with(is_apart, output)
    # OpenInference's names are always a part of the input. Without a total, the others never are.
    part_read, part_written = used["part_read"], used["part_written"]
    is_part = part_read.is_not_null() | part_written.is_not_null()
    total = total.fill_null(10**12).zip_with(~is_part, total.clear(1))
    cache_read, cache_write = first_of(used["cache_read"], part_read), first_of(used["cache_write"], part_written)
    return calls.tokens(given, output, cache_read, cache_write, total)
