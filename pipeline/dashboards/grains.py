"""The rows of each grain, over all runs. A query picks from them, and never builds its own."""

from collections.abc import Callable, Hashable
from typing import cast

import polars as pl
from pydantic_core import from_json

from pipeline.dashboards.runs import Runs, as_categories, by_row, categories, mask_of, named
from pipeline.dashboards.spans import rows_within, spans_of
from reports.models.dashboard import Grain

_AGENT = ("agent_id", "agent_role", "agent_model", "agent_provider")
_OWN_KEYS = {"run": (), "round": ("round_number",), "agent": _AGENT, "keyed": ()}
_FAMILIES = {"run": "metrics", "round": "round_scores", "agent": "agent_scores", "keyed": "keyed_scores"}


class GrainRows:
    """Each run's rows lie together, in the order of the runs."""

    def __init__(self, runs: Runs, grain: Grain) -> None:
        self.runs, self.grain = runs, grain
        self.own_keys: tuple[str, ...] = _OWN_KEYS[grain]
        self.table = runs.cached(("rows", grain), self._table)
        self.run = self.table["run"]

    def __len__(self) -> int:
        return len(self.table)

    @property
    def always_present(self) -> pl.Series:
        """Which rows exist whatever the query's metrics are. The others need one of them to have reported."""
        return self.table.get_column("always_present", default=pl.repeat(self.grain == "run", len(self), eager=True))

    def of_runs(self, runs: pl.DataFrame) -> pl.DataFrame:
        """Each `row` of each `run` in turn, beside the other columns."""
        if self.grain == "run":
            return runs.with_columns(row="run")

        def make() -> pl.DataFrame:
            counts = self.run.rle().struct.unnest().rename({"value": "row"})
            return spans_of(by_row(counts, "len", len(self.runs)).fill_null(0))

        return rows_within(runs.hstack(self.runs.cached(("spans", self.grain), make)[runs["run"]]))

    def runs_with(self, name: Hashable, cells: Callable[[], pl.Series]) -> pl.Series:
        """A flag per run: whether one of its rows has a cell. `name` says which cells these are."""

        def make() -> pl.Series:
            return mask_of(self.run.filter(cells().is_not_null()), len(self.runs))

        return self.runs.cached(("runs with", self.grain, name), make)

    def owns(self, key: str) -> bool:
        """Whether the key is the grain's own, and not the run's."""
        return key in self.own_keys or (self.grain == "keyed" and key.startswith("key."))

    def dimension(self, key: str) -> pl.Series:
        """Each row's cell for a key that the grain owns, or null for a row that does not carry it."""
        if key in self.own_keys:
            return self.table[key]
        name = key.removeprefix("key.")
        return self.runs.cached(("key", name), lambda: by_row(named(self.key_cells(), name), "text", len(self)))

    def key_cells(self) -> pl.DataFrame:
        """The dimensions under `key.`: row, name, text."""

        def make() -> pl.DataFrame:
            distinct = self.table["keys"].unique()
            pairs = [(place, *pair) for place, keys in enumerate(distinct) for pair in from_json(keys).items()]
            cells = pl.DataFrame(pairs, {"place": pl.UInt32, "name": pl.String, "text": pl.String}, orient="row")
            cells = as_categories(cells).with_columns(keys=distinct.gather(cells["place"]))
            return self.table.select("keys").with_row_index("row").join(cells, on="keys").select("row", "name", "text")

        return self.runs.cached("key cells", make)

    def score(self, metric: str) -> pl.Series:
        """Each row's value: null where the metric reported nothing, and NaN where what it reported is no number."""

        def make() -> pl.Series:
            return by_row(named(self.scores(), metric, "metric"), "value", len(self))

        return self.runs.cached(("score", self.grain, metric), make)

    def scores(self) -> pl.DataFrame:
        """What every metric reported: row, metric, value."""
        return self.runs.cached(("scores", self.grain), self._scores)

    def _scores(self) -> pl.DataFrame:
        entries = self.runs.entries(_FAMILIES[self.grain])
        match self.grain:
            case "run":
                entries = entries.rename({"name": "metric", "score": "value"})
            case "keyed":
                entries = entries.drop("row").with_row_index("row")
            case _:
                entries = entries.with_columns(row=self._places().tail(len(entries)))
        return entries.select("row", "metric", pl.col("value").fill_null(float("nan")))

    def _mentions(self) -> pl.DataFrame:
        """The run and the round or agent (`key`) of each entry. A run's roster comes before all scores."""
        scored = self.runs.entries(_FAMILIES[self.grain]).select(run="row", key=self.grain)
        if self.grain == "round":
            return scored
        roster = self.runs.entries("agents").select(run="row", key="id")
        return pl.concat([each.cast({"key": pl.String}) for each in (roster, scored)])

    def _places(self) -> pl.Series:
        """The row of each mention. Keys are sorted, since rows may be made again beside columns that were kept."""

        def make() -> pl.Series:
            run, key = self._mentions()
            distinct = key.unique().sort()
            return (run.cast(pl.UInt64) * len(distinct) + distinct.search_sorted(key)).rank("dense") - 1

        return self.runs.cached(("places", self.grain), make)

    def _table(self) -> pl.DataFrame:
        if self.grain == "run":
            return pl.int_range(len(self.runs), dtype=pl.UInt32, eager=True).to_frame("run")
        if self.grain == "keyed":
            return self.runs.entries("keyed_scores").select("keys", run="row")
        places = self._places()
        size = cast(int, places.max()) + 1 if len(places) else 0
        mentions = self._mentions().with_row_index("place").with_columns(row=places)
        run, key = mentions.select("run", "key")[by_row(mentions, "place", size)]
        if self.grain == "round":
            rounds = key.unique().sort()
            texts = rounds.cast(pl.String).cast(categories())
            return pl.DataFrame({"run": run, "round_number": texts.gather(rounds.search_sorted(key))})
        roster = self.runs.entries("agents")
        roster = roster.with_columns(row=places.head(len(roster)))
        described = {name: by_row(roster, name.removeprefix("agent_"), size).fill_null("") for name in _AGENT[1:]}
        always_present = mask_of(roster["row"], size)
        return as_categories(pl.DataFrame({"run": run, "agent_id": key, **described, "always_present": always_present}))
