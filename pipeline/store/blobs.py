"""Bytes under keys, in a folder or a bucket."""

import os
import re
import secrets
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

from pipeline.config.project import in_bucket

ABSENT = ""  # the stamp of a key that holds nothing
_DRAFT = re.compile(r"\.[0-9a-f]{8}\.readout-draft$")


class Conflict(Exception):
    """Someone else wrote first."""


@dataclass(frozen=True)
class Blobs(ABC):
    """Keys are paths with `/`. A reader sees the whole of a blob or none of it; a missing one is FileNotFoundError.

    A stamp is text that changes whenever its blob does.
    """

    location: str

    @abstractmethod
    def get(self, key: str, start: int = 0, end: int | None = None) -> bytes:
        """The blob, or its bytes from `start` up to, but without, `end`."""

    @abstractmethod
    def get_stamped(self, key: str) -> tuple[bytes, str]: ...

    @abstractmethod
    def put(
        self, key: str, data: bytes | memoryview, *, headers: Mapping[str, str] | None = None, expect: str | None = None
    ) -> str:
        """Returns the new stamp. Conflict if `expect` is given and is not the key's stamp. Headers are boto3's."""

    @abstractmethod
    def stamps(self, prefix: str = "") -> dict[str, str]:
        """The stamp of each key under a prefix that is empty or ends with `/`."""

    @abstractmethod
    def delete(self, keys: Iterable[str]) -> None: ...

    @abstractmethod
    def persist(self, key: str) -> None:
        """Return once the blob would survive a power cut."""

    @abstractmethod
    def sweep(self, prefix: str = "") -> None:
        """Remove what killed writers left behind. Nobody may be writing under the prefix."""

    def list(self, prefix: str = "") -> list[str]:
        return sorted(self.stamps(prefix))

    def readable(self, key: str) -> Path | bytes:
        """What to hand to the reader of a part."""
        return self.get(key)

    @contextmanager
    def create(self, key: str) -> Iterator[BinaryIO]:
        """Stream to a key that nobody knows of yet. Unlike `put`, a kill may leave it half written."""
        buffer = BytesIO()
        yield buffer
        self.put(key, buffer.getbuffer())


def open_blobs(location: str) -> Blobs:
    """`location` is an absolute path or an s3:// URL."""
    if in_bucket(location):
        from pipeline.store.bucket import Bucket

        return Bucket(location)
    return Folder(location)


class Folder(Blobs):
    def get(self, key: str, start: int = 0, end: int | None = None) -> bytes:
        with self.path(key).open("rb") as file:
            file.seek(start)
            return file.read(-1 if end is None else end - start)

    def get_stamped(self, key: str) -> tuple[bytes, str]:
        with self.path(key).open("rb") as file:
            return file.read(), _stamp(os.fstat(file.fileno()))

    def put(
        self, key: str, data: bytes | memoryview, *, headers: Mapping[str, str] | None = None, expect: str | None = None
    ) -> str:
        path = self.path(key)
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f".{secrets.token_hex(4)}.readout-draft")
        try:
            with draft.open("wb") as file:
                file.write(data)
                if expect is not None:  # what others coordinate by must not come back empty after a power cut
                    file.flush()
                    os.fsync(file)
            with nullcontext() if expect is None else self._expecting(key, expect):
                draft.replace(path)
                return self._stamp_of(key)
        except BaseException:
            draft.unlink(missing_ok=True)
            raise

    def stamps(self, prefix: str = "") -> dict[str, str]:
        return {key: stamp for key in self.list(prefix) if (stamp := self._stamp_of(key))}

    def delete(self, keys: Iterable[str]) -> None:
        folders: set[Path] = set()
        for key in keys:
            self.path(key).unlink(missing_ok=True)
            folders.update(Path(key).parents[:-1])
        for folder in sorted(folders, reverse=True):
            with suppress(OSError):  # it still holds something
                Path(self.location, folder).rmdir()

    def persist(self, key: str) -> None:
        path = self.path(key)
        with path.open("r+b") as file:
            os.fsync(file)
        with suppress(OSError):  # Windows and some network file systems cannot sync a folder
            folder = os.open(path.parent, os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)

    def sweep(self, prefix: str = "") -> None:
        self.delete([key for key in self._walk(prefix) if _DRAFT.search(key)])

    def list(self, prefix: str = "") -> list[str]:
        return sorted(key for key in self._walk(prefix) if not _DRAFT.search(key))

    def readable(self, key: str) -> Path:
        return self.path(key)

    @contextmanager
    def create(self, key: str) -> Iterator[BinaryIO]:
        self.path(key).parent.mkdir(parents=True, exist_ok=True)
        with self.path(key).open("xb") as file:
            yield file

    def path(self, key: str) -> Path:
        return Path(self.location, key)

    def _walk(self, prefix: str) -> Iterator[str]:
        for folder, _, names in os.walk(self.path(prefix)):
            inside = Path(folder).relative_to(self.location).as_posix()
            yield from names if inside == "." else (f"{inside}/{name}" for name in names)

    def _stamp_of(self, key: str) -> str:
        try:
            return _stamp(self.path(key).stat())
        except FileNotFoundError:
            return ABSENT

    @contextmanager
    def _expecting(self, key: str, stamp: str) -> Iterator[None]:
        from filelock import FileLock

        with FileLock(self.path(".readout-write.lock")):
            if self._stamp_of(key) != stamp:
                raise Conflict(f"{self.path(key)} was changed by someone else.")
            yield


def _stamp(stat: os.stat_result) -> str:
    return f"{stat.st_size}-{stat.st_mtime_ns}-{stat.st_ino}"
