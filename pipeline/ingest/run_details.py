"""A run's knobs, labels, lineage, agents and metrics, from flat columns or nested JSON to their stored columns."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import repeat
from typing import Any
from unicodedata import normalize

import polars as pl
from pydantic_core import from_json

from pipeline.ingest.cells import cell_text, cell_texts
from pipeline.ingest.nested import as_json
from pipeline.ingest.run_lists import FIELDS, SCHEMA, RunLists, as_entries, as_lists, knob_cell, no_lists, number

__all__ = ["NESTED", "SCHEMA", "run_details"]

_NUMBER = re.compile(r"[-+]?((0|[1-9][0-9]*)(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]{1,2})?")  # 007 is a name
_THOUSANDS = {  # by whether the file has decimal commas
    False: re.compile(r"-?[1-9][0-9]{0,2}([, ][0-9]{3})+(\.[0-9]+)?"),
    True: re.compile(r"-?[1-9][0-9]{0,2}([. ][0-9]{3})+(,[0-9]+)?"),
}
_WORDS = {"true": True, "false": False, "null": None}
_FLAT = {"knob": "knobs", "label": "labels", "lineage": "lineage", "metric": "metrics"}


def run_details(
    raw: pl.DataFrame, *, json_columns: Collection[str] = (), decimal_comma: bool = False
) -> tuple[pl.DataFrame, pl.Series]:
    """The stored columns of these runs, and for each run the reason to set it aside, if there is one.

    Flat text is read like a spreadsheet's cell, unless its column is among `json_columns`.
    """
    found: dict[str, list[pl.DataFrame]] = defaultdict(list)
    reasons = pl.Series("reason", dtype=pl.String).clear(raw.height)
    # Flat columns come last, so that they win over a nested value of the same name.
    for column in sorted(raw.iter_columns(), key=lambda column: column.name not in NESTED):
        prefix, _, name = column.name.partition(".")
        if column.name in NESTED:
            lists, faults = _nested(column)
            reasons = reasons.fill_null(faults)
            for family, entries in lists:
                found[family].append(entries)
        elif prefix in _FLAT and name:
            is_json = column.name in json_columns or column.dtype.is_nested()
            for family, entries in _flat(_FLAT[prefix], name, _as_json(column), is_json, decimal_comma):
                found[family].append(entries)
    columns = {family: no_lists(family, raw.height) for family in FIELDS}
    for family, parts in found.items():
        entries = pl.concat(parts)
        if "name" in FIELDS[family] and family in raw.columns and len(parts) > 1:
            entries = entries.unique(["row", "name"], keep="last", maintain_order=True)
        columns[family] = as_lists(family, entries, raw.height)
    return pl.DataFrame(columns), reasons


def _as_json(column: pl.Series) -> pl.Series:
    """Lists and structs, as Parquet holds them, become JSON text. Other columns stay as they are."""
    return as_json(column).alias(column.name) if column.dtype.is_nested() else column


def _distinct(column: pl.Series) -> tuple[list[Any], pl.Series]:
    """The distinct values, and each row's place among them. Runs of a sweep repeat most of what they carry."""
    values = column.drop_nulls().unique(maintain_order=True)
    places = pl.int_range(len(values), dtype=pl.UInt32, eager=True)
    if len(values) < len(column):
        places = column.replace_strict(values, places, default=None, return_dtype=pl.UInt32)
    return values.to_list(), places


def _spread(lists: RunLists, size: int, places: pl.Series) -> Iterator[tuple[str, pl.DataFrame]]:
    """Hand each run the entries of its distinct value."""
    all_differ = size == len(places)
    for family in lists.families():
        entries = lists.entries(family)
        yield family, entries if all_differ else as_entries(as_lists(family, entries, size).gather(places))


def _flat(
    family: str, name: str, column: pl.Series, is_json: bool, decimal_comma: bool
) -> Iterator[tuple[str, pl.DataFrame]]:
    if family == "metrics" and (column.dtype.is_numeric() or column.dtype == pl.Boolean):
        scores = column.cast(pl.Float64).to_frame("score").with_row_index("row").filter(pl.col("score").is_finite())
        yield family, scores.select("row", name=pl.lit(name), score="score", unit=pl.lit(None, pl.String))
        return
    if column.dtype == pl.Float32 or column.dtype.is_decimal():
        column = column.cast(pl.String).cast(pl.Float64)  # by way of text, so that 0.2 stays 0.2
    typed = column.dtype.is_numeric() or column.dtype == pl.Boolean
    values, places = _distinct(column if typed else cell_texts(column))
    if is_json:
        values = [from_json(text) for text in values]
    elif not typed and family in ("knobs", "metrics"):
        values = [_typed(text, decimal_comma) for text in values]
    if any(isinstance(value, dict) for value in values) or family == "metrics":
        lists = RunLists()
        for row, value in enumerate(values):
            with suppress(ValueError):
                NESTED[family](lists, row, {name: value})
        yield from _spread(lists, len(values), places)
        return
    cells = pl.DataFrame(list(map(knob_cell, values)), {"type": pl.String, "text": pl.String}, orient="row")
    entries = cells[places].with_row_index("row").with_columns(name=pl.lit(name)).drop_nulls()
    if not is_json:
        entries = entries.filter((pl.col("text") != "") | (pl.col("type") == "null"))
    if family == "labels":
        entries = entries.filter(pl.col("text") != "").with_columns(text=pl.lit(f"{name}=") + pl.col("text"))
    yield family, entries.select("row", *FIELDS[family])


