"""How often each rounded value occurs in each cell of a table. Histograms merge by adding."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from pipeline.stats.quantiles import BIN_BITS, values_of
from pipeline.traffic.arrays import Array, as_lists, counted, starts_of

_LEAST_BATCH = 1_000_000  # values that are gathered before they are counted


@dataclass
class Histogram:
    """Only the bins that occur are kept. A key is a cell's number above a bin's."""

    keys: Array = field(default_factory=lambda: np.empty(0, np.int64))
    counts: Array = field(default_factory=lambda: np.empty(0, np.int64))
    uncounted: list[Array] = field(default_factory=list)

    @classmethod
    def merged(cls, parts: list["Histogram"]) -> "Histogram":
        parts = [cls(), *(part.compacted() for part in parts)]
        keys, counts = np.concatenate([part.keys for part in parts]), np.concatenate([part.counts for part in parts])
        order = np.argsort(keys, kind="stable")
        firsts = np.flatnonzero(starts_of(keys.take(order)))
        return cls(keys.take(order.take(firsts)), np.add.reduceat(counts.take(order), firsts))

    def add(self, cells: Array, bins: Array) -> "Histogram":
        is_small = cells.max(initial=0) < 2 ** (32 - BIN_BITS)  # 32 bits sort twice as fast
        keys: Array = cells.astype(np.uint32 if is_small else np.int64)
        keys <<= BIN_BITS
        keys |= bins
        self.uncounted.append(keys)
        return self.compacted() if sum(map(len, self.uncounted)) > max(_LEAST_BATCH, len(self.keys)) else self

    def compacted(self) -> "Histogram":
        if self.uncounted:
            keys, counts = counted(np.concatenate(self.uncounted))
            new = Histogram(keys.astype(np.int64), counts)
            new = Histogram.merged([Histogram(self.keys, self.counts), new]) if len(self.keys) else new
            self.keys, self.counts, self.uncounted = new.keys, new.counts, []
        return self

    def columns(self) -> tuple[Array, Array, Array]:
        """Cell, value and count."""
        keys = self.compacted().keys
        return keys >> BIN_BITS, values_of(keys & ((1 << BIN_BITS) - 1)), self.counts

    def table(self, cells: pl.DataFrame) -> pl.DataFrame:
        """The rows of `cells` that have values, each with a list of them in `value` and of how many in `count`."""
        cell, value, count = self.columns()
        firsts = np.flatnonzero(starts_of(cell))
        columns = pl.Series("value", value.astype(np.float32)), pl.Series("count", count.astype(np.uint32))
        return cells[cell.take(firsts)].hstack([as_lists(each, np.diff(firsts, append=len(cell))) for each in columns])


def flat_bins(table: pl.DataFrame) -> tuple[Array, Array, Array]:
    """From a `Histogram.table`: how many bins each row has, and then all the bins' values and counts in order."""
    value, count = (table[name].explode(empty_as_null=False).to_numpy() for name in ("value", "count"))
    return table["value"].list.len().to_numpy(), value.astype(np.float64), count
