"""Reading a table that fits in memory."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from pipeline.store import repeats
from pipeline.store.blobs import Blobs
from pipeline.store.key_sets import may_repeat
from pipeline.store.linking import linked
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
        if len(self._suspects):
            dropped = self._marked(self._suspects).filter(~pl.col("#counts"))["position"]
            rows = rows.filter(~pl.col("position").is_in(dropped.implode()))
        return rows.sort("order", maintain_order=True).collect()["position"]

    def repeat_counts(self) -> RepeatCounts:
        if not repeats.has_links(self._stored.collect_schema()):
            return repeats.counted(self._marked(self._suspects)) if len(self._suspects) else RepeatCounts()
        return repeats.counted(self._marked(self._rows.collect()), before_linking=self._stored.collect())

    def _marked(self, rows: pl.DataFrame) -> pl.DataFrame:
        return repeats.marked(rows, self.table, self.contents.copy_groups())

    @cached_property
    def _suspects(self) -> pl.DataFrame:
        """The rows that may be the same as another."""
        ids, groups = repeats.id_columns(self.table), self.contents.copy_groups()
        keys = self._rows.select(pl.struct(ids).hash()).collect().to_series().to_numpy()
        is_suspect = pl.when(repeats.has_id(ids)).then(pl.Series(may_repeat(keys)))
        suspects = self._rows.select(is_suspect.otherwise(pl.col("file").is_in(list(groups)))).collect().to_series()
        return self._rows.filter(suspects).collect() if suspects.any() else pl.DataFrame()

    @cached_property
    def _rows(self) -> pl.LazyFrame:
        rows = self._stored
        if repeats.has_links(rows.collect_schema()):
            rows = linked(rows.collect(), self.table).lazy()
        return rows.with_row_index("position")

    @cached_property
    def _stored(self) -> pl.LazyFrame:
        parts = self.contents.parts
        scans = for_each_part(self.blobs, lambda key: scan_part(self.blobs, parts[key]), sorted(parts))
        rows = stacked(scans, self.table)
        return rows.with_columns(row_order(self.contents.file_order()))
