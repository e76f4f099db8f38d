"""Digests of a file's unpacked bytes, by which it is known again once renamed, compressed or grown."""

import os
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

import xxhash

from pipeline.errors import UserError
from pipeline.ingest.listing import Found
from pipeline.ingest.unpack import open_unpacked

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
    digest: str
    head: str  # of the first two lines: a header and a row
    heads: tuple[str, ...] = ()  # each `head` that the file has had as it grew
    prefixes: dict[int, str] = field(default_factory=dict)  # the digest of the first so many bytes
    by_footer: bool = False  # `digest` is of the footer and the modification time, and `head` of the footer alone
    near_end: _Progress = field(default_factory=_Progress)


def scan(found: Found, path: Path, lengths: Callable[[tuple[str, ...]], Iterable[int]] = lambda heads: ()) -> Content:
    """`lengths` says which prefixes are wanted of a file that has had these heads."""
    if found.size >= _LARGE_PARQUET and (content := _by_footer(found, path)):
        return content
    with open_unpacked(path, found.name) as stream:
        opening = stream.read(_CHUNK)
        heads = _heads(opening)
        progress, prefixes, near_end = _Progress(), dict[int, str](), _Progress()
        stops = sorted(set(lengths(heads)), reverse=True)
        chunk, before_chunk = opening, near_end
        while chunk:
            near_end, before_chunk = before_chunk, progress.copy()
            rest = memoryview(chunk)
            while stops and (step := stops[-1] - progress.length) <= len(rest):
                progress.add(rest[:step])
                prefixes[stops.pop()], rest = progress.hasher.hexdigest(), rest[step:]
            progress.add(rest)
            chunk = stream.read(_CHUNK)
    digest = progress.hasher.hexdigest()
    return Content(progress.length, digest, heads[-1], heads, prefixes, near_end=near_end)


def cut(content: Content, found: Found, path: Path, length: int) -> Content:
    """The first `length` bytes: fewer than were scanned if a line was half written, and more if the log has grown."""
    if length == content.length:
        return content
    with open_unpacked(path, found.name) as stream:
        opening = stream.read(min(length, _CHUNK))
        progress = _Progress()
        if stream.seekable() and len(opening) < content.near_end.length <= length:
            progress = content.near_end.copy()
            stream.seek(progress.length)
        else:
            progress.add(opening)
        while chunk := stream.read(min(length - progress.length, _CHUNK)):
            progress.add(chunk)
    return Content(progress.length, progress.hasher.hexdigest(), _heads(opening)[-1])


def still_begins_alike(content: Content, found: Found, path: Path) -> bool:
    """False if the file was rotated or rewritten since it was scanned."""
    try:
        if content.by_footer:
            return (now := _by_footer(found, path)) is not None and now.digest == content.digest
        with open_unpacked(path, found.name) as stream:
            return _heads(stream.read(min(content.length, _CHUNK))) == content.heads
    except (UserError, FileNotFoundError):
        return False


def _heads(opening: bytes) -> tuple[str, ...]:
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
