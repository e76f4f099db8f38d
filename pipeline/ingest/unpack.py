"""A file's bytes, compressed or not."""

import bz2
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any, BinaryIO

from isal import igzip, isal_zlib

from pipeline.errors import UserError
from pipeline.ingest import limits
from pipeline.store.compression import zstd

_OPENERS: dict[re.Pattern[bytes], Any] = {
    re.compile(rb"\x1f\x8b"): igzip.open,
    re.compile(rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18"): zstd.open,
    re.compile(rb"BZh[1-9](1AY|\x17rE)"): bz2.open,
    re.compile(rb"\xfd7zXZ"): lzma.open,
}
_DAMAGE: tuple[Any, ...] = (
    EOFError,
    OSError,
    isal_zlib.error,
    zlib.error,
    lzma.LZMAError,
    zstd.ZstdError,
    zipfile.BadZipFile,
)


def open_unpacked(path: Path, name: str | None = None) -> BinaryIO:
    """Compression is told by the first bytes, since a rotated or downloaded file's name may not say."""
    name = name or path.name
    try:
        file = path.open("rb")
    except OSError as error:
        raise UserError(f"Cannot read {name}: {error.strerror}. Check the path and its permissions.") from None
    start = file.peek(8)[:8]
    opener = next((opener for magic, opener in _OPENERS.items() if magic.match(start)), None)
    unpacked = opener(file) if opener else _only_member(file) if start.startswith(b"PK\x03\x04") else None
    if unpacked is None:
        file.seek(0)
        return file
    return io.BufferedReader(_Unpacking(unpacked, file, name), limits.MB // 16)


def pieces_of(stream: BinaryIO, size: int) -> Iterator[bytes]:
    while piece := stream.read(size):
        yield piece


def read_whole(path: Path, name: str, most: int) -> bytes:
    """For formats that cannot be read a piece at a time."""
    with open_unpacked(path, name) as stream:
        data = stream.read(most + 1)
    if len(data) > most:
        raise UserError(
            f"{name} is over {most // limits.MB} MB, the limit for its format. "
            "Split it, or export it as CSV, JSON Lines or Parquet, which have no such limit."
        )
    return data


def _only_member(file: BinaryIO) -> IO[bytes] | None:
    """A zip of several files is a format of its own, such as a workbook, and is left as it is."""
    try:
        archive = zipfile.ZipFile(file)
        members = [entry for entry in archive.infolist() if not entry.is_dir() and "__MACOSX" not in entry.filename]
        return archive.open(members[0]) if len(members) == 1 else None
    except (zipfile.BadZipFile, RuntimeError):
        return None


class _Unpacking(io.RawIOBase):
    """Turns damage into a message, and stops a file that unpacks to far more than any log does."""

    def __init__(self, unpacked: IO[bytes], packed: BinaryIO, name: str) -> None:
        self.unpacked, self.packed, self.name = unpacked, packed, name
        self.produced = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            data = self.unpacked.read(min(len(buffer), limits.MB))
        except _DAMAGE:
            raise UserError(
                f"{self.name} is damaged or cut short. If it is still being written, run again; else export it again."
            ) from None
        self.produced += len(data)
        if self.produced > max(limits.UNPACKED_BYTES, limits.UNPACKED_RATIO * self.packed.tell()):
            raise UserError(
                f"{self.name} unpacks to over {limits.UNPACKED_RATIO} times its size, which is the limit. "
                "If it really is a log, unpack it first."
            )
        buffer[: len(data)] = data
        return len(data)

    def close(self) -> None:
        self.unpacked.close()
        self.packed.close()
        super().close()
