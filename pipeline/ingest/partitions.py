"""The cells that a file's path gives to each of its rows."""

import re
from functools import lru_cache
from urllib.parse import unquote

from pipeline.config.sources import FILE_NAME, PLACEHOLDER, Source

# Spark, Athena and DuckDB leave a partition's columns out of its files, and name the folders `column=value`.
_FOLDER = re.compile(r"(?:^|(?<=/))([^/=]+)=([^/]*)/")
_NO_VALUE = ("", "NULL", "__HIVE_DEFAULT_PARTITION__")
_WILDCARDS = {"**/": "(?:[^/]+/)*", "**": ".*", "*": "[^/]*", "?": "[^/]"}


def partition_of(name: str, source: Source) -> dict[str, str | None]:
    """From folders named `column=value`, and from the parts of the source's path that are in braces."""
    cells = {unquote(key): None if value in _NO_VALUE else unquote(value) for key, value in _FOLDER.findall(name)}
    if source.path_template and (found := _pattern_of(source.path_template).search(name)):
        cells |= dict(zip(PLACEHOLDER.findall(source.path_template), found.groups(), strict=True))
    if source.numbers_rows_by_file or any(FILE_NAME in theirs for theirs in source.columns.values()):
        cells[FILE_NAME] = re.sub(r"\.(gz|zst|bz2|xz|zip)$", "", name)
    return cells


@lru_cache
def _pattern_of(template: str) -> re.Pattern[str]:
    # A file's name has its folders in their plainest form, so the match begins at the last fixed one.
    template = re.sub(r"^(?:[^*?{]*/(?=[^/*?{]+/))?(?:[.~]+/)?", "", template)
    pieces = []
    for piece in re.findall(r"\{[^{}]+\}|\*\*/?|\[[^]/]+\]|.", template.rstrip("/")):
        if PLACEHOLDER.fullmatch(piece):
            # Knowing what a time looks like settles where it ends in `{time}_{variant}`.
            pieces.append(r"(\d[-\d:.T]*\dZ?)" if piece == "{time}" else "([^/]+)")
        else:
            pieces.append(_WILDCARDS.get(piece) or ("[^/]" if len(piece) > 1 else re.escape(piece)))
    return re.compile(rf"(?:^|/){''.join(pieces)}(?:$|/)")
