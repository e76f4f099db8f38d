"""A text file as blocks of whole lines, in UTF-8 with \\n line ends."""

import codecs
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from pipeline.errors import UserError
from pipeline.ingest import limits
from pipeline.ingest.batch import Position, SourceFile
from pipeline.ingest.unpack import open_unpacked, pieces_of

HEAD_BYTES = 256 * 1024
_PADDING = b"\0"  # logrotate's `copytruncate` leaves it before the first line
_CACHED_BYTES = 2**20  # work on this much at a time stays in the processor's cache


@dataclass(frozen=True)
class TextBlock:
    data: bytes
    """Always ends with a line end."""
    first_line: int
    line_count: int
    end: Position | None
    """None where the file cannot be resumed."""
    unterminated: bool = False

    @property
    def numbers(self) -> pl.Series:
        return pl.Series(np.arange(self.first_line, self.first_line + self.line_count))


def head_of(file: SourceFile) -> bytes:
    """The start of a file, from which a reader tells its layout."""
    head = b""
    with open_unpacked(file.path, file.name) as stream:
        for piece in _recoded(pieces_of(stream, HEAD_BYTES), file.source.encoding):
            if len(head := (head + piece).lstrip(_PADDING)) >= HEAD_BYTES:
                break
    if b"\0" in (head := _unmarked(head[:HEAD_BYTES]))[:8]:
        raise UserError(
            "it is not UTF-8 text. If Windows saved it as Unicode, add `encoding: utf-16` to the source. "
            "If it is a workbook or a Parquet file, add `format`."
        )
    return _with_plain_line_ends(head)


def blocks_of(file: SourceFile, most_lines: int) -> Iterator[TextBlock]:
    start = file.resume or Position()
    consumed, lines, rest, has_begun = start.bytes, start.lines, b"", False
    with open_unpacked(file.path, file.name) as stream:
        _skip(stream, start.bytes)
        for padded in _recoded(file.tee(_pieces_of_lines(stream)), file.source.encoding):
            piece = padded if has_begun else padded.lstrip(_PADDING)
            consumed, has_begun = consumed + len(padded) - len(piece), has_begun or bool(piece)
            # A final \r may be the first half of \r\n, so it ends no line yet.
            after_newline = piece.rfind(b"\n") + 1
            cut = piece.rfind(b"\r", after_newline, -1) + 1 or after_newline
            whole = b""
            if cut or rest.endswith(b"\r"):
                whole, rest = (rest + memoryview(piece)[:cut] if rest else piece[:cut]), b""
            rest += piece[cut:]
            if len(rest) > limits.LINE_BYTES:
                raise UserError(
                    f"line {lines + 1} is longer than {limits.LINE_BYTES // limits.MB} MB, which is the limit. "
                    "Check the source's `format`, or export the file without its largest values."
                )
            for size, data, count in _split(whole, most_lines):
                data = data if consumed else _unmarked(data)
                consumed, lines = consumed + size, lines + count
                end = Position(consumed, lines) if file.source.encoding == "utf-8" else None
                yield TextBlock(data, lines - count + 1, count, end)
    rest = rest if consumed else _unmarked(rest)
    if rest.strip(b" \t\r\x1a"):
        yield TextBlock(rest.rstrip(b"\r") + b"\n", lines + 1, 1, None, unterminated=not rest.endswith(b"\r"))


def whole_block(file: SourceFile) -> TextBlock | None:
    """All of a small file, if its last line is whole."""
    with suppress(UserError):  # reading it alone will say what is wrong
        match list(blocks_of(file, limits.BLOCK_LINES)):
            case [block] if not block.unterminated:
                return block
    return None


def count_of(byte: bytes, data: bytes) -> int:
    """Four times as fast as `bytes.count`."""
    return sum(int(np.count_nonzero(matches)) for _, matches in _compared(byte, data))


def positions_of(byte: bytes, data: bytes) -> NDArray[np.int64]:
    found = (np.flatnonzero(matches) + start for start, matches in _compared(byte, data))
    return np.concatenate([np.empty(0, np.int64), *found])


def as_utf8(data: bytes) -> bytes:
    """With U+FFFD for what is not UTF-8."""
    return data if is_utf8(data) else data.decode(errors="replace").encode()


