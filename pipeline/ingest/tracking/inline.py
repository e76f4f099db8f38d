"""Bringing a table in step with the `rows` in the project file."""

import xxhash

from pipeline.config.project import Project
from pipeline.ingest.read import read_inline
from pipeline.ingest.tracking.batches import take_batch
from pipeline.ingest.tracking.entries import Origin
from pipeline.store.change import Change
from pipeline.store.records import FileRecord


def sync_inline(project: Project, change: Change, origins: list[Origin]) -> None:
    """Rows that are taken out of the project file leave the store."""
    stored = [change.files.pop(record.id) for record in change.records("inline")]
    unchanged = {(record.digest, record.reader): record for record in stored if not record.due}
    for origin in origins:
        digest = xxhash.xxh3_128_hexdigest(repr(origin.source.rows).encode())
        record = unchanged.pop((digest, origin.reader), None) or _read(project, change, origin, digest)
        change.files[record.id] = origin.owning(record)


def _read(project: Project, change: Change, origin: Origin, digest: str) -> FileRecord:
    record = FileRecord(change.new_file_id(), origin.label, "inline", digest=digest)
    return take_batch(change, record, read_inline(change.table, origin.source, project))
