"""Which runs a cohort selects."""

import operator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import cast

import polars as pl
from pydantic_core import from_json

from pipeline.config.spelling import snake_case
from pipeline.dashboards.definition import Cohort
from pipeline.dashboards.grammar import KnobCondition, as_number
from pipeline.dashboards.refusals import MAX_RUNS, Refusal, TooManyRuns
from pipeline.dashboards.runs import Runs, having, is_one_of, mask_of, matches
from pipeline.ingest.cells import cell_text

_COMPARE = {
    "=": operator.eq,
    "!=": operator.ne,
    ">=": operator.ge,
    "<=": operator.le,
    ">": operator.gt,
    "<": operator.lt,
}
_FLAGS = dict.fromkeys(("true", "1", "yes", "on"), "True") | dict.fromkeys(("false", "0", "no", "off"), "False")
_TYPE_NAMES = {"number": "a number", "flag": "true or false", "text": "text", "list": "a list"}


@dataclass(frozen=True)
class Selection:
    runs: Runs
    chosen: pl.Series  # a flag per run
    missing_run_ids: list[str]

    @property
    def size(self) -> int:
        return int(self.chosen.sum())

    @property
    def newest(self) -> datetime | None:
        return cast(datetime | None, self.runs.column("time").filter(self.chosen).max())

    def among(self, entries: pl.DataFrame) -> pl.DataFrame:
        """The part of a long table that belongs to the chosen runs."""
        return entries.filter(self.chosen.gather(entries["row"]))


def select(runs: Runs, cohort: Cohort) -> Selection:
    chosen = runs.cached(("cohort", cohort.model_dump_json()), lambda: _chosen(runs, cohort))
    if chosen.sum() > MAX_RUNS:
        raise TooManyRuns(f"The cohort has {chosen.sum():,} runs, and the limit is {MAX_RUNS:,}. Narrow it.", "cohort")
    found = set(runs.ids.filter(chosen)) if cohort.run_id else set()
    return Selection(runs, chosen, [run_id for run_id in dict.fromkeys(cohort.run_id) if run_id not in found])


def _chosen(runs: Runs, cohort: Cohort) -> pl.Series:
    chosen = pl.repeat(True, len(runs), eager=True)
    if cohort.run_id:
        chosen &= runs.ids.is_in(cohort.run_id)
    if cohort.scenario:
        chosen &= is_one_of(runs.dimension("scenario_name"), cohort.scenario)
    if cohort.status:
        chosen &= is_one_of(runs.dimension("status"), list(map(snake_case, cohort.status)))
    if cohort.run_id_contains:
        chosen &= runs.ids.str.to_lowercase().str.contains(cohort.run_id_contains.lower(), literal=True)
    for label in cohort.label:
        chosen &= mask_of(having(runs.entries("labels"), "text", label)["row"], len(runs))
    if cohort.contains_agent_id:
        chosen &= mask_of(having(runs.entries("agents"), "id", cohort.contains_agent_id)["row"], len(runs))
    candidates = Selection(runs, chosen, [])
    for place, text in enumerate(cohort.knob):
        chosen = chosen & _meeting(candidates, KnobCondition.parse(text), f"cohort.knob.{place}")
    return chosen


def _meeting(candidates: Selection, condition: KnobCondition, field: str) -> pl.Series:
    runs = candidates.runs
    knobs = runs.knob(condition.knob)
    if knobs.is_empty():
        knobs = runs.knob(condition.knob.removeprefix("knob."))  # as it is spelled among the dimensions
    by_type = {str(kind): part for (kind,), part in candidates.among(knobs).partition_by("type", as_dict=True).items()}
    tests = {kind: test for kind in by_type if (test := _test(kind, condition)) is not None}
    if by_type.keys() - {"null"} and not tests.keys() - {"null"}:
        types = " or ".join(name for kind, name in _TYPE_NAMES.items() if kind in by_type)
        why = "which has no order" if condition.orders else f"and {condition.value!r} is not"
        raise Refusal(f"No run can meet '{condition}': the knob {condition.knob!r} is {types}, {why}.", field)
    rows = [by_type[kind]["row"].filter(matches(by_type[kind]["text"], test)) for kind, test in tests.items()]
    return mask_of(pl.concat([knobs["row"].clear(), *rows]), len(runs))


def _test(kind: str, condition: KnobCondition) -> pl.Expr | None:
    """The condition on a knob of this type, or None where its value cannot be read in that type."""
    cell, value, compare = pl.col("cell"), condition.value, _COMPARE[condition.operator]
    test = None
    if value.lower() == "null" or kind == "null":
        both_null = value.lower() == "null" and kind == "null"
        test = cell.is_not_null() & (not condition.orders and compare(both_null, True))
    elif kind == "number" and (number := as_number(value)) is not None:
        # Seeds have more digits than a float, so whole numbers are compared as they are.
        exact = value.isascii() and value.isdigit() and not condition.orders
        test = (
            compare(cell, value.lstrip("0") or "0") if exact else compare(cell.cast(pl.Float64, strict=False), number)
        )
    elif condition.orders:
        return None
    elif kind == "text":
        test = compare(cell.str.to_lowercase(), value.lower())
    elif kind == "flag" and value.lower() in _FLAGS:
        test = compare(cell, _FLAGS[value.lower()])
    elif kind == "list" and value.startswith(("[", "{")):
        with suppress(ValueError):
            test = compare(cell, cell_text(from_json(value)))
    return test
