"""A traffic experiment's report."""

from datetime import datetime
from typing import Literal

from reports.models.base import Model
from reports.models.monitoring import Basis, Monitored
from reports.models.power import NextTest
from reports.models.results import Results

# What shows which variant is the baseline. `nothing` means that it is only the first by name.
BaselineSource = Literal["origin", "setting", "earlier", "name", "weight", "nothing"]


class Split(Model):
    time: datetime
    weights: dict[str, float]  # as saved
    origin: str | None
    restart: bool
    period: int  # its place in FeatureReport.periods, once the logs reach it

    @property
    def shares(self) -> dict[str, float]:
        """Of the variants that it routes."""
        total = sum(self.weights.values())
        return {name: weight / total for name, weight in self.weights.items() if weight > 0}


class DatedResults(Results):
    start: datetime
    end: datetime | None  # None until the logs reach it
    baseline: str | None  # None when no variant is routed
    baseline_from: BaselineSource = "origin"
    routed: list[str]
    shares: dict[str, float]  # of the routed variants; empty without routing
    frozen: bool = False  # retention has deleted its rows, and these are its last figures


class PeriodReport(DatedResults, Monitored):
    """A time in which the split held still."""


class AbTestReport(DatedResults):
    """Consecutive periods with the same two or more routed variants, and no restart. `shares` are the last step's."""

    steps: list[int]  # places in FeatureReport.periods


class FeatureReport(Model):
    name: str
    as_of: datetime  # the newest row
    unit: Literal["user", "account", "run", "request"]
    observational: bool
    primary: str | None
    smallest_change: float
    variants: list[str]  # in order of first appearance, so that each keeps its colour
    bases: list[Basis]  # the first is the one that Monitoring starts on
    splits: list[Split]
    planned_splits: list[Split] = []  # saved for a time that the logs have not reached
    periods: list[PeriodReport]  # oldest first, and at least one
    tests: list[AbTestReport] = []  # oldest first
    all_time: Monitored
    next_test: NextTest | None = None  # while no test is running
    hypothesis: str | None = None
    owner: str | None = None
    link: str | None = None
    file: str | None = None  # the name of the file, if the report is of one with a row per user
    undated: bool = False  # the file has no times, so those in this report are placeholders
    notes: list[str] = []  # what was assumed in reading that file
    adjusted_for: str | None = None  # the column of that file that stands in for history

    @property
    def latest(self) -> DatedResults:
        """What the report leads with: the latest test, even if it has ended, or else the latest period."""
        return self.tests[-1] if self.tests else self.periods[-1]
