"""Reaching into nested values: structs, lists, and JSON text."""

import json
import re

import polars as pl

from pipeline.errors import UserError


def dig(values: pl.Series, steps: list[str]) -> pl.Series | None:
    """The values at a path, or None if no row has it. A key may itself hold dots, as `gen_ai.request.model` does."""
    if not steps:
        return values
    found = []
    for count in range(1, len(steps) + 1):
        child = _child(values, ".".join(steps[:count]))
        if child is not None and (inner := dig(child, steps[count:])) is not None:
            found.append(inner)
    return pl.select(pl.coalesce(found)).to_series() if found else None


def spellings_of(key: str, values: pl.Series) -> list[str]:
    """How the nested values spell a key that is given in snake_case."""
    text = as_json(values) if values.dtype.is_nested() else values.cast(pl.String, strict=False)
    words = r"[\s_-]+".join(re.sub(r"([^\w\s])", r"\\\1", word) for word in key.split("_"))
    return text.str.extract(rf'(?i)"({words})"\s*:').drop_nulls().unique().sort().to_list()


def json_path(key: str) -> str:
    return f"$[{json.dumps(key, ensure_ascii=False)}]"


def as_json(values: pl.Series) -> pl.Series:
    """Nested values as JSON text."""
    if "Binary" in str(values.dtype):
        raise UserError(f"`{values.name}` holds bytes among nested values. Name a key inside it, with a dotted path.")
    if isinstance(values.dtype, pl.Map):
        entry = pl.element().struct
        pair = pl.struct(v=entry.field("key").cast(pl.String)).struct.json_encode().str.slice(5).str.head(-1) + ":"
        pair += pl.struct(v=entry.field("value")).struct.json_encode().str.slice(5).str.head(-1)
        return "{" + values.map.entries().list.eval(pair).list.join(",") + "}"
    wrapped = values.alias("v").to_frame().to_struct().struct.json_encode()
    return wrapped.str.slice(len('{"v":')).str.head(-1).replace("null", None)


def _child(values: pl.Series, key: str) -> pl.Series | None:
    if isinstance(values.dtype, pl.Struct):
        return values.struct.field(key) if key in values.struct.fields else None
    if values.dtype.is_nested():
        values = as_json(values)
    if values.dtype != pl.String or ("." in key and not values.str.contains(key, literal=True).any()):
        return None
    child = values.str.json_path_match(json_path(key))
    if key.isdecimal():
        child = child.fill_null(values.str.json_path_match(f"$[{key}]"))
    if (whole := child.str.contains(r"^-?\d+\.0$")).any():
        is_number = whole & ~values.str.contains(pl.lit('"' + child + '"'), literal=True)
        child = child.str.strip_suffix(".0").zip_with(is_number.fill_null(False), child)
    return child if child.count() else None
