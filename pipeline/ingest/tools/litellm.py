"""LiteLLM's spend-log table and its standard logging payload."""

from collections.abc import Iterable, Iterator
from functools import partial

import polars as pl

from pipeline.errors import UserError
from pipeline.ingest.batch import Chunk
from pipeline.ingest.mapping import Mapping, spelling
from pipeline.ingest.readers.json_lines import chunk_of
from pipeline.ingest.tools import calls, parsing
from pipeline.ingest.tools.choices import Extract
from pipeline.ingest.tools.fields import (
    NUMBER,
    RECORDS_SAMPLED,
    Fields,
    as_structs,
    first_of,
    inside,
    is_true,
    leaves,
    matches,
    offered,
    only,
    reach,
    reach_within,
    texts_at,
)
from pipeline.ingest.tools.notes import Note, noted_by_kind
from pipeline.ingest.tools.reader import ToolReader
from pipeline.ingest.tools.usage import combined, is_used, tokens
from pipeline.ingest.tools.wanted import reading_only
from pipeline.ingest.values.texts import as_text
from pipeline.ingest.values.typed import Notation
from pipeline.store.linking.columns import CHAIN

TIME = "startTime"
_NUMBERS = ("spend", "prompt_tokens", "completion_tokens", "total_tokens")
_OF_SPEND_LOG = (
    *(TIME, "endTime", "request_id", "call_type", "status", "cache_hit", "model", "model_group", "custom_llm_provider"),
    *("end_user", "session_id", "team_id", "metadata", "request_tags"),
    *_NUMBERS,
)
COLUMNS = (*_OF_SPEND_LOG, "id", "litellm_call_id", "trace_id", "error_information", "response_cost")
HEALTH_CHECK = "litellm-internal-health-check"  # the team, key and tag of the proxy's own checks
# The proxy also logs tools, files, batches, searches and the fetching of old responses.
MODEL_CALL = (
    r"^_?a?((text_)?completion|embedding|responses(_websocket)?|anthropic_messages|generate_content(_stream)?"
    r"|image_(generation|edit)|video_generation|create_video|transcription|speech|moderation|rerank|ocr|realtime"
    r"|run_thread(_stream)?|create_interaction|compact_responses|llm_passthrough_route)$|^/"
)
REPEATS_USAGE = "get_|retrieve|list|cancel|batch|mcp|search|query|send_message"

_TAGS = ("tags", "request_tags")
_CALLERS = ("spend_logs_metadata", "requester_metadata")  # where the caller's own metadata is, by how it was sent
_ATTEMPTS = ("attempted_retries", "attempted_fallbacks")
_BAD_KEY = r"(?i)^\W*(no api key|malformed api key|authentication error)|invalid proxy server token"
_ERROR = texts_at("error_class", "error_code", "llm_provider", "error_message")
_CACHED = pl.Struct(
    {
        **dict.fromkeys(("cache_read_input_tokens", "cache_creation_input_tokens"), NUMBER),
        "prompt_tokens_details": pl.Struct(
            {
                **dict.fromkeys(("cached_tokens", "cache_creation_tokens", "cache_write_tokens"), NUMBER),
                "audio_tokens": NUMBER,
                "cache_creation_token_details": pl.Struct({"ephemeral_1h_input_tokens": NUMBER}),
            }
        ),
        "completion_tokens_details": pl.Struct({"audio_tokens": NUMBER}),
    }
)
_METADATA = texts_at(
    *("user_api_key_team_alias", "original_model_group", "internal_call_origin"),
    *("is_silent_experiment", "billed_retry_attempt"),
    **dict.fromkeys(_ATTEMPTS, NUMBER),
    usage_object=texts_at("service_tier", "speed", **dict(_CACHED)),
    additional_usage_values=_CACHED,
    error_information=_ERROR,
)


def requests_of(chunks: Iterable[Chunk], mapping: Mapping, *, is_whole: bool) -> Iterator[Chunk]:
    """From the rows of the table in a database."""
    return READER.rows_of(chunks, mapping, is_whole=is_whole)


def _parse(data: bytes, numbers: pl.Series, mapping: Mapping) -> Chunk:
    if any("response_cost" in record for record in parsing.first_records(data, 1)):
        return chunk_of(data, numbers, reading_only((*COLUMNS, "messages"), mapping))
    if (metadata := _metadata_layout(mapping)) is None:
        return chunk_of(data, numbers, mapping)
    return parsing.records(
        data,
        numbers,
        mapping,
        [[name] for name in _OF_SPEND_LOG],
        {"metadata": metadata, "request_tags": pl.List(pl.String), **dict.fromkeys(_NUMBERS, NUMBER)},
    )


