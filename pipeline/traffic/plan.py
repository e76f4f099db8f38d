"""The scan plan of one period or test: its days, and what to read on each. It is all that a worker needs."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from pipeline.config.features import Feature
from pipeline.traffic.arrays import Array
from pipeline.traffic.daily.blocks import Block
from pipeline.traffic.daily.settings import DaySettings
from pipeline.traffic.metrics import MetricSet, Total, UnitMetric, log_of, totals_named, unit_metric
from pipeline.traffic.times import Span

UnitKind = Literal["user", "account", "run", "request"]

_POINTS_OF_ENDED_HOURS = 6  # a feature may have hundreds of such periods


@dataclass(frozen=True)
class DayPlan:
    """The part of one day that lies in one period. Its blocks may hold the whole day."""

    step: int  # the period's place in the test
    day: Span
    span: Span
    slots: list[Span]  # its hours, or else just the day
    assignments: Block | None  # exposures, or the feature's own requests
    calls: list[Block]  # requests that take their variant from their user's latest assignment
    events: list[Block]
    late_scores: list[Block]  # of this day and later ones, on the last day of a scan that has ended


@dataclass(frozen=True)
class EventScope:
    """Which events are a feature's."""

    sources: list[str]  # the features whose requests count for it
    foreign: list[str]  # the other features that its events name
    foreign_names: list[str]  # the events that only other features' metrics read
    since: int  # a score of an earlier request belongs to an earlier period


@dataclass(frozen=True)
class ScanPlan:
    feature: Feature
    settings: DaySettings
    unit: UnitKind
    variants: list[str]
    buckets: int
    has_many_users: bool
    days: list[DayPlan]
    scope: EventScope
    joins_calls: bool  # whether requests come from `calls`, and not with the assignments
    logged_until: dict[str, int]  # by `log_of`: how far each log is taken to be complete
    metrics: MetricSet | None  # None for the time before the first split, which only Monitoring shows
    is_monitored: bool
    is_open: bool  # more days may come
    is_ramp: bool
    history: list[DayPlan]  # the earlier days that CUPED draws on
    segments: dict[str, list[str]]  # each column's commonest values
    pairs: Array  # the variants that a ramp compares, as places in `variants`
    account_sources: list[Block]  # the requests that tell users' accounts, if the assignments do not
    is_ended_hours: bool = False  # whether it is of a period that ended within a few days, and is taken by the hour
    ignores_variants: bool = False  # whether every row counts for the one variant, whatever it names

    @cached_property
    def slots(self) -> list[Span]:
        return [slot for day in self.days for slot in day.slots]

    @cached_property
    def slot_starts(self) -> Array:
        return np.array([slot.start for slot in self.slots])

    @cached_property
    def conversions(self) -> list[Total]:
        metrics = (unit_metric(metric) for metric in self.feature.metrics.values() if metric.conversions)
        return [total for metric in metrics for total in metric.sent]

    @cached_property
    def monitored(self) -> list[Total]:
        """What Monitoring needs of the scan. The daily sums have the rest, but know no users."""
        totals = totals_named(self.feature) if self.is_monitored else []
        return [each for each in totals if each.event is not None or each.window or each in self.conversions]

    @cached_property
    def totals(self) -> dict[str | None, list[Total]]:
        """All that the scan adds up, by event. Those of requests are under None."""
        measured = [*self.metrics.totals, *self.metrics.histograms] if self.metrics else []
        by_event: dict[str | None, list[Total]] = {}
        for total in dict.fromkeys([*measured, *self.monitored]):
            by_event.setdefault(total.event, []).append(total)
        return by_event

    def is_look(self, slot: int) -> bool:
        """Whether the cumulative graphs get a point after this slot. A ramp's come from its steps instead.

        A point costs a pass over all users, and late points differ little. So they thin out: every slot up to
        the 16th, every second up to the 32nd, and so on; with many users, from the 4th. A point once drawn stays,
        until a period of hours ends.
        """
        number, digits = slot + 1, 2 if self.has_many_users else 4
        apart = 2 ** max(number.bit_length() - digits, 0)
        apart = -(-len(self.slots) // _POINTS_OF_ENDED_HOURS) if self.is_ended_hours else apart
        is_drawn = not self.is_ramp and number % apart == 0
        return self.metrics is not None and (is_drawn or number == len(self.slots))

    def complete_until(self, measured: UnitMetric | Total, look: int) -> int:
        """Until when, at the time of a look, all that a metric reads has been logged."""
        totals = measured.totals if isinstance(measured, UnitMetric) else [measured]
        return min(look, *(self.logged_until[log_of(each.event)] for each in totals))

    @property
    def end(self) -> int:
        return self.days[-1].span.end
