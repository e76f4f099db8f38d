"""What passes between a file, its reader and the store."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path

import polars as pl

from pipeline.config.project import Project
from pipeline.config.sources import PLACEHOLDER, Source
from pipeline.errors import UserError
from pipeline.ingest import limits
from pipeline.ingest.mapping import Mapping, spelling
from pipeline.ingest.partitions import partition_of
from pipeline.tables import Table

Tee = Callable[[Iterator[bytes]], Iterator[bytes]]

_REJECTED = pl.Schema({"line": pl.Int64(), "reason": pl.String()})
_NONE_REJECTED = pl.DataFrame(schema=_REJECTED)


def rejections(rows: Iterable[tuple[int, str]] = ()) -> pl.DataFrame:
    """Rows set aside, as (line, reason). A reason is published, so it never quotes an id or free text."""
    listed = list(rows)
    return pl.DataFrame(listed, _REJECTED, orient="row") if listed else _NONE_REJECTED


@dataclass(frozen=True)
class Position:
    """How much of a file has been read: unpacked bytes, lines, and rows of data."""

    bytes: int = 0
    lines: int = 0
    rows: int = 0


@dataclass(frozen=True)
class SourceFile:
    """A file to read. `path` is on this machine, and `name` is what the user knows it as."""

    path: Path
    name: str
    mapping: Mapping
    project: Project
    resume: Position | None = None
    tee: Tee = iter
    """A reader of text passes all the unpacked bytes through this, so that a digest needs no reading of its own."""

    @property
    def table(self) -> Table:
        return self.mapping.table

    @property
    def source(self) -> Source:
        return self.mapping.source

    @property
    def batch_rows(self) -> int:
        """A few batches are in memory at once. A power of two divides the row groups of most Parquet files evenly."""
        return min(limits.BATCH_ROWS, 1 << (self.project.rows_in_memory // 4).bit_length())


@dataclass(frozen=True)
class Chunk:
    """Some rows of a file, as the file has them."""

    cells: pl.DataFrame
    """At least the columns that the mapping wants. Nested values are structs, lists or JSON text."""
    lines: pl.Series | None = None
    """Each row's line, ascending. By default, rows are numbered."""
    rejected: pl.DataFrame = field(default_factory=rejections)
    header: Sequence[str] = ()
    """The file's other columns too, to suggest when one is missing."""
    fixed_header: bool = False
    """Whether the format declares its columns, so that one which is absent is not merely empty so far."""
    points_may_group: bool = False
    """Whether 1.234 may be a thousand and more, as in a file with semicolons."""
    end: Position | None = None
    """Where a read of the grown file could go on from. Its `rows` is filled in later."""
    unterminated: bool = False
    """It is a last line without a line end: a whole row if it reads as one, and otherwise half-written."""
    mapped: bool = False
    """Whether its columns are ours already, as from a tool's reader, which applies `columns` itself."""
    passed_over: Counter[str] = field(default_factory=Counter)
    """Records that are rightly no rows, by a plural phrase such as "spans that are no model call"."""
    not_understood: Counter[str] = field(default_factory=Counter)
    """What may make a figure wrong, likewise. Both are published, so neither quotes an id or free text."""

    @property
    def rows_read(self) -> int:
        return self.cells.height + self.rejected.height

    def numbered(self, rows_before: int = 0) -> pl.Series:
        """The `line` of each row."""
        if self.lines is not None:
            return self.lines.cast(pl.Int64).alias("line")
        return pl.int_range(rows_before + 1, rows_before + self.cells.height + 1, eager=True).alias("line")


def gathered(chunks: Iterable[Chunk]) -> Iterator[Chunk]:
    """With small chunks joined, since long lines make few rows a chunk, and each chunk has a cost of its own."""
    held: list[Chunk] = []
    rows = size = 0
    for chunk in chunks:
        if held and (chunk.unterminated or chunk.cells.schema != held[0].cells.schema):
            yield _as_one(held)
            held, rows, size = [], 0, 0
        held.append(chunk)
        rows, size = rows + chunk.rows_read, size + int(chunk.cells.estimated_size())
        if rows >= limits.GATHERED_ROWS or size >= limits.GATHERED_BYTES:
            yield _as_one(held)
            held, rows, size = [], 0, 0
        del chunk  # it would stay in memory while the next is read
    if held:
        yield _as_one(held)


