"""Which way is better for a metric that does not say."""

import re
from typing import Literal

from pipeline.config.conditions import Combination, Condition
from pipeline.config.terms import Formula, Term

_COSTS = {"cost", "latency", "tokens", "ttft"}
# An event with one of these words may be money earned or time enjoyed, but a call's column is what it took.
_COSTS_OF_CALLS = {*_COSTS, "usd", "ms", "seconds", "duration", "retries"}
_REVERSALS = {"per", "saved", "savings"}
# An event such as `refund` or `order_cancelled`. Any other word before it, as in `no_refund`, may turn it round.
_SETBACK = re.compile(
    r"((user|customer|account|subscription|order|payment|ticket|task|app)[\W_]*)?"
    r"(churn(ed)?|refund(ed)?|chargeback|complain(t|ed)|unsubscribed?|cancel(l?ed|lation)?|escalat(ed|ion)|"
    r"abandon(ed)?|error|fail(ed|ure)|crash(ed)?|thumbs?[\W_]*down|downvoted?|disliked?|hallucination)s?",
    re.IGNORECASE,
)


def usual_direction(formula: Formula) -> Literal["higher", "lower"]:
    """Lower for money, time and tokens spent, for calls that fail or spend too much of those, and for setbacks."""
    first, last = formula.terms[0], formula.terms[-1]
    # Tokens over time or over other tokens is a speed or a share, such as that of cached tokens.
    if formula.operator == "/" and "tokens" in (first.column or "") and last.event is None and last.column:
        return "higher"
    return "lower" if _is_a_cost(first) else "higher"


def _is_a_cost(term: Term) -> bool:
    if _SETBACK.fullmatch(term.event or ""):
        return True
    if term.aggregate != "count":
        return _names_a_cost(term.column or term.event or "", _COSTS if term.event else _COSTS_OF_CALLS)
    if term.event or not term.where:
        return False
    return _selects_bad_calls(term.where)


def _selects_bad_calls(where: Condition, negated: bool = False) -> bool:
    if isinstance(where, Combination):
        return any(_selects_bad_calls(part, negated != (where.operator == "not")) for part in where.parts)
    if where.column == "status" and where.values:
        return ((where.operator == "!=") == ("ok" in where.values)) != negated
    is_above = where.operator in (("<", "<=") if negated else (">", ">="))
    return is_above and _names_a_cost(where.column, _COSTS_OF_CALLS)


def _names_a_cost(name: str, costs: set[str]) -> bool:
    words = re.split(r"[\W_]+", name.lower())
    return not costs.isdisjoint(words) and _REVERSALS.isdisjoint(words)