def _metadata_layout(mapping: Mapping) -> pl.Struct | None:
    if (keys := parsing.metadata_keys(mapping, [*_CALLERS, *dict(_METADATA)])) is None:
        return None
    callers = dict.fromkeys(_CALLERS, texts_at(*keys)) if keys else {}
    return pl.Struct(dict(texts_at(*keys)) | dict(_METADATA) | callers)


def _extract(chunk: Chunk, mapping: Mapping) -> Extract:
    logged, lines = Fields(chunk.cells), chunk.numbered()
    if not (logged.has(TIME) and logged.has("spend", "response_cost", "call_type")):
        raise UserError(
            "it is neither LiteLLM's spend log nor its standard logging payload: it needs startTime, "
            "and spend or response_cost. Export all the columns, or remove `format`."
        )
    kind = logged.word("call_type")
    is_call = _is_model_call(logged, kind)
    notes = [] if is_call.all() else _of_other_rows(logged, kind, lines, ~is_call)
    if notes:
        logged, kind, lines = Fields(chunk.cells.filter(is_call)), kind.filter(is_call), lines.filter(is_call)
    own = {"tags": logged.nested("request_tags"), "metadata": logged.nested("metadata")}
    paths = [path.replace("request_tags.", "tags.", 1) for path in chunk.header if "." in path]
    paths = paths or offered(pl.DataFrame(own).head(RECORDS_SAMPLED).to_dicts())
    own["metadata"] = as_structs(own["metadata"], _metadata_layout(mapping))
    said = leaves(own["metadata"], _METADATA)
    failed = (logged.word("status") == "failure").fill_null(False)
    notation = Notation(decimal=mapping.source.decimal, points_may_group=chunk.points_may_group)
    spent, of_usage = _spending(logged, said, failed, notation, lines)
    rows = pl.DataFrame(_requests(logged, said, kind, mapping) | _outcomes(logged, said, failed) | spent)
    if CHAIN in rows.columns:  # a shadow call has the trace and the prompt of the call that it mirrors
        rows = rows.with_columns(pl.when(pl.col("purpose").is_null()).then(CHAIN))
    # The rows of a database have no lines, and are numbered on across its chunks.
    return Extract(rows, None if chunk.lines is None else lines, partial(_reach, logged, own), paths, notes + of_usage)


def _is_model_call(logged: Fields, kind: pl.Series) -> pl.Series:
    """A call that failed early has no type. A passed-through one is a model call if it names a model."""
    is_known = matches(kind, MODEL_CALL)
    if is_known.all(ignore_nulls=False):
        return is_known
    names_a_model = ~logged.text("model_group", "model").str.contains("^(MCP: |unknown$)").fill_null(True)
    is_new_kind_of_call = is_used(logged.number("completion_tokens")) & ~matches(kind, REPEATS_USAGE)
    return (is_known | is_new_kind_of_call).zip_with((kind != "pass_through_endpoint").fill_null(False), names_a_model)


def _of_other_rows(logged: Fields, kind: pl.Series, lines: pl.Series, others: pl.Series) -> list[Note]:
    has_cost = calls.known_cost(logged.number("spend", "response_cost")).is_not_null()
    free, paid = "rows{} that are no model call", "rows{} that are no model call, and whose cost is left out"
    notes = noted_by_kind(free, kind, lines, others & ~has_cost)
    return notes + noted_by_kind(paid, kind, lines, others & has_cost, is_warning=True)


def _reach(logged: Fields, own: dict[str, pl.Series], path: str) -> pl.Series:
    head, _, rest = path.partition(".")
    if spelling(head) in _TAGS:
        return reach_within(own["tags"], rest)
    if spelling(head) != "metadata":
        return reach(logged.cells, path)
    places = [own["metadata"], *(inside(own["metadata"], place) for place in _CALLERS)]
    return first_of(*(reach_within(place, rest) for place in places))


def _requests(logged: Fields, said: dict[str, pl.Series], kind: pl.Series, mapping: Mapping) -> dict[str, pl.Series]:
    tier, speed = said["usage_object.service_tier"], said["usage_object.speed"]
    return {
        **calls.timing(logged.text(TIME), logged.text("endTime"), mapping.source),
        "feature": calls.default_feature(said["user_api_key_team_alias"], "litellm", matches(kind, "embedding")),
        # The caller asks for a model group, and the router picks the model, or falls back to another group.
        "variant": first_of(said["original_model_group"], logged.text("model_group", "model")).fill_null("unknown"),
        "model": logged.text("model"),
        "provider": logged.text("custom_llm_provider"),
        "service_tier": first_of(only(speed, speed == "fast"), tier),
        "request_id": logged.text("request_id", "id"),
        "user_id": logged.text("end_user"),
        "run_id": logged.text("session_id", "trace_id"),
        **(_chains(logged) if logged.has("response_cost") else _retries(said)),
    }


