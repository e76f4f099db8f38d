"""Writing and reading parts. A part may leave out empty columns and narrow its numbers, and reading undoes both."""

import mmap
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import lru_cache
from io import RawIOBase
from pathlib import Path
from typing import Any, BinaryIO, TypeVar, cast

import polars as pl
import pyarrow as pa
import xxhash

from pipeline.errors import UserError
from pipeline.store.arrange import Positions
from pipeline.store.arrow_parts import read_arrow, write_arrow
from pipeline.store.blobs import Blobs, Folder
from pipeline.store.cache import Cache
from pipeline.store.keys import stored_schema
from pipeline.store.records import Part
from pipeline.tables import NUMBER, SEGMENT, TEXT, Table

ORIGIN = pl.Schema({"file": pl.Int64(), "line": pl.Int64()})
BOOKKEEPING = (*ORIGIN, "order", "position")
VERIFIED = "verified"  # the cache namespace that says, by table, which parts were found sound
_DOWNLOADS_AT_ONCE = 16
_FAMILY_TYPES: dict[str, pl.DataType] = {NUMBER: pl.Float64(), TEXT: pl.Categorical(), SEGMENT: pl.Categorical()}
_LINE_BITS = 40

T = TypeVar("T")


class DamagedPartError(UserError):
    """A part is missing, or is not as it was written."""

    def __init__(self, part: Part) -> None:
        super().__init__(part)
        self.part, self.table = part, part.key.partition("/")[0]

    def __str__(self) -> str:
        day = self.part.day
        giving_up = f"--from {day} --to {day}" if day else "--file PATH"
        return (
            f"The store's part {self.part.key}, with {self.table}{f' of {day}' if day else ''}, is missing or damaged. "
            "A run reads it again if its sources still hold its rows. Otherwise restore it from a backup, "
            f"or give up those rows with `readout forget {giving_up}`."
        )


class _HashingWriter(RawIOBase):
    def __init__(self, file: BinaryIO) -> None:
        self.file, self.hasher = file, xxhash.xxh3_64()

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self.hasher.update(data)
        return self.file.write(data)


def write_part(blobs: Blobs, key: str, rows: pl.DataFrame) -> str:
    """Returns the checksum."""
    with blobs.create(key) as file:
        writer = _HashingWriter(file)
        if key.endswith(".arrow"):
            write_arrow(cast(BinaryIO, writer), rows, compressed=not isinstance(blobs, Folder))
        else:
            rows.write_parquet(cast(BinaryIO, writer), compression="zstd")
    return writer.hasher.hexdigest()


def checksum_of(source: Path | bytes) -> str:
    if isinstance(source, bytes):
        return xxhash.xxh3_64_hexdigest(source)
    with source.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as mapped:
        return xxhash.xxh3_64_hexdigest(cast(bytes, mapped))


@lru_cache(maxsize=10_000)
def _remembered_checksum(path: Path, etag: str) -> str:
    """A run reads most parts several times, and checks each once."""
    return checksum_of(path)


def scan_part(
    blobs: Blobs, part: Part, needed: Collection[str] = ("*",), only: Positions | None = None
) -> pl.LazyFrame:
    """With the columns that it has, or at least the `needed` ones or families of them. `only` picks rows."""
    with damage_noted(blobs, part):
        source = blobs.readable(part.key)
        found = checksum_of(source) if isinstance(source, bytes) else _remembered_checksum(source, blobs.etag(part.key))
        if part.checksum not in ("", found):
            raise ValueError("The checksum differs.")
        if part.key.endswith(".arrow"):
            return read_arrow(source, lambda name: _is_among(name, needed), only).lazy()
        rows = pl.scan_parquet(source, glob=False, hive_partitioning=False)
        return rows if only is None else rows.select(pl.all().gather(only))


@contextmanager
def damage_noted(blobs: Blobs, part: Part) -> Iterator[None]:
    """Damage makes the next run check every part of the table, and so repair this one."""
    try:
        yield
    except (FileNotFoundError, ValueError, pa.ArrowException, pl.exceptions.PolarsError) as error:
        damage = DamagedPartError(part)
        with suppress(OSError, UserError):  # this process may have no right to write
            Cache(blobs, VERIFIED).delete([damage.table])
        raise damage from error


def for_each_part(blobs: Blobs, read: Callable[[T], pl.LazyFrame], parts: Sequence[T]) -> list[pl.LazyFrame]:
    """In order. Those in a bucket are fetched side by side."""
    if isinstance(blobs, Folder):
        return list(map(read, parts))
    with ThreadPoolExecutor(_DOWNLOADS_AT_ONCE) as pool:
        return list(pool.map(read, parts))


def concatenated(scans: list[pl.LazyFrame]) -> pl.LazyFrame:
    return pl.concat(scans, how="diagonal_relaxed", rechunk=False) if scans else pl.LazyFrame(schema=ORIGIN)


def stacked(scans: list[pl.LazyFrame], table: Table) -> pl.LazyFrame:
    """As one, with all of the table's columns in their full types."""
    return selected(concatenated(scans), table, ["*", *ORIGIN])


def selected(rows: pl.LazyFrame, table: Table, wanted: Sequence[str]) -> pl.LazyFrame:
    """The wanted columns in their full types. One that no row has is null.

    A name that ends with a dot stands for each column that begins with it, and `*` for all but our own bookkeeping.
    """
    own, present = stored_schema(table), rows.collect_schema()
    extra = sorted(name for name in present if name not in own and name not in BOOKKEEPING)
    names: dict[str, None] = {}
    for each in wanted:
        family = [name for name in extra if name.startswith(each)] if each.endswith(".") else [each]
        names |= dict.fromkeys([*own, *extra] if each == "*" else family)

    def column(name: str) -> pl.Expr:
        found = present.get(name)
        dtype = own.get(name) or _FAMILY_TYPES.get(_family(name)) or _widened(found)
        if found is None:
            return pl.lit(None, dtype).alias(name)
        return pl.col(name) if found == dtype else pl.col(name).cast(dtype)

    return rows.with_columns(map(column, names)).select(*names)


def _widened(dtype: pl.DataType | None) -> pl.DataType:
    if dtype is None:
        return pl.String()
    return pl.Float64() if dtype.is_float() else pl.Int64() if dtype.is_signed_integer() else dtype


def row_order(files: Sequence[int], present: Sequence[int] = ()) -> pl.Expr:
    """A number that rises with the place of a row's file in `files`, and then with its line.

    It is quicker if `present` says that the rows are all of one file.
    """
    order = pl.col("line").cast(pl.UInt64)
    if len(present) == 1:
        order += pl.lit(files.index(present[0]) << _LINE_BITS, pl.UInt64)
    elif len(files) > 1:
        starts = [rank << _LINE_BITS for rank in range(len(files))]
        # A part narrows its numbers, and the other files' may not fit its type.
        order += pl.col("file").cast(pl.Int64).replace_strict(files, starts, return_dtype=pl.UInt64)
    return order.alias("order")


def _is_among(name: str, wanted: Collection[str]) -> bool:
    return "*" in wanted or name in wanted or _family(name) in wanted


def _family(name: str) -> str:
    return name.partition(".")[0] + "."
