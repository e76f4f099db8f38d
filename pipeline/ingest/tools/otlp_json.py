"""OTLP's JSON encoding, as a row for each span and a column for each attribute."""

from collections.abc import Collection, Iterator, Sequence

import polars as pl

from pipeline.errors import UserError
from pipeline.ingest.batch import Chunk, SourceFile, rejections
from pipeline.ingest.mapping import Mapping
from pipeline.ingest.nested import as_json
from pipeline.ingest.readers import json_file
from pipeline.ingest.readers.json_lines import as_utf8, lines_of
from pipeline.ingest.tools.fields import container_of

_ROOTS = ("resourceSpans", "batches")  # Tempo uses the second
_TEXT = pl.String()
_SCALARS = dict.fromkeys(("stringValue", "intValue", "doubleValue", "boolValue"), _TEXT)
_VALUE = pl.Struct({**_SCALARS, "arrayValue": pl.Struct({"values": pl.List(pl.Struct({"stringValue": _TEXT}))})})
_ATTRIBUTES = pl.List(pl.Struct({"key": _TEXT, "value": _VALUE}))
_SPAN = {
    **dict.fromkeys(("traceId", "spanId", "parentSpanId", "name", "startTimeUnixNano", "endTimeUnixNano"), _TEXT),
    "status": pl.Struct({"code": _TEXT, "message": _TEXT}),
    "attributes": _ATTRIBUTES,
    "events": pl.List(pl.Struct({"attributes": _ATTRIBUTES})),
}
_SCOPES = pl.List(pl.Struct({"spans": pl.List(pl.Struct(_SPAN))}))
_RESOURCE = {"resource": pl.Struct({"attributes": _ATTRIBUTES}), "scopeSpans": _SCOPES}
_SCHEMA = dict.fromkeys(_ROOTS, pl.List(pl.Struct(_RESOURCE)))
_LAYOUT = pl.Struct(_SCHEMA)
_DECODED_BYTES = 2**20  # what is made of this much text stays in the processor's cache
# A collector may write its metrics and logs to the same file.
_TELEMETRY = r'"scope(Spans|Metrics|Logs)"|"resource(Spans|Metrics|Logs)"\s*:\s*\[\s*\]'
_NOT_OTLP = "Write it with the collector's file exporter, or remove `format`."


def exports_of(file: SourceFile) -> Iterator[Chunk]:
    """A row for each batch of spans that was exported."""
    return json_file.read(container_of(file, _ROOTS), parse=_exports)


def _exports(data: bytes, numbers: pl.Series, _: Mapping) -> Chunk:
    lines = lines_of(as_utf8(data)).str.strip_chars(" \t\ufeff")
    lines, numbers = lines.filter(lines != ""), numbers.filter(lines != "")
    rejected = rejections()
    if (exports := _parsed(lines)) is None:
        # A prompt that was cut to length may end in half of a character, which is not valid JSON.
        lines = lines.zip_with(_is_object(lines), lines.str.replace_all(r"\\u[dD][89a-fA-F]\w\w", r"\ufffd"))
        is_whole = _is_object(lines)
        rejected = rejections((number, "the line is not a whole JSON object") for number in numbers.filter(~is_whole))
        lines, numbers = lines.filter(is_whole), numbers.filter(is_whole)
        exports = _parsed(lines)
    if len(lines) and not lines.str.contains(_TELEMETRY).any():
        raise UserError(f"it is not OTLP JSON: it has no `resourceSpans` that hold `scopeSpans`. {_NOT_OTLP}")
    if exports is None:
        raise UserError(f"its spans or their attributes are not laid out as in OTLP JSON. {_NOT_OTLP}")
    return Chunk(exports, numbers, rejected)


def _is_object(lines: pl.Series) -> pl.Series:
    return lines.str.starts_with("{") & lines.str.json_path_match("$").is_not_null()


def _parsed(lines: pl.Series) -> pl.DataFrame | None:
    """For values this deep, several times as fast as `read_ndjson`."""
    step = len(lines) * _DECODED_BYTES // (int(lines.estimated_size()) + 1) + 1
    try:
        pieces = [lines.slice(start, step).str.json_decode(_LAYOUT) for start in range(0, len(lines) + 1, step)]
        return pl.concat(pieces).struct.unnest()
    except pl.exceptions.PolarsError:
        return None


def spans_of(chunk: Chunk) -> tuple[pl.DataFrame, pl.Series]:
    """The spans with their `line`, and the attributes of the resources, among which `origin` is each span's place."""
    exports = chunk.cells if chunk.cells.height else pl.DataFrame(schema=_SCHEMA)
    resources = _exploded(exports.select(chunk.numbered(), listed=pl.coalesce(_ROOTS)), "listed", ["line"])
    scopes = _exploded(resources.with_row_index("origin"), "scopeSpans", ["line", "origin"])
    return _exploded(scopes, "spans", ["line", "origin"]), resources["resource"].struct.field("attributes")


def attribute_columns(attributes: pl.Series, wanted: Collection[str] | None = None) -> pl.DataFrame:
    """A column of text for each of these keys that some row has, beside `#`, which gives the frame its height."""
    entries = _exploded(attributes.to_frame("entries").with_row_index("row"), "entries", ["row"])
    values = entries["value"].struct.unnest()
    text = values.select(pl.coalesce(*_SCALARS)).to_series()
    if (lists := values["arrayValue"].struct.field("values")).count():
        text = text.fill_null(as_json(lists.list.eval(pl.element().struct.field("stringValue"))))
    entries = entries.select("row", "key", text=text)
    entries = entries.filter(pl.col("key").is_not_null() if wanted is None else pl.col("key").is_in(wanted))
    nothing = pl.repeat(None, len(attributes), dtype=pl.String, eager=True)
    columns = {"#": nothing}
    for (key,), found in entries.partition_by("key", as_dict=True).items():
        columns[key] = nothing.clone().scatter(found["row"], found["text"])
    return pl.DataFrame(columns)


def _exploded(rows: pl.DataFrame, column: str, keep: Sequence[str]) -> pl.DataFrame:
    """A row for each object in a column of lists, with its fields as columns."""
    return rows.select(*keep, column).explode(column, empty_as_null=False, keep_nulls=False).unnest(column)
