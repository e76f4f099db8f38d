"""OpenTelemetry spans, with the attribute names of `gen_ai.*`, OpenInference, LiteLLM or Vercel's AI SDK."""

import re
from functools import partial

import polars as pl

from pipeline.ingest.batch import Chunk
from pipeline.ingest.mapping import Mapping, spelling
from pipeline.ingest.tools import calls, litellm, otlp_json
from pipeline.ingest.tools.choices import Extract
from pipeline.ingest.tools.fields import first_of, inside, is_true, matches, nulls, offered, only, reach
from pipeline.ingest.tools.notes import Note, noted, noted_by_kind
from pipeline.ingest.tools.otlp_json import attribute_columns, spans_of
from pipeline.ingest.tools.reader import ToolReader
from pipeline.ingest.tools.usage import by_meaning, is_used, tokens, usage_notes
from pipeline.ingest.tools.wanted import sought
from pipeline.store.linking import columns as link

# The attributes that say each thing, best first.
_NAMES = {
    "kind": ("openinference.span.kind", "gen_ai.operation.name", "llm.request.type", "ai.operationId"),
    "group": ("litellm.model_group",),
    "asked": ("gen_ai.request.model", "llm.request.model_name", "ai.model.id"),
    "parameters": ("llm.invocation_parameters", "embedding.invocation_parameters"),
    "answered": ("llm.model_name", "embedding.model_name", "gen_ai.response.model"),
    "provider": ("gen_ai.provider.name", "llm.provider", "gen_ai.system", "llm.system", "ai.model.provider"),
    "tier": ("openai.response.service_tier", "gen_ai.openai.response.service_tier", "gen_ai.response.service_tier"),
    "service": ("service.name",),
    "agent": ("gen_ai.agent.name", "agent.name", "ai.telemetry.functionId"),
    "user": (
        *("user.id", "enduser.id", "langfuse.user.id", "traceloop.association.properties.user_id"),
        *("ai.telemetry.metadata.userId", "metadata.user_api_key_end_user_id", "llm.user"),
    ),
    "cost": ("llm.cost.total", "gen_ai.usage.cost", "gen_ai.cost.total_cost", "operation.cost"),
    "response": ("gen_ai.response.id", "ai.response.id"),
    "finish": ("ai.response.finishReason", "gen_ai.response.finish_reasons"),
    "error": ("error.type",),
    "http": ("http.response.status_code", "http.status_code", "error.code"),
    # LiteLLM's own.
    "call": ("litellm.call_id",),
    "usage": ("metadata.usage_object",),
    "team": ("metadata.user_api_key_team_alias",),
    "silent": ("metadata.is_silent_experiment",),
    "origin": ("metadata.internal_call_origin",),
    "message": ("error.message",),
    "failed_at": ("error.llm_provider",),
}
_KNOWN = {name for names in _NAMES.values() for name in names}
_USAGE = ("gen_ai.usage.", "llm.token_count.", "llm.usage.", "ai.usage.", "anthropic.usage.")
# LiteLLM has the cached tokens only in an attribute that holds a Python dictionary.
_IN_LITELLM_USAGE = ("cached_tokens", "cache_creation_input_tokens")
_VERCEL_CALL = r"^ai\.\w+\.do(generate|stream|embed)$"
_CALL = rf"^(llm|chat|embeddings)$|{_VERCEL_CALL}|{litellm.MODEL_CALL}"
# These have a kind of their own, and may repeat the model and the tokens of the calls below them.
_NO_CALL = rf"agent|chain|tool|workflow|task|step|guardrail|evaluator|rerank|prompt|^ai\.|{litellm.REPEATS_USAGE}"
_PREFIXES = ("resource.attributes.", "resource.", "attributes.")
# Where libraries put what an application calls its metadata.
_METADATA = ("metadata.", "ai.telemetry.metadata.", "traceloop.association.properties.")
_NOT_OFFERED = r"\.\d+\.|messages|put\.value|prompt|^ai\.(value|embedding|response)|^llm\.\w+\.(choices|usage)"
_SPANS_SAMPLED = 50


def _extract(chunk: Chunk, mapping: Mapping) -> Extract:
    spans, of_resource = spans_of(chunk)
    # A path may go on inside an attribute that holds JSON.
    paths = (place for path in sought(mapping) for place in _places(path))
    heads = {spelling(path.rsplit(".", cut)[0]) for path in paths for cut in range(path.count(".") + 1)}

    def wants(key: str) -> bool:
        return key in _KNOWN or key.startswith(_USAGE) or spelling(key) in heads

    own = attribute_columns(spans["attributes"], wants)
    shared = {key: values.gather(spans["origin"]) for key, values in attribute_columns(of_resource, wants).items()}
    nothing = nulls(spans.height)
    said = {
        meaning: first_of(nothing, *(place[name] for place in (own, shared) for name in names if name in place))
        for meaning, names in _NAMES.items()
    }
    rows, notes = _requests(spans, said, _usage(own, said["usage"]), mapping)
    others = chunk.cells["resources"].is_null()
    notes += noted("batches of metrics or logs", chunk.numbered(), others & chunk.cells["is_telemetry"])
    notes += noted("lines that are not OTLP", chunk.numbered(), ~chunk.cells["is_telemetry"], is_warning=True)
    places = [pl.DataFrame(place) for place in (own, shared, spans.select(pl.col(pl.String)).to_dict()) if place]
    offers = [*_offered(spans["attributes"]), *_offered(of_resource)]
    return Extract(rows, spans["line"], partial(_reach, places), offers, notes)


def _places(path: str) -> list[str]:
    path = next((path.removeprefix(prefix) for prefix in _PREFIXES if path.startswith(prefix)), path)
    return [place + path.removeprefix("metadata.") for place in _METADATA] if path.startswith("metadata.") else [path]


