"""Codex's rollout files. Only ids, times, models and counts are parsed: no prompt or path.

A count of tokens names neither its model nor its session. Earlier lines do, so a file is always read whole.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import polars as pl

from pipeline.ingest.batch import Chunk, SourceFile
from pipeline.ingest.mapping import Mapping
from pipeline.ingest.tools import calls, sessions
from pipeline.ingest.tools.choices import Extract
from pipeline.ingest.tools.fields import first_of, nulls, texts_at
from pipeline.ingest.tools.notes import Note, noted
from pipeline.ingest.tools.reader import ToolReader
from pipeline.ingest.tools.usage import is_used, tokens

# The input includes the cached tokens, and the output the reasoning.
_COUNTS = {
    "input": "input_tokens",
    "output": "output_tokens",
    "read": "cached_input_tokens",
    "write": "cache_write_input_tokens",
}
_USAGE = texts_at(*_COUNTS.values(), "total_tokens")
_OFFERED = ("originator", "cli_version", "effort")
_PAYLOAD = texts_at(
    *(
        "type",
        "id",
        "session_id",
        "forked_from_id",
        "parent_thread_id",
        "model_provider",
        "model",
        "turn_id",
        *_OFFERED,
    ),
    info=texts_at(total_token_usage=_USAGE, last_token_usage=_USAGE),
    thread_settings=texts_at("service_tier"),
)
_LAYOUT = texts_at("timestamp", "type", payload=_PAYLOAD)
_MARKS = ("session_meta", "turn_context", "token_count", "token_usage_record", "thread_settings_applied")
_TOTAL, _LAST = "payload.info.total_token_usage.total_tokens", "payload.info.last_token_usage"
_TIME_ORDERED_ID = r"^[0-9a-f]{8}-[0-9a-f]{4}-7"  # a UUID of version 7 begins with its time
_COPYING_PAUSE_MS = 1000  # a history is copied without any pause this long


def read(file: SourceFile) -> Iterator[Chunk]:
    chunks = list(_READER.records_of(replace(file, resume=None)))
    half_written = [chunk for chunk in chunks if chunk.unterminated and chunk.rejected.height]
    whole = [chunk for chunk in chunks if chunk.cells.width and not (chunk.unterminated and chunk.rejected.height)]
    if whole:
        cells, lines = pl.concat(chunk.cells for chunk in whole), pl.concat([chunk.numbered() for chunk in whole])
        whole = [Chunk(cells, lines, pl.concat(chunk.rejected for chunk in whole))]
    return _READER.rows_of([*whole, *half_written], file.mapping, file.name, is_whole=True)


def _parse(data: bytes, numbers: pl.Series, _: Mapping) -> Chunk:
    return sessions.marked_lines(data, numbers, _MARKS, _LAYOUT)


def _extract(chunk: Chunk, mapping: Mapping) -> Extract:
    said, lines = chunk.cells, chunk.numbered()
    # A fork goes on to copy the description of the session that it came from, so only the first is its own.
    described = said.filter(pl.col("type") == "session_meta")
    if described.is_empty():
        unread = Note("lines of files that do not begin with Codex's `session_meta`", lines, is_warning=True)
        return Extract(pl.DataFrame(), lines.clear(), lambda _: nulls(0), notes=[unread])
    session = {name.removeprefix("payload."): value for name, value in described.row(0, named=True).items()}
    of_turns = pl.when(pl.col("type") == "turn_context").then(pl.col("payload.model", "payload.effort"))
    said = said.with_columns(
        of_turns.forward_fill(),
        pl.when(pl.col("type") == "turn_context").then(pl.col("payload.turn_id").fill_null("")).forward_fill(),
        pl.col("payload.thread_settings.service_tier").forward_fill(),
        *(pl.lit(session[name], pl.String).alias(f"payload.{name}") for name in ("originator", "cli_version")),
        time=calls.timing(said["timestamp"], said["timestamp"], mapping.source)["time"],
    )
    # The same count is written again whenever a rate limit changes.
    is_new = said[_TOTAL].is_not_null() & said[_TOTAL].ne_missing(said[_TOTAL].forward_fill().shift())
    is_call = is_new & (is_used(said[f"{_LAST}.input_tokens"]) | is_used(said[f"{_LAST}.output_tokens"]))
    is_fork = session["forked_from_id"] or described["payload.id"].n_unique() > 1
    is_copy = is_call & _is_copied(said, session["id"] or "") & bool(is_fork or session["parent_thread_id"])
    notes = noted("lines that are no model call", lines, ~is_call)
    # Newer versions write this beside each count. Alone, it would mean that calls are being missed.
    is_alone = (said["type"] == "token_usage_record") & (not is_call.any())
    notes += noted("records of usage without a `token_count`", lines, is_alone, is_warning=True)
    notes += noted("calls that a fork copied from another session", lines, is_copy)
    said, lines = said.filter(is_call & ~is_copy), lines.filter(is_call & ~is_copy)
    spent = tokens({ours: said[f"{_LAST}.{theirs}"] for ours, theirs in (_COUNTS | {"total": "total_tokens"}).items()})

    def same(value: str | None) -> pl.Series:
        return pl.repeat(value, said.height, dtype=pl.String, eager=True)

    is_subagent = session["parent_thread_id"] is not None
    root = session["session_id"] if session["session_id"] != session["id"] else None
    messages = {
        "time": said["time"],
        "request_id": same(session["id"]) + "/" + lines.cast(pl.String),
        "run_id": same((root or session["parent_thread_id"]) if is_subagent else session["id"]),
        "is_subagent": same(session["parent_thread_id"]).is_not_null(),
        "model": first_of(said["payload.model"], same("unknown")),
        "provider": same(session["model_provider"]),
        "service_tier": said["payload.thread_settings.service_tier"],
        "status": same("ok"),
        **spent.columns,
    }
    rows = sessions.rows_for(mapping.table, "codex", messages)
    return Extract(rows, lines, partial(_reach, said), _OFFERED, notes + spent.notes(lines))


def _is_copied(said: pl.DataFrame, thread: str) -> pl.Series:
    """A fork begins with its parent's history, under new times. Those turns have ids from before its own.

    Where the ids hold no time, the history is what was written at once when the file began.
    """
    turn, own = pl.col("payload.turn_id"), pl.lit(thread)
    is_dated = turn.str.contains(_TIME_ORDERED_ID) & own.str.contains(_TIME_ORDERED_ID)
    pause = pl.col("time").cast(pl.Datetime("ms", "UTC"), strict=False).forward_fill().diff().dt.total_milliseconds()
    at_once = (pause.fill_null(0) < _COPYING_PAUSE_MS).cum_min()
    return said.select(pl.when(is_dated).then(turn.str.head(13) < own.str.head(13)).otherwise(at_once)).to_series()


def _reach(said: pl.DataFrame, path: str) -> pl.Series:
    return said[f"payload.{path}"] if f"payload.{path}" in said.columns else nulls(said.height)


_READER = ToolReader(("type", "payload"), _parse, _extract, skips_broken_lines=True)
