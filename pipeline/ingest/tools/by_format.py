"""The reader of each format, with those of the tools."""

from pipeline.config.sources import Format
from pipeline.ingest.batch import SourceFile
from pipeline.ingest.formats import format_of
from pipeline.ingest.readers.by_format import READERS, Reader
from pipeline.ingest.tools import claude_code, codex, inspect, langfuse, langfuse_scores, litellm, otlp
from pipeline.ingest.tools.reader import ToolReader

_BY_LINE: dict[Format, ToolReader] = {
    "litellm": litellm.READER,
    "otlp": otlp.READER,
    "langfuse": langfuse.READER,
    "claude-code": claude_code.READER,
}
_WHOLE: dict[Format, Reader] = {"inspect": inspect.read, "codex": codex.read}


def reader_of(file: SourceFile) -> Reader:
    by_line = line_reader_of(file)
    return by_line.read if by_line else (READERS | _WHOLE)[format_of(file.name, file.source)]


def line_reader_of(file: SourceFile) -> ToolReader | None:
    """If the file is a tool's, and each of its records can be read alone."""
    if (file.source.format, file.table.name) == ("langfuse", "events"):
        return langfuse_scores.READER
    return _BY_LINE.get(file.source.format) if file.source.format else None
