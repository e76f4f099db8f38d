"""What the catalog knows of a table: the files that were read, and the parts that hold their rows."""

from dataclasses import dataclass, field
from datetime import date, datetime
from typing import Any, Literal

FileKind = Literal["file", "folder", "inline", "database"]
# vanished: nothing with rows is at its path, where an edited form of it may yet come back.
# superseded: another file has taken its path.
# purged: its database no longer holds these rows.
FileState = Literal["present", "vanished", "superseded", "purged"]


@dataclass(frozen=True)
class FileRecord:
    """Whatever gives rows and changes as one: a file, a run folder, inline rows, or a day of a database source."""

    id: int
    name: str
    kind: FileKind = "file"
    state: FileState = "present"
    source: str = ""  # the label of the source that named it
    source_index: int = 0  # that source's place in the table's list
    reader: str = ""  # a fingerprint of the settings and the version that it was read with

    etag: str = ""  # while this stays the same, the file is not opened
    digest: str = ""
    length: int = 0  # how much of the uncompressed content `digest` describes
    head: str = ""  # a digest of the first two lines
    resume: list[int] | None = None  # where the reader goes on if the file grows
    waiting: bool = False  # a half-written last line is left for later
    due: datetime | None = None  # when a row that was too far ahead can be taken in
    run_id: str = ""  # of a run folder
    database: str = ""  # a digest of a database's address, without its password
    selection: str = ""  # a digest of the table or query, and of the settings that choose its rows

    rows_read: int = 0
    rows_stored: int = 0  # before repeats are merged
    rows_without_id: int = 0  # at most this many of the stored rows
    rows_replaced: int = 0  # its own, and those of gone files, that a file has stated anew
    rows_removed: int = 0  # by `readout forget` and by retention
    rows_set_aside: int = 0
    rows_passed_over: int = 0  # read, and rightly no row, as a line of totals is
    set_aside: list[tuple[int, str]] = field(default_factory=list)  # line and reason of the first few
    passed_over: dict[str, int] = field(default_factory=dict)  # what its reader left out before counting rows
    not_understood: dict[str, int] = field(default_factory=dict)
    copy_group: int = 0  # files with the same number, other than 0, are copies where their times overlap

    first: datetime | None = None
    last: datetime | None = None
    newest: datetime | None = None  # the last time that was not in the future when it was read

    @property
    def gone(self) -> bool:
        return self.state != "present"

    def overlaps(self, start: datetime, end: datetime) -> bool:
        return bool(self.first and self.last and self.first < end and self.last >= start)

    @property
    def precedence(self) -> tuple[bool, bool, str, int, int]:
        """Of rows that are the same, the one from the file that sorts last counts."""
        return self.kind == "inline", not self.gone, self.name, self.source_index, self.id


@dataclass(frozen=True)
class Part:
    """One immutable file of rows."""

    key: str
    day: date | None
    first: datetime | None
    last: datetime | None
    rows: int
    files: list[int]
    checksum: str  # empty in a store of format 2, until its first run


@dataclass(frozen=True)
class TableHead:
    """What each commit to a table replaces."""

    revision: int = 0
    next_file: int = 1
    fingerprint: str = ""
    failure: str | None = None
    repeats: dict[str, Any] | None = None  # see `RepeatCounts`


@dataclass(frozen=True)
class Contents:
    """A table as one commit left it."""

    head: TableHead
    files: dict[int, FileRecord]
    parts: dict[str, Part]

    def file_order(self) -> list[int]:
        return [file.id for file in sorted(self.files.values(), key=lambda file: file.precedence)]

    def copy_groups(self) -> dict[int, int]:
        return {file.id: file.copy_group for file in self.files.values() if file.copy_group}
