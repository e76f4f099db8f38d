"""A source's `where`, which picks its rows before they are typed."""

from difflib import get_close_matches

import polars as pl

from pipeline.config.conditions import Predicate
from pipeline.errors import UserError, did_you_mean
from pipeline.ingest.batch import Chunk
from pipeline.ingest.mapping import Mapping, find, spelling
from pipeline.ingest.values.columns import NAMED_NUMBER, type_scores
from pipeline.ingest.values.texts import as_text, tidy
from pipeline.ingest.values.typed import AmbiguousCellError, Notation
from pipeline.tables import LINK

LEFT_OUT = "rows that `where` leaves out"
_CONTEXT = f"{LINK}context"


def wanted_rows(chunk: Chunk, ours: dict[str, pl.Series], mapping: Mapping, notation: Notation) -> pl.Series | None:
    """True for each row to read, or None for all. A condition may name the source's columns, or else ours."""
    if mapping.condition is None or not chunk.cells.height:
        return None

    def column(comparison: Predicate) -> pl.Expr:
        values = find(chunk.cells, comparison.column)
        values = ours.get(spelling(comparison.column)) if values is None else values
        if values is None:
            _refuse_if_mistyped(comparison.column, chunk)
            values = pl.repeat(None, chunk.cells.height, dtype=pl.String, eager=True)
        if not comparison.is_numeric:
            return pl.lit(tidy(as_text(values)))
        try:
            return pl.lit(type_scores(values, NAMED_NUMBER, notation).values)
        except AmbiguousCellError as error:
            raise UserError(f"`{comparison.column}` {error}") from None

    wanted = pl.select(mapping.condition.expression(column)).to_series().fill_null(False)
    # A row that only lends its attributes to others is needed whatever it holds itself.
    return wanted | chunk.cells[_CONTEXT].fill_null(False) if _CONTEXT in chunk.cells.columns else wanted


def _refuse_if_mistyped(name: str, chunk: Chunk) -> None:
    """In JSON, a key may be absent from many rows in a row."""
    header = chunk.header or chunk.cells.columns
    others = [other for other in map(spelling, header) if other != spelling(name)]
    if (chunk.fixed_header and "." not in name) or get_close_matches(spelling(name), others, cutoff=0.85):
        raise UserError(f"there is no column {name!r}, which `where` names.{did_you_mean(name, header)}")
