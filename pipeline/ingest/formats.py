"""The format of a file."""

import re
from typing import get_args

from pipeline.config.sources import Format, Source
from pipeline.errors import UserError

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
    named = ", ".join(format for format in get_args(Format) if format not in FOLDER_FORMATS)
    raise UserError(f"Cannot tell the format of {name} from its name. Add `format` to its source: one of {named}.")
