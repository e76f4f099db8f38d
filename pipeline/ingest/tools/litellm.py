"""LiteLLM's spend-log table and its standard logging payload."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import polars as pl

from pipeline.errors import UserError
from pipeline.ingest.batch import Chunk, SourceFile
from pipeline.ingest.mapping import Mapping
from pipeline.ingest.tools import calls
from pipeline.ingest.tools.choices import Choices, chosen_column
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
from pipeline.ingest.values.names import flags
from pipeline.ingest.values.typed import Notation

TIME = "startTime"
COLUMNS = (
    *(TIME, "endTime", "request_id", "id", "call_type", "status", "error_information", "cache_hit"),
    *("model", "model_group", "end_user", "session_id", "trace_id", "metadata", "request_tags"),
    *("spend", "response_cost", "prompt_tokens", "completion_tokens"),
)
# The proxy also logs tools, files, batches, searches and the fetching of old responses.
_MODEL_CALL = (
    r"^_?a?((text_)?completion|embedding|responses(_websocket)?|anthropic_messages|generate_content(_stream)?"
    r"|image_(generation|edit)|video_generation|create_video|transcription|speech|moderation|rerank|ocr|realtime"
    r"|run_thread(_stream)?|create_interaction|compact_responses|llm_passthrough_route)$|^/"
)
_REPEATS_USAGE = "get_|retrieve|list|cancel|batch|mcp|search|query|send_message"
_USAGE = texts_at(
    "cache_read_input_tokens",
    "cache_creation_input_tokens",
    prompt_tokens_details=texts_at("cached_tokens", "cache_creation_tokens", "cache_write_tokens"),
)
_METADATA = texts_at("user_api_key_team_alias", usage_object=_USAGE, additional_usage_values=_USAGE)


def read(file: SourceFile) -> Iterator[Chunk]:
    return requests_of(records_of(file, COLUMNS), file.mapping, is_whole=file.resume is None)


def requests_of(chunks: Iterable[Chunk], mapping: Mapping, *, is_whole: bool) -> Iterator[Chunk]:
    choices = Choices(mapping)
    for chunk in chunks:
        logged = Fields(chunk.cells)
        if chunk.cells.height and not (logged.has(TIME) and logged.has("spend", "response_cost", "call_type")):
            raise UserError(
                "it is neither LiteLLM's spend log nor its standard logging payload: it needs startTime, "
                "and spend or response_cost. Export all the columns, or remove `format`."
            )
        is_call = _is_model_call(logged)
        logged = Fields(chunk.cells.filter(is_call) if chunk.cells.height else chunk.cells)
        own = pl.DataFrame({"tags": logged.json("request_tags"), "metadata": logged.json("metadata")})
        chosen = {chosen_column(ours): _reach(logged, own, theirs) for ours, theirs in mapping.renamed.items()}
        notation = Notation(decimal=mapping.source.decimal, points_may_group=chunk.points_may_group)
        rows = pl.DataFrame(_requests(logged, own["metadata"], mapping, notation) | chosen)
        lines = None if chunk.lines is None else chunk.lines.filter(is_call)
        yield choices.applied(replace(chunk, cells=rows, lines=lines), reachable(own))
    if is_whole:
        choices.check()


def _is_model_call(logged: Fields) -> pl.Series:
    """A call that failed early has no type. A passed-through one is a model call if it names a model."""
    kind = logged.word("call_type").replace("pass_through_endpoint", None)
    names_a_model = ~logged.text("model_group", "model").str.contains("^(MCP: |unknown$)").fill_null(True)
    has_output = logged.text("completion_tokens").str.contains("[1-9]").fill_null(False)
    is_new_kind_of_call = has_output & ~kind.str.contains(_REPEATS_USAGE)
    return (kind.str.contains(_MODEL_CALL) | is_new_kind_of_call).fill_null(names_a_model)


def _reach(logged: Fields, own: pl.DataFrame, path: str) -> pl.Series:
    """The caller's own metadata is one level down, under a name that depends on how it was sent."""
    head, _, rest = path.partition(".")
    if head in ("tags", "request_tags"):
        return reach_within(own["tags"], f"tags.{rest}" if rest else "tags")
    if head != "metadata":
        return reach(logged.cells, path)
    places = (inside(own["metadata"], place) for place in ("spend_logs_metadata", "requester_metadata"))
    return first_of(*(reach_within(place, path) for place in (own["metadata"], *places)))


def _requests(logged: Fields, metadata: pl.Series, mapping: Mapping, notation: Notation) -> dict[str, pl.Series]:
    failed = logged.word("status") == "failure"
    error = first_of(
        logged.json("error_information"), inside(metadata.zip_with(failed, logged.nothing), "error_information")
    )
    team, usage, more_usage = decoded(metadata, _METADATA).struct.unnest()
    is_embedding = logged.word("call_type").str.contains("embedding")
    return {
        **calls.timing(logged.text(TIME), logged.text("endTime"), mapping.source),
        "feature": calls.default_feature(first_of(team), "litellm", is_embedding),
        # The caller asks for a model group, and the router picks the model.
        "variant": logged.text("model_group", "model").fill_null("unknown"),
        "model": logged.text("model"),
        "request_id": logged.text("request_id", "id"),
        "user_id": logged.text("end_user"),
        "run_id": logged.text("session_id", "trace_id"),
        "status": calls.statuses(failed, inside(error, "error_class"), inside(error, "error_code")),
        **_spending(logged, usage.zip_with(usage.is_not_null(), more_usage), notation),
    }


def _spending(logged: Fields, usage: pl.Series, notation: Notation) -> dict[str, pl.Series]:
    used = usage.struct.unnest().unnest("prompt_tokens_details")
    cache_read = first_of(used["cache_read_input_tokens"], used["cached_tokens"])
    cache_write = first_of(
        used["cache_creation_input_tokens"], used["cache_creation_tokens"], used["cache_write_tokens"]
    )
    given, output = logged.text("prompt_tokens"), logged.text("completion_tokens")
    spent = calls.tokens(given, output, cache_read, cache_write, notation=notation)
    spent["cost_usd"] = calls.known_cost(logged.text("spend", "response_cost"))
    # An answer from LiteLLM's own cache repeats the tokens of the call that paid for it.
    replayed = flags(logged.text("cache_hit")).values.fill_null(False)
    return {
        name: values.clone().scatter(replayed.arg_true(), pl.Series([0]).cast(values.dtype))
        for name, values in spent.items()
    }
