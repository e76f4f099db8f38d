"""The keys that a cohort carries at a grain, and the refusal of any other."""

import re
from collections.abc import Collection
from functools import cached_property

import polars as pl

from pipeline.dashboards.cohort import Selection
from pipeline.dashboards.grains import GrainRows
from pipeline.dashboards.grammar import RUN_COLUMN_UNITS, Measure
from pipeline.dashboards.refusals import Refusal
from pipeline.dashboards.runs import OWN_COLUMNS, PREFIXES, by_row, named
from pipeline.errors import did_you_mean
from reports.models.dashboard import Grain

_GRAIN_OF = {"round_number": "round"} | dict.fromkeys(
    ("agent_id", "agent_role", "agent_model", "agent_provider"), "agent"
)
_RUNS_OWN_PART = re.compile(r" ?\([^()]*\)$")  # as in the unit "fraction of rounds (12/15)"
_MAX_COMPARED = 5_000  # keys that are searched for near ones


class Keys:
    def __init__(self, selection: Selection, grain: Grain) -> None:
        self.selection, self.runs = selection, selection.runs
        self.rows = GrainRows(self.runs, grain)

    @cached_property
    def chosen(self) -> pl.Series:
        """A flag per row."""
        return self.selection.chosen.gather(self.rows.run)

    @cached_property
    def _runs_with_rows(self) -> pl.Series:
        return self.selection.chosen & self.rows.runs_with("rows", lambda: self.rows.run)

    def metrics(self) -> list[str]:
        """Keyed metrics have names of their own. At the other grains a run's metrics count, whatever they report."""
        family, column = ("keyed_scores", "metric") if self.rows.grain == "keyed" else ("metrics", "name")
        return sorted(self.selection.among(self.runs.entries(family))[column].unique())

    def unit(self, measure: Measure) -> str:
        if measure.source == "run_column":
            return RUN_COLUMN_UNITS.get(measure.key, "")
        if self.rows.grain == "keyed":
            return ""
        runs, key = self.runs, measure.key
        units = runs.cached(("unit", key), lambda: by_row(named(runs.entries("metrics"), key), "unit", len(runs)))
        claimed = sorted(unit for unit in units.filter(self.selection.chosen).unique() if unit)
        if len(claimed) > 1:
            claimed = sorted({_RUNS_OWN_PART.sub("", unit) for unit in claimed})
        return "".join(claimed) if len(claimed) < 2 else f"mixed units: {', '.join(claimed[:3])}"

    def check_dimension(self, key: str, field: str) -> None:
        rows = self.rows
        if key in OWN_COLUMNS or not self._runs_with_rows.any():
            return
        if rows.owns(key):
            carriers = rows.runs_with(("key", key), lambda: rows.dimension(key))
        else:
            carriers = self.runs.dimension(key).is_not_null()
        if not (carriers & self._runs_with_rows).any():
            grain = "keyed" if key.startswith("key.") else _GRAIN_OF.get(key, rows.grain)
            hint = f" It belongs to the {grain} grain." if grain != rows.grain else _near(key, self._dimensions())
            raise Refusal(f"These runs have no dimension {key!r} at the {rows.grain} grain.{hint}", field)

    def check_measure(self, measure: Measure, field: str) -> None:
        key, grain = measure.key, self.rows.grain
        if measure.source == "run_column":
            if key not in RUN_COLUMN_UNITS:
                known = f" The run columns are {', '.join(RUN_COLUMN_UNITS)}."
                raise Refusal(f"There is no run column {key!r}.{did_you_mean(key, RUN_COLUMN_UNITS) or known}", field)
            return
        # Most queries name a metric that has values, and need not look at the others.
        if (self.rows.runs_with(("score", key), lambda: self.rows.score(key)) & self.selection.chosen).any():
            return
        known_metrics = self.metrics()
        if key in RUN_COLUMN_UNITS and key not in known_metrics and self.selection.size:
            spelled = f"run_column:{key}:{measure.aggregate}"
            raise Refusal(f"These runs have no metric {key!r}. For the run's own column, write `{spelled}`.", field)
        if known_metrics and key not in known_metrics:
            raise Refusal(f"These runs have no metric {key!r} at the {grain} grain.{_near(key, known_metrics)}", field)

    def _dimensions(self) -> list[str]:
        keys = [*OWN_COLUMNS, *self.rows.own_keys]
        tables = {prefix: (self.runs.cells(prefix), self._runs_with_rows) for prefix in PREFIXES}
        if self.rows.grain == "keyed":
            tables["key"] = (self.rows.key_cells(), self.chosen)
        for prefix, (cells, chosen) in tables.items():
            names = cells["name"].filter(chosen.gather(cells["row"])).unique()
            keys += [f"{prefix}.{name}" for name in names.head(_MAX_COMPARED)]
        return keys


def _near(key: str, known: Collection[str]) -> str:
    # `noise` for `knob.noise` is the likeliest slip, and too far off for a spelling check.
    prefixed = sorted(name for name in known if name.partition(".")[2] == key)
    if prefixed:
        return f" Did you mean {' or '.join(map(repr, prefixed))}?"
    some = sorted(known)
    return did_you_mean(key[:200], known) or (f" They have {', '.join(some)}." if len(some) <= 12 else "")
