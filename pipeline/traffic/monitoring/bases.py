"""What Monitoring can chart, and the value of each at every step. Nothing here is capped."""

import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from itertools import zip_longest

import numpy as np

from pipeline.config.features import Feature, Metric
from pipeline.config.terms import QUANTILES, Term
from pipeline.stats.quantiles import quantiles
from pipeline.traffic.arrays import Array, starts_of
from pipeline.traffic.daily.settings import RETRIED, WITH_RETRIES
from pipeline.traffic.inference.wording import definition_of, label_of, unit_of, unit_of_term
from pipeline.traffic.metrics import ERRORS, REQUESTS, WITH_STATUS, Total, column_total, total_of, window_of
from pipeline.traffic.monitoring.grid import Grid
from pipeline.traffic.times import HOUR, Span
from reports.models.base import Unit
from reports.models.monitoring import Basis, Component

_OPERATORS: dict[str, Callable[[Array, Array], Array]] = {"+": operator.add, "-": operator.sub, "*": operator.mul}


@dataclass(frozen=True)
class Chartable:
    basis: Basis
    values: Callable[[Grid], Array]  # (times, variants); NaN where unknown


def chartables(feature: Feature, unit: str, sent: Iterable[str]) -> list[Chartable]:
    """The metrics with the primary one first, the figures of requests, the events, and the metrics' parts."""
    unit = "user" if unit == "account" else unit
    keys = sorted(feature.metrics, key=lambda key: key != feature.primary)
    parts = {each.basis.key: each for metric in feature.metrics.values() for each in _parts(metric, unit)}
    names = sorted({*sent, *(each.basis.label for each in parts.values() if each.basis.kind == "event")})
    charts = [
        *(_metric(key, feature.metrics[key], unit) for key in keys),
        *OF_REQUESTS,
        *(_event(name, unit) for name in names),
        *(each for each in parts.values() if each.basis.kind == "term"),
    ]
    repeats = {_same_basis(feature.metrics[key]): f"metric:{key}" for key in reversed(keys)}
    return [
        Chartable(each.basis.model_copy(update={"same_as": repeats.get(each.basis.key)}), each.values)
        for each in charts
    ]


def _same_basis(metric: Metric) -> str | None:
    """The key of the event or figure of requests that is this very metric."""
    term, *others = metric.all_terms
    if others or term.where or metric.within:
        return None
    if metric.conversions:
        return f"event:{term.event}"
    return {"avg(call.latency_ms)": "latency_ms", "avg(call.cost_usd)": "cost_per_request"}.get(str(term))


def _metric(key: str, metric: Metric, unit: str) -> Chartable:
    parts, weights = _parts(metric, unit), list(metric.conversions.values())

    def values(grid: Grid) -> Array:
        own = [part.values(grid) for part in parts]
        if metric.formula is None:
            return np.asarray(sum(weight * each for weight, each in zip(weights, own, strict=True)))
        return _combined(metric.formula.operator, *own) if metric.formula.operator else own[0]

    # Monitoring shows the judge's scores as they are.
    shown = metric.model_copy(update={"calibrate_with": None})
    basis = Basis(
        key=f"metric:{key}",
        kind="metric",
        label=label_of(key),
        definition=definition_of(shown, unit),
        unit=unit_of(metric),
        per=_per(metric, unit),
        better=metric.better,
        not_judged_because=metric.not_judged_because,
        components=[Component(basis=part.basis.key, weight=weight) for part, weight in zip_longest(parts, weights)],
    )
    return Chartable(basis, values)


def _per(metric: Metric, unit: str) -> str:
    if metric.formula is None:
        return f"share of {unit}s" if len(metric.conversions) == 1 else f"score per {unit}"
    first, *others = terms = metric.formula.terms
    if metric.formula.operator != "/" and all(term.aggregate in ("count", "sum") for term in terms):
        return f"per {unit}"
    if others:
        last = others[0]
        return f"per {_row_of(last)}" if metric.formula.operator == "/" and last.aggregate == "count" else ""
    return f"{'mean' if first.aggregate == 'avg' else first.aggregate} per {_row_of(first)}"


def _row_of(term: Term) -> str:
    return "request" if term.event is None else f"“{term.event}” event"


