"""The reader of each format, with those of the tools. A tool's is loaded when a source first needs it."""

from pkgutil import resolve_name

from pipeline.config.sources import Format
from pipeline.ingest.batch import SourceFile
from pipeline.ingest.formats import format_of
from pipeline.ingest.readers.by_format import READERS, Reader
from pipeline.ingest.tools.reader import ToolReader

# The module of each. It has a `READER` if each record can be read alone, and otherwise a function `read`.
_BY_LINE: dict[Format, str] = {
    "litellm": "litellm",
    "otlp": "otlp",
    "langfuse": "langfuse",
    "claude-code": "claude_code",
}
_WHOLE: dict[Format, str] = {"inspect": "inspect", "codex": "codex"}


def reader_of(file: SourceFile) -> Reader:
    if by_line := line_reader_of(file):
        return by_line.read
    format = format_of(file.name, file.source)
    reader: Reader = resolve_name(f"{__package__}.{_WHOLE[format]}:read") if format in _WHOLE else READERS[format]
    return reader


def line_reader_of(file: SourceFile) -> ToolReader | None:
    """If the file is a tool's, and each of its records can be read alone."""
    format = file.source.format
    if format not in _BY_LINE:
        return None
    module = "langfuse_scores" if (format, file.table.name) == ("langfuse", "events") else _BY_LINE[format]
    reader: ToolReader = resolve_name(f"{__package__}.{module}:READER")
    return reader
