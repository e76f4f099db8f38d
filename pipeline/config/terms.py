"""The metric language, as in `sum(purchase where plan = 'pro') - sum(refund)`. It is parsed, never evaluated."""

import re
from dataclasses import dataclass, replace
from functools import cache
from io import BytesIO
from pathlib import Path
from typing import Any

from lark import Lark, Token, Transformer, UnexpectedInput, v_args
from lark import __version__ as lark_version
from lark.exceptions import VisitError

from pipeline.config.conditions import Combination, Condition, Predicate, Value, as_text, column_text, quoted
from pipeline.config.spelling import snake_case
from pipeline.errors import did_you_mean
from pipeline.tables import NUMBER, REQUEST_STATUSES, TABLES, TEXT, TOKENS, Table
from reports.disk_cache import cached

QUANTILES = {"median": 0.5, "p50": 0.5, "p75": 0.75, "p90": 0.9, "p95": 0.95, "p99": 0.99}
AGGREGATES = ("count", "sum", "avg", *QUANTILES)
CALL_COLUMNS = ("cost_usd", "latency_ms", *TOKENS)
MOST_CHARACTERS = 2000
MOST_BRACKETS = 50

_NUMERIC = ("amount", "number", "count")
_CONDITION_HELP = "A condition reads like `value >= 4 and plan = 'pro'`, with quotes around text."
_FORMULA_HELP = (
    "Write one term, such as sum(purchase), or two joined by + - * /. "
    'Quote an event name that holds spaces or brackets: count("add to cart").'
)


@dataclass(frozen=True)
class Term:
    """An aggregate of an event or, where `event` is None, of calls, over the rows that meet `where`.

    Columns go by their stored names, here and in `where`. An event's term with no `column` reads its value.
    """

    aggregate: str
    event: str | None = None
    column: str | None = None
    where: Condition | None = None

    @property
    def table(self) -> str:
        return "requests" if self.event is None else "events"

    @property
    def columns(self) -> list[str]:
        """The stored columns that it names."""
        tested = [comparison.column for comparison in self.where.comparisons] if self.where else []
        return list(dict.fromkeys([self.column, *tested] if self.column else tested))

    @property
    def selection(self) -> str:
        """What stands between its brackets."""
        subject = "call"
        if self.event is not None:
            is_plain = re.fullmatch(r"\w+", self.event) and self.event.lower() != "call" and not self.column
            subject = self.event if is_plain else quoted(self.event)
        subject += f".{column_text(self.column)}" if self.column else ""
        return f"{subject} where {self.where}" if self.where else subject

    def __str__(self) -> str:
        return f"{self.aggregate}({self.selection})"


@dataclass(frozen=True)
class Formula:
    """One term, or two and the operator between them."""

    terms: tuple[Term, ...]
    operator: str | None = None

    def __str__(self) -> str:
        return f" {self.operator} ".join(map(str, self.terms))


def parse_formula(text: str) -> Formula:
    formula: Formula = _parse(text, "formula", _FORMULA_HELP)
    return formula


def parse_conversion(text: str) -> Term:
    """The count of an event or of calls. Without `where` or quotes, the whole text is the event's name."""
    if not re.search(r"\swhere\s|^\s*([\"']).*\1\s*$|^\s*call\s*$", text, re.IGNORECASE):
        return Term("count", text)
    term: Term = _parse(text, "selection", "Put quotes around an event name that holds spaces or brackets.")
    return term


def parse_condition(text: str) -> Condition:
    """Its columns keep the names that were written."""
    condition: Condition = _parse(text, "condition", _CONDITION_HELP)
    return condition


@cache
def _parser() -> Lark:
    """Loading its tables takes a fifth as long as making them."""
    grammar = Path(__file__).with_name("metric_language.lark").read_text("utf-8")
    starts = ["formula", "selection", "condition"]

    def make() -> bytes:
        Lark(grammar, parser="lalr", start=starts).save(saved := BytesIO())
        return saved.getvalue()

    return Lark.load(BytesIO(cached(f"{lark_version} {starts} {grammar}", make)))


def _parse(text: str, start: str, advice: str) -> Any:
    if len(text) > MOST_CHARACTERS or text.count("(") + text.lower().count("not") > MOST_BRACKETS:
        raise ValueError(f"it is past the limit of {MOST_CHARACTERS:,} characters or {MOST_BRACKETS} brackets")
    try:
        return _Builder().transform(_parser().parse(text, start))
    except UnexpectedInput as error:
        has_ended = getattr(getattr(error, "token", None), "type", None) == "$END"
        place = len(text) if has_ended else error.pos_in_stream or 0
        if re.search(r"\swhere\b[^)]*$", text[:place], re.IGNORECASE):
            advice = _CONDITION_HELP
        found = "it stops short" if has_ended else f"character {place + 1} is unexpected"
        raise ValueError(f"cannot read {text[:place]}▶{text[place:]}: {found}. {advice}") from None
    except VisitError as error:
        raise error.orig_exc from None


