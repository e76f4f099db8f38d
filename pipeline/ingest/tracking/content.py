"""Digests of a file's unpacked bytes, by which it is known again once renamed, compressed or grown."""

import os
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path

import xxhash

from pipeline.errors import UserError
from pipeline.ingest.listing import Found, is_current
from pipeline.ingest.unpack import open_unpacked, pieces_of

Heads = tuple[str, ...]

_CHUNK = 1 << 20
_LARGE_PARQUET = 8 << 20


@dataclass
class _Progress:
    hasher: xxhash.xxh3_128 = field(default_factory=xxhash.xxh3_128)
    length: int = 0

    def add(self, data: bytes | memoryview) -> None:
        self.hasher.update(data)
        self.length += len(data)

    def copy(self) -> "_Progress":
        return _Progress(self.hasher.copy(), self.length)


@dataclass(frozen=True)
class Content:
    length: int
    digest: str  # empty until all the bytes have been seen
    head: str  # of the first two lines: a header and a row
    heads: Heads = ()  # each `head` that the file has had as it grew
    prefixes: dict[int, str] = field(default_factory=dict)  # the digest of the first so many bytes
    by_footer: bool = False  # `digest` is of the footer and the modification time, and `head` of the footer alone
    near_end: _Progress = field(default_factory=_Progress)


class FileScan:
    """One look at a file's bytes. Where no stored file can match it, the digest waits for the reader to pass them."""

    def __init__(self, found: Found, path: Path, lengths: Callable[[Heads], Iterable[int]], *, may_wait: bool) -> None:
        """`lengths` says which prefixes are wanted of a file that has had these heads."""
        self.found, self.path = found, path
        if found.size >= _LARGE_PARQUET and (content := _by_footer(found, path)):
            self.content = content
            return
        with open_unpacked(path, found.name) as stream:
            heads = _heads(opening := stream.read(_CHUNK))
            self.content, stops = Content(len(opening), "", heads[-1], heads), set(lengths(heads))
            if stops or len(opening) < _CHUNK or not may_wait:
                deque(self.tee(chain([opening], pieces_of(stream, _CHUNK)), stops), maxlen=0)

    def tee(self, chunks: Iterator[bytes], lengths: Iterable[int] = ()) -> Iterator[bytes]:
        """Passes on all the file's bytes, and then has their digest."""
        progress, near_end, before_chunk, prefixes = _Progress(), _Progress(), _Progress(), dict[int, str]()
        stops = sorted(lengths, reverse=True)
        for chunk in chunks:
            near_end, before_chunk = before_chunk, progress.copy()
            rest = memoryview(chunk)
            while stops and (step := stops[-1] - progress.length) <= len(rest):
                progress.add(rest[:step])
                prefixes[stops.pop()], rest = progress.hasher.hexdigest(), rest[step:]
            progress.add(rest)
            yield chunk
        digest = progress.hasher.hexdigest()
        self.content = replace(
            self.content, length=progress.length, digest=digest, prefixes=prefixes, near_end=near_end
        )

    def as_read(self, length: int | None) -> Content:
        """All of it, or the first `length` bytes: fewer if a line was half written, and more if the log has grown.

        FileNotFoundError if it has changed since, and its reader did not pass the bytes.
        """
        if not self.content.digest:
            self.content = FileScan(self.found, self.path, lambda heads: (), may_wait=False).content
            if not is_current(self.found):
                raise FileNotFoundError(self.found.name)
        if length is None or length == self.content.length:
            return self.content
        with open_unpacked(self.path, self.found.name) as stream:
            opening, progress = stream.read(min(length, _CHUNK)), _Progress()
            if stream.seekable() and len(opening) < self.content.near_end.length <= length:
                progress = self.content.near_end.copy()
                stream.seek(progress.length)
            else:
                progress.add(opening)
            while chunk := stream.read(min(length - progress.length, _CHUNK)):
                progress.add(chunk)
        return Content(progress.length, progress.hasher.hexdigest(), _heads(opening)[-1])

    def still_begins_alike(self) -> bool:
        """False if the file was rotated or rewritten since it was scanned."""
        try:
            if self.content.by_footer:
                return (now := _by_footer(self.found, self.path)) is not None and now.digest == self.content.digest
            with open_unpacked(self.path, self.found.name) as stream:
                return _heads(stream.read(min(self.content.length, _CHUNK))) == self.content.heads
        except (UserError, FileNotFoundError):
            return False


def _heads(opening: bytes) -> Heads:
    # The zero bytes are the other halves of line ends in UTF-16.
    lines = [line.strip(b"\0") for line in re.split(rb"\r\n?|\n", opening, maxsplit=2)[:2]]
    first, both = xxhash.xxh3_64_hexdigest(lines[0]), xxhash.xxh3_64_hexdigest(b"\n".join(lines))
    return (first, both) if any(lines[1:]) else (first,)


def _by_footer(found: Found, path: Path) -> Content | None:
    """The footer tells large Parquet files apart. An edit might keep it, so the digest holds the time or ETag too."""
    try:
        with path.open("rb") as file:
            status = os.fstat(file.fileno())
            file.seek(-8, os.SEEK_END)
            size, magic = int.from_bytes(file.read(4), "little"), file.read(4)
            if magic != b"PAR1":
                return None
            file.seek(-8 - size, os.SEEK_END)
            head = xxhash.xxh3_128_hexdigest(file.read(size))
    except OSError:  # reading it as any other file will say what is wrong
        return None
    version = found.etag if found.remote else status.st_mtime_ns
    digest = xxhash.xxh3_128_hexdigest(f"{head}-{status.st_size}-{version}".encode())
    return Content(status.st_size, digest, head, (head,), {status.st_size: digest}, by_footer=True)
