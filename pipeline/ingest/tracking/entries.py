"""A file as one source of a table names it."""

import re
from dataclasses import replace
from typing import NamedTuple

import xxhash

from pipeline.config.project import Project
from pipeline.config.sources import Source
from pipeline.ingest.formats import FOLDER_FORMATS
from pipeline.ingest.listing import Found
from pipeline.ingest.partitions import partition_of
from pipeline.store.records import FileKind, FileRecord
from pipeline.version import STAGE_VERSIONS

_PACKED = re.compile(r"\.(gz|gzip|zst|zstd|bz2|xz|zip)$", re.IGNORECASE)


class Origin(NamedTuple):
    """A source, and its place in the table's list."""

    source: Source
    place: int
    label: str
    reader: str  # a fingerprint, which changes when the same file would give other rows

    @classmethod
    def all_of(cls, project: Project, table: str) -> list["Origin"]:
        sources = next((sources for name, sources in project.sources.items() if name == table), [])
        return [
            cls(source, place, source.label, _digest(source.reading_key, project.timezone, STAGE_VERSIONS["ingest"]))
            for place, source in enumerate(sources)
        ]

    @property
    def kind(self) -> FileKind:
        if self.source.path is None:
            return "database" if self.source.rows is None else "inline"
        return "folder" if self.source.format in FOLDER_FORMATS else "file"

    def at(self, name: str) -> "Origin":
        """For one file. The same bytes give other rows in another partition."""
        if not (partition := partition_of(name, self.source)):
            return self
        return self._replace(reader=_digest(self.reader, partition))

    def owning(self, record: FileRecord) -> FileRecord:
        """The record as one of this source's; the same object if it already is."""
        if (record.source, record.source_index, record.reader) == (self.label, self.place, self.reader):
            return record
        return replace(record, source=self.label, source_index=self.place, reader=self.reader)


class Entry(NamedTuple):
    found: Found
    origin: Origin


def unpacked_name(name: str) -> str:
    return _PACKED.sub("", name)


def _digest(*inputs: object) -> str:
    return xxhash.xxh3_64_hexdigest(repr(inputs).encode())