def _as_one(chunks: list[Chunk]) -> Chunk:
    if len(chunks) == 1:
        return chunks[0]
    return replace(
        chunks[-1],
        cells=pl.concat([chunk.cells for chunk in chunks]),
        lines=None if chunks[0].lines is None else pl.concat([chunk.numbered() for chunk in chunks]),
        rejected=pl.concat([chunk.rejected for chunk in chunks]),
        passed_over=sum((chunk.passed_over for chunk in chunks), Counter()),
        not_understood=sum((chunk.not_understood for chunk in chunks), Counter()),
    )


def with_partition(chunk: Chunk, file: SourceFile) -> Chunk:
    """With the cells that the file's path gives. A column of the file's own wins."""
    partition = {key: cell for key, cell in partition_of(file.name, file.source).items() if file.mapping.keeps(key)}
    if not partition or not chunk.cells.width:
        return chunk
    if chunk.mapped:
        # What the user put in braces beats what the tool's reader chose.
        named = PLACEHOLDER.findall(file.source.path_template or "")
        ours = (pl.lit(partition[key], pl.String).alias(spelling(key)) for key in named if key in partition)
        return replace(chunk, cells=chunk.cells.with_columns(ours))
    own = set(map(spelling, chunk.cells.columns))
    added = [pl.lit(cell, pl.String).alias(key) for key, cell in partition.items() if spelling(key) not in own]
    header = [*chunk.header, *partition] if chunk.header else ()
    # The new columns go first, since only a line's last cell can be cut short.
    return replace(chunk, cells=chunk.cells.select(*added, pl.all()), header=header)


@dataclass(frozen=True)
class Batch:
    """Some rows of a table, typed."""

    rows: pl.DataFrame
    """Every column of the table, any columns of its families, and `line`."""
    rejected: pl.DataFrame
    rows_read: int
    position: Position | None = None
    """Where to go on from once the file has grown. None if it must then be read whole."""
    waiting: bool = False
    """Whether a half-written last line was left for the next run."""
    bad_cells: dict[int, str] = field(default_factory=dict)
    """The cell at fault on the first few lines set aside. For the terminal only: never store or publish it."""
    passed_over: Counter[str] = field(default_factory=Counter)
    """As in a chunk, with the rows that `where` leaves out. They are not among `rows_read`."""
    not_understood: Counter[str] = field(default_factory=Counter)
    due: datetime | None = None
    """When a row that was set aside as too far ahead would be accepted."""


def stacked(frames: Sequence[pl.DataFrame], *, rechunk: bool = False) -> pl.DataFrame:
    """Frames with the same columns are joined ten times as fast as others."""
    with suppress(pl.exceptions.PolarsError):
        return pl.concat(frames, rechunk=rechunk)
    return pl.concat(frames, how="diagonal_relaxed", rechunk=rechunk)


def joined(batches: Sequence[Batch]) -> Batch:
    """Consecutive batches of one file as one."""
    if len(batches) == 1:
        return batches[0]
    return Batch(
        stacked([batch.rows for batch in batches]),
        pl.concat([batch.rejected for batch in batches]),
        sum(batch.rows_read for batch in batches),
        batches[-1].position,
        batches[-1].waiting,
        {line: cell for batch in batches for line, cell in batch.bad_cells.items()},
        sum((batch.passed_over for batch in batches), Counter()),
        sum((batch.not_understood for batch in batches), Counter()),
        min((batch.due for batch in batches if batch.due), default=None),
    )


def check_share_set_aside(name: str, rows_read: int, set_aside: int, examples: pl.DataFrame) -> None:
    """Refuse a file of which too many rows cannot be read."""
    if set_aside <= limits.SHARE_SET_ASIDE * rows_read:
        return
    firsts = examples.unique("reason", keep="first", maintain_order=True).head(5)
    reasons = "".join(f"\n  line {line}: {reason}" for line, reason in firsts.select("line", "reason").rows())
    raise UserError(
        f"{name}: {set_aside:,} of {rows_read:,} rows cannot be read, which is more than "
        f"{limits.SHARE_SET_ASIDE:.0%}. Fix the rows or the source's settings. `readout check` shows them.{reasons}"
    )
