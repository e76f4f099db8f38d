"""Requests and events store their ids as 64-bit keys. The hash is part of the stored format."""

from functools import cache

import polars as pl
import polars_hash

from pipeline.store.dtypes import schema_of
from pipeline.store.layout import KEYED_TABLES
from pipeline.tables import TABLES, Table


def key_of(text: pl.Expr) -> pl.Expr:
    """XXH3-64 of the UTF-8 text, with seed 0. Null stays null."""
    return polars_hash.NonCryptographicHashingNameSpace(text).xxh3_64()


def key_columns(table: Table) -> dict[str, str]:
    """The name of each id column that the table stores as a key, and the name of that key."""
    if table.name not in KEYED_TABLES:
        return {}
    return {name: name.removesuffix("_id") + "_key" for name, kind in table.columns.items() if kind == "id"}


def stored_schema(table: Table) -> pl.Schema:
    """The table's own columns in a part. Of the ids that become keys, only the user's text is kept."""
    return _stored_schema(table.name)


@cache
def _stored_schema(name: str) -> pl.Schema:
    table = TABLES[name]
    keys = key_columns(table)
    plain = {name: dtype for name, dtype in schema_of(table).items() if name not in keys or name == "user_id"}
    return pl.Schema(plain | dict.fromkeys(keys.values(), pl.UInt64()))
