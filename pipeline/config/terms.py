"""The small language of value metrics, such as `sum(purchase) - sum(refund)`. It is parsed, never evaluated."""

import re
from dataclasses import dataclass

from pipeline.config.spelling import snake_case
from pipeline.errors import did_you_mean
from pipeline.tables import TOKENS

QUANTILES = {"median": 0.5, "p95": 0.95, "p99": 0.99}
AGGREGATES = ("count", "sum", "avg", *QUANTILES)
CALL_COLUMNS = ("cost_usd", "latency_ms", *TOKENS)

_TERM = r"""(\w+)\s*\(\s*("[^"]+"|'[^']+'|[^\s()"']+)\s*\)"""
_FORMULA = re.compile(rf"{_TERM}(?:\s*([-+*/])\s*{_TERM})?")


@dataclass(frozen=True)
class Term:
    """An aggregate of an event, or, where `event` is None, of calls."""

    aggregate: str
    event: str | None = None
    column: str | None = None

    def __str__(self) -> str:
        if self.event is None:
            return f"{self.aggregate}(call.{self.column})" if self.column else "count(call)"
        plain = re.fullmatch(r"\w+", self.event) and self.event.lower() != "call"
        quote = "" if plain else "'" if '"' in self.event else '"'
        return f"{self.aggregate}({quote}{self.event}{quote})"


@dataclass(frozen=True)
class Formula:
    """One term, or two and the operator between them."""

    terms: tuple[Term, ...]
    operator: str | None = None

    def __str__(self) -> str:
        return f" {self.operator} ".join(map(str, self.terms))


def parse_formula(text: str) -> Formula:
    found = _FORMULA.fullmatch(text.strip())
    if not found:
        raise ValueError(
            f"cannot read {text!r}. Write one term, such as sum(purchase), or two joined by + - * /. "
            'Quote an event name that holds spaces or brackets: count("add to cart")'
        )
    first = _term(found[1], found[2])
    return Formula((first, _term(found[4], found[5])), found[3]) if found[3] else Formula((first,))


def _term(aggregate: str, subject: str) -> Term:
    aggregate = aggregate.lower()
    if aggregate not in AGGREGATES:
        raise ValueError(f"{aggregate!r} is not one of {', '.join(AGGREGATES)}.{did_you_mean(aggregate, AGGREGATES)}")
    if subject[0] in "\"'":
        return Term(aggregate, event=subject[1:-1])
    owner, _, column = snake_case(subject).partition(".")
    if owner != "call":
        return Term(aggregate, event=subject)
    if not column and aggregate != "count":
        raise ValueError(f"calls can only be counted. Write count(call), or name a column: {aggregate}(call.cost_usd)")
    if column and column not in CALL_COLUMNS:
        raise ValueError(f"a call has no column {column!r}. It has {', '.join(CALL_COLUMNS)}")
    return Term(aggregate, column=column or None)
