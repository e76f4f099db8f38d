"""The reader of each general file format."""

from collections.abc import Callable, Iterator

from pipeline.config.sources import Format
from pipeline.ingest.batch import Chunk, SourceFile
from pipeline.ingest.readers import delimited, json_file, parquet, workbook, yaml_file

Reader = Callable[[SourceFile], Iterator[Chunk]]

READERS: dict[Format, Reader] = {
    "csv": delimited.read,
    "tsv": delimited.read,
    "jsonl": json_file.read,
    "json": json_file.read,
    "yaml": yaml_file.read,
    "parquet": parquet.read,
    "xlsx": workbook.read,
}
