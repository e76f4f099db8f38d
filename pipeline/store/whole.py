"""Reading a table that fits in memory."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from pipeline.store import repeats
from pipeline.store.blobs import Blobs
from pipeline.store.linking import Linked, linked
from pipeline.store.parts import for_each_part, row_order, scan_part, selected, stacked
from pipeline.store.records import Contents
from pipeline.store.repeats import RepeatCounts
from pipeline.tables import Table


@dataclass
class WholeTable:
    """Fetches its parts and finds their repeats once, however many reads follow."""

    blobs: Blobs
    table: Table
    contents: Contents

    def read(self, columns: Sequence[str] | None = None) -> pl.DataFrame:
        """A column that is asked for by name and that no row has comes back null."""
        merged = self.as_stored(columns)
        merged = merged.rechunk()[self.order] if len(merged) else merged
        # Which empty columns the parts happen to have depends on how the rows arrived.
        kept = {*self.table.columns, *(columns or ())}
        return merged.drop(each.name for each in merged if each.name not in kept and each.null_count() == len(each))

    def as_stored(self, columns: Sequence[str] | None) -> pl.DataFrame:
        """In the order of the parts, and with the rows that later ones replace."""
        return selected(self._rows, self.table, ["*"] if columns is None else columns).collect()

    @cached_property
    def order(self) -> pl.Series:
        """The place in `as_stored` of each row of the table."""
        rows = self._rows.select("position", "order")
        if self._suspects.any():
            dropped = self._marked().filter(~pl.col("#counts"))["position"]
            rows = rows.filter(~pl.col("position").is_in(dropped.implode()))
        return rows.sort("order", maintain_order=True).collect()["position"]

    def repeat_counts(self) -> RepeatCounts:
        if not (self._linked or self._suspects.any()):
            return RepeatCounts()
        return repeats.counted(self._marked(), self._linked.dropped() if self._linked else None)

    def _marked(self) -> pl.DataFrame:
        return repeats.marked(self._rows.filter(self._suspects).collect(), self.table, self.contents.copy_groups())

    @cached_property
    def _suspects(self) -> pl.Series:
        rows = self._rows.select(*repeats.id_columns(self.table), "file").collect()
        return repeats.suspects(rows, self.table, self.contents.copy_groups())

    @cached_property
    def _rows(self) -> pl.LazyFrame:
        return (self._linked.rows.lazy() if self._linked else self._stored).with_row_index("position")

    @cached_property
    def _linked(self) -> Linked | None:
        return linked(self._stored.collect(), self.table) if repeats.has_links(self._stored.collect_schema()) else None

    @cached_property
    def _stored(self) -> pl.LazyFrame:
        parts = self.contents.parts
        scans = for_each_part(self.blobs, lambda key: scan_part(self.blobs, parts[key]), sorted(parts))
        rows = stacked(scans, self.table)
        return rows.with_columns(row_order(self.contents.file_order()))
