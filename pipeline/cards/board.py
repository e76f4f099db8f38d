"""The tables that card experiments are made from."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Self

import polars as pl

from pipeline.tables import TABLES, TOKENS

_RUN_COLUMNS = [
    *("run_id", "time", "status", "started", "card_id", "column"),
    *("experiment", "variant", "switched_from", "model", "cost_usd", *TOKENS),
]


@dataclass(frozen=True)
class BoardTables:
    runs: pl.DataFrame
    usage: pl.DataFrame
    cards: pl.DataFrame
    card_events: pl.DataFrame
    pins: pl.DataFrame
    routing: pl.DataFrame

    @classmethod
    def read(cls, read_table: Callable[[str, list[str]], pl.DataFrame]) -> Self:
        """`read_table` gives the named columns of a table, as `Store.read` does."""
        columns = {name: list(TABLES[name].columns) for name in BOARD_TABLES} | {"runs": _RUN_COLUMNS}
        as_text = pl.col(pl.Categorical).cast(pl.String)
        return cls(**{name: read_table(name, columns[name]).with_columns(as_text) for name in BOARD_TABLES})


BOARD_TABLES = tuple(field.name for field in fields(BoardTables))
