"""Raw cells from Python values."""

import json
import re
from collections.abc import Callable, Sequence
from typing import Any

import polars as pl

from pipeline.config.sources import DOCUMENT, ROW_KEY, ROW_VALUE
from pipeline.errors import UserError, did_you_mean
from pipeline.ingest import limits
from pipeline.ingest.mapping import Mapping
from pipeline.ingest.values.texts import LARGEST_EXACT

LOOKS_TYPED = r"[-+.\[\d]|true|false|null"


def frame_of(records: Sequence[dict[str, Any]], wants: Callable[[str], bool] | None = None) -> pl.DataFrame:
    """Every cell as text, and nested values as JSON text, so that no row's type is forced on another."""
    keys = [key for key in keys_of(records) if wants is None or wants(key)]
    check_width(len(keys))
    columns = [pl.Series(key, [cell_of(record, key) for record in records], pl.String) for key in keys]
    return pl.DataFrame(columns) if columns else pl.DataFrame(height=len(records))


def keys_of(records: Sequence[dict[str, Any]]) -> list[str]:
    return list(dict.fromkeys(key for record in records for key in record))


def is_knob(key: str) -> bool:
    return key[:5].lower() == "knob."


def cell_of(record: dict[str, Any], key: str) -> str | None:
    """A knob is compared in the type that its run recorded, so a null, or text such as "5", stays JSON."""
    value = record.get(key)
    if is_knob(key) and key in record and (value is None or re.match(LOOKS_TYPED, str(value), re.I)):
        return json.dumps(value, ensure_ascii=False) if isinstance(value, str | None) else text_of(value)
    return text_of(value)


def text_of(value: object) -> str | None:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bool | dict | list):
        return json.dumps(value, ensure_ascii=False, default=str)
    if type(value) is float and value.is_integer() and abs(value) < LARGEST_EXACT:
        return str(int(value))
    return str(value)


def check_width(columns: int) -> None:
    if columns > limits.COLUMNS:
        raise UserError(f"it has more than {limits.COLUMNS:,} columns, which is the limit. Export fewer.")


def rows_within(value: object, mapping: Mapping) -> list[Any] | None:
    """The rows at a source's `rows_at`, or of a wrapper such as {"data": [...], "page": 1}. None for a row itself."""
    if mapping.rows_at is not None:
        return _rows_at(value, mapping.rows_at, [path for path in mapping.paths if path.startswith(f"{DOCUMENT}.")])
    if not isinstance(value, dict):
        return None
    lists = {key: item for key, item in value.items() if isinstance(item, list) and not mapping.wants(key)}
    tables = [rows for rows in lists.values() if rows and isinstance(rows[0], dict)] or [
        rows for rows in lists.values() if not rows
    ]
    return tables[0] if len(tables) == 1 and sum(map(mapping.wants, value)) < 2 else None


def _rows_at(document: object, place: str, outside: list[str]) -> list[dict[str, Any]]:
    """Each row also gets its key or position, and the document's values at the `outside` paths."""
    rows = _at(document, place)
    if not isinstance(rows, list | dict):
        keys = (
            [key for key in document if re.fullmatch(r"[a-z_]{1,30}", str(key))] if isinstance(document, dict) else []
        )
        near = did_you_mean(place.partition(".")[0], keys)
        raise UserError(f"there is no list or object at {place!r}, which `rows_at` names.{near}")
    shared = {path: _at(document, path) for path in outside}
    return [
        {ROW_KEY: key, **shared, **(row if isinstance(row, dict) else {ROW_VALUE: row})}
        for key, row in (rows.items() if isinstance(rows, dict) else enumerate(rows))
    ]


def _at(value: Any, path: str) -> Any:
    for step in re.findall(r"[^.\[\]]+", path.removeprefix(DOCUMENT)):
        if isinstance(value, list):
            value = dict(enumerate(value)).get(int(step)) if step.isdecimal() else None
        else:
            value = value.get(step) if isinstance(value, dict) else None
    return value
