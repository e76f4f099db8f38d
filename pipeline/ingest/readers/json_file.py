"""JSON Lines and JSON. The content says which it is, since each is often saved under the other's extension."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice

import polars as pl

from pipeline.errors import UserError
from pipeline.ingest import limits
from pipeline.ingest.batch import Chunk, SourceFile
from pipeline.ingest.formats import format_of
from pipeline.ingest.mapping import Mapping
from pipeline.ingest.prefetch import parallel_map
from pipeline.ingest.readers.blocks import HEAD_BYTES, TextBlock, blocks_of, head_of, whole_block
from pipeline.ingest.readers.json_lines import DECODER, chunk_of
from pipeline.ingest.records import rows_within
from pipeline.ingest.unpack import read_whole

_BETWEEN = re.compile(r"[\s,]*")
_LINES_AT_ONCE = 100_000

Parse = Callable[[bytes, pl.Series, Mapping], Chunk]  # rows, one a line, and their line numbers


def read(file: SourceFile, parse: Parse = chunk_of) -> Iterator[Chunk]:
    return _read_document(file, parse) if _is_document(file, head_of(file)) else _read_lines(file, parse)


def only_block(file: SourceFile) -> TextBlock | None:
    """All of a small file, if it is JSON Lines and its last line is whole."""
    block = whole_block(file) if format_of(file.name, file.source) in ("json", "jsonl") else None
    return None if block is None or _is_document(file, block.data[:HEAD_BYTES]) else block


def _is_document(file: SourceFile, head: bytes) -> bool:
    head = head.strip()
    if file.mapping.rows_at is not None or re.match(rb"\[\s*[]{]|\{\s*\n", head):
        return True
    return format_of(file.name, file.source) == "json" and not re.match(rb"\{.*\}[ \t]*\n\s*\{", head)


def _read_lines(file: SourceFile, parse: Parse) -> Iterator[Chunk]:
    def parsed(block: TextBlock) -> Chunk:
        chunk = Chunk(pl.DataFrame()) if block.data.isspace() else parse(block.data, block.numbers, file.mapping)
        return replace(chunk, end=block.end, unterminated=block.unterminated and block.data.lstrip().startswith(b"{"))

    return parallel_map(parsed, blocks_of(file, _LINES_AT_ONCE))


def _read_document(file: SourceFile, parse: Parse) -> Iterator[Chunk]:
    data = read_whole(file.path, file.name, limits.JSON_DOCUMENT_BYTES)
    text = data.decode(file.source.encoding, errors="replace").removeprefix("\ufeff")
    del data
    items = _items(text, file)
    while some := list(islice(items, _LINES_AT_ONCE)):
        numbers, texts = zip(*some, strict=True)
        yield parse("\n".join(texts).encode(errors="replace"), pl.Series(numbers), file.mapping)


def _items(text: str, file: SourceFile) -> Iterator[tuple[int, str]]:
    """Each row as one line of JSON, with the line that it starts on. Rows that share a line are numbered on."""
    at = len(text) - len(text.lstrip())
    in_list = text.startswith("[", at) and file.mapping.rows_at is None
    at += in_list
    line, counted, number = 1, 0, 0
    while (at := _skipped(text, at)) < len(text) and not (in_list and text[at] == "]"):
        line, counted = line + text.count("\n", counted, at), at
        value, end = _decoded(text, at, line)
        may_hold_rows = file.mapping.rows_at is not None or not (in_list or number)
        if may_hold_rows and (rows := rows_within(value, file.mapping)) is not None:
            yield from enumerate(map(json.dumps, rows), number + 1)
            number += len(rows)
        else:
            number = max(line, number + 1)
            yield number, text[at:end].replace("\r", " ").replace("\n", " ")
        at = end
    if in_list and text[at:].strip() != "]":
        line += text.count("\n", counted, at)
        raise UserError(f"line {line}: the JSON list is cut short, or more text follows it. Export the file again.")


def _skipped(text: str, at: int) -> int:
    found = _BETWEEN.match(text, at)
    return found.end() if found else at


def _decoded(text: str, at: int, line: int) -> tuple[object, int]:
    try:
        return DECODER.raw_decode(text, at)
    except json.JSONDecodeError as error:
        raise UserError(
            f"line {error.lineno}, column {error.colno}: this is not valid JSON ({error.msg}). "
            "JSON has no comments or ``` lines, no comma before a closing brace, and only double quotes."
        ) from None
    except (RecursionError, ValueError):
        raise UserError(f"line {line}: a value is nested too deeply or is too long. Export less of it.") from None
