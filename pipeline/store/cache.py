"""Results that can be worked out again. A name says what they were made from, so an entry is never stale."""

from collections.abc import Collection
from dataclasses import dataclass, field

import xxhash

from pipeline.store.blobs import Blobs
from pipeline.store.layout import CACHE

# Each block is followed by its checksum, so that a range can be checked without the rest. The last block is always
# short, which shows that nothing was cut off.
_BLOCK = 1 << 16
_CHECKSUM = 8
_STORED_BLOCK = _BLOCK + _CHECKSUM


def digest(*inputs: object) -> str:
    """A name for what is made from these inputs. Their repr must say all that matters about them."""
    return xxhash.xxh3_128_hexdigest(repr(inputs).encode())


@dataclass(frozen=True)
class Cache:
    """One namespace of the cache, such as `traffic`. Whoever fills a namespace also clears it."""

    blobs: Blobs
    namespace: str

    def get(self, name: str, start: int = 0, end: int | None = None) -> bytes:
        """An entry, or a range within it. A damaged one is deleted, and is FileNotFoundError as a missing one is."""
        first = start // _BLOCK
        stop = None if end is None else (end // _BLOCK + 1) * _STORED_BLOCK
        stored = memoryview(self.blobs.get(self._key(name), first * _STORED_BLOCK, stop))
        blocks = []
        for number in range(first, first + len(stored) // _STORED_BLOCK + 1 if end is None else end // _BLOCK + 1):
            block = stored[(number - first) * _STORED_BLOCK :][:_STORED_BLOCK]
            if xxhash.xxh3_64_digest(block[:-_CHECKSUM], number) != block[-_CHECKSUM:]:
                self.delete([name])
                raise FileNotFoundError(self._key(name))
            at = number * _BLOCK
            blocks.append(block[:-_CHECKSUM][max(start - at, 0) : None if end is None else end - at])
        return b"".join(blocks)

    def put(self, name: str, data: bytes | memoryview) -> None:
        whole = memoryview(data).cast("B")
        stored: list[bytes | memoryview] = []
        for number in range(len(whole) // _BLOCK + 1):
            block = whole[number * _BLOCK :][:_BLOCK]
            stored += block, xxhash.xxh3_64_digest(block, number)
        self.blobs.put(self._key(name), b"".join(stored))

    def names(self) -> set[str]:
        return {key.removeprefix(self._key("")) for key in self.blobs.list(self._key(""))}

    def delete(self, names: Collection[str]) -> None:
        self.blobs.delete([self._key(name) for name in names])

    def keep_only(self, names: Collection[str]) -> None:
        self.delete(self.names().difference(names))

    def _key(self, name: str) -> str:
        return f"{CACHE}{self.namespace}/{name}"


@dataclass(frozen=True)
class OverlayCache(Cache):
    """Reads what another cache holds, and changes only its own. That other may lose an entry at any time."""

    shared: Cache
    hidden: set[str] = field(default_factory=set)  # the shared entries that were deleted here

    def get(self, name: str, start: int = 0, end: int | None = None) -> bytes:
        try:
            return super().get(name, start, end)
        except FileNotFoundError:
            if name in self.hidden:
                raise
            return self.shared.get(name, start, end)

    def names(self) -> set[str]:
        return super().names() | (self.shared.names() - self.hidden)

    def delete(self, names: Collection[str]) -> None:
        self.hidden.update(names)
        super().delete(names)
