"""OTLP's JSON encoding, as a row for each span and a column for each attribute."""

from collections.abc import Callable

import polars as pl

from pipeline.errors import UserError
from pipeline.ingest.batch import Chunk
from pipeline.ingest.mapping import Mapping
from pipeline.ingest.nested import as_json
from pipeline.ingest.tools.fields import decoded, exploded, spread, texts_at
from pipeline.ingest.tools.parsing import parsed_lines

ROOTS = ("resourceSpans", "batches")  # Tempo uses the second
_SCALARS = ("stringValue", "intValue", "doubleValue", "boolValue")
_VALUE = texts_at(*_SCALARS, arrayValue=texts_at(values=pl.List(texts_at("stringValue"))))
_ATTRIBUTES = pl.List(texts_at("key", value=_VALUE))
_SPAN = texts_at(
    *("traceId", "spanId", "parentSpanId", "name", "startTimeUnixNano", "endTimeUnixNano"),
    status=texts_at("code", "message"),
    attributes=_ATTRIBUTES,
    events=pl.List(texts_at(attributes=_ATTRIBUTES)),
)
_SCOPES = pl.List(texts_at(scope=texts_at("name"), spans=pl.List(_SPAN)))
_RESOURCES = pl.List(texts_at(resource=texts_at(attributes=_ATTRIBUTES), scopeSpans=_SCOPES))
# A collector may write its metrics and logs to the same file.
_OTHERS = ("resourceMetrics", "resourceLogs")
_LAYOUT = pl.Struct(dict.fromkeys(ROOTS, _RESOURCES) | dict.fromkeys(_OTHERS, pl.List(texts_at("schemaUrl"))))
_NOT_OTLP = "Write it with the collector's file exporter, or remove `format`."


def parse(data: bytes, numbers: pl.Series, _: Mapping) -> Chunk:
    """A row for each batch that was exported: its `resources`, and whether it `is_telemetry` at all."""
    chunk = parsed_lines(data, numbers, _batches)
    if chunk is None:
        raise UserError(f"its spans or their attributes are not laid out as in OTLP JSON. {_NOT_OTLP}")
    if chunk.cells.height and not chunk.cells["is_telemetry"].any():
        raise UserError(f"it is not OTLP JSON: it has no `resourceSpans` that hold `scopeSpans`. {_NOT_OTLP}")
    return chunk


def _batches(lines: pl.Series) -> pl.DataFrame | None:
    if (batches := decoded(lines, _LAYOUT)) is None:
        return None
    roots = batches.rechunk().struct.unnest()  # or each step below would join the pieces again
    resources = _coalesced(roots[list(ROOTS)])
    scopes = pl.col("resources").list.eval(pl.element().struct.field("scopeSpans").is_not_null())
    is_telemetry = scopes.list.any() | (scopes.list.len() == 0) | pl.any_horizontal(pl.col(_OTHERS).is_not_null())
    return roots.with_columns(resources=resources).select("resources", is_telemetry=is_telemetry.fill_null(False))


def _coalesced(columns: pl.DataFrame) -> pl.Series:
    """As a rule only one has values, and then nothing is copied."""
    return columns.select(
        pl.coalesce([each.name for each in columns if each.count()] or columns.columns[:1])
    ).to_series()


def spans_of(chunk: Chunk) -> tuple[pl.DataFrame, pl.Series]:
    """The spans with their `line` and `library`, and the attributes of the resources, in which `origin` is a place."""
    resources = exploded(chunk.cells.select(chunk.numbered(), "resources"), "resources", ["line"])
    scopes = exploded(resources.with_row_index("origin"), "scopeSpans", ["line", "origin"])
    scopes = scopes.with_columns(library=pl.col("scope").struct.field("name"))
    return exploded(scopes, "spans", ["line", "origin", "library"]), resources["resource"].struct.field("attributes")


def attribute_columns(attributes: pl.Series, wants: Callable[[str], bool]) -> dict[str, pl.Series]:
    """A column of text for each wanted key that some row has."""
    entries = exploded(attributes.to_frame("entries").with_row_index("row"), "entries", ["row"])
    values = entries["value"].struct.unnest()
    text = _coalesced(values[list(_SCALARS)])
    if (lists := values["arrayValue"].struct.field("values")).count():
        text = text.fill_null(as_json(lists.list.eval(pl.element().struct.field("stringValue"))))
    return spread(entries.select("row", "key", value=text), len(attributes), wants)
