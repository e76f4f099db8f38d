"""Snapshots: every file of the site as it once was, and what it was made from. They are written once, never changed."""

import json
import re
from collections.abc import Mapping
from datetime import datetime
from functools import partial

from pydantic import ValidationError

from pipeline.errors import UserError, did_you_mean
from pipeline.publish.files import SiteFile, SiteFiles, carries_clock, digest_of
from pipeline.publish.provenance import Provenance
from pipeline.publish.transfer import for_each
from pipeline.store.blobs import Blobs
from pipeline.store.compression import zstd

_RECORDS = "snapshots/records/"
_OBJECTS = "snapshots/objects/"
_RECORD = re.compile(rf"{_RECORDS}(\d+)-([0-9a-f]+)\.json")
_SHORTEST_ID = 4
NO_SNAPSHOTS = "There are no snapshots yet. `readout run` makes the first."


class DamagedSnapshotError(UserError):
    def __init__(self, id: str) -> None:
        super().__init__(f"Snapshot {id} is damaged in the store. Choose another from `readout snapshots`.")


class Snapshot(Provenance):
    id: str
    number: int  # 1 for a store's first, and so on
    created: datetime
    summary: str  # of the changes since the one before
    content: str  # see content_of
    files: dict[str, str]  # the digest at each path


def content_of(files: SiteFiles) -> str:
    """Returns one digest of all that a run rendered, but for the files that carry the clock."""
    digests = {path: file.digest for path, file in files.items() if not carries_clock(path)}
    return digest_of(json.dumps(digests, sort_keys=True).encode())


def id_of(content: str, previous: str | None) -> str:
    """As with a commit, the id covers the history too, so a site that changes back is still a new snapshot."""
    return digest_of(f"{previous} {content}".encode())[:12]


def could_name_snapshot(name: str) -> bool:
    return re.fullmatch(r"[0-9a-f]+|latest|previous", name.strip().lower()) is not None


class Archive:
    """The snapshots in a store. A file that many of them share is stored once."""

    def __init__(self, store: Blobs) -> None:
        self._store = store
        records = (_RECORD.fullmatch(key) for key in store.list(_RECORDS))
        self._numbers = {id: number for number, id in sorted((int(found[1]), found[2]) for found in records if found)}

    @property
    def ids(self) -> list[str]:
        """They are listed oldest first."""
        return list(self._numbers)

    @property
    def next_number(self) -> int:
        return max(self._numbers.values(), default=0) + 1

    def find(self, name: str) -> Snapshot:
        """Finds a snapshot by its id or the start of it, or as `latest` or `previous`."""
        if not self.ids:
            raise UserError(NO_SNAPSHOTS)
        wanted = name.strip().lower()
        by_place = {"latest": self.ids[-1:], "previous": self.ids[-2:-1]}
        matches = by_place.get(wanted, [id for id in self.ids if id.startswith(wanted)])
        if len(matches) == 1 and len(wanted) >= _SHORTEST_ID:
            return self.load(matches[0])
        if matches:
            raise UserError(f"{name!r} is too short to name one snapshot. Give more of its id.")
        hint = did_you_mean(wanted, self.ids)
        raise UserError(f"There is no snapshot {name!r}.{hint} `readout snapshots` lists those that are kept.")

    def load(self, id: str) -> Snapshot:
        try:
            return Snapshot.model_validate_json(self._store.get(self._key(id)))
        except ValidationError:
            raise DamagedSnapshotError(id) from None

    def readable(self) -> list[Snapshot]:
        """They are listed oldest first."""
        loaded = for_each(self._load_if_whole, self.ids)
        return [snapshot for id in self.ids if (snapshot := loaded[id])]

    def latest(self) -> Snapshot | None:
        """Returns None also if it is damaged, since lost history must not stop a run."""
        snapshot = self._load_if_whole(self.ids[-1]) if self.ids else None
        return snapshot if snapshot and self._digests().issuperset(snapshot.files.values()) else None

    def files(self, snapshot: Snapshot) -> dict[str, SiteFile]:
        return {
            path: SiteFile(digest, partial(self._read, snapshot.id, digest)) for path, digest in snapshot.files.items()
        }

    def verify(self, snapshot: Snapshot) -> None:
        """Raises unless every one of its files can be read."""
        for_each(lambda digest: len(self._read(snapshot.id, digest)), set(snapshot.files.values()))

    def add(self, snapshot: Snapshot, files: SiteFiles, *, rewrite_all: bool) -> None:
        """The record goes last, so a snapshot is whole or absent. `rewrite_all` trusts no file already stored."""
        by_digest = {file.digest: file for file in files.values()}
        for_each(partial(self._keep, by_digest), by_digest.keys() - (set() if rewrite_all else self._digests()))
        self._numbers[snapshot.id] = snapshot.number
        self._store.put(self._key(snapshot.id), snapshot.model_dump_json(indent=1).encode())
        self._store.persist(self._key(snapshot.id))

    def prune(self, keep: int, held: str | None) -> None:
        """Forgets all but the newest few and the one held, and then the files that only they had."""
        expired = [id for id in self.ids[:-keep] if id != held]
        if expired:
            self._store.delete([self._key(id) for id in expired])
            self._numbers = {id: number for id, number in self._numbers.items() if id not in expired}
            used = {digest for snapshot in self.readable() for digest in snapshot.files.values()}
            self._store.delete([_OBJECTS + digest for digest in self._digests() - used])

    def _load_if_whole(self, id: str) -> Snapshot | None:
        try:
            return self.load(id)
        except (DamagedSnapshotError, FileNotFoundError):
            return None

    def _keep(self, files: Mapping[str, SiteFile], digest: str) -> None:
        self._store.put(_OBJECTS + digest, zstd.compress(files[digest].read()))
        self._store.persist(_OBJECTS + digest)

    def _read(self, id: str, digest: str) -> bytes:
        try:
            data = zstd.decompress(self._store.get(_OBJECTS + digest))
        except (FileNotFoundError, zstd.ZstdError):
            raise DamagedSnapshotError(id) from None
        if digest_of(data) != digest:
            raise DamagedSnapshotError(id)
        return data

    def _digests(self) -> set[str]:
        return {key.removeprefix(_OBJECTS) for key in self._store.list(_OBJECTS)}

    def _key(self, id: str) -> str:
        return f"{_RECORDS}{self._numbers[id]:08}-{id}.json"
