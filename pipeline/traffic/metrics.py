"""What each metric needs: the totals to keep per unit, and how they make the unit's value."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import timedelta
from functools import cached_property
from typing import Literal

import numpy as np

from pipeline.config.conditions import Combination, Condition, Predicate
from pipeline.config.features import Feature, Metric
from pipeline.config.terms import CALL_COLUMNS, QUANTILES, Term
from pipeline.tables import ERROR_STATUSES
from pipeline.traffic.arrays import Array
from pipeline.traffic.times import Span, length

_NO_STATUS = Predicate("status", "is null")
_ANSWERED = Combination("or", (Predicate("status", "=", ("ok",)), _NO_STATUS))


@dataclass(frozen=True)
class Total:
    """Something that adds up over the requests, or over the events of one name, that meet a condition.

    `count` counts rows, `sum` adds up a column, and `known` counts the rows that have a value in it. `histogram`
    counts each rounded value, and `scored` the requests that the events name by id. `unknown` counts the rows that
    may meet the condition, but lack a value that it or the column needs. `came_back` is 1 for an observation in a ramp
    that a later one follows, and `moved` for a first one whose unit changed variant before the window's end.
    """

    kind: Literal["count", "sum", "known", "unknown", "histogram", "scored", "came_back", "moved"]
    event: str | None = None
    column: str | None = None
    where: Condition | None = None
    window: Span | None = None  # of time since the unit's exposure

    @cached_property
    def amounts(self) -> str:
        """The column of the daily aggregates that holds each row's share."""
        return " ".join(filter(None, (self.kind, self.column, f"where {self.where}" if self.where else None)))

    @cached_property
    def name(self) -> str:
        return f"{self.amounts} of {self.event!r} in {self.window}"

    @property
    def stored_columns(self) -> list[str]:
        tested = [comparison.column for comparison in self.where.comparisons] if self.where else []
        return [self.column, *tested] if self.column else tested

    @cached_property
    def at_any_time(self) -> "Total":
        return replace(self, window=None)


def total_of(kind: str, term: Term, window: Span | None = None) -> Total:
    """Latency counts for answered requests only, since a failure is often quick."""
    column, where = term.column or ("value" if term.event is not None else None), term.where
    if term.event is None and column == "latency_ms":
        where = Combination("and", (_ANSWERED, where)) if where else _ANSWERED
    return Total(kind, term.event, None if kind == "count" else column, where, window)  # type: ignore[arg-type]


def unknown_rows(term: Term) -> Total | None:
    """The rows that a count or a sum passes over for want of a value. None if it can have none.

    A failed request is expected to lack values. Statuses, and sums of requests' columns, have checks of their own.
    """
    column = (term.column or "value") if term.aggregate == "sum" and term.event is not None else None
    where = term.where
    if term.aggregate not in ("count", "sum") or not (column or where):
        return None
    if where and term.event is None:
        if "status" in term.columns:
            return None
        where = Combination("and", (_ANSWERED, where))
    return Total("unknown", term.event, column, where)


def column_total(kind: str, column: str) -> Total:
    """Of all requests."""
    return total_of(kind, Term(kind, column=column))


def log_of(event: str | None) -> str:
    """A name for the requests, or for the events of one name, each of which may stop arriving on its own."""
    return "requests" if event is None else f"event:{event}"


def window_of(metric: Metric) -> Span | None:
    return Span(length(metric.after or timedelta()), length(metric.within)) if metric.within else None


REQUESTS = Total("count")
ERRORS = Total("count", where=Predicate("status", "in", ERROR_STATUSES))
FAILURES = Total("count", where=Combination("not", (Predicate("status", "in", ("ok", "cancelled")),)))
WITH_STATUS = Total("count", where=Combination("not", (_NO_STATUS,)))
COST = column_total("sum", "cost_usd")
LATENCIES = column_total("histogram", "latency_ms")
CAME_BACK = Total("came_back")
BUILT_IN_TOTALS = (REQUESTS, ERRORS, FAILURES, WITH_STATUS, COST, LATENCIES)


@dataclass(frozen=True)
class UnitMetric:
    """A mean of a weighted sum of totals, or the ratio of that sum to another total."""

    numerator: tuple[tuple[Total, float], ...]
    denominator: Total | None = None
    sent: tuple[Total, ...] = ()  # a unit with any of these is a sender; with none named, every unit is
    is_conversion: bool = False  # each total then counts as 0 or 1
    cap: Literal["upper", "both"] | None = None
    labels: Total | None = None  # the sum of the labels that calibrate it

    @property
    def totals(self) -> list[Total]:
        totals = [*(total for total, _ in self.numerator), *self.sent, self.denominator, self.labels]
        return [total for total in totals if total]

    @property
    def window(self) -> Span | None:
        return self.numerator[0][0].window

    @property
    def width(self) -> int:
        return 2 if self.denominator else 1

    def fill(self, columns: Array, totals: Mapping[str, Array], *, at_any_time: bool = False) -> None:
        """Write each unit's value, or numerator and denominator, into the first rows of `columns`."""

        def of(total: Total) -> Array:
            return totals[(total.at_any_time if at_any_time else total).name]

        for place, (total, weight) in enumerate(self.numerator):
            term = of(total) > 0 if self.is_conversion else of(total)
            if place == 0:
                np.multiply(term, float(weight), out=columns[0])
            else:
                columns[0] += term * float(weight)
        if self.denominator:
            columns[1] = of(self.denominator)


