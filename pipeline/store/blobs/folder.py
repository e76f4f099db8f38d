"""Blobs in a folder. A file's size, modification time and inode serve as its ETag."""

import os
import re
import secrets
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import BinaryIO

from filelock import FileLock

from pipeline.store.blobs.base import ABSENT, Blobs, Conflict

_DRAFT = re.compile(r"\.[0-9a-f]{8}\.readout-draft$")


class Folder(Blobs):
    def get(self, key: str, start: int = 0, end: int | None = None) -> bytes:
        with self.path(key).open("rb") as file:
            file.seek(start)
            return file.read(-1 if end is None else end - start)

    def get_with_etag(self, key: str) -> tuple[bytes, str]:
        with self.path(key).open("rb") as file:
            return file.read(), _etag(os.fstat(file.fileno()))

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
                return self.etag(key)
        except BaseException:
            draft.unlink(missing_ok=True)
            raise

    def etags(self, prefix: str = "") -> dict[str, str]:
        return {key: etag for key in self.list(prefix) if (etag := self.etag(key))}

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

    def etag(self, key: str) -> str:
        try:
            return _etag(self.path(key).stat())
        except FileNotFoundError:
            return ABSENT

    @contextmanager
    def _expecting(self, key: str, etag: str) -> Iterator[None]:
        with FileLock(self.path(".readout-write.lock")):
            if self.etag(key) != etag:
                raise Conflict(f"{self.path(key)} was changed by someone else.")
            yield


def _etag(stat: os.stat_result) -> str:
    return f"{stat.st_size}-{stat.st_mtime_ns}-{stat.st_ino}"
