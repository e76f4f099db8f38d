"""What a folder and a bucket have in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

ABSENT = ""  # the ETag of a key that holds nothing


class Conflict(Exception):
    """Someone else wrote first."""


@dataclass(frozen=True)
class Blobs(ABC):
    """Keys are paths with `/`. A reader sees the whole of a blob or none of it; a missing one is FileNotFoundError.

    An ETag is text that changes whenever its blob does.
    """

    location: str

    @abstractmethod
    def get(self, key: str, start: int = 0, end: int | None = None) -> bytes:
        """The blob, or its bytes from `start` up to, but without, `end`."""

    @abstractmethod
    def get_with_etag(self, key: str) -> tuple[bytes, str]: ...

    @abstractmethod
    def etag(self, key: str) -> str:
        """ABSENT if the key holds nothing."""

    @abstractmethod
    def put(
        self, key: str, data: bytes | memoryview, *, headers: Mapping[str, str] | None = None, expect: str | None = None
    ) -> str:
        """Returns the new ETag. Conflict if `expect` is given and is not the key's ETag. Headers are boto3's."""

    @abstractmethod
    def etags(self, prefix: str = "") -> dict[str, str]:
        """The ETag of each key under a prefix that is empty or ends with `/`."""

    @abstractmethod
    def delete(self, keys: Iterable[str]) -> None: ...

    @abstractmethod
    def persist(self, key: str) -> None:
        """Return once the blob would survive a power cut."""

    @abstractmethod
    def sweep(self, prefix: str = "") -> None:
        """Remove what killed writers left behind. Nobody may be writing under the prefix."""

    def list(self, prefix: str = "") -> list[str]:
        return sorted(self.etags(prefix))

    def readable(self, key: str) -> Path | bytes:
        """What to hand to the reader of a part."""
        return self.get(key)

    @contextmanager
    def create(self, key: str) -> Iterator[BinaryIO]:
        """Stream to a key that nobody knows of yet. Unlike `put`, a kill may leave it half written."""
        buffer = BytesIO()
        yield buffer
        self.put(key, buffer.getbuffer())
