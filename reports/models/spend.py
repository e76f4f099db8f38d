"""The Spend report. Dollars are those that are known: calls with no known cost are counted beside them, never as 0."""

from datetime import date, datetime
from typing import Literal

from reports.models.base import Model, Unit

WatchedFigure = Literal["cost_per_request", "error_rate", "p95_latency_ms"]
FIGURE_LABELS: dict[WatchedFigure, str] = {
    "cost_per_request": "cost per request",
    "error_rate": "error rate",
    "p95_latency_ms": "p95 latency",
}
FIGURE_UNITS: dict[WatchedFigure, Unit] = {"cost_per_request": "usd", "error_rate": "share", "p95_latency_ms": "ms"}
RECENT_DAYS = 14
# What stands in for a missing name.
OTHER_FEATURES = "(other features)"
AGENT_RUNS, NO_MODEL, NO_NODE = "(agent runs)", "(no model)", "(no node)"


def printed_day(day: date) -> str:
    """5 Oct 2026"""
    return f"{day.day} {day:%b %Y}"


class SpendTotals(Model):
    usd: float | None  # None if no call has a known cost
    estimated_usd: float  # the part of it that was worked out from tokens and prices
    requests: int
    runs: int  # those that are not already counted through their requests
    unknown_requests: int  # they succeeded or used tokens, and their cost is not known
    unknown_runs: int
    cost_per_request: float | None  # of requests with a known cost
    cost_per_run: float | None
    cache_hit_rate: float | None  # the share of prompt tokens that were read from a cache

    @property
    def lacks_costs(self) -> bool:
        """Whether more than a trace of the calls have no known cost."""
        return self.unknown_requests > 0.01 * self.requests or self.unknown_runs > 0.01 * self.runs


class SpendRow(SpendTotals):
    """A feature, model or node within a window."""

    previous_usd: float | None  # None unless the two windows can be compared


class SpendDrivers(Model):
    """Dollars, which add up to the change from one window to the next."""

    volume: float
    model_mix: float
    tokens_per_call: float
    price: float  # per token, so it includes caching
    not_split: float  # a change in a model's cost per call, where tokens were not logged


class SpendWindow(SpendTotals):
    """Some whole days, up to the last one."""

    days: int
    first_day: date
    last_day: date
    days_with_logs: int  # whole days
    missing_days: int  # days without logs, between days that have them
    gaps: int = 0  # spans within the other days in which the logs, or a feature's, are missing
    previous_usd: float | None  # of as many days before
    change: float | None  # relative
    not_compared_because: str | None
    cautions: list[str]
    features: dict[str, SpendRow]
    models: dict[str, SpendRow]
    nodes: dict[str, dict[str, SpendRow]]  # by feature
    purposes: dict[str, SpendRow]  # calls that are no user's traffic, such as health checks
    drivers: SpendDrivers | None
    drivers_by_feature: dict[str, SpendDrivers]
    cache_saved_usd: float | None  # less what writing to the cache cost, for models that have a price
    cache_unpriced_share: float | None  # of cached tokens, those of models with no price
    failed_requests: int
    failed_without_cost: int
    failed_usd: float | None  # includes the failed attempts of requests that then succeeded


class SpendMonth(Model):
    """The calendar month of the newest row."""

    first_day: date  # later than the 1st if the logs begin within the month
    last_day: date
    usd: float | None  # so far
    projected_usd: float | None
    usual_pace_usd: float | None = None  # the projection at earlier weeks' pace, if last week was far quieter
    not_projected_because: str | None
    days_without_logs: int  # the projection fills them in
    previous_usd: float | None  # of the whole month before, if the logs cover it


class SpendDay(Model):
    day: date
    usd: float | None  # None if the day has no logs, or no known cost
    partial: bool
    features: dict[str, float]


class RoutingChange(Model):
    time: datetime
    before: dict[str, float]  # each variant's share; empty before the first split
    after: dict[str, float]


class FigureDay(Model):
    day: date
    value: float | None


class DetectedChange(Model):
    feature: str
    figure: WatchedFigure
    kind: Literal["shift", "spike"]
    day: date  # the first
    gradual_until: date | None  # when a shift that took several days reached its new level
    last_day: date | None  # of a spike, or of a shift that was undone; None while it goes on
    before: float
    after: float
    worse: bool
    undoes: date | None  # the day of the earlier shift that this one reverses
    node: str | None  # where most of the change lies, if that is one node or one model
    model: str | None
    routing: RoutingChange | None  # the likely cause
    usd_per_month: float | None  # of a shift that goes on, at the feature's present traffic
    usd_so_far: float | None  # more than at the earlier level
    errors_per_month: float | None
    errors_so_far: float | None
    series: list[FigureDay]  # the days around it

    @property
    def reached(self) -> date:
        return self.gradual_until or self.day


class SpendReport(Model):
    name: str = "Spend"
    as_of: datetime
    first_day: date
    last_day: date
    total_usd: float | None  # all time, as are `totals`, `features` and `models`
    totals: SpendTotals
    features: dict[str, SpendTotals]
    models: dict[str, SpendTotals]
    days: list[SpendDay]  # the last year's
    windows: list[SpendWindow]  # of 7, 30 and 90 days; none until the logs hold a whole day
    month: SpendMonth
    changes: list[DetectedChange]  # newest first
    watched: dict[str, list[WatchedFigure]]  # by feature, the figures that have enough data to show a change
    cautions: list[str]

    @property
    def recent_changes(self) -> list[DetectedChange]:
        """Those of the last two weeks."""
        return [change for change in self.changes if (self.last_day - change.reached).days < RECENT_DAYS]