def _parts(metric: Metric, unit: str) -> list[Chartable]:
    window = window_of(metric)
    timing = {"within": metric.within, "after": metric.after} if window else {}
    suffix = f" from {window.start / HOUR:g}h to {window.end / HOUR:g}h" if window else ""

    def part(term: Term) -> Chartable:
        if metric.formula:
            text, alone, values = str(term), Metric(value=str(term), **timing), partial(_term_values, term, window)
        elif term.event is not None and not term.where and not window:
            return _event(term.event, unit)
        else:
            text, alone = term.selection, Metric(conversion={term.selection: 1}, **timing)
            values = partial(_conversion_rate, total_of("count", term, window))
        shown = unit_of_term(term) if metric.formula else "share"
        basis = Basis(
            key=f"term:{text}{suffix}", kind="term", label=text, definition=definition_of(alone, unit), unit=shown
        )
        return Chartable(basis, values)

    return [part(term) for term in metric.all_terms]


def _of_requests(key: str, label: str, unit: Unit, definition: str, values: Callable[[Grid], Array]) -> Chartable:
    return Chartable(
        Basis(key=key, kind="request", label=label, definition=definition, unit=unit, better="lower"), values
    )


def _ratio(numerator: Total, denominator: Total, grid: Grid) -> Array:
    return _divide(grid.total(numerator), grid.total(denominator))


def _mean(column: str) -> Callable[[Grid], Array]:
    return partial(_ratio, column_total("sum", column), column_total("known", column))


def _retry_share(grid: Grid) -> Array:
    """Unknown where the log has no retry and no count of them, since it may leave them out."""
    return _ratio(RETRIED, REQUESTS, grid) * (1 if grid.total(WITH_RETRIES).any() else np.nan)


OF_REQUESTS = [
    _of_requests(
        "error_rate",
        "Error rate",
        "share",
        "The share of requests that ended in an error.",
        partial(_ratio, ERRORS, WITH_STATUS),
    ),
    _of_requests(
        "cost_per_request", "Cost per request", "usd", "The average over requests with a known cost.", _mean("cost_usd")
    ),
    _of_requests("latency_ms", "Mean latency", "ms", "The average over successful requests.", _mean("latency_ms")),
    _of_requests(
        "retry_share",
        "Retried requests",
        "share",
        "The share of requests that needed a retry or a fallback.",
        _retry_share,
    ),
]


def _event(name: str, unit: str) -> Chartable:
    definition = f"The share of {unit}s with at least one “{name}” event."
    basis = Basis(
        key=f"event:{name}", kind="event", label=name, definition=definition, unit="share", per=f"share of {unit}s"
    )
    return Chartable(basis, partial(_conversion_rate, Total("count", name)))


def _conversion_rate(total: Total, grid: Grid) -> Array:
    return _divide(grid.senders(total), grid.active)


def _term_values(term: Term, window: Span | None, grid: Grid) -> Array:
    """A count or a sum is per user, so of calls it leaves out those that have none."""
    if term.aggregate in QUANTILES:
        return _percentiles(total_of("histogram", term, window), QUANTILES[term.aggregate], grid)
    if term.aggregate == "avg":
        return _ratio(total_of("sum", term, window), total_of("known", term, window), grid)
    per_user = _divide(grid.total(total_of(term.aggregate, term, window), of_units=True), grid.active)
    if term.event is None and term.column and term.aggregate == "sum":
        return np.where(grid.total(column_total("known", term.column)) > 0, per_user, np.nan)
    return per_user


def _percentiles(total: Total, level: float, grid: Grid) -> Array:
    found = np.full(grid.shape, np.nan)
    if parts := grid.histogram(total):
        cells, values, counts = (
            np.concatenate(each) for each in zip(*(vars(part).values() for part in parts), strict=True)
        )
        order = np.argsort(cells, kind="stable")
        for rows in np.split(order, np.flatnonzero(starts_of(cells[order])))[1:]:
            found.flat[cells[rows[0]]] = quantiles(values[rows], counts[rows], [level])[0]
    return found


def _divide(numerator: Array, denominator: Array) -> Array:
    return np.asarray(numerator / np.where(denominator == 0, np.nan, denominator))


def _combined(sign: str, first: Array, second: Array) -> Array:
    return _divide(first, second) if sign == "/" else _OPERATORS[sign](first, second)
