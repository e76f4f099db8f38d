"""What is where in a store."""

import re
import secrets
from datetime import date

PREVIEW_STORE = ".readout-preview"  # beside the project file, for `readout run --preview`
MARKER = "store.json"
CATALOG = "catalog.sqlite"
CACHE = "cache/"
ERASURES = "erasures.json"
KEYED_TABLES = ("requests", "events", "exposures")

_PART = re.compile(r"/r(\d+)-[0-9a-f]{16}\.(?:arrow|parquet)$")


def new_part_key(table: str, day: date | None, revision: int) -> str:
    """`revision` is that of the commit that will make the part visible."""
    folder = f"{table}/day={day}" if day else table
    return f"{folder}/r{revision}-{secrets.token_hex(8)}.{'arrow' if table in KEYED_TABLES else 'parquet'}"


def revision_of_part(key: str) -> int | None:
    """None for a file that we did not write."""
    return int(match[1]) if (match := _PART.search(key)) else None
