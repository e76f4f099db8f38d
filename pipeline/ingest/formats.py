"""Which reader reads which file."""

import re
from collections.abc import Callable, Iterator
from importlib import import_module
from typing import TYPE_CHECKING

from pipeline.config.sources import Format, Source
from pipeline.errors import UserError

if TYPE_CHECKING:
    from pipeline.ingest.batch import Chunk, SourceFile

# Each module has `read(file: SourceFile) -> Iterator[Chunk]`, and is imported when first needed.
READERS: dict[Format, str] = {
    "csv": "pipeline.ingest.readers.delimited",
    "tsv": "pipeline.ingest.readers.delimited",
    "jsonl": "pipeline.ingest.readers.json_file",
    "json": "pipeline.ingest.readers.json_file",
    "yaml": "pipeline.ingest.readers.yaml_file",
    "parquet": "pipeline.ingest.readers.parquet",
    "xlsx": "pipeline.ingest.readers.workbook",
    "litellm": "pipeline.ingest.tools.litellm",
    "otlp": "pipeline.ingest.tools.otlp",
    "langfuse": "pipeline.ingest.tools.langfuse",
    "inspect": "pipeline.ingest.tools.inspect",
    "claude-code": "pipeline.ingest.tools.claude_code",
    "codex": "pipeline.ingest.tools.codex",
}
# Not files, but folders that have their own way of being found and read.
FOLDER_FORMATS = frozenset({"glossogen"})

_EXTENSIONS: dict[str, Format] = {
    "csv": "csv",
    "tsv": "tsv",
    "tab": "tsv",
    "jsonl": "jsonl",
    "ndjson": "jsonl",
    "json": "json",
    "yaml": "yaml",
    "yml": "yaml",
    "parquet": "parquet",
    "pq": "parquet",
    "xlsx": "xlsx",
    "xlsm": "xlsx",
    "eval": "inspect",
}


def format_of(name: str, source: Source) -> Format:
    """The last extension that names one, so that `a.jsonl.2.gz` and `a.csv-20260101` are what they were."""
    if source.format:
        return source.format
    extensions = re.findall(r"\.([a-z]+)", name.lower().rpartition("/")[2])
    if known := [_EXTENSIONS[extension] for extension in extensions if extension in _EXTENSIONS]:
        return known[-1]
    if extensions[-1:] in (["xls"], ["ods"], ["numbers"]):
        raise UserError(f"{name} is in a spreadsheet format that is not read. Save it as .xlsx or .csv.")
    raise UserError(
        f"Cannot tell the format of {name} from its name. Add `format` to its source: one of {', '.join(READERS)}."
    )


def reader_of(format: Format) -> "Callable[[SourceFile], Iterator[Chunk]]":
    reader: Callable[[SourceFile], Iterator[Chunk]] = import_module(READERS[format]).read
    return reader
