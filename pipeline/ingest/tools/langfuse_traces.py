"""Langfuse's whole traces, which hold their observations and their scores."""

from collections.abc import Collection
from contextlib import suppress
from typing import Any

import polars as pl
from pydantic_core import from_json

from pipeline.errors import UserError
from pipeline.ingest.batch import Chunk
from pipeline.ingest.mapping import spelling
from pipeline.ingest.records import frame_of
from pipeline.ingest.tools.fields import Fields, first_of, inside, nulls
from pipeline.ingest.values.texts import as_text

_TRACE = ("id", "name", "userId", "tags", "metadata")


def members(chunk: Chunk, key: str, names: Collection[str], refusal: str) -> tuple[pl.Series, Fields, Fields]:
    """The line of each observation or score, its fields, and those of its trace if the file has traces.

    The API gives a trace that holds its members under `key`; the download button gives the two side by side.
    """
    rows = Fields(chunk.cells)
    if not rows.has(key, "trace") or rows.has("traceId", "trace_id"):
        return chunk.numbered(), rows, Fields(nulls(chunk.cells.height).to_frame("#"))
    trace = rows.nested("trace")
    of_trace = {name: first_of(as_text(inside(trace, name)), rows.text(name)) for name in {*_TRACE, *names} - {key}}
    listed = first_of(as_text(rows.nested(key)).replace("[]", None), as_text(inside(trace, key)))
    lists = [_objects(text, refusal) for text in listed]
    places = pl.Series([row for row, found in enumerate(lists) for _ in found], dtype=pl.UInt32)
    spelled = set(map(spelling, names))
    found = frame_of([each for objects in lists for each in objects], lambda name: spelling(name) in spelled)
    return chunk.numbered().gather(places), Fields(found), Fields(pl.DataFrame(of_trace)[places])


def _objects(text: str | None, refusal: str) -> list[dict[str, Any]]:
    """In a list of traces, the members are only ids."""
    with suppress(ValueError):
        listed = from_json(text or "[]")
        if isinstance(listed, list) and all(isinstance(each, dict) for each in listed):
            return listed
    raise UserError(refusal)