@dataclass(frozen=True)
class MetricSet:
    """All that one analysis measures."""

    declared: dict[str, UnitMetric]
    percentiles: dict[str, Total]
    built_in: dict[str, UnitMetric]
    scored: dict[str, UnitMetric]  # by event: the share of requests that it names
    by_age: UnitMetric | None  # the metric whose numerator is kept by time since exposure
    unknown: dict[str, UnitMetric] = field(default_factory=dict)  # by term: the share of rows that it passes over

    @classmethod
    def of(cls, feature: Feature, *, with_status: Total, scores: Iterable[str]) -> "MetricSet":
        """`with_status` counts the requests that error rates are of. `scores` are the events that come with ids."""
        declared = {key: unit_metric(metric) for key, metric in feature.judged.items()}
        percentiles = {
            key: total_of("histogram", metric.terms[0], window_of(metric))
            for key, metric in feature.percentiles.items()
        }
        built_in = {
            "error_rate": UnitMetric(((ERRORS, 1),), with_status),
            "failure_rate": UnitMetric(((FAILURES, 1),), with_status),
            "cost_per_user": UnitMetric(((COST, 1),)),
        }
        read = {event for metric in feature.metrics.values() for event in metric.events}
        shares = {event: Total("scored", event) for event in sorted(read.intersection(scores))}
        scored = {event: UnitMetric(((total, 1),), REQUESTS, (total,)) for event, total in shares.items()}
        primary = declared.get(feature.primary or "")
        can_lag = primary and not primary.window and all(total.event is not None for total, _ in primary.numerator)
        is_average = primary and primary.denominator and primary.denominator.kind == "known"
        unknown = {
            str(term): UnitMetric(((rows, 1),), Total("count", term.event), (Total("count", term.event),))
            for metric in feature.judged.values()
            for term in metric.all_terms
            if (rows := unknown_rows(term))
        }
        return cls(declared, percentiles, built_in, scored, primary if can_lag and not is_average else None, unknown)

    @cached_property
    def totals(self) -> list[Total]:
        """Those that are kept per unit."""
        metrics = [*self.declared.values(), *self.built_in.values(), *self.scored.values(), *self.unknown.values()]
        return list(dict.fromkeys(total for metric in metrics for total in metric.totals))

    @cached_property
    def moved(self) -> dict[str, Total]:
        """By metric with a window. Each names the metric's event, so that it counts the same units."""
        totals = {key: each.totals[0] for key, each in self.declared.items()} | self.percentiles
        return {key: Total("moved", each.event, window=each.window) for key, each in totals.items() if each.window}

    @cached_property
    def total_names(self) -> set[str]:
        return {total.name for total in self.totals}

    @cached_property
    def calibrating(self) -> list[Total]:
        """The sums of scores and of labels, which must be paired request by request."""
        return [
            total for each in self.declared.values() if each.labels for total in (each.numerator[0][0], each.labels)
        ]

    @cached_property
    def histograms(self) -> list[Total]:
        return list(dict.fromkeys([LATENCIES, *self.percentiles.values()]))

    @cached_property
    def covariates(self) -> list[Total]:
        """The totals from before the test that CUPED draws on."""
        totals = (total.at_any_time for metric in self.declared.values() for total in metric.totals)
        return list(dict.fromkeys([REQUESTS, *totals]))


def unit_metric(metric: Metric) -> UnitMetric:
    window = window_of(metric)
    if metric.formula is None:
        counts = tuple(total_of("count", term, window) for term in metric.conversions)
        return UnitMetric(tuple(zip(counts, metric.conversions.values(), strict=True)), None, counts, True)
    first, *rest = metric.terms
    sent = tuple(_evidence_of(term, window) for term in metric.terms)
    if first.aggregate == "avg":
        total, known = (total_of(kind, first, window) for kind in ("sum", "known"))
        if metric.calibrate_with:
            return UnitMetric(((total, 1),), known, labels=Total("sum", metric.calibrate_with, "value", None, window))
        return UnitMetric(((total, 1),), known, sent, cap=metric.cap)
    numerator, *others = (total_of(term.aggregate, term, window) for term in (first, *rest))
    if metric.formula.operator == "/":
        return UnitMetric(((numerator, 1),), others[0], sent, cap=metric.cap)
    sign = -1 if metric.formula.operator == "-" else 1
    return UnitMetric(((numerator, 1), *((total, sign) for total in others)), None, sent, cap=metric.cap)


def _evidence_of(term: Term, window: Span | None) -> Total:
    """What a unit must have had to say anything about a term. A verdict waits until enough units have."""
    if term.event is not None:
        return total_of("count", term, window)
    if term.where or (term.aggregate == "avg" and term.column not in CALL_COLUMNS):
        return total_of("known" if term.aggregate == "avg" else "count", term, window)
    return replace(REQUESTS, window=window)


def totals_of_unknowns(feature: Feature) -> list[Total]:
    return [rows for metric in feature.judged.values() for term in metric.all_terms if (rows := unknown_rows(term))]


def totals_named(feature: Feature) -> list[Total]:
    """All that a feature's metrics name, for a verdict or for Monitoring alone."""
    totals = []
    for metric in feature.metrics.values():
        for term in metric.all_terms:
            kinds = ["count"] if term.aggregate == "count" else ["count", "sum", "known"]
            kinds += ["histogram"] * (term.aggregate in QUANTILES)
            totals += [total_of(kind, term, window_of(metric)) for kind in kinds]
    return list(dict.fromkeys(totals))
