"""Parquet: only the wanted columns, a bounded number of rows at a time."""

import shutil
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from pipeline.errors import UserError
from pipeline.ingest.batch import Chunk, SourceFile
from pipeline.ingest.unpack import open_unpacked


def read(file: SourceFile) -> Iterator[Chunk]:
    with open_unpacked(file.path, file.name) as stream:
        if stream.seekable():
            yield from _chunks(file.path, file)
            return
        with TemporaryDirectory() as folder:
            unpacked = Path(folder, "unpacked.parquet")
            with unpacked.open("wb") as copy:
                shutil.copyfileobj(stream, copy)
            yield from _chunks(unpacked, file)


def _chunks(path: Path, file: SourceFile) -> Iterator[Chunk]:
    scan = pl.scan_parquet(path, glob=False, hive_partitioning=False)
    try:
        header = scan.collect_schema().names()
        wanted = [name for name in header if file.mapping.keeps(name)] or header[:1]
        scan = scan.select(pl.selectors.by_name(wanted))
        start = 0
        while True:
            cells = scan.slice(start, file.batch_rows).collect()
            yield Chunk(cells, header=header, fixed_header=True)
            start += cells.height
            if cells.height < file.batch_rows:
                return
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError):
        raise UserError(
            "it is not a whole Parquet file. If it is still being written, run again; else export it again."
        ) from None
