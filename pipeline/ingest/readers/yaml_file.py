"""YAML: a list of rows, or a row in each document."""

from collections.abc import Iterator
from itertools import accumulate
from typing import Any

import polars as pl

from pipeline.config.yaml_text import Document, parse_yaml_documents
from pipeline.ingest import limits
from pipeline.ingest.batch import Chunk, SourceFile, rejections
from pipeline.ingest.records import frame_of, keys_of, rows_within
from pipeline.ingest.unpack import read_whole


def read(file: SourceFile) -> Iterator[Chunk]:
    data = read_whole(file.path, file.name, limits.YAML_BYTES)
    text = data if file.source.encoding == "utf-8" else data.decode(file.source.encoding, errors="replace")
    documents = parse_yaml_documents(text, file.name, lines_to_depth=1)
    found = [item for document in documents for item in _items(document, file) if item[1] is not None]
    # Rows that share a line are numbered on, so that lines still order them.
    lines = accumulate((line for line, _ in found), lambda before, line: max(line, before + 1))
    items = [(line, item) for line, (_, item) in zip(lines, found, strict=True)]
    rows = {line: item for line, item in items if isinstance(item, dict)}
    rejected = [(line, "the item is not keys and values, such as `time: ...`") for line, _ in items if line not in rows]
    records = list(rows.values())
    cells = frame_of(records, file.mapping.keeps)
    yield Chunk(cells, pl.Series(list(rows), dtype=pl.Int64), rejections(rejected), keys_of(records))


def _items(document: Document, file: SourceFile) -> list[tuple[int, Any]]:
    value = document.value
    items = value if isinstance(value, list) and file.mapping.rows_at is None else rows_within(value, file.mapping)
    return [(document.line_of((index,)) or 1, item) for index, item in enumerate([value] if items is None else items)]
