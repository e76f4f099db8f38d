"""The columns by which a row finds its relatives. Ids are 64-bit keys. They are part of the stored format."""

import polars as pl

from pipeline.store.dtypes import DTYPES
from pipeline.tables import LINK, TABLES

# Spans, and Langfuse's observations.
SPAN = f"{LINK}span"
PARENT = f"{LINK}parent"
CONTEXT = f"{LINK}context"  # it is no model call, and only lends its attributes to the spans below it
HAS = f"{LINK}has."  # before a column's name: the span has a value of its own, so it lends one and borrows none
LIBRARY = f"{LINK}library"  # the instrumentation that recorded it
RESPONSE = f"{LINK}response"  # the provider's id of the answer
ANSWERED = f"{LINK}answered"  # the span names only the model that answered, and not the one asked for
# Rows with the same chain may be attempts at one request.
CHAIN = f"{LINK}chain"
# A coding agent's message, which its transcripts may hold several times.
MESSAGE = f"{LINK}message"
SESSION = f"{LINK}session"
SUBAGENT = f"{LINK}subagent"
# Inspect's logs. A retry is a new log of the same task.
TASK = f"{LINK}task"
LOG = f"{LINK}log"
CREATED = f"{LINK}created"  # in seconds since 1970
FINISHED = f"{LINK}finished"
ARGUMENTS = f"{LINK}arguments"  # the task's, as text
SETTINGS = f"{LINK}settings"  # the solver's and the model's, as text

PLACE = f"{LINK}place"  # the row's position, while it is being linked

_REQUESTS = TABLES["requests"].columns
_FIGURES = ("variant", "model", "status", "latency_ms", "cost_usd", "input_tokens", "output_tokens")
# Every column that linking reads, with its type.
READ: dict[str, pl.DataType] = {
    **dict.fromkeys((SPAN, PARENT, LIBRARY, RESPONSE, CHAIN, MESSAGE, SESSION, TASK, LOG), pl.UInt64()),
    **dict.fromkeys((CONTEXT, ANSWERED, SUBAGENT, FINISHED), pl.Boolean()),
    **dict.fromkeys((ARGUMENTS, SETTINGS), pl.String()),
    CREATED: pl.Int64(),
    **{name: DTYPES[_REQUESTS[name]] for name in _FIGURES},
}


def stored_as(name: str, rows: pl.DataFrame) -> list[str]:
    """The columns that hold one of a source's columns: an id may have a key, and `segment` is a family."""
    key = name.removesuffix("_id") + "_key"
    return [column for column in rows.columns if column in (name, key) or column.startswith(f"{name}.")]


def start() -> pl.Expr:
    """In milliseconds since 1970."""
    return pl.col("time").dt.epoch("us") / 1000


def end() -> pl.Expr:
    return start() + pl.col("latency_ms").fill_null(0)