def _reach(places: list[pl.DataFrame], path: str) -> pl.Series:
    return first_of(*(reach(cells, each) for cells in places for each in _places(path)))


def _offered(attributes: pl.Series) -> list[str]:
    """The keys that are not read already, apart from the many that spell out messages and documents."""

    def wants(key: str) -> bool:
        return not (key in _KNOWN or key.startswith(_USAGE) or re.search(_NOT_OFFERED, key))

    some = attribute_columns(attributes.head(_SPANS_SAMPLED), wants)
    return list(dict.fromkeys([*some, *offered(pl.DataFrame(some).to_dicts())]))


def _usage(attributes: dict[str, pl.Series], of_litellm: pl.Series) -> list[tuple[str, pl.Series]]:
    usage = [
        (key.removeprefix(place), attributes[key]) for place in _USAGE for key in attributes if key.startswith(place)
    ]
    if of_litellm.count():
        usage += [(key, of_litellm.str.extract(rf"{key}['\"]: (\d+)")) for key in _IN_LITELLM_USAGE]
        usage += [
            (f"ephemeral_{life}", of_litellm.str.extract(rf"{life}_input_tokens['\"]: (\d+)")) for life in ("5m", "1h")
        ]
        usage += [
            (f"{side}_audio", of_litellm.str.extract(rf"{side}_tokens_details['\"]: \{{[^}}]*audio_tokens['\"]: (\d+)"))
            for side in ("prompt", "completion")
        ]
    return usage


def _requests(
    spans: pl.DataFrame, said: dict[str, pl.Series], usage: list[tuple[str, pl.Series]], mapping: Mapping
) -> tuple[pl.DataFrame, list[Note]]:
    kind, lines = said["kind"].str.to_lowercase(), spans["line"]
    asked = first_of(said["asked"], inside(said["parameters"], "model"))
    model, is_embedding = first_of(asked, said["answered"]), matches(kind, "embed")
    counts = by_meaning(usage, spans.height)
    cost, spent = calls.known_cost(said["cost"]), tokens(counts)
    has_usage = is_used(counts["input"]) | is_used(counts["output"]) | is_used(counts["total"]) | cost.is_not_null()
    is_other = matches(kind, _NO_CALL).fill_null(False)
    is_call = matches(kind, _CALL).fill_null(False) | (model.is_not_null() & ~is_other & (has_usage | kind.is_null()))
    trace, span, parent = (first_of(spans[name]) for name in ("traceId", "spanId", "parentSpanId"))
    status = _statuses(spans, said, is_call)
    rows = {
        **calls.timing(spans["startTimeUnixNano"], spans["endTimeUnixNano"].replace("0", None), mapping.source),
        "feature": calls.default_feature(said["service"], "otlp", is_embedding),
        "variant": first_of(said["group"], model).fill_null("unknown"),
        "user_id": said["user"],
        "node": said["agent"],
        "status": status,
        "purpose": _purposes(said, status),
        link.SPAN: calls.link_key(trace, span),
        link.PARENT: calls.link_key(trace, parent),
        link.CONTEXT: ~is_call,
    }
    of_calls = {
        "model": model,
        "provider": said["provider"].str.replace(
            r"\.(chat|completion|embedding|messages|responses|generative-ai)$", ""
        ),
        "service_tier": said["tier"],
        "request_id": trace + "/" + span,
        "run_id": trace,
        "cost_usd": cost,
        **calls.with_empty_output(spent.columns, is_embedding),
        link.ANSWERED: asked.is_null(),
        link.LIBRARY: calls.link_key(first_of(spans["library"])),
        link.RESPONSE: calls.link_key(said["response"]),
        # Vercel's SDK tries again under the same parent.
        link.CHAIN: calls.link_key(said["call"]).fill_null(only(rows[link.PARENT], matches(kind, _VERCEL_CALL))),
    }
    rows |= {name: only(values, is_call) for name, values in of_calls.items()}
    notes = [
        *noted("spans that are no model call", lines, ~is_call & ~has_usage),
        *noted_by_kind(
            "spans{} that are taken to sum up the calls below them",
            said["kind"],
            lines,
            ~is_call & has_usage & is_other,
        ),
        *noted_by_kind(
            "spans{} with tokens and no model", said["kind"], lines, ~is_call & has_usage & ~is_other, is_warning=True
        ),
        *spent.notes(lines, is_call),
        *usage_notes(usage, lines, is_call),
    ]
    return pl.DataFrame(rows), notes


def _statuses(spans: pl.DataFrame, said: dict[str, pl.Series], is_call: pl.Series) -> pl.Series:
    status = spans["status"].struct
    failed = status.field("code").is_in(["2", "STATUS_CODE_ERROR"]) | said["error"].is_not_null()
    # A stream that breaks off is no error of its span.
    failed = (failed | matches(said["finish"], r'^(\[")?error("\])?$')).fill_null(False) & is_call
    of_events = only(spans["events"], failed).list.eval(pl.element().struct.field("attributes").explode())
    raised = attribute_columns(of_events, "exception.type".__eq__).values()
    return calls.statuses(failed, said["error"], *raised, said["http"], status.field("message"))


def _purposes(said: dict[str, pl.Series], status: pl.Series) -> pl.Series:
    is_refused = litellm.is_refused(said["error"], said["http"], said["failed_at"], said["message"])
    return calls.labelled(
        len(status),
        health_check=said["team"] == litellm.HEALTH_CHECK,
        shadow=is_true(said["silent"]),
        internal=said["origin"].is_not_null(),
        refused=said["call"].is_not_null() & (status != "ok") & is_refused,
    )


READER = ToolReader(otlp_json.ROOTS, otlp_json.parse, _extract)
