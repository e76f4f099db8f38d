"""Knowing a stored file again by its bytes, once it has been renamed, compressed, touched or added to."""

import threading
from collections import defaultdict
from collections.abc import Iterable

from pipeline.ingest.tracking.content import Content
from pipeline.ingest.tracking.entries import Entry
from pipeline.store.records import FileRecord


class MissingFiles:
    """The records whose path no longer has the file as it was. Safe across threads."""

    def __init__(self, records: Iterable[FileRecord]) -> None:
        self._unclaimed = {record.id: record for record in records}
        self._by_head: dict[str, dict[int, list[FileRecord]]] = defaultdict(lambda: defaultdict(list))
        for record in self._unclaimed.values():
            self._by_head[record.head][record.length].append(record)
        self._found: set[int] = set()
        self._lock = threading.Lock()

    def __bool__(self) -> bool:
        return bool(self._unclaimed)

    def lengths(self, heads: Iterable[str]) -> list[int]:
        """At which lengths a file with these heads might equal one of the records."""
        return [length for head in heads for length in self._by_head.get(head, ())]

    def claim(self, entry: Entry, content: Content, *, reuse: bool) -> FileRecord | None:
        """Notes the records that the file begins with. With `reuse`, takes the one whose rows are right so far."""
        within = [
            record
            for head in self._by_head.keys() & content.heads
            for length, digest in content.prefixes.items()
            for record in self._by_head[head].get(length, ())
            if content.by_footer or record.digest == digest
        ]
        with self._lock:
            self._found.update(record.id for record in within)
            usable = [
                record
                for record in within
                if reuse
                and record.id in self._unclaimed
                and record.reader == entry.origin.reader
                and (record.digest == content.digest or record.resume)
            ]
            best = max(usable, key=lambda record: (record.length, record.name == entry.found.name), default=None)
            return self._unclaimed.pop(best.id) if best else None

    def still_missing(self) -> list[FileRecord]:
        """Those whose bytes no file was found to begin with."""
        return [record for record in self._unclaimed.values() if record.id not in self._found]
