"""Reading a table that fits in memory."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from pipeline.store.blobs import Blobs
from pipeline.store.parts import chosen_columns, damage_explained, row_order, scan_each, stacked
from pipeline.store.records import Contents
from pipeline.tables import Table


@dataclass
class WholeTable:
    """Fetches its parts and merges their keys once, however many reads follow."""

    blobs: Blobs
    table: Table
    contents: Contents

    def read(self, columns: Sequence[str] | None = None) -> pl.DataFrame:
        """A column that is asked for by name and that no row has comes back as null text."""
        merged = self.as_stored(columns).rechunk()[self.order]
        # Which empty columns the parts happen to have depends on how the rows arrived.
        kept = {*self.table.columns, *(columns or ())}
        return merged.drop(each.name for each in merged if each.name not in kept and each.null_count() == len(each))

    def as_stored(self, columns: Sequence[str] | None) -> pl.DataFrame:
        """In the order of the parts, and with the rows that later ones replace."""
        with damage_explained(self.blobs, self.table):
            present = self._rows.collect_schema().names()
            names = chosen_columns(self.table, present, columns)
            absent = (pl.lit(None, pl.String).alias(name) for name in names if name not in present)
            return self._rows.with_columns(absent).select(names).collect()

    @cached_property
    def order(self) -> pl.Series:
        """The place in `as_stored` of each row of the table."""
        key = self.table.key
        is_last = (pl.struct(key) if len(key) > 1 else pl.col(key)).is_last_distinct()
        with damage_explained(self.blobs, self.table):
            rows = self._rows.select(*key, row_order(self.contents.file_order())).collect()
        ordered = rows.with_row_index("place").sort("order", maintain_order=True)
        return ordered.filter(pl.any_horizontal(pl.col(key).is_null()) | is_last)["place"]

    @cached_property
    def _rows(self) -> pl.LazyFrame:
        parts = self.contents.parts
        return stacked(scan_each(self.blobs, self.table, [parts[key] for key in sorted(parts)]), self.table)


def read_whole(blobs: Blobs, table: Table, contents: Contents, columns: Sequence[str] | None) -> pl.DataFrame:
    return WholeTable(blobs, table, contents).read(columns)
