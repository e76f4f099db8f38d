"""The stored shape of what a run carries beside its own columns, and how JSON values are put into it.

Each family is one column of lists. The schema is then the same whatever names a team uses, and a query reads only
the families that it needs.
"""

from collections import defaultdict
from collections.abc import Iterable
from itertools import chain
from typing import Any

import polars as pl
from pydantic_core import to_json

from pipeline.ingest.cells import cell_text, flattened
from pipeline.tables import TOKENS

_TEXT, _NUMBER = pl.String(), pl.Float64()

FIELDS: dict[str, dict[str, pl.DataType]] = {
    "knobs": {"name": _TEXT, "type": _TEXT, "text": _TEXT},  # type: text, number, flag, null or list
    "labels": {"text": _TEXT},
    "lineage": {"name": _TEXT, "text": _TEXT},
    "agents": {"id": _TEXT, "role": _TEXT, "model": _TEXT, "provider": _TEXT},
    "metrics": {"name": _TEXT, "score": _NUMBER, "unit": _TEXT},
    "round_scores": {"metric": _TEXT, "round": pl.Int64(), "value": _NUMBER},
    "agent_scores": {"metric": _TEXT, "agent": _TEXT, "value": _NUMBER},
    "keyed_scores": {"metric": _TEXT, "keys": _TEXT, "value": _NUMBER},  # keys: a JSON object of texts
    "model_usage": {"model": _TEXT, **dict.fromkeys(TOKENS, pl.Int64())},  # of a run that reported no cost
}
SCHEMA = pl.Schema({family: pl.List(pl.Struct(fields)) for family, fields in FIELDS.items()})

_KNOB_TYPES = {str: "text", int: "number", float: "number", bool: "flag", type(None): "null"}
_NUMERIC = (float, int)
_LARGEST = 1e300
_MAX_OBJECTS = 80_000  # cells that are held as Python objects, which take ten times the room


def number(value: object) -> float | None:
    """A finite JSON number, with true as 1. Anything else is missing."""
    return float(value) if isinstance(value, _NUMERIC) and -_LARGEST < value < _LARGEST else None


def whole_number(value: object) -> int | None:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return value if type(value) is int and abs(value) < 2**63 else None


def knob_cell(value: object) -> tuple[str, str]:
    """A knob's type and text."""
    return _KNOB_TYPES.get(type(value), "list") if value == value else "null", cell_text(value)


class RunLists:
    """Collects the families of many runs, each known by its row number."""

    def __init__(self) -> None:
        self._cells: dict[str, list[Any]] = defaultdict(list)  # of one entry after another
        self._frames: dict[str, list[pl.DataFrame]] = defaultdict(list)

    def add(self, family: str, entries: Iterable[tuple[Any, ...]]) -> None:
        """Each entry is a row number, then the family's fields."""
        cells = self._cells[family]
        cells += chain.from_iterable(entries)
        if len(cells) > _MAX_OBJECTS:
            self._frames[family].append(_frame(family, self._cells.pop(family)))

    def add_knobs(self, row: int, knobs: dict[str, Any]) -> None:
        self.add("knobs", [(row, name, *knob_cell(value)) for name, value in flattened(knobs)])

    def add_labels(self, row: int, labels: list[Any]) -> None:
        self.add("labels", [(row, text) for text in map(cell_text, labels) if text])

    def add_lineage(self, row: int, lineage: dict[str, Any]) -> None:
        self.add("lineage", [(row, name, cell_text(value)) for name, value in flattened(lineage)])

    def add_keyed(self, row: int, metric: str, scores: Iterable[tuple[dict[str, Any], object]]) -> None:
        """Each score is its keys and its value. One that has no number is kept, so that it counts as missing."""
        self.add("keyed_scores", [(row, metric, _keys_text(keys), number(value)) for keys, value in scores])

    def families(self) -> list[str]:
        """Those that have entries."""
        return [family for family in FIELDS if self._cells[family] or self._frames[family]]

    def entries(self, family: str) -> pl.DataFrame:
        """A row per entry: `row`, then the family's fields."""
        return pl.concat([*self._frames[family], _frame(family, self._cells[family])])

    def columns(self, height: int) -> pl.DataFrame:
        return pl.DataFrame([as_lists(family, self.entries(family), height) for family in FIELDS])


def _frame(family: str, cells: list[Any]) -> pl.DataFrame:
    schema = {"row": pl.UInt32()} | FIELDS[family]
    # Polars takes columns three times as fast as rows.
    return pl.DataFrame([cells[place :: len(schema)] for place in range(len(schema))], schema, orient="col")


def _keys_text(keys: dict[str, Any]) -> str:
    for key in keys.values():
        if type(key) is not str:
            return _keys_text({name: key_text(each) for name, each in keys.items()})
    return to_json(keys).decode()


def key_text(key: object) -> str:
    return ", ".join(map(cell_text, key)) if isinstance(key, list) else cell_text(key)


def as_lists(family: str, entries: pl.DataFrame, height: int) -> pl.Series:
    """A family's stored column. A run without entries has null."""
    if entries.is_empty():
        return no_lists(family, height)
    lists = entries.rechunk().group_by("row").agg(pl.struct(*FIELDS[family]).alias(family))
    places = pl.Series(dtype=pl.UInt32).clear(height).scatter(lists["row"], pl.int_range(len(lists), eager=True))
    return lists[family].gather(places)


def no_lists(family: str, height: int) -> pl.Series:
    return pl.Series(family, dtype=SCHEMA[family]).clear(height)


def as_entries(lists: pl.Series) -> pl.DataFrame:
    """The reverse of `as_lists`."""
    runs = lists.to_frame("entry").with_row_index("row").filter(pl.col("entry").list.len() > 0)
    return runs.explode("entry").unnest("entry")
