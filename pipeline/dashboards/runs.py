"""Every run, as the tables that queries read. Each is loaded when a query first needs it."""

from collections.abc import Callable, Hashable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from threading import RLock
from typing import TypeVar, cast

import polars as pl
from cachetools import LRUCache

from pipeline.config.project import Project
from pipeline.config.spelling import snake_case
from pipeline.costs.totals import BOUNDS
from pipeline.costs.usage import USAGE_COLUMNS, has_ambiguous_usage, usage_per_run
from pipeline.dashboards.spans import rows_within, spans_of
from pipeline.ingest.cells import cell_texts
from pipeline.ingest.run_lists import SCHEMA
from pipeline.store.dtypes import schema_of
from pipeline.tables import CALLS, TABLES

OWN_COLUMNS = (*TABLES["runs"].columns, "day", "total_cost_usd")
PREFIXES = ("knob", "label", "label_flag", "lineage", "agent_model", "agent_provider", "agent_role")

Lists = tuple[pl.Series, pl.Series]  # a family's stored column in any order, and each run's place in it
Frame = TypeVar("Frame", pl.DataFrame, pl.Series)


def _no_usage() -> pl.DataFrame:
    return pl.DataFrame(schema=schema_of(TABLES["usage"]))


@dataclass
class Runs:
    """A run is known by its place, which long tables give in their column `row`. Two runs may share an id."""

    project: Project
    read: Callable[[list[str]], pl.DataFrame]  # these columns of the stored `runs` table
    read_lists: Callable[[str], Lists]
    read_usage: Callable[[], pl.DataFrame] = _no_usage
    cache_bytes: int = 2_000 * 2**20
    read_calls: Callable[[], pl.DataFrame] = pl.DataFrame  # the column `CALLS`, where the runs have it
    _lock: RLock = field(default_factory=RLock, init=False)

    @cached_property
    def _own(self) -> pl.DataFrame:
        """The runs' own columns. They fix each run's place, so they are kept whatever the budget."""
        own = self.read(list(TABLES["runs"].columns))
        return own.drop(name for name in own.columns if name != "run_id" and not own[name].count()).rechunk()

    @cached_property
    def cache(self) -> LRUCache[Hashable, pl.DataFrame | pl.Series]:
        room = max(self.cache_bytes - int(self._own.estimated_size()), 0)
        return LRUCache(room, getsizeof=lambda frame: int(frame.estimated_size()) + 1_000)

    def cached(self, key: Hashable, make: Callable[[], Frame]) -> Frame:
        """Keeps what `make` gives for later queries, for as long as the cache has room for it."""
        with self._lock:
            if key in self.cache:
                return cast(Frame, self.cache[key])
            frame = make()
            with suppress(ValueError):  # It is larger than the whole cache.
                self.cache[key] = frame
            return frame

    @property
    def ids(self) -> pl.Series:
        return self._own["run_id"]

    def __len__(self) -> int:
        return len(self.ids)

    def column(self, name: str) -> pl.Series:
        """One of OWN_COLUMNS, in its own type."""
        if name == "day":
            return self.cached(name, lambda: self._days().alias(name))
        if name == "total_cost_usd":
            return self.costs()["total_cost_usd"]
        if name in self._own:
            return self._own[name]
        return pl.Series(name, dtype=schema_of(TABLES["runs"])[name]).clear(len(self))

    def entries(self, family: str) -> pl.DataFrame:
        """A row per entry of a stored family, in the order of the runs, with its text as categories."""
        return self.cached(family, lambda: self._entries(family))

    def knob(self, name: str) -> pl.DataFrame:
        """What each run that has the knob recorded: row, type, text."""
        return self.cached(("knob", name), lambda: named(self.entries("knobs"), name))

    def cells(self, prefix: str) -> pl.DataFrame:
        """The dimensions under one of PREFIXES: row, name, text."""
        if prefix in ("knob", "lineage"):
            return self.entries({"knob": "knobs"}.get(prefix, prefix)).select("row", "name", "text")
        if prefix.startswith("agent_"):
            return self.entries("agents").select("row", name="id", text=prefix.removeprefix("agent_"))
        return self.cached(("cells", prefix), lambda: self._label_cells(flags=prefix == "label_flag"))

    def dimension(self, key: str) -> pl.Series:
        """Each run's cell, or null for a run that does not carry the key."""

        def make() -> pl.Series:
            prefix, _, name = key.partition(".")
            if key in OWN_COLUMNS:
                return as_categories(own_texts(self.column(key)).to_frame()).to_series()
            if prefix not in PREFIXES:
                return pl.Series(dtype=categories()).clear(len(self))
            return by_row(named(self.cells(prefix), name), "text", len(self))

        return self.cached(("dimension", key), make)

    def costs(self) -> pl.DataFrame:
        """Each run's `total_cost_usd`, or else its `BOUNDS`, and `estimated_usd`, the part that comes from prices."""
        return self.cached("costs", self._costs)

    def distinct_ids(self) -> pl.Series:
        """Each run's id. A shared id also gets the run's experiment, or its time if that is not enough."""

        def make() -> pl.Series:
            run_id, experiment, time = pl.col("run_id"), pl.col("experiment"), pl.col("time")
            runs = pl.DataFrame([self.ids, self.column("experiment"), self.column("time")])
            is_enough = experiment.is_not_null() & pl.struct(run_id, experiment).is_unique()
            detail = pl.concat_str(experiment, time.dt.strftime("%F %T UTC"), separator=", ", ignore_nulls=True)
            named = pl.format("{} ({})", run_id, pl.when(is_enough).then(experiment).otherwise(detail))
            return as_categories(runs.select(pl.when(run_id.is_unique()).then(run_id).otherwise(named))).to_series()

        return self.cached("distinct ids", make) if self.shares_id().any() else self.dimension("run_id")

    def shares_id(self) -> pl.Series:
        """Flags the runs whose id another run has too."""
        return self.cached("shares id", self.ids.is_duplicated)

    def has_ambiguous_usage(self) -> pl.Series:
        return self.cached("ambiguous usage", lambda: has_ambiguous_usage(self.ids, self.read_usage()))

    def _entries(self, family: str) -> pl.DataFrame:
        lists, places = self.read_lists(family)
        if lists.null_count() == len(lists):  # such a column may have any type
            lists, places = pl.Series(dtype=SCHEMA[family]), places.clear()
        pieces = (piece.explode(empty_as_null=False, keep_nulls=False) for piece in lists.get_chunks())
        entries = as_categories(pl.concat(piece.struct.unnest() for piece in pieces)).rechunk()
        # Entries are put in order many times faster than the lists that hold them.
        order = rows_within(spans_of(lists.list.len().fill_null(0))[places].with_row_index("run"))
        return order.select(row="run").hstack(entries[order["row"]])

    def _days(self) -> pl.Series:
        return self.column("time").dt.convert_time_zone(self.project.timezone).dt.date()

    def _costs(self) -> pl.DataFrame:
        # Each run's place stands in for its id, which may not be its own alone.
        own = [name for name in ("time", "provider", *USAGE_COLUMNS) if name != CALLS]
        runs = (
            pl.DataFrame([self.column(name) for name in own]).with_columns(self.read_calls()).with_row_index("run_id")
        )
        places = self.ids.to_frame().with_row_index("row").filter(~self.shares_id())
        usage = self.read_usage().join(places, on="run_id", maintain_order="left")
        usage = usage.drop("run_id").rename({"row": "run_id"})
        logged = self._entries("model_usage").cast({"model": pl.String}).rename({"row": "run_id"})
        usage = pl.concat([usage, logged.join(usage, on="run_id", how="anti")], how="diagonal")
        totals = (
            usage_per_run(self.project, runs, usage).rename({"run_id": "row", "cost_usd": "total_cost_usd"}).collect()
        )
        known = totals.filter(~self.has_ambiguous_usage().gather(totals["row"]))
        return pl.DataFrame([by_row(known, name, len(self)) for name in ("total_cost_usd", "estimated_usd", *BOUNDS)])

    def _label_cells(self, flags: bool) -> pl.DataFrame:
        labels = self.entries("labels")
        parts = pl.col("text").cast(pl.String).str.splitn("=", 2).struct.rename_fields(["name", "value"])
        distinct = labels.select(pl.col("text").unique()).with_columns(parts=parts).unnest("parts")
        if flags:
            distinct = distinct.filter(pl.col("value").is_null()).with_columns(value=pl.lit("True"))
        distinct = distinct.drop_nulls("value").filter(pl.col("name") != "").sort("value")
        # Of a repeated key, the first in sorted order wins.
        ranked = labels.join(as_categories(distinct).with_row_index("rank"), on="text")
        first = ranked.group_by("row", "name").agg(pl.col("rank").min())
        return first.select("row", "name", text=as_categories(distinct)["value"].gather(first["rank"]))