@v_args(inline=True)
class _Builder(Transformer[Token, Any]):
    """Each method builds the grammar's rule of its name."""

    def formula(self, first: Term, operator: Token | None = None, second: Term | None = None) -> Formula:
        return Formula((first, second), str(operator)) if second else Formula((first,))

    def term(self, word: Token, subject: Term, where: Condition | None) -> Term:
        aggregate = word.lower()
        if aggregate not in AGGREGATES:
            near = did_you_mean(aggregate, AGGREGATES)
            raise ValueError(f"{aggregate!r} is not one of {', '.join(AGGREGATES)}.{near}")
        if subject.event is None and not subject.column and aggregate != "count":
            raise ValueError(
                f"calls can only be counted. Write count(call), or name a column: {aggregate}(call.cost_usd)"
            )
        return _with_stored_names(replace(subject, aggregate=aggregate, where=where))

    def selection(self, subject: Term, where: Condition | None) -> Term:
        if subject.column:
            raise ValueError("a conversion names an event or `call`, and no column. Put the column after `where`")
        return _with_stored_names(replace(subject, where=where))

    def bare_subject(self, name: Token) -> Term:
        # An event's name may hold a dot, so only a quoted one can be followed by a column.
        owner, _, column = name.partition(".")
        return Term("count", column=column or None) if owner.lower() == "call" else Term("count", str(name))

    def quoted_subject(self, name: Token, column: str | None) -> Term:
        if not name[1:-1]:
            raise ValueError("an event's name cannot be empty")
        return Term("count", name[1:-1], column)

    def condition(self, *parts: Condition) -> Condition:
        return Combination("or", parts)

    def all_of(self, *parts: Condition) -> Condition:
        return Combination("and", parts)

    def negation(self, _: Token, part: Condition) -> Condition:
        return Combination("not", (part,))

    def comparison(self, column: str, comparator: Token, value: Value) -> Condition:
        return Predicate(column, {"==": "=", "<>": "!="}.get(comparator, str(comparator)), (value,))

    def membership(self, column: str, negated: Token | None, *values: Value) -> Condition:
        found = Predicate(column, "in", values)
        return Combination("not", (found,)) if negated else found

    def absence(self, column: str, negated: Token | None) -> Condition:
        found = Predicate(column, "is null")
        return Combination("not", (found,)) if negated else found

    def column(self, name: Token) -> str:
        return name[1:-1] if name.type == "QUOTED" else str(name)

    def text(self, value: Token) -> Value:
        return value[1:-1].strip()

    def number(self, value: Token) -> Value:
        return float(value)

    def flag(self, value: Token) -> Value:
        return float(value.lower() == "true")


def _with_stored_names(term: Term) -> Term:
    table = TABLES[term.table]
    column = term.column and _stored_name(table, term.column, is_numeric=True)
    if column and not _holds_numbers(table, column):
        raise ValueError(f"`{column}` holds text, which has no {term.aggregate}. Count calls `where` it has a value")
    where = term.where and term.where.changed(lambda comparison: _stored_comparison(table, comparison))
    return replace(term, column=None if term.event and column == "value" else column, where=where)


def _stored_name(table: Table, written: str, *, is_numeric: bool) -> str:
    name = snake_case(written).removeprefix("call.")
    if table.columns.get(name) in ("id", "time"):
        instead = "Use `within` and `after`" if name == "time" else "To leave users out, use `exclude_users`"
        raise ValueError(f"a metric cannot read `{name}`. {instead}")
    if name in table.columns or name.startswith(table.families):
        return name
    return (NUMBER if is_numeric else TEXT) + name


def _holds_numbers(table: Table, column: str) -> bool:
    return column.startswith(NUMBER) or table.columns.get(column) in _NUMERIC


def _stored_comparison(table: Table, comparison: Predicate) -> Predicate:
    column = _stored_name(table, comparison.column, is_numeric=comparison.is_numeric)
    if _holds_numbers(table, column):
        if comparison.values and not comparison.is_numeric:
            raise ValueError(f"`{column}` holds numbers. Compare it with a number, without quotes")
        return replace(comparison, column=column)
    if comparison.operator in ("<", "<=", ">", ">="):
        raise ValueError(f"`{comparison.column}` is compared as text, which takes = or != or `in`")
    values = tuple(map(as_text, comparison.values))
    if table.columns.get(column) == "word":
        values = tuple(map(snake_case, values))
    if column == "status" and (unknown := [value for value in values if value not in REQUEST_STATUSES]):
        raise ValueError(f"{unknown[0]!r} is no status of a call. They are {', '.join(REQUEST_STATUSES)}")
    return Predicate(column, comparison.operator, values)
