"""What the readers of line-by-line exports share: from a file to records, and from records to our rows."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import polars as pl
from pydantic_core import from_json

from pipeline.errors import UserError
from pipeline.ingest.batch import Chunk, SourceFile, gathered, rejections
from pipeline.ingest.formats import format_of
from pipeline.ingest.mapping import Mapping
from pipeline.ingest.readers import json_file
from pipeline.ingest.readers.blocks import TextBlock
from pipeline.ingest.readers.by_format import READERS
from pipeline.ingest.records import rows_within
from pipeline.ingest.tools.choices import Choices, Extract
from pipeline.ingest.tools.notes import Note
from pipeline.ingest.tools.wanted import reading_only
from pipeline.ingest.unpack import open_unpacked

_JSON = ("json", "jsonl")


@dataclass(frozen=True)
class ToolReader:
    """A record must read the same wherever it is, so that a file can be resumed, and many can be read as one."""

    names: tuple[str, ...]
    """The columns or keys that it reads."""
    parse: json_file.Parse
    """For JSON. Its mapping is that of `reading_only`."""
    extract: Callable[[Chunk, Mapping], Extract]
    is_tabular: bool = False
    """Whether the tool also exports CSV or Parquet."""
    skips_broken_lines: bool = False
    """For short files that a killed program may leave damaged, where one line would be past the share set aside."""

    def read(self, file: SourceFile) -> Iterator[Chunk]:
        return self.rows_of(self.records_of(file), file.mapping, file.name, is_whole=file.resume is None)

    def records_of(self, file: SourceFile) -> Iterator[Chunk]:
        container = self.container_of(file)
        format = format_of(file.name, container.source)
        return gathered(json_file.read(container, self.parse) if format in _JSON else READERS[format](container))

    def container_of(self, file: SourceFile) -> SourceFile:
        """The file as the JSON, CSV or Parquet that it is underneath."""
        try:
            format = format_of(file.name, reading_only(self.names, file.mapping).source)
        except UserError:
            format = "json"
        format = format if format in _JSON or (self.is_tabular and format in READERS) else "json"
        return replace(file, mapping=reading_only(self.names, file.mapping, format))

    def only_block(self, file: SourceFile) -> TextBlock | None:
        """All of a small file as lines, if it is JSON Lines or a document of one record."""
        container = self.container_of(file)
        if container.source.format == "json" and file.source.encoding == "utf-8":
            with suppress(UserError, ValueError), open_unpacked(file.path, file.name) as stream:
                record = from_json(data := stream.read())
                if isinstance(record, dict) and rows_within(record, container.mapping) is None:
                    return TextBlock(data.replace(b"\r", b" ").replace(b"\n", b" ") + b"\n", 1, 1, None)
        return json_file.only_block(container)

    def rows_in(self, data: bytes, numbers: pl.Series, file: SourceFile) -> tuple[Chunk, Sequence[Note]]:
        """The rows and the notes of the lines of several files, which are like this one."""
        chunk = self.parse(data, numbers, self.container_of(file).mapping)
        if chunk.cells.is_empty():
            raise UserError("it has no records.")
        choices, extract = Choices(file.mapping, file.name), self.extract(chunk, file.mapping)
        rows = choices.applied(chunk, extract)
        choices.check()
        return rows, extract.notes

    def rows_of(self, chunks: Iterable[Chunk], mapping: Mapping, name: str = "", *, is_whole: bool) -> Iterator[Chunk]:
        choices = Choices(mapping, name)
        for chunk in map(_with_broken_lines_named, chunks) if self.skips_broken_lines else chunks:
            if chunk.cells.height:
                yield choices.applied(chunk, self.extract(chunk, mapping))
            else:
                is_whole &= not chunk.unterminated  # the half-written line may be the one with the path
                yield replace(chunk, cells=pl.DataFrame(), lines=None, fixed_header=False, mapped=True)
            del chunk  # it would stay in memory while the next is read
        if is_whole:
            choices.check()


def _with_broken_lines_named(chunk: Chunk) -> Chunk:
    if chunk.unterminated or chunk.rejected.is_empty():
        return chunk
    broken = Counter({"lines that are not a whole JSON object": chunk.rejected.height})
    return replace(chunk, rejected=rejections(), not_understood=chunk.not_understood + broken)
