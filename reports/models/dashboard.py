"""A saved dashboard's report, and the answer to one query."""

from datetime import datetime
from typing import Literal

from reports.models.base import Model

Grain = Literal["run", "round", "agent", "keyed"]
Aggregate = Literal["mean", "median", "sum", "count", "min", "max", "stddev", "sem"]
ChartKind = Literal["bar", "line", "scatter", "heatmap", "table"]

EMPTY = "(empty)"  # how the blank group is shown


class ResultMeasure(Model):
    column_key: str  # metric.success:mean
    label: str
    score_unit: str  # blank when none is claimed
    aggregate: Aggregate

    @property
    def unit(self) -> str:
        """Blank for a count, and where it would only repeat the label."""
        return "" if self.aggregate == "count" or self.score_unit.lower() == self.label.lower() else self.score_unit

    @property
    def title(self) -> str:
        """The measure with its aggregate and unit, for an axis or a column."""
        return f"{self.label} ({self.aggregate}{self.unit and ', ' + self.unit})"


class Cell(Model):
    value: float | None
    observation_count: int
    missing_count: int


class ResultRow(Model):
    group_values: list[str]
    run_count: int
    errored_samples: int = 0  # of its runs, which their scores leave out
    cells: list[Cell]  # one per measure

    @property
    def observation_count(self) -> int:
        return self.cells[0].observation_count + self.cells[0].missing_count


class QueryResult(Model):
    grain: Grain
    group_by: list[str]
    measures: list[ResultMeasure]
    rows: list[ResultRow]
    run_count: int
    observation_count: int
    group_count: int  # more than there are rows when they were truncated
    truncated: bool
    missing_run_ids: list[str]
    estimated_cost_share: float = 0  # of the runs' cost, if that is measured: what comes from tokens and prices
    warnings: list[str] = []  # what could make the figures mislead

    @property
    def has_errored_samples(self) -> bool:
        return any(row.errored_samples for row in self.rows)


class ChartReport(Model):
    title: str
    kind: ChartKind
    filters: list[str] = []  # its own, in words
    error_bars: int | None = None  # a place in result.measures
    result: QueryResult | None = None
    error: str | None = None  # why there is no result

    @property
    def drawn_measures(self) -> list[int]:
        """All but the error bars."""
        return [place for place in range(len(self.result.measures) if self.result else 0) if place != self.error_bars]


class DashboardReport(Model):
    group: str
    id: str  # the file's name without its extension; the page's slug comes from it
    name: str
    as_of: datetime | None  # the cohort's newest run
    description: str = ""
    cohort: list[str] = []  # its conditions, in words; none means every run
    filters: list[str] = []  # in words
    run_count: int = 0  # in the cohort
    missing_run_ids: list[str] = []
    charts: list[ChartReport] = []
    error: str | None = None  # why the whole dashboard has no answer

    @property
    def problems(self) -> list[str]:
        broken = [f"{chart.title}: {chart.error}" for chart in self.charts if chart.error]
        return [self.error] if self.error else broken
