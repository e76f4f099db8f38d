"""Langfuse's observations, from whole traces or from its batch exports."""

from contextlib import suppress
from functools import partial

import polars as pl
from pydantic_core import from_json

from pipeline.errors import UserError
from pipeline.ingest.batch import Chunk
from pipeline.ingest.cells import flattened
from pipeline.ingest.mapping import Mapping
from pipeline.ingest.readers.json_lines import chunk_of
from pipeline.ingest.records import frame_of
from pipeline.ingest.tools import calls, parsing
from pipeline.ingest.tools.choices import Extract
from pipeline.ingest.tools.fields import (
    NUMBER,
    RECORDS_SAMPLED,
    Fields,
    decoded,
    exploded,
    first_of,
    is_true,
    leaves,
    offered,
    only,
    reach,
    reach_within,
    spread,
    texts_at,
)
from pipeline.ingest.tools.langfuse_traces import members
from pipeline.ingest.tools.notes import Note, noted, noted_by_kind
from pipeline.ingest.tools.reader import ToolReader
from pipeline.ingest.tools.usage import by_meaning, is_used, tokens, usage_notes
from pipeline.ingest.tools.wanted import sought
from pipeline.ingest.values.texts import as_text
from pipeline.store.linking import columns as link

# Each field under the names that the API and the exports give it.
_TEXTS = {
    "id": ("id",),
    "name": ("name",),
    "message": ("statusMessage", "status_message"),
    "trace": ("traceId", "trace_id"),
    "trace_name": ("traceName", "trace_name"),
    "user": ("userId", "user_id"),
    "parent": ("parentObservationId", "parent_observation_id"),
    "start": ("startTime", "start_time"),
    "end": ("endTime", "end_time"),
    "model": ("model", "providedModelName", "provided_model_name"),
    "input": ("inputUsage", "promptTokens"),
    "output": ("outputUsage", "completionTokens"),
    "cost": ("totalCost", "total_cost", "calculatedTotalCost"),
}
_TAGS = ("traceTags", "tags")
_PARAMETERS = ("modelParameters", "model_parameters")
_USAGES = ("usageDetails", "usage_details", "usage")
_COSTS = ("costDetails", "cost_details")
_FIELDS = (*_TEXTS.values(), ("type",), ("level",), ("metadata",), _TAGS, _PARAMETERS, _USAGES, _COSTS)
_OBSERVATION = [name for names in _FIELDS for name in names]
_ATTRIBUTES = ("gen_ai.request.model", "gen_ai.response.id", "gen_ai.provider.name")
# Spans that came by OpenTelemetry keep their attributes here, nested or with dotted keys.
_METADATA = texts_at(
    *("ls_model_name", "ls_provider", "is_silent_experiment", "scope.name"),
    *(f"attributes.{name}" for name in _ATTRIBUTES),
    attributes=texts_at(*_ATTRIBUTES),
    scope=texts_at("name"),
)
_PARAMETER, _COST, _USAGE = texts_at("model", "service_tier"), texts_at(total=NUMBER), pl.Map(pl.String, pl.String)
_NO_OBSERVATIONS = (
    "it holds no Langfuse observations. A list of traces has no model calls, and scores belong under `events`: "
    "export the observations, or whole traces, and name only those files."
)


def _parse(data: bytes, numbers: pl.Series, mapping: Mapping) -> Chunk:
    keys = parsing.metadata_keys(mapping, dict(_METADATA))
    if keys is None or any(path.partition(".")[0] in (*_PARAMETERS, *_COSTS, *_USAGES) for path in mapping.paths):
        return chunk_of(data, numbers, mapping)
    nested: dict[str, pl.DataType] = {"metadata": pl.Struct(dict(texts_at(*keys)) | dict(_METADATA))}
    for names, layout in ((_TAGS, pl.List(pl.String)), (_PARAMETERS, _PARAMETER), (_USAGES, _USAGE), (_COSTS, _COST)):
        nested |= dict.fromkeys(names, layout)
    return parsing.records(data, numbers, mapping, _FIELDS, nested)


def _extract(chunk: Chunk, mapping: Mapping) -> Extract:
    asked = [path.removeprefix("trace.").partition(".")[0] for path in sought(mapping)]
    lines, observed, traced = members(chunk, "observations", [*_OBSERVATION, *asked], _NO_OBSERVATIONS)
    if len(lines) and not (observed.has("type") and observed.has(*_TEXTS["start"])):
        raise UserError(_NO_OBSERVATIONS)
    rows, notes = _requests(observed, traced, lines, mapping)
    paths = [path.replace("traceTags.", "tags.", 1) for path in chunk.header if path.startswith((*_TAGS, "metadata."))]
    for fields in (observed, traced):
        own = {"tags": fields.nested(*_TAGS), "metadata": fields.nested("metadata")}
        texts = {name: values.head(RECORDS_SAMPLED) for name, values in own.items() if values.dtype == pl.String}
        paths += offered(pl.DataFrame(texts).to_dicts())
    paths = [path for path in paths if "." in path and "attributes." not in path.lower()]
    is_top = ~rows[link.PARENT].is_in(rows[link.SPAN].implode()).fill_null(False) if traced.has("id") else None
    filtered = {each.column for each in mapping.condition.comparisons} if mapping.condition else set()
    return Extract(rows, lines, partial(_reach, observed, traced, is_top, filtered), paths, notes)


