"""A source's files as typed batches."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import groupby, islice
from pathlib import Path

import polars as pl

from pipeline.config.project import Project
from pipeline.config.sources import Source
from pipeline.errors import UserError
from pipeline.ingest import limits
from pipeline.ingest.batch import (
    Batch,
    Chunk,
    Position,
    SourceFile,
    Tee,
    check_share_set_aside,
    joined,
    rejections,
    with_partition,
)
from pipeline.ingest.conform import Conformer
from pipeline.ingest.mapping import Mapping
from pipeline.ingest.prefetch import prefetch
from pipeline.ingest.records import frame_of, keys_of
from pipeline.ingest.together import conform_together, parse_together
from pipeline.ingest.tools.by_format import reader_of
from pipeline.ingest.unpack import open_unpacked
from pipeline.tables import Table
from pipeline.workers import cores

_SMALL_FILE_BYTES = 2 * limits.MB
_FILES_TOGETHER = 400


def read_source_file(
    path: Path, table: Table, source: Source, project: Project, *, name: str, resume: Position | None = None
) -> Iterator[Batch]:
    """At least one batch. The last one's position is where to resume once the file has grown.

    A whole read ends in an error if too many rows were set aside. After a resumed one, the caller has the totals.
    """
    file = SourceFile(path, name, Mapping(table, source), project, resume)
    return _read_alone(file)


def read_source_files(
    files: Sequence[tuple[Path, str]], table: Table, source: Source, project: Project, tees: Sequence[Tee] = ()
) -> Iterator[tuple[int, Batch]]:
    """The batches of each (path, name) in turn, with its index. Small files are read together, for speed."""
    mapping = Mapping(table, source)
    opened = (SourceFile(*file, mapping, project, tee=tees[n] if tees else iter) for n, file in enumerate(files))
    for is_small, run in groupby(enumerate(opened), lambda numbered: _is_small(numbered[1].path)):
        if is_small:
            while some := dict(islice(run, _FILES_TOGETHER)):
                yield from _read_small(some, mapping, project)
        else:
            yield from ((index, batch) for index, file in run for batch in _read_alone(file))


def _read_alone(file: SourceFile) -> Iterator[Batch]:
    """The next batch is read while the caller stores one, if there is a core for that."""
    batches = _checked(file, typed_batches(file, chunks_of(file)))
    return prefetch(batches) if cores(2) > 1 else batches


def _read_small(files: dict[int, SourceFile], mapping: Mapping, project: Project) -> Iterator[tuple[int, Batch]]:
    done = parse_together(files, mapping)
    chunks = {index: list(chunks_of(file)) for index, file in files.items() if index not in done}
    done |= conform_together(chunks, mapping, project)
    for index, file in files.items():
        batches = [done[index]] if index in done else typed_batches(file, chunks[index])
        yield from ((index, batch) for batch in _checked(file, batches))


def read_inline(table: Table, source: Source, project: Project) -> Batch:
    """The `rows` of a source in the project file."""
    file = SourceFile(project.folder, f"the `rows` of {table.name}", Mapping(table, source), project)
    return joined(list(_checked(file, typed_batches(file, chunks_of(file)))))


def chunks_of(file: SourceFile) -> Iterator[Chunk]:
    rows = file.source.rows
    reader = None if rows is not None else reader_of(file)
    with _named(file):
        chunks = reader(file) if reader else [Chunk(frame_of(rows or []), header=keys_of(rows or []))]
        yield from (with_partition(chunk, file) for chunk in chunks)


def typed_batches(file: SourceFile, chunks: Iterable[Chunk]) -> Iterator[Batch]:
    """A batch for each chunk, however many rows are set aside."""
    conformer = Conformer(file.mapping, file.project)
    position: Position | None = file.resume or Position()
    rows = file.resume.rows if file.resume else 0
    empty = True
    for chunk in chunks:
        with _named(file):
            batch = _last_line(conformer, chunk, rows) if chunk.unterminated else conformer.conform(chunk, rows)
        rows += 0 if batch.waiting else chunk.rows_read
        if not batch.waiting:
            position = chunk.end and replace(chunk.end, rows=rows)
        empty = False
        yield replace(batch, position=None if conformer.notation.inferred else position)
    if empty:
        yield replace(conformer.conform(Chunk(pl.DataFrame())), position=position)


def _last_line(conformer: Conformer, chunk: Chunk, rows_before: int) -> Batch:
    batch = conformer.conform(chunk, rows_before)
    if batch.rejected.is_empty():
        return batch
    # With all its cells there, only the last can be cut short. A fault in another will not mend itself.
    if chunk.cells.height and not (
        chunk.fixed_header and chunk.cells[-1, -1] == batch.bad_cells.get(chunk.numbered()[-1])
    ):
        return batch
    return Batch(batch.rows.clear(), rejections(), 0, waiting=True)


def _checked(file: SourceFile, batches: Iterable[Batch]) -> Iterator[Batch]:
    """Joins small batches, and applies the limit on rows set aside."""
    pending: list[Batch] = []
    examples, read, set_aside = rejections(), 0, 0
    for batch in batches:
        if pending and _fullness([*pending, batch], file) > 1:
            yield _drained(pending)
        pending.append(batch)
        read += batch.rows_read
        if batch.rejected.height:
            set_aside += batch.rejected.height
            examples = pl.concat([examples, batch.rejected]).unique("reason", keep="first", maintain_order=True)
            if set_aside > max(limits.HOPELESS_ROWS, read / 2):
                check_share_set_aside(file.name, read, set_aside, examples)
        if _fullness(pending, file) >= 1:
            yield _drained(pending)
    if file.resume is None:
        check_share_set_aside(file.name, read, set_aside, examples)
    if pending:
        yield _drained(pending)


def _drained(batches: list[Batch]) -> Batch:
    """Joining copies the rows, so the pieces are let go of."""
    whole = joined(batches)
    batches.clear()
    return whole


def _fullness(batches: list[Batch], file: SourceFile) -> float:
    """How much of one batch they would fill."""
    rows, size = sum(batch.rows_read for batch in batches), sum(batch.rows.estimated_size() for batch in batches)
    return max(rows / file.batch_rows, size / limits.BATCH_BYTES)


def _is_small(path: Path) -> bool:
    try:
        if path.stat().st_size > _SMALL_FILE_BYTES:
            return False
        with open_unpacked(path) as stream:
            return stream.seekable() or len(stream.read(_SMALL_FILE_BYTES + 1)) <= _SMALL_FILE_BYTES
    except (OSError, UserError):  # reading it alone will say what is wrong
        return False


@contextmanager
def _named(file: SourceFile) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        message = str(error)
        named = message if message.startswith((file.name, "Cannot read")) else f"{file.name}: {message}"
        raise UserError(named) from None