def _typed(cell: str, decimal_comma: bool) -> object:
    text = cell.strip()
    digits = normalize("NFKC", text)
    if _THOUSANDS[decimal_comma].fullmatch(digits):
        digits = re.sub("[. ]" if decimal_comma else "[, ]", "", digits)
    digits = digits.replace(",", ".") if decimal_comma else digits
    if _NUMBER.fullmatch(digits):
        return int(digits) if digits.lstrip("+-").isdigit() and len(digits) < 100 else float(digits)
    if text.startswith(("[", '"')):
        with suppress(ValueError):
            return from_json(text)
    return _WORDS.get(text.lower(), text)


def _nested(column: pl.Series) -> tuple[Iterator[tuple[str, pl.DataFrame]], pl.Series]:
    texts, places = _distinct(_as_json(column).cast(pl.String))
    lists, add = RunLists(), NESTED[column.name]
    faults: list[str | None] = [None] * len(texts)
    for row, text in enumerate(texts):
        try:
            if (value := _parsed(text, column.name)) is not None:
                add(lists, row, value)
        except ValueError:
            faults[row] = f"{column.name} is not {_SHAPES[column.name]}"
    return _spread(lists, len(texts), places), pl.Series(faults, dtype=pl.String).gather(places)


def _parsed(text: str, family: str) -> Any:
    if family == "labels" and not text.lstrip().startswith(("[", "{", '"', "null")):
        return text
    value = from_json(text) if text.strip() else None
    # Some exports hold the JSON inside a JSON string.
    return _parsed(value, family) if isinstance(value, str) else value


def _mapping(value: object) -> dict[str, Any]:
    if isinstance(value, dict):
        return value
    if value is None:
        return {}
    raise ValueError


def _list(value: object) -> list[Any]:
    if not (value is None or isinstance(value, list)):
        raise ValueError
    return value or []


def _add_labels(lists: RunLists, row: int, labels: object) -> None:
    if isinstance(labels, str):
        labels = [label.strip() for label in re.split("[,;]", labels)]
    elif isinstance(labels, dict):
        labels = [f"{key}={cell_text(value)}" for key, value in labels.items() if value is not None]
    lists.add_labels(row, _list(labels))


def _add_agents(lists: RunLists, row: int, agents: object) -> None:
    described = [[cell_text(_mapping(agent).get(field)) for field in FIELDS["agents"]] for agent in _list(agents)]
    if not all(agent[0] for agent in described):
        raise ValueError
    lists.add("agents", {agent[0]: (row, *agent) for agent in described}.values())


def _add_metrics(lists: RunLists, row: int, metrics: object) -> None:
    for name, metric in _mapping(metrics).items():
        if not isinstance(metric, dict):
            lists.add("metrics", [(row, name, number(metric), None)])
            continue
        lists.add("metrics", [(row, name, number(metric.get("score")), cell_text(metric.get("unit")) or None)])
        for part, family, read in _PARTS:
            if given := metric.get(part):
                scores = _reported(given)
                lists.add(family, zip(repeat(row), repeat(name), read(tuple(scores)), map(number, scores.values())))
        if keyed := _list(metric.get("keyed")):
            scored = [(_mapping(each.get("keys")), each.get("value")) for each in map(_mapping, keyed)]
            lists.add_keyed(row, name, scored)


def _reported(given: object) -> dict[str, Any]:
    """Parquet gives every run every round and agent, with null for those that it did not report."""
    scores = _mapping(given)
    return {at: value for at, value in scores.items() if value is not None} if None in scores.values() else scores


@lru_cache(maxsize=64)
def _rounds(texts: tuple[str, ...]) -> tuple[int, ...]:
    if any(len(text) > 18 for text in texts):
        raise ValueError
    return tuple(map(int, texts))


_PARTS = (("per_round", "round_scores", _rounds), ("per_agent", "agent_scores", tuple))
NESTED: dict[str, Callable[[RunLists, int, Any], None]] = {
    "knobs": lambda lists, row, knobs: lists.add_knobs(row, _mapping(knobs)),
    "labels": _add_labels,
    "lineage": lambda lists, row, lineage: lists.add_lineage(row, _mapping(lineage)),
    "agents": _add_agents,
    "metrics": _add_metrics,
}
_SHAPES = {
    "knobs": "a JSON object",
    "labels": "a list of tags",
    "lineage": "a JSON object",
    "agents": "a JSON list of objects that each have an id",
    "metrics": "a JSON object of numbers, or of objects with score, per_round (by whole numbers), per_agent or keyed",
}
