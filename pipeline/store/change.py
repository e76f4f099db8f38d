"""One change to a table. Parts are written first, and a single commit to the catalog makes them visible."""

from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import count

import polars as pl

from pipeline.store import integrity
from pipeline.store.cache import digest
from pipeline.store.erasures import Erasures
from pipeline.store.layout import KEYED_TABLES, revision_of_part
from pipeline.store.marker import note_revision
from pipeline.store.parts import scan_part, stacked
from pipeline.store.records import Contents, FileKind, FileRecord, Part, TableHead
from pipeline.store.repeats import rows_by_file
from pipeline.store.staging import Destination, Staging
from pipeline.store.store import Store
from pipeline.tables import Table

# How long a replaced part stays for readers that began before the commit.
GRACE = timedelta(minutes=15)


class Change(Staging):
    """Use it in a `with` block: add or remove rows, put or remove entries in `files`, then commit.

    The rows of a file go when its entry does. Rows may be added from several threads.
    """

    def __init__(self, store: Store, table: Table, *, from_nothing: bool = False, admit_expired: bool = False) -> None:
        self._noted = store.marker.revisions.get(table.name, 0)
        self.before = store.catalog.contents(table.name) if from_nothing else store.contents(table.name)
        self.files: dict[int, FileRecord] = {} if from_nothing else dict(self.before.files)
        self._parts = {} if from_nothing else dict(self.before.parts)
        self._store = store
        self._revision = max(self.before.head.revision, self._noted) + 1
        # Read after the contents: `forget` saves these and then commits, so a change that misses them is refused.
        erasures = Erasures.load(store.blobs) if table.name in KEYED_TABLES else Erasures()
        erasures = replace(erasures, before=None) if admit_expired else erasures
        destination = Destination(store.blobs, store.marker.id, table, store.zone, self._revision, erasures)
        super().__init__(destination, count(self.before.head.next_file))

    def records(self, kind: FileKind) -> list[FileRecord]:
        return [record for record in self.files.values() if record.kind == kind]

    def adopt(self, files: list[FileRecord], parts: list[Part]) -> None:
        """Adds what another process has written to this change's `destination`."""
        self.files.update((file.id, file) for file in files)
        self._parts.update((part.key, part) for part in parts)
        for part in parts:
            self.writer.keys.append(part.key)
            self.writer.persist(part.key)

    def parts(self) -> list[Part]:
        """The table's parts as the change stands, once the rows that were added are written."""
        self._parts = self.writer.finish(self._parts, self.files.keys())
        return list(self._parts.values())

    def scan(self, part: Part, columns: Collection[str] = ("*",)) -> pl.LazyFrame:
        return stacked([scan_part(self._store.blobs, part, {*columns, "file"})], self.table)

    def damaged_parts(self) -> list[Part]:
        sound = integrity.sound_parts(self._store.blobs, self.table.name, self._parts)
        self._parts |= sound
        return [part for key, part in self._parts.items() if key not in sound]

    def distrust(self, parts: Collection[Part]) -> None:
        """Makes the files of damaged parts seem to have been read in another way, so that they are read again."""
        for id_ in {id_ for part in parts for id_ in part.files}:
            file = self.files[id_]
            # A file keeps its digest, by which its rows give way to the same bytes under any name.
            self.files[id_] = replace(file, reader="", digest=file.digest if file.kind == "file" else "")

    def give_up(self, parts: Collection[Part]) -> None:
        """Drops damaged parts. The rows that sources still hold come back with the next run."""
        self.distrust(parts)
        for part in parts:
            del self._parts[part.key]
        self._recount({file for part in parts for file in part.files})

    def remove(self, parts: Collection[Part], where: Callable[[Part], pl.Expr]) -> Counter[int]:
        """Removes some rows from some of `parts()`. Returns how many each file lost, for the caller to account for."""
        lost = Counter[int]()
        for part in parts:
            rows = self.scan(part).with_columns(where(part).fill_null(False).alias("#goes"))
            if going := rows_by_file(rows.filter("#goes").select("file").collect()):
                lost += going
                del self._parts[part.key]
                if going.total() < part.rows:
                    rest = self.writer.rewrite(part, rows.filter(~pl.col("#goes")).drop("#goes").collect())
                    self._parts[rest.key] = rest
        self._recount(lost.keys())
        return lost

    def split_off(self, old: FileRecord, new: FileRecord, before: datetime) -> FileRecord:
        """Gives the file `new` the rows of `old` from before a time, and returns it with them counted."""
        is_moved = (pl.col("file") == old.id) & (pl.col("time") < before)
        file = pl.when(is_moved).then(pl.lit(new.id, pl.Int64)).otherwise("file").alias("file")
        for part in [part for part in self._parts.values() if old.id in part.files]:
            moved = self.writer.rewrite(part, self.scan(part).with_columns(file).collect())
            del self._parts[part.key]
            self._parts[moved.key] = moved
        self.files[new.id] = replace(new, newest=old.newest)
        self._recount({new.id})
        return self.files.pop(new.id)

    def commit(self, *, erase: bool = False) -> Contents:
        """Conflict if another change to the table was committed first. `erase` deletes replaced parts at once."""
        before = self.before
        is_unchanged = (self.files, self._parts) == (before.files, before.parts) and not before.head.failure
        if is_unchanged and not (erase or self._heals_catalog()):
            # If the marker is behind, a run was killed just after its commit, or another has run since we opened.
            self._tidy_up(before, committed=self._noted < before.head.revision)
            return before
        self.parts()
        after = Contents(before.head, self.files, self._parts)
        repeats = self._store.count_repeats(self.table.name, after).to_json()
        failure = before.head.failure if erase else None  # taking rows out mends no source
        head = TableHead(self._revision, self.new_file_id(), _fingerprint(after), failure, repeats)
        after = replace(after, head=head)
        self.writer.wait_until_durable()
        self.is_offered = True
        self._store.catalog.commit(self.table.name, before, after)
        self._tidy_up(after, committed=True, grace=timedelta() if erase else GRACE)
        return after

    def commit_failure(self, failure: str) -> Contents:
        """Leaves the rows as they were."""
        before = self.before
        failure = failure.replace("\0", "").encode(errors="replace").decode()  # it may quote a binary file
        after = replace(before, head=replace(before.head, failure=failure))
        if failure != before.head.failure and not self._heals_catalog():
            after = replace(after, head=replace(after.head, revision=self._revision))
            self._store.catalog.commit(self.table.name, before, after)
        return after

    def _heals_catalog(self) -> bool:
        return self._noted > self.before.head.revision

    def _recount(self, files: Collection[int]) -> None:
        """Brings the count and the times of some files in line with the parts."""
        time = pl.col("time") if self.table.timed else pl.lit(None)
        totals = (pl.col("rows").sum(), pl.col("first").min(), pl.col("last").max())
        found: list[pl.DataFrame] = []
        for part in self._parts.values():
            if any(file in files for file in part.files):
                rows = self.scan(part, ["time"]).with_columns(rows=1, first=time, last=time)
                found.append(rows.group_by("file").agg(totals).collect())
        left = {file: rest for file, *rest in pl.concat(found).group_by("file").agg(totals).rows()} if found else {}
        for file in self.files.keys() & files:
            record, (stored, first, last) = self.files[file], left.get(file, (0, None, None))
            newest = last and record.newest and min(last, record.newest)
            self.files[file] = replace(record, rows_stored=stored, first=first, last=last, newest=newest)

    def _tidy_up(self, contents: Contents, *, committed: bool, grace: timedelta | None = None) -> None:
        blobs, catalog, name = self._store.blobs, self._store.catalog, self.table.name
        if committed:
            note_revision(blobs, name, contents.head.revision)
            self._store.marker.revisions[name] = contents.head.revision
        retired, oldest = catalog.retired_parts(name), datetime.now(UTC) - (GRACE if grace is None else grace)
        if expired := [key for key, when in retired.items() if when <= oldest]:
            blobs.delete(expired)
            catalog.forget_parts(name, expired)
        if committed:
            etags = blobs.etags(f"{name}/")
            # A part of a later revision belongs to a change that is under way. Any other can never be committed.
            ours = ((key, revision_of_part(key)) for key in etags if key not in contents.parts and key not in retired)
            blobs.delete([key for key, revision in ours if revision and revision <= contents.head.revision])
            integrity.note_written(blobs, name, etags, self.writer.keys)


def _fingerprint(contents: Contents) -> str:
    files = (contents.files[id_] for id_ in contents.file_order())
    gave = [(file.digest, file.reader, file.rows_stored, file.copy_group > 0) for file in files if file.rows_stored]
    return digest(gave) if gave else ""
