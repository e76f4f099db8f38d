"""Writing and reading parts. A part may leave out empty columns and narrow its numbers, and reading undoes both."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from pipeline.errors import UserError
from pipeline.store.arrow_parts import DamagedPartError, read_arrow, write_arrow
from pipeline.store.blobs import Blobs, Folder
from pipeline.store.keys import stored_schema
from pipeline.store.records import Part
from pipeline.tables import Table

ORIGIN = pl.Schema({"file": pl.Int64(), "line": pl.Int64()})
_DOWNLOADS_AT_ONCE = 16
_LINE_BITS = 40


def write_part(blobs: Blobs, key: str, rows: pl.DataFrame) -> None:
    with blobs.create(key) as file:
        if key.endswith(".arrow"):
            write_arrow(file, rows, compressed=not isinstance(blobs, Folder))
        else:
            rows.write_parquet(file, compression="zstd")


def read_part(blobs: Blobs, key: str) -> pl.DataFrame:
    """With the columns that it has."""
    return _scan(key, blobs.readable(key), None).collect()


def scan_each(
    blobs: Blobs, table: Table, parts: Sequence[Part], needed: Collection[str] | None = None
) -> list[pl.LazyFrame]:
    """Columns other than the `needed` ones, or families of them, may come back empty."""
    keys = [part.key for part in parts]
    with ThreadPoolExecutor(_DOWNLOADS_AT_ONCE) as pool:
        sources = (map if isinstance(blobs, Folder) else pool.map)(blobs.readable, keys)
        return [_complete(_scan(key, source, needed), table) for key, source in zip(keys, sources, strict=True)]


def _scan(key: str, source: Path | bytes, needed: Collection[str] | None) -> pl.LazyFrame:
    if key.endswith(".arrow"):
        return read_arrow(source, lambda name: needed is None or name in needed or _family(name) in needed).lazy()
    rows = pl.scan_parquet(source, glob=False, hive_partitioning=False)
    # Version 1 has the text of an id on the user's first row only.
    return rows.with_columns(pl.col("user_id").forward_fill()) if "user_key" in rows.collect_schema() else rows


def _family(name: str) -> str:
    return name.partition(".")[0] + "."


def stacked(scans: list[pl.LazyFrame], table: Table) -> pl.LazyFrame:
    return pl.concat(scans, how="diagonal_relaxed") if scans else _complete(pl.LazyFrame(schema=ORIGIN), table)


def _complete(rows: pl.LazyFrame, table: Table) -> pl.LazyFrame:
    present = rows.collect_schema()
    return rows.with_columns(
        (pl.col(name) if name in present else pl.lit(None)).cast(dtype).alias(name)
        for name, dtype in (stored_schema(table) | ORIGIN).items()
        if present.get(name) != dtype
    )


def chosen_columns(table: Table, present: Iterable[str], wanted: Sequence[str] | None) -> list[str]:
    """Spells out each family (a name that ends with a dot). By default: the table's own, then the rest by name."""
    own = stored_schema(table)
    extra = sorted(name for name in present if name not in own and name not in ORIGIN)
    if wanted is None:
        return [*own, *extra]
    spelled = ([name for name in extra if name.startswith(each)] if each.endswith(".") else [each] for each in wanted)
    return [name for names in spelled for name in names]


def row_order(files: Sequence[int], present: Sequence[int] = ()) -> pl.Expr:
    """A number that rises with the place of a row's file in `files`, and then with its line.

    It is quicker if `present` says that the rows are all of one file.
    """
    order = pl.col("line").cast(pl.UInt64)
    if len(present) == 1:
        order += pl.lit(files.index(present[0]) << _LINE_BITS, pl.UInt64)
    elif len(files) > 1:
        starts = [rank << _LINE_BITS for rank in range(len(files))]
        order += pl.col("file").replace_strict(files, starts, return_dtype=pl.UInt64)
    return order.alias("order")


@contextmanager
def damage_explained(blobs: Blobs, table: Table) -> Iterator[None]:
    try:
        yield
    except (FileNotFoundError, DamagedPartError, pl.exceptions.ComputeError) as error:
        if isinstance(error, pl.exceptions.ComputeError) and "parquet" not in str(error).lower():
            raise
        raise UserError(
            f"A part of {table.name} in the store at {blobs.location} is missing or damaged. Restore the store from "
            "a backup; or run `readout run --rebuild`, which forgets the rows of files that no longer exist."
        ) from error
