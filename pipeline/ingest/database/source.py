"""A database source as typed batches: all of it, or the stretches of time that are asked for."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from importlib import import_module
from typing import cast

import polars as pl
import sqlalchemy as sa

from pipeline.config.project import Project
from pipeline.config.sources import LITELLM_TABLE, ROW_NUMBER
from pipeline.errors import UserError
from pipeline.ingest.batch import Batch, Chunk, gathered
from pipeline.ingest.conform import Conformer
from pipeline.ingest.database.bounds import bound_like, covering_days
from pipeline.ingest.database.connection import read_only
from pipeline.ingest.database.relation import Relation
from pipeline.ingest.mapping import Mapping, find, paths_of, spelling, unpivoted
from pipeline.ingest.records import text_of
from pipeline.ingest.tools.wanted import reading_only
from pipeline.ingest.values.columns import type_column
from pipeline.ingest.values.typed import AmbiguousCellError, Notation
from pipeline.store.dtypes import TIME
from pipeline.store.engines import database_url

Span = tuple[datetime, datetime | None]


@contextmanager
def open_database(project: Project, mapping: Mapping) -> Iterator["DatabaseSource"]:
    source = mapping.source
    try:
        with read_only(database_url(source.database or "", project.folder)) as connection:
            yield DatabaseSource(connection, mapping, project)
    except UserError as error:
        raise UserError(f"{source.label}, a source of {mapping.table.name}: {error}") from None


@dataclass(frozen=True)
class Fetched:
    batch: Batch
    rejected_times: pl.Series
    """Of each row set aside; null where the time is what could not be read."""


class DatabaseSource:
    def __init__(self, connection: sa.Connection, mapping: Mapping, project: Project) -> None:
        source = mapping.source
        if ROW_NUMBER in mapping.renamed.values():
            raise UserError(f"the rows of a database have no numbers. Name its key in place of {ROW_NUMBER}.")
        # A tool's reader is loaded when a source first needs it.
        litellm = import_module("pipeline.ingest.tools.litellm") if source.format == "litellm" else None
        self._mapping, self._project, self._litellm = mapping, project, litellm
        fetched = reading_only(litellm.COLUMNS, mapping) if litellm else mapping
        self._relation = Relation(connection, source.table or LITELLM_TABLE, source.query, fetched)
        if not litellm:
            _check_columns(mapping, self._relation.header)
        time = spelling(mapping.renamed.get("time", litellm.TIME if litellm else "time"))
        named = (name for name in self._relation.header if mapping.table.timed and spelling(name) == time)
        self._time = next(named, None)
        zone = "UTC" if litellm and "time" not in mapping.renamed else project.timezone
        self._notation = Notation(source.timezone or zone, source.date_order)

    @property
    def can_seek(self) -> bool:
        """Whether the database can pick out a stretch of time."""
        return bound_like(*self._extremes) is not None

    @property
    def earliest(self) -> datetime | None:
        """The time of its oldest row, if that can be told without reading them all."""
        oldest = self._times(pl.Series([text_of(self._extremes[0])], dtype=pl.String))
        return cast(datetime | None, oldest.item()) if self.can_seek else None

    def read(self, span: Span | None = None, limit: int | None = None) -> Iterator[Fetched]:
        """With a span, its rows and some of the days around it."""
        conformer, rows_before = Conformer(self._mapping, self._project), 0
        for chunk in self.chunks(span, limit):
            batch = conformer.conform(chunk, rows_before)
            yield Fetched(batch, self._rejected_times(chunk, batch, rows_before, conformer.notation))
            rows_before += chunk.rows_read

    def chunks(self, span: Span | None = None, limit: int | None = None) -> Iterator[Chunk]:
        if span and self._time and (bound := bound_like(*self._extremes)):
            first, last = days = covering_days(*span)
            chunks = self._relation.chunks(days, (self._time, bound(first), last and bound(last)), limit)
        else:
            chunks = self._relation.chunks(limit=limit)
        chunks = gathered(chunks)
        return self._litellm.requests_of(chunks, self._mapping, is_whole=span is None) if self._litellm else chunks

    @cached_property
    def _extremes(self) -> tuple[object, object]:
        return self._relation.extremes(self._time) if self._time else (None, None)

    def _rejected_times(self, chunk: Chunk, batch: Batch, rows_before: int, notation: Notation) -> pl.Series:
        unknown = pl.repeat(None, batch.rejected.height, dtype=TIME, eager=True)
        if not (batch.rejected.height and self._mapping.table.timed) or chunk.rejected.height:
            return unknown
        cells = chunk.cells[batch.rejected["line"] - rows_before - 1]
        written = find(cells, "time" if chunk.mapped else self._mapping.renamed.get("time", "time"))
        return unknown if written is None else self._times(written, notation)

    def _times(self, cells: pl.Series, notation: Notation | None = None) -> pl.Series:
        with suppress(AmbiguousCellError):
            typed = type_column(cells, self._mapping.table, "time", replace(notation or self._notation))
            values = typed.values
            for problem in typed.problems:
                values = values.zip_with(~problem.rows, values.clear(1))
            return values
        return pl.repeat(None, len(cells), dtype=TIME, eager=True)


def _check_columns(mapping: Mapping, header: list[str]) -> None:
    """Of a dotted path only the column must exist, since the rows of a few days may all lack its key."""
    spelled = set(map(spelling, header))
    named = mapping.origins(header) | {unpivoted(name): name for name in mapping.source.unpivot}
    found = {
        ours
        for ours, theirs in named.items()
        for path in paths_of(theirs)
        if {spelling(path), spelling(re.split(r"[.\[]", path)[0])} & spelled
    }
    mapping.check_found(found, header, fixed_header=True)
