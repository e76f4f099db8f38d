"""What metrics are called, how they are explained, and the units of their figures."""

from datetime import timedelta

from pipeline.config.conditions import written_name
from pipeline.config.features import Metric
from pipeline.config.terms import QUANTILES, Term
from reports.formats import count, listed, percent
from reports.models.base import Unit

_COLUMNS = {"cost_usd": "cost", "latency_ms": "latency"}
_AGGREGATES = {name: f"{level * 100:.0f}th percentile" for name, level in QUANTILES.items()}
_AGGREGATES |= {"sum": "total", "avg": "average", "median": "median"}
_OPERATORS = {"+": "plus", "-": "minus", "*": "times", "/": "divided by"}
_UNITS: dict[str, Unit] = {"usd": "usd", "ms": "ms", "tokens": "tokens"}  # by the last word of a column's name


def label_of(key: str) -> str:
    """`order_value` reads "Order value". Capitals of the author's own, as in `NPS` or `iOS_share`, stay."""
    words = key.replace("_", " ").strip() or key
    return words[0].upper() + words[1:] if words and words.split(" ")[0].islower() else words


def definition_of(metric: Metric, unit: str = "user") -> str:
    """One sentence. `unit` is what the figure is per."""
    window = _window(metric)
    if metric.formula is None:
        first, *others = metric.conversions
        if not others:
            return f"The share of {unit}s with at least one {_rows(first, plural=False)}{window}."
        parts = listed(f"{_part(term)} ({percent(share)})" for term, share in metric.conversions.items())
        return f"Each {unit} scores the weights of the events that occurred at least once{window}: {parts}."
    terms, operator = metric.formula.terms, metric.formula.operator
    if metric.calibrate_with:
        return (
            f"The average “{metric.calibrate_with}”{window}, estimated with the help of the “{terms[0].event}” scores."
        )
    phrase = (f" {_OPERATORS[operator]} " if operator else "").join(map(phrase_of_term, terms))
    per_unit = operator != "/" and all(term.aggregate in ("count", "sum") for term in terms)
    return f"{phrase[0].upper()}{phrase[1:]}{window}{f', per {unit}' if per_unit else ''}."


def definition_of_column(metric: Metric, unit: str) -> str:
    """For a file with a row per user, whose columns stand in for events."""
    columns = f" {_OPERATORS[metric.formula.operator]} " if metric.formula and metric.formula.operator else " or "
    columns = columns.join(f"“{name}”" for name in metric.events)
    if metric.formula is None:
        return f"The share of {unit}s with a yes in the column {columns}."
    return f"The column {columns}, on average per {unit}."


def phrase_of_term(term: Term) -> str:
    """Such as "the average latency of successful requests"."""
    if term.aggregate == "count":
        return f"the number of {_rows(term)}"
    successful = "successful " if term.column == "latency_ms" and term.event is None else ""
    return f"the {_AGGREGATES[term.aggregate]} {name_of_column(term.column or 'value')} of {successful}{_rows(term)}"


def name_of_column(column: str) -> str:
    return _COLUMNS.get(column, written_name(column).replace("_", " "))


def length_of(time: timedelta) -> str:
    """In the largest unit that gives it exactly."""
    minutes = round(time / timedelta(minutes=1))
    size, noun = next(each for each in ((1440, "day"), (60, "hour"), (1, "minute")) if not minutes % each[0])
    return count(minutes // size, noun)


def unit_of_term(term: Term) -> Unit:
    if term.column is None or term.aggregate == "count":
        return "number"
    return _UNITS.get(written_name(term.column).rpartition("_")[2], "number")


def unit_of(metric: Metric) -> Unit:
    if metric.formula is None:
        return "share"
    first, last = metric.formula.terms[0], metric.formula.terms[-1]
    if metric.formula.operator == "/" and first.where and last == Term("count", first.event):
        return "share" if first.aggregate == "count" else unit_of_term(first)
    if metric.formula.operator in ("*", "/"):
        return unit_of_term(first) if last.aggregate == "count" else "number"
    return unit_of_term(first) if unit_of_term(first) == unit_of_term(last) else "number"


def _rows(term: Term, *, plural: bool = True) -> str:
    noun = "request" if term.event is None else f"“{term.event}” event"
    return noun + "s" * plural + _condition(term)


def _part(term: Term) -> str:
    return ("a request" if term.event is None else f"“{term.event}”") + _condition(term)


def _condition(term: Term) -> str:
    return f" where {term.where}" if term.where else ""


def _window(metric: Metric) -> str:
    if metric.within is None:
        return ""
    if metric.after:
        return f" between {length_of(metric.after)} and {length_of(metric.within)} after exposure"
    return f" within {length_of(metric.within)} of exposure"