def _reach(observed: Fields, traced: Fields, is_top: pl.Series | None, filtered: set[str], path: str) -> pl.Series:
    """The trace stands above the top observation, so that a nearer parent's value comes first."""
    from_trace = _within(traced, path.removeprefix("trace."))
    if path.startswith("trace."):
        return from_trace
    # `where` is applied before a call gets anything from above.
    return first_of(
        _within(observed, path), from_trace if is_top is None or path in filtered else only(from_trace, is_top)
    )


def _within(fields: Fields, path: str) -> pl.Series:
    head, _, rest = path.partition(".")
    if head in (*_TAGS, "metadata"):
        return reach_within(fields.nested(*_TAGS) if head in _TAGS else fields.nested(head), rest)
    return reach(fields.cells, path)


def _requests(observed: Fields, traced: Fields, lines: pl.Series, mapping: Mapping) -> tuple[pl.DataFrame, list[Note]]:
    said = {meaning: observed.text(*names) for meaning, names in _TEXTS.items()}
    metadata = leaves(observed.nested("metadata"), _METADATA)
    parameters = leaves(observed.nested(*_PARAMETERS), _PARAMETER)
    kind, trace = observed.word("type"), first_of(said["trace"], traced.text("id"))
    # A span or an agent may repeat the cost of the generations below it.
    is_call, is_embedding = kind.is_in(["generation", "embedding"]).fill_null(False), kind == "embedding"
    asked = first_of(metadata["attributes.gen_ai.request.model"], metadata["ls_model_name"])
    model = first_of(asked, parameters["model"], said["model"])
    cost = calls.known_cost(first_of(leaves(observed.nested(*_COSTS), _COST)["total"], said["cost"]))
    usage = _usage(observed)
    counts = by_meaning([*usage, ("input", said["input"]), ("output", said["output"])], len(lines))
    # Langfuse means its kinds of usage not to overlap, but stores what it is sent, and may then add it all up.
    overlapping = [
        values.is_not_null() for key, values in usage if key.startswith(("prompt_details.", "completion_details."))
    ]
    are_apart = pl.select(~pl.any_horizontal(observed.nothing.is_not_null(), *overlapping)).to_series()
    spent = tokens(counts | {"total": only(counts["total"], are_apart)}, parts_apart=are_apart)
    tiers = {tier: is_used(values) for key, values in usage for tier in ("flex", "priority") if key == f"input_{tier}"}
    rows = {
        **calls.timing(said["start"], said["end"], mapping.source),
        "feature": calls.default_feature(
            _without_ids(first_of(traced.text("name"), said["trace_name"])), "langfuse", is_embedding
        ),
        "variant": model.fill_null("unknown"),
        "user_id": first_of(traced.text("userId"), said["user"]),
        # "chat model-a" and "chat model-b" are the same step.
        "node": only(_without_ids(said["name"]).str.strip_suffix(" " + model.fill_null("")), is_call),
        "status": calls.statuses((observed.word("level") == "error").fill_null(False) & is_call, said["message"]),
        "purpose": calls.labelled(len(lines), shadow=is_true(metadata["is_silent_experiment"])),
        link.SPAN: calls.link_key(trace, said["id"]),
        link.PARENT: calls.link_key(trace, said["parent"]),
        link.CONTEXT: ~is_call,
    }
    of_calls = {
        "model": model,
        "provider": first_of(metadata["attributes.gen_ai.provider.name"], metadata["ls_provider"]),
        "service_tier": first_of(calls.labelled(len(lines), **tiers), parameters["service_tier"]),
        "request_id": request_id(trace, said["id"]),
        "run_id": trace,
        "cost_usd": cost,
        **calls.with_empty_output(spent.columns, is_embedding),
        link.ANSWERED: asked.is_null(),
        link.LIBRARY: calls.link_key(metadata["scope.name"]),
        link.RESPONSE: calls.link_key(metadata["attributes.gen_ai.response.id"]),
    }
    rows |= {name: only(values, is_call) for name, values in of_calls.items()}
    has_usage = is_used(counts["input"]) | is_used(counts["output"]) | cost.is_not_null()
    notes = [
        *noted("observations that are no model call", lines, ~is_call & ~has_usage),
        *noted_by_kind(
            "observations{} that are taken to sum up the calls below them", kind, lines, ~is_call & has_usage
        ),
        *spent.notes(lines, is_call),
        *usage_notes(usage, lines, is_call),
    ]
    return pl.DataFrame(rows), notes


def request_id(trace: pl.Series, observation: pl.Series) -> pl.Series:
    """An observation's id is unique only within its trace."""
    return trace.fill_null("") + "/" + observation


def _without_ids(names: pl.Series) -> pl.Series:
    """Some frameworks put an id in the name, which would make a feature of every trace."""
    return first_of(names.str.replace_all(r"[\s:_-]*[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}", ""))


def _usage(observed: Fields) -> list[tuple[str, pl.Series]]:
    """A column for each key. The API also gives the older `usage`, which only repeats three of them."""
    usage = next((found for name in _USAGES if (found := observed.nested(name)).count()), None)
    if usage is None:
        return []
    maps = usage if usage.dtype == _USAGE else decoded(as_text(usage), _USAGE)
    if maps is None:
        return list(frame_of([_flat(text) for text in as_text(usage)]).to_dict().items())
    entries = exploded(maps.map.entries().to_frame("entries").with_row_index("row"), "entries", ["row"])
    return list(spread(entries, len(maps)).items())


def _flat(text: str | None) -> dict[str, object]:
    with suppress(ValueError, AttributeError):
        return dict(flattened(from_json(text or "{}")))
    return {}


READER = ToolReader((*_OBSERVATION, "trace", "observations"), _parse, _extract, is_tabular=True)
