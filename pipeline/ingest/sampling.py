"""A look at the start of a source, which stores nothing."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import polars as pl

from pipeline.config.project import Project
from pipeline.config.sources import Source
from pipeline.errors import UserError
from pipeline.ingest.batch import Batch, Chunk, SourceFile, check_share_set_aside, joined
from pipeline.ingest.database.source import open_database
from pipeline.ingest.formats import FOLDER_FORMATS
from pipeline.ingest.glossogen import find_runs, read_runs
from pipeline.ingest.listing import could_match, fetched, list_source, matching_paths, no_match
from pipeline.ingest.mapping import Mapping
from pipeline.ingest.read import chunks_of, typed_batches
from pipeline.ingest.tracking.entries import Entry, Origin
from pipeline.ingest.tracking.overlaps import without_overlaps
from pipeline.ingest.values.texts import as_text
from pipeline.store.arrange import with_keys
from pipeline.store.linking import linked
from pipeline.store.parts import stacked
from pipeline.store.repeats import counted, marked
from pipeline.store.status import Repeats, repeats_of
from pipeline.tables import Table

T = TypeVar("T")

ROWS = 100_000
FILES = 3
RUN_FOLDERS = 50


@dataclass
class Sample:
    """What was read of one file."""

    name: str
    header: list[str] = field(default_factory=list)
    """Its own columns, and the dotted paths into nested ones."""
    batch: Batch | None = None
    whole: bool = True
    failure: str | None = None


@dataclass(frozen=True)
class SourceSample:
    mapping: Mapping
    files: int
    samples: list[Sample]

    @cached_property
    def rows(self) -> pl.DataFrame:
        frames = [sample.batch.rows for sample in self.samples if sample.batch]
        return linked(pl.concat(frames, how="diagonal_relaxed"), self.mapping.table).rows if frames else pl.DataFrame()


def sampled_repeats(table: Table, sources: Sequence[SourceSample]) -> Repeats:
    """The repeats among the sampled rows that have ids. Copies of rows without ids show only in whole files."""
    files = {sample.name: sample.batch.rows for each in sources for sample in each.samples if sample.batch}
    frames = [rows.with_columns(file=pl.lit(number, pl.Int64)) for number, rows in enumerate(files.values())]
    if not any(map(len, frames)):
        return Repeats()
    rows = with_keys(linked(pl.concat(frames, how="diagonal_relaxed"), table).rows, table)
    rows = stacked([stacked([], table), rows.lazy()], table).with_row_index("order").collect()
    return repeats_of(counted(marked(rows, table, {})), list(files).__getitem__)


def sample_source(project: Project, table: Table, source: Source) -> SourceSample:
    """The first rows of a few files, from the oldest to the newest. Raises if there is nothing to look at."""
    mapping = Mapping(table, source)
    if source.database is not None:
        return _sample_database(project, mapping)
    if source.path is None:
        return SourceSample(mapping, 1, [_sample(SourceFile(project.folder, source.label, mapping, project))])
    if source.format in FOLDER_FORMATS:
        return _sample_run_folders(project, mapping)
    entries = _files_of(project, table)
    if not any(entry.origin.source == source for entry in entries) and not (entries and could_match(project, source)):
        raise no_match(table.name, source)
    found = [entry.found for entry in without_overlaps(project, table, entries) if entry.origin.source == source]
    samples = []
    for file in _spread(found, FILES):
        with fetched([file]) as [path]:
            samples.append(_sample(SourceFile(path, file.name, mapping, project)))
    return SourceSample(mapping, len(found), samples)


def _files_of(project: Project, table: Table) -> list[Entry]:
    origins = Origin.all_of(project, table.name)
    return [
        Entry(found, each) for each in origins if each.kind == "file" for found in list_source(project, each.source)
    ]


def sample_file(path: Path, table: Table, source: Source) -> Sample:
    return _sample(SourceFile(path, str(path), Mapping(table, source), Project()))


def peek(path: Path, name: str, table: Table, source: Source) -> pl.DataFrame:
    """The first rows of a file, with every column under its own header. The table helps to find the header."""
    frames: list[pl.DataFrame] = []
    for chunk in chunks_of(SourceFile(path, name, Mapping(table, source, keep_all=True), Project())):
        frames.append(chunk.cells.head(ROWS))
        if sum(map(len, frames)) >= ROWS:
            break
    return pl.concat(frames, how="diagonal_relaxed") if frames else pl.DataFrame()


def paths_in(cells: pl.DataFrame) -> list[str]:
    """The named columns, each followed by the dotted paths that its first objects have."""
    paths = []
    for column in cells.head(200).iter_columns():
        paths.append(column.name.strip())
        for text in as_text(column).drop_nulls() if column.dtype.is_nested() or column.dtype == pl.String else ():
            with suppress(ValueError, RecursionError):
                paths += _leaves(json.loads(text), column.name.strip(), 4) if text.startswith("{") else ()
    return [path for path in dict.fromkeys(paths) if path]


def _leaves(value: object, path: str, depth: int) -> Iterator[str]:
    if not isinstance(value, dict):
        yield path
    elif depth:
        for key, item in value.items():
            yield from _leaves(item, f"{path}.{key}", depth - 1)


def _sample(file: SourceFile, chunks: Iterable[Chunk] | None = None) -> Sample:
    sample = Sample(file.name)

    def first_chunks() -> Iterator[Chunk]:
        rows = 0
        for chunk in chunks or chunks_of(file):
            if rows >= ROWS:
                sample.whole = False
                return
            rows += chunk.rows_read
            sample.header = list(dict.fromkeys([*sample.header, *(chunk.header or chunk.cells.columns)]))
            yield chunk

    try:
        batch = sample.batch = joined(list(typed_batches(file, first_chunks())))
        check_share_set_aside(file.name, batch.rows_read, batch.rejected.height, batch.rejected)
    except UserError as error:
        sample.failure = str(error)
        if sample.batch is None and file.source.path:
            with suppress(UserError):
                sample.header = paths_in(peek(file.path, file.name, file.table, file.source))
    return sample


def _sample_database(project: Project, mapping: Mapping) -> SourceSample:
    with open_database(project, mapping) as database:
        named = SourceFile(project.folder, mapping.source.label, mapping, project)
        return SourceSample(mapping, 1, [_sample(named, database.chunks(limit=10 * ROWS))])


def _sample_run_folders(project: Project, mapping: Mapping) -> SourceSample:
    label = mapping.source.label
    roots = [Path(location) for _, location in matching_paths(project, label)] or [Path(project.locate(label))]
    folders = [folder for root in roots for folder in find_runs(root, project.keyed_files)]
    some = _spread(folders, RUN_FOLDERS)
    read = read_runs(some, source=mapping.source, project=project)
    rejected = read.problems.select(pl.col("line").fill_null(0), reason=pl.col("file") + ": " + pl.col("reason"))
    batch = Batch(read.rows, rejected, len(some))
    return SourceSample(mapping, len(folders), [Sample(label, batch=batch, whole=len(some) == len(folders))])


def _spread(items: Sequence[T], count: int) -> list[T]:
    places = {round(n * (len(items) - 1) / (count - 1)) for n in range(count)} if items else set()
    return [items[place] for place in sorted(places)]