def _retries(said: dict[str, pl.Series]) -> dict[str, pl.Series]:
    """The spend log has a row for the last attempt alone."""
    counts = [said[key] for key in _ATTEMPTS if said[key].count()]
    return {"retries": combined(pl.sum_horizontal, counts)} if counts else {}


def _chains(logged: Fields) -> dict[str, pl.Series]:
    """Each attempt has a payload. The proxy's share a call id. Elsewhere they share only the trace and the prompt.

    A whole conversation may share its trace too.
    """
    of_proxy = only(
        logged.text("litellm_call_id"),
        first_of(as_text(inside(logged.nested("metadata"), "user_api_key_hash"))).is_not_null(),
    )
    prompt = logged.text("messages").str.json_path_match("$")  # the same text, however it was spaced and escaped
    by_trace = calls.link_key(prompt, logged.text("trace_id"))
    return {CHAIN: calls.link_key(of_proxy).fill_null(by_trace)}


def _outcomes(logged: Fields, said: dict[str, pl.Series], failed: pl.Series) -> dict[str, pl.Series]:
    of_payload = leaves(only(logged.nested("error_information"), failed), _ERROR)
    kind, code, provider, message = (first_of(of_payload[key], said[f"error_information.{key}"]) for key, _ in _ERROR)
    return {
        "status": calls.statuses(failed, kind, code),
        "purpose": calls.labelled(
            len(failed),
            health_check=(logged.text("team_id") == HEALTH_CHECK) | (said["user_api_key_team_alias"] == HEALTH_CHECK),
            shadow=is_true(said["is_silent_experiment"]),
            # A failed attempt that the provider billed has a row beside that of its request.
            internal=said["internal_call_origin"].is_not_null() | is_true(said["billed_retry_attempt"]),
            refused=failed & is_refused(kind, code, provider, message),
        ),
    }


def is_refused(error: pl.Series, code: pl.Series, provider: pl.Series, message: pl.Series) -> pl.Series:
    """Whether the proxy turned the caller's key away. When a provider refuses the proxy's, a user's call fails."""
    of_provider = provider.is_not_null() | error.is_in(["AuthenticationError", "PermissionDeniedError"])
    return (code.is_in(["401", "403"]) | message.str.contains(_BAD_KEY)).fill_null(False) & ~of_provider.fill_null(
        False
    )


def _spending(
    logged: Fields, said: dict[str, pl.Series], failed: pl.Series, notation: Notation, lines: pl.Series
) -> tuple[dict[str, pl.Series], list[Note]]:
    def used(*keys: str) -> pl.Series:
        return first_of(
            *(said[f"{place}.{key}"] for place in ("usage_object", "additional_usage_values") for key in keys)
        )

    details = "prompt_tokens_details"
    cost = calls.known_cost(logged.number("spend", "response_cost"))
    counts = {
        "input": logged.number("prompt_tokens"),
        "output": logged.number("completion_tokens"),
        "total": logged.number("total_tokens"),
        "read": used("cache_read_input_tokens", f"{details}.cached_tokens"),
        "write": used(
            "cache_creation_input_tokens", f"{details}.cache_creation_tokens", f"{details}.cache_write_tokens"
        ),
        "input_audio": used(f"{details}.audio_tokens"),
        "output_audio": used("completion_tokens_details.audio_tokens"),
    }
    found = tokens(counts, notation=notation)
    spent = found.columns | {"cost_usd": cost}
    spent["cache_write_1h_tokens"] = used(f"{details}.cache_creation_token_details.ephemeral_1h_input_tokens")
    # For a call that was never answered, the proxy counts the prompt itself. Nobody is billed for that.
    if (unanswered := failed & cost.is_null() & ~is_used(counts["output"])).any():
        spent = {name: only(values, ~unanswered) for name, values in spent.items()}
    # An answer from LiteLLM's own cache repeats the tokens of the call that paid for it.
    if (replayed := is_true(logged.text("cache_hit"))).any():
        spent = {name: values.zip_with(~replayed, pl.Series([0]).cast(values.dtype)) for name, values in spent.items()}
    return spent, found.notes(lines)


READER = ToolReader(COLUMNS, _parse, _extract, is_tabular=True)
