"""Reading the files that changed: only the new end of a log that grew, and nothing of a file that merely moved."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import Any

import polars as pl

from pipeline.config.project import Project
from pipeline.config.sources import ROW_NUMBER, Source
from pipeline.errors import UserError
from pipeline.ingest.batch import Batch, Position, check_share_set_aside, rejections
from pipeline.ingest.listing import fetched, is_current
from pipeline.ingest.read import read_source_file, read_source_files
from pipeline.ingest.tracking.batches import take_batch, take_batches
from pipeline.ingest.tracking.content import Content, FileScan
from pipeline.ingest.tracking.entries import Entry, unpacked_name
from pipeline.ingest.tracking.recognising import MissingFiles
from pipeline.store.records import FileRecord
from pipeline.store.repeats import NUMBERED
from pipeline.store.staging import Staging
from pipeline.workers import cores

_MOST_THREADS = 4  # each holds a batch, and Polars spreads the work on a batch over the other cores
_GROUP_FILES = 400
_GROUP_BYTES = 16 << 20
_SMALL_BATCH = 2_000  # rows


@dataclass(frozen=True)
class FileReader:
    project: Project
    staging: Staging
    missing: MissingFiles
    afresh: set[str]  # names to read whole, even if the stored rows seem right
    listed: set[str]  # the names of all the table's files

    def read_all(self, entries: list[Entry], progress: Callable[[int, int], None]) -> list[FileRecord]:
        records: list[FileRecord] = []
        pool = ThreadPoolExecutor(cores(_MOST_THREADS))
        try:
            for files in pool.map(self.read_group, groups_of(entries)):
                records += files
                progress(len(records), len(entries))
        finally:
            pool.shutdown(cancel_futures=True)
        return records

    def read_group(self, entries: list[Entry]) -> list[FileRecord]:
        with fetched([entry.found for entry in entries]) as paths:
            scanned = ((entry, self._scan(entry, path)) for entry, path in zip(entries, paths, strict=True))
            if not (files := [(entry, scan) for entry, scan in scanned if scan]):
                return []
            try:
                return [_described(*file, record) for file, record in zip(files, self._records(files), strict=True)]
            finally:
                # Checked after a failure too: a file that moves under its reader is not a bad file.
                for entry, scan in files:
                    if not (is_current(entry.found) or scan.still_begins_alike()):
                        raise FileNotFoundError(entry.found.name)

    def _scan(self, entry: Entry, path: Path) -> FileScan | None:
        """None for a file that is cut short because it is still being compressed from the one beside it."""
        plain = unpacked_name(entry.found.name)
        may_be_unfinished = plain != entry.found.name and plain in self.listed
        try:
            return FileScan(entry.found, path, self.missing.lengths, may_wait=not may_be_unfinished)
        except UserError:
            path.stat()  # FileNotFoundError if it was rotated away since it was listed
            if may_be_unfinished:
                return None
            raise

    def _records(self, files: Sequence[tuple[Entry, FileScan]]) -> list[FileRecord]:
        records: list[FileRecord] = []
        unread: dict[int, FileScan] = {}
        for entry, scan in files:
            stored = self.missing.claim(entry, scan.content, reuse=entry.found.name not in self.afresh)
            if stored is None:
                unread[len(records)] = scan
                stored = FileRecord(self.staging.new_file_id(), **_description(entry, scan.content))
            elif stored.digest != scan.content.digest:
                stored = self._read_on(entry, scan.path, stored)
            records.append(stored)
        held: dict[int, Batch] = {}

        def take_held() -> None:
            taken = take_batches(self.staging, [(records[place], batch) for place, batch in held.items()])
            for place, record in zip(held, taken, strict=True):
                records[place] = record
            held.clear()

        source, places = files[0][0].origin.source, list(unread)
        named = [(scan.path, scan.found.name) for scan in unread.values()]
        tees = [iter if scan.content.digest else scan.tee for scan in unread.values()]
        for index, batch in read_source_files(named, self.staging.table, source, self.project, tees):
            if places[index] in held:
                take_held()
            held[places[index]] = self._marked(batch, source)
            if batch.rows_read > _SMALL_BATCH:
                take_held()
        take_held()
        return records

    def _read_on(self, entry: Entry, path: Path, record: FileRecord) -> FileRecord:
        assert record.resume
        name, resume = entry.found.name, Position(*record.resume)
        for batch in read_source_file(
            path, self.staging.table, entry.origin.source, self.project, name=name, resume=resume
        ):
            record = take_batch(self.staging, record, self._marked(batch, entry.origin.source))
        check_share_set_aside(name, record.rows_read, record.rows_set_aside, rejections(record.set_aside))
        return record

    def _marked(self, batch: Batch, source: Source) -> Batch:
        if self.staging.table.name == "runs" and source.columns.get("run_id") == ROW_NUMBER:
            return replace(batch, rows=batch.rows.with_columns(pl.lit(True).alias(NUMBERED)))
        return batch


def _described(entry: Entry, scan: FileScan, record: FileRecord) -> FileRecord:
    fields = _description(entry, scan.as_read(record.resume[0] if record.resume else None))
    return record if fields.items() <= vars(record).items() else replace(record, **fields)


def _description(entry: Entry, content: Content) -> dict[str, Any]:
    """The fields of a record that say which file it is."""
    found, origin = entry
    owner = {"source": origin.label, "source_index": origin.place, "reader": origin.reader}
    bytes_read = {"length": content.length, "digest": content.digest, "head": content.head}
    return {"name": found.name, "state": "present", "etag": found.etag, **owner, **bytes_read}


def groups_of(entries: list[Entry]) -> Iterator[list[Entry]]:
    """Small files of one source go together; a large one goes alone."""
    for _, of_source in groupby(entries, lambda entry: entry.origin.place):
        group: list[Entry] = []
        size = 0
        for entry in of_source:
            if group and (len(group) == _GROUP_FILES or size + entry.found.size > _GROUP_BYTES):
                yield group
                group, size = [], 0
            group.append(entry)
            size += entry.found.size
        yield group
