"""The tables that card experiments are made from."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Self

import polars as pl

from pipeline.costs.usage import USAGE_COLUMNS, has_ambiguous_usage
from pipeline.store.splits import with_split_times
from pipeline.tables import TABLES

BOARD_TABLES = ("runs", "usage", "cards", "card_events", "pins", "routing")
_RUN_COLUMNS = [
    *("run_id", "time", "status", "started", "card_id", "column", "experiment", "variant", "switched_from"),
    *("provider", *USAGE_COLUMNS),
]


@dataclass(frozen=True)
class BoardTables:
    runs: pl.DataFrame
    usage: pl.DataFrame
    cards: pl.DataFrame
    card_events: pl.DataFrame
    pins: pl.DataFrame
    routing: pl.DataFrame
    first_event: datetime | None  # of the whole board

    @classmethod
    def read(cls, read_table: Callable[[str, list[str]], pl.DataFrame]) -> Self:
        """`read_table` gives the named columns of a table, as `Store.read` does."""
        columns = {name: list(TABLES[name].columns) for name in BOARD_TABLES}
        columns |= {"runs": _RUN_COLUMNS, "usage": ["run_id", *USAGE_COLUMNS]}
        as_text = pl.col(pl.Categorical).cast(pl.String)
        tables = {name: read_table(name, columns[name]).with_columns(as_text) for name in BOARD_TABLES}
        tables["routing"] = with_split_times(tables["routing"])
        return cls(**tables, first_event=tables["card_events"].select(pl.min("time")).item())

    def experiments(self) -> list[str]:
        """Returns the names that a run or a pin gives, in order."""
        return sorted({*self.runs["experiment"].drop_nulls().unique(), *self.pins["experiment"].unique()})

    def only(self, experiments: Collection[str]) -> Self:
        """Keeps the rows that the reports of these experiments read, and gives the same reports."""
        is_own = pl.col("experiment").is_in(list(experiments))
        runs, pins = self.runs.filter(is_own), self.pins.filter(is_own)
        on_own_card = _among("card_id", runs) | _among("card_id", pins)
        is_read = (is_own | (pl.col("experiment").is_null() & on_own_card)).fill_null(False)
        # Another run with the same id matters only because it makes `usage` ambiguous.
        namesakes = self.runs.filter(~is_read, _among("run_id", runs)).select("run_id", "time")
        return replace(
            self,
            runs=pl.concat([self.runs.filter(is_read), namesakes], how="diagonal"),
            usage=self.usage.filter(_among("run_id", runs)),
            cards=self.cards.filter(on_own_card),
            card_events=self.card_events.filter(on_own_card),
            pins=pins,
            routing=self.routing.filter(pl.col("feature").is_in(list(experiments))),
        )

    def digests(self) -> dict[str, int]:
        """Returns, for each experiment, a sum of the hashes of the rows that `only` keeps for it."""

        tables = {name: getattr(self, name) for name in BOARD_TABLES}
        tables["runs"] = self.runs.with_columns(ambiguous=has_ambiguous_usage(self.runs["run_id"], self.usage))
        runs, usage, cards, events, pins, routing = (
            table.with_columns(hash=table.hash_rows(seed)).lazy() for seed, table in enumerate(tables.values())
        )
        outside, runs = runs.filter(pl.col("experiment").is_null()), runs.drop_nulls("experiment")
        members = pl.concat([rows.select("experiment", "card_id") for rows in (runs, pins)]).unique()
        of_cards = pl.concat([rows.select("card_id", "hash") for rows in (outside, cards, events)])
        parts = [
            runs,
            pins,
            of_cards.join(members, on="card_id"),
            usage.join(runs.select("experiment", "run_id"), on="run_id"),
            routing.rename({"feature": "experiment"}).join(members, on="experiment", how="semi"),
        ]
        sums = pl.concat(part.select("experiment", "hash") for part in parts).group_by("experiment").sum()
        return dict(sums.sort("experiment").collect().iter_rows())


def _among(column: str, rows: pl.DataFrame) -> pl.Expr:
    return pl.col(column).is_in(rows[column].implode())
