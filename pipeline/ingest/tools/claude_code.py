"""Claude Code's transcripts. Only ids, times, models and counts are parsed: no prompt, path or title."""

from functools import partial

import polars as pl

from pipeline.ingest.batch import Chunk
from pipeline.ingest.mapping import Mapping
from pipeline.ingest.tools import calls, sessions
from pipeline.ingest.tools.choices import Extract
from pipeline.ingest.tools.fields import exploded, first_of, is_true, nulls, only, texts_at
from pipeline.ingest.tools.notes import noted, noted_by_kind
from pipeline.ingest.tools.reader import ToolReader
from pipeline.ingest.tools.usage import is_used

# Ours, and theirs. The input leaves out the cached tokens, as ours does.
_TOKENS = {
    "input_tokens": "input_tokens",
    "output_tokens": "output_tokens",
    "cache_read_tokens": "cache_read_input_tokens",
    "cache_write_tokens": "cache_creation_input_tokens",
}
_HOUR = "ephemeral_1h_input_tokens"
_ITERATIONS = pl.List(texts_at("type", "model", *_TOKENS.values(), cache_creation=texts_at(_HOUR)))
_USAGE = texts_at(
    *(*_TOKENS.values(), "service_tier", "speed"),
    cache_creation=texts_at(_HOUR),
    server_tool_use=texts_at("web_search_requests"),
    iterations=_ITERATIONS,
)
_OFFERED = ("version", "entrypoint", "gitBranch", "sessionId")
_LAYOUT = texts_at(
    *(
        "type",
        "timestamp",
        "uuid",
        "requestId",
        "isSidechain",
        "isApiErrorMessage",
        "error",
        "apiErrorStatus",
        "costUSD",
    ),
    *_OFFERED,
    forkedFrom=texts_at("sessionId"),
    message=texts_at("id", "model", usage=_USAGE),
)
_SHORTEST_ID = 20  # a gateway may give every answer the same short id


def _parse(data: bytes, numbers: pl.Series, _: Mapping) -> Chunk:
    return sessions.marked_lines(data, numbers, ["assistant"], _LAYOUT)


def _extract(chunk: Chunk, mapping: Mapping) -> Extract:
    said, lines = chunk.cells.with_columns(chunk.numbered()), chunk.numbered()
    failed = is_true(said["isApiErrorMessage"])
    # Claude Code also writes answers of its own, such as after an interruption.
    is_answer = (said["type"] == "assistant").fill_null(False) & (
        failed | said["message.model"].ne_missing("<synthetic>")
    )
    is_copy = is_answer & said["forkedFrom.sessionId"].is_not_null()
    is_unread = is_answer & ~failed & said["message.usage.output_tokens"].is_null()
    is_strange = ~is_answer & is_used(said["message.usage.output_tokens"])
    searched = is_used(said["message.usage.server_tool_use.web_search_requests"])
    notes = [
        *noted("lines that are no answer of a model", lines, ~is_answer & ~is_strange),
        *noted_by_kind("lines{} with tokens that are no answer", said["type"], lines, is_strange, is_warning=True),
        *noted("answers that a fork copied from another session", lines, is_copy),
        *noted("answers without a count of tokens", lines, is_unread & ~is_copy, is_warning=True),
        *noted("answers with web searches, whose fee is left out", lines, is_answer & searched, is_warning=True),
    ]
    # A failure has no model and costs nothing, so it has no part in a run's usage.
    said = said.with_columns(failed=failed).filter(
        is_answer & ~is_copy & (~failed | (mapping.table.name == "requests"))
    )
    said = _with_advisors(said.with_columns(request_id=_request_ids(said)))
    failed, speed = said["failed"], said["message.usage.speed"]
    messages = {
        "time": calls.timing(said["timestamp"], said["timestamp"], mapping.source)["time"],
        "request_id": said["request_id"],
        "run_id": said["sessionId"],
        "is_subagent": is_true(said["isSidechain"]),
        "model": only(said["message.model"], ~failed),
        "service_tier": first_of(only(speed, speed == "fast"), said["message.usage.service_tier"]),
        "status": calls.statuses(failed, said["error"], said["apiErrorStatus"]),
        "cost_usd": calls.known_cost(said["costUSD"]),
        **{ours: only(said[f"message.usage.{theirs}"], ~failed) for ours, theirs in _TOKENS.items()},
        "cache_write_1h_tokens": only(said[f"message.usage.cache_creation.{_HOUR}"], ~failed),
    }
    rows = sessions.rows_for(mapping.table, "claude-code", messages)
    return Extract(rows, said["line"], partial(_reach, said), _OFFERED, notes)


def _request_ids(said: pl.DataFrame) -> pl.Series:
    message = said["message.id"]
    is_unique = said["requestId"].is_not_null() | (message.str.len_bytes() >= _SHORTEST_ID)
    return first_of(only(message, is_unique), said["requestId"], said["uuid"])


def _with_advisors(said: pl.DataFrame) -> pl.DataFrame:
    """An answer may have consulted another model, whose tokens are not in the answer's own counts."""
    iterations, said = said["message.usage.iterations"], said.drop("message.usage.iterations")
    if not iterations.count():
        return said
    steps = exploded(iterations.to_frame("steps").with_row_index("row"), "steps", ["row"])
    steps = steps.with_columns(place=pl.int_range(pl.len()).over("row")).filter(pl.col("type") == "advisor_message")
    advisors = said[steps["row"]].with_columns(
        *(steps[key].alias(f"message.usage.{key}") for key in _TOKENS.values()),
        steps["cache_creation"].struct.field(_HOUR).alias(f"message.usage.cache_creation.{_HOUR}"),
        steps["model"].alias("message.model"),
        pl.lit(None, pl.String).alias("message.usage.speed"),
        costUSD=pl.lit(None, pl.String),
        isSidechain=pl.lit("true"),
        request_id=pl.format("{}/{}", "request_id", pl.lit(steps["place"])),
    )
    return pl.concat([said, advisors]).sort("line", maintain_order=True)


def _reach(said: pl.DataFrame, path: str) -> pl.Series:
    return said[path] if path in said.columns else nulls(said.height)


READER = ToolReader(("type", "message", "sessionId"), _parse, _extract, skips_broken_lines=True)