def categories() -> pl.Categorical:
    """Categories of their own, which are freed with their column. Polars' shared ones would only ever grow."""
    return pl.Categorical(pl.Categories.random())


def as_categories(table: pl.DataFrame) -> pl.DataFrame:
    return table.cast({name: categories() for name, kind in table.schema.items() if kind == pl.String})


def own_texts(column: pl.Series) -> pl.Series:
    if isinstance(column.dtype, pl.Datetime):
        return column.dt.strftime("%Y-%m-%dT%H:%M:%S%.fZ")
    return cell_texts(column)


def is_one_of(column: pl.Series, wanted: list[str]) -> pl.Series:
    return matches(column, pl.col("cell").is_in(wanted))


def matches(column: pl.Series, condition: pl.Expr) -> pl.Series:
    """Whether each cell meets a condition on the text `cell`, tried once per distinct value. Null is blank."""
    distinct = column.unique()
    passing = distinct.filter(distinct.cast(pl.String).fill_null("").to_frame("cell").select(condition).to_series())
    return column.is_in(passing.implode(), nulls_equal=True)


def named(entries: pl.DataFrame, name: str, column: str = "name") -> pl.DataFrame:
    """The entries of a name. Flat columns' names were stored in snake_case, as all headers are."""
    found = having(entries, column, name)
    return having(entries, column, snake_case(name)) if found.is_empty() else found


def having(entries: pl.DataFrame, column: str, text: str) -> pl.DataFrame:
    return entries.filter(pl.col(column) == text)


def by_row(entries: pl.DataFrame, column: str, size: int) -> pl.Series:
    """A column of a long table as one cell per row, with null for the rows that have no entry."""
    places = pl.int_range(len(entries), dtype=pl.UInt32, eager=True)
    return entries[column].gather(places.clear(size).scatter(entries["row"], places))


def mask_of(rows: pl.Series, size: int) -> pl.Series:
    """True at these places."""
    return pl.repeat(False, size, eager=True).scatter(rows, True)
