"""The plan for an A/B test that has not started: how many users and days it needs to detect a change."""

from datetime import date
from typing import Literal

from reports.models.base import Model, Unit


class SampleSize(Model):
    """What gives four chances in five. `days` and what follows from it are None if that takes over a year."""

    users: int  # units that count, over all variants
    days: int | None  # rounded up, and with the wait for a metric's window
    power: float | None  # on that day
    extrapolated: bool  # it is longer than the logs that were replayed
    cost_usd: float | None  # of the feature's model calls over those days, at today's cost
    settings: str | None  # for the project file


class DetectableChange(Model):
    """The smallest change that a test of this length finds four times in five. None if it can find none."""

    weeks: int
    users: int
    planned_end: float | None
    open_ended: float | None
    extrapolated: bool


class AbTestPlan(Model):
    feature: str
    metric: str
    label: str
    definition: str
    metric_unit: Unit
    value: float  # today's, over the length of a test with a planned end
    change: float  # relative; negative for a fall
    shares: list[float]  # the baseline's comes first
    unit: Literal["user", "account", "run", "request"]
    first_day: date  # of the logs that were replayed
    last_day: date
    variance_removed: float  # by history
    planned_end: SampleSize
    open_ended: SampleSize
    detectable: list[DetectableChange]
    notes: list[str]


class NextTest(Model):
    """For a feature with no running test: a plan, or why there is none."""

    plan: AbTestPlan | None = None
    reason: str | None = None