def is_utf8(data: bytes) -> bool:
    """Twenty times as fast as decoding it."""
    try:
        return data.isascii() or bool(len(_whole(data).cast(pl.String)))
    except pl.exceptions.ComputeError:
        return False


def text_of(data: bytes) -> pl.Series:
    """All of it as one text, for a search."""
    return _whole(as_utf8(data)).cast(pl.String)


def _whole(data: bytes) -> pl.Series:
    buffers = [None, pa.py_buffer(np.array([0, len(data)]).data), pa.py_buffer(data)]
    return pl.Series(pa.Array.from_buffers(pa.large_binary(), 1, buffers))


def lines_of(data: bytes) -> pl.Series:
    """The lines of valid UTF-8, which share its memory."""
    unterminated = [len(data)] if data and not data.endswith(b"\n") else []
    ends = np.append(positions_of(b"\n", data), np.array(unterminated, np.int64))
    # Arrow's texts have no gaps between them, so every second one is a line end.
    offsets = np.append(0, np.column_stack([ends, np.minimum(ends + 1, len(data))]))
    texts = pa.Array.from_buffers(
        pa.large_string(), 2 * len(ends), [None, pa.py_buffer(offsets.data), pa.py_buffer(data)]
    )
    return pl.Series("line", texts).gather_every(2)


def _compared(byte: bytes, data: bytes) -> Iterator[tuple[int, NDArray[np.bool_]]]:
    """Where each piece of the data starts, and which of its bytes are this one."""
    whole = np.frombuffer(data, np.uint8)
    return ((start, whole[start : start + _CACHED_BYTES] == ord(byte)) for start in range(0, len(data), _CACHED_BYTES))


def _pieces_of_lines(stream: BinaryIO) -> Iterator[bytes]:
    """Where a file lets us look ahead, a piece ends with a line, and then needs no copying to make a block."""
    while True:
        size = limits.BLOCK_BYTES
        if stream.seekable():
            start = stream.seek(size, os.SEEK_CUR) - size
            size += len(stream.readline(min(size, HEAD_BYTES)))
            stream.seek(start)
        if not (piece := stream.read(size)):
            return
        yield piece


def _recoded(pieces: Iterator[bytes], encoding: str) -> Iterator[bytes]:
    """In UTF-8. A character that is still being written is left out."""
    decoder = codecs.getincrementaldecoder(encoding)("replace")
    try:
        yield from pieces if encoding == "utf-8" else filter(None, (decoder.decode(each).encode() for each in pieces))
    except UnicodeError:
        raise UserError("it is not in the encoding that the source names. Correct `encoding`.") from None


def _unmarked(start: bytes) -> bytes:
    """Without the byte-order mark, which a new log may hold only a part of."""
    return b"" if codecs.BOM_UTF8.startswith(start) else start.removeprefix(codecs.BOM_UTF8)


def _skip(stream: BinaryIO, size: int) -> None:
    if size and stream.seekable():
        stream.seek(size)
        return
    while size and (piece := stream.read(min(size, limits.BLOCK_BYTES))):
        size -= len(piece)


def _split(raw: bytes, most_lines: int) -> Iterator[tuple[int, bytes, int]]:
    """(size in the file, data, lines). Very short lines would make a block cost far more than its bytes."""
    data = _with_plain_line_ends(raw)
    count = count_of(b"\n", data)
    if count > most_lines and not data.isspace():
        middle = len(raw) // 2
        end = b"\n" if raw.find(b"\n", 0, -1) >= 0 else b"\r"
        cut = raw.rfind(end, 0, middle) + 1 or raw.find(end) + 1
        yield from _split(raw[:cut], most_lines)
        yield from _split(raw[cut:], most_lines)
    elif count:
        yield len(raw), data, count


def _with_plain_line_ends(data: bytes) -> bytes:
    if b"\r" not in data:
        return data
    # Deleting a byte is several times as fast as replacing two.
    if (np.frombuffer(data, np.uint8).take(positions_of(b"\r", data) + 1, mode="clip") == ord("\n")).all():
        return data.replace(b"\r", b"")
    return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
