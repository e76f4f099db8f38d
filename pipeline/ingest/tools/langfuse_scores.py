"""Langfuse's scores as events, from its batch exports, its API or whole traces."""

from functools import partial

import polars as pl

from pipeline.errors import UserError
from pipeline.ingest.batch import Chunk
from pipeline.ingest.mapping import Mapping
from pipeline.ingest.readers.json_lines import chunk_of
from pipeline.ingest.tools import calls
from pipeline.ingest.tools.choices import Extract
from pipeline.ingest.tools.fields import (
    RECORDS_SAMPLED,
    Fields,
    first_of,
    leaves,
    offered,
    only,
    reach,
    reach_within,
    texts_at,
)
from pipeline.ingest.tools.langfuse import request_id
from pipeline.ingest.tools.langfuse_traces import members
from pipeline.ingest.tools.notes import noted
from pipeline.ingest.tools.reader import ToolReader
from pipeline.ingest.tools.wanted import sought

_TRACE, _OBSERVATION = ("traceId", "trace_id"), ("observationId", "observation_id")
_TYPE, _CATEGORY = ("dataType", "data_type"), ("stringValue", "string_value")
_SCORE = ("id", "timestamp", "name", "value", "subject", "metadata", *_TRACE, *_OBSERVATION, *_TYPE, *_CATEGORY)
_NO_SCORES = "it holds no Langfuse scores. Export the scores, or whole traces, and name only those files."


def _extract(chunk: Chunk, mapping: Mapping) -> Extract:
    asked = [path.partition(".")[0] for path in sought(mapping)]
    lines, scored, traced = members(chunk, "scores", [*_SCORE, *asked], _NO_SCORES)
    if len(lines) and not (scored.has("timestamp") and scored.has("name") and scored.has("value", *_TYPE)):
        raise UserError(_NO_SCORES)
    # Version 3 of the API says what was scored in `subject`.
    subject = leaves(scored.nested("subject"), texts_at("kind", "id", "traceId"))
    trace = first_of(scored.text(*_TRACE), subject["traceId"], only(subject["id"], subject["kind"] == "trace"))
    observation = first_of(scored.text(*_OBSERVATION), only(subject["id"], subject["kind"] == "observation"))
    kind, value, time = scored.word(*_TYPE), scored.text("value"), scored.text("timestamp")
    is_category = (kind == "categorical").fill_null(False)
    is_text = kind.is_in(["text", "correction"]).fill_null(False)
    is_loose = trace.is_null() & ~is_text & ("user_id" not in mapping.renamed)
    rows = {
        "time": calls.timing(time, time, mapping.source)["time"],
        "name": scored.text("name"),
        "event_id": scored.text("id"),
        # The number of a category is its place in a list, or 0 for all of them.
        "value": only(value, ~is_category).replace({"true": "1", "false": "0"}),
        "request_id": request_id(trace, observation),
        "run_id": trace,
        "user_id": traced.text("userId"),
    }
    notes = noted("scores that are free text", lines, is_text)
    notes += noted("scores of a session or a data set, and not of a trace", lines, is_loose, is_warning=True)
    kept = ~(is_text | is_loose)
    category = only(first_of(scored.text(*_CATEGORY), value), is_category)
    cells = Fields(scored.cells.with_columns(category=category).filter(kept))
    paths = offered(scored.nested("metadata").head(RECORDS_SAMPLED).to_frame("metadata").to_dicts())
    return Extract(pl.DataFrame(rows).filter(kept), lines.filter(kept), partial(_reach, cells), paths, notes)


def _reach(scored: Fields, path: str) -> pl.Series:
    head, _, rest = path.partition(".")
    return reach_within(scored.nested(head), rest) if head == "metadata" else reach(scored.cells, path)


READER = ToolReader((*_SCORE, "trace", "scores", "observations"), chunk_of, _extract, is_tabular=True)
