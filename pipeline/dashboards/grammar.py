"""The three things that a query spells out in one string each: a measure, a filter and a knob condition."""

import math
import re
from datetime import UTC, datetime
from typing import Literal, NamedTuple, cast, get_args

from pipeline.errors import did_you_mean
from reports.models.dashboard import EMPTY, Aggregate

Source = Literal["metric", "run_column"]

RUN_COLUMN_UNITS = {
    "total_cost_usd": "USD",
    "duration_seconds": "seconds",
    "total_messages": "messages",
    "current_round": "rounds",
}
OPERATORS = {
    "in": "is",
    "not_in": "is not",
    "contains": "contains",
    "gte": "is at least",
    "lte": "is at most",
    "is_empty": "is empty",
    "is_not_empty": "is not empty",
}

DATE = r"^[0-9]{4}-[0-9]{2}-[0-9]{2}"

_FILTER = re.compile(rf"(.+?):({'|'.join(OPERATORS)})(?::(.*))?", re.DOTALL)
_VALUE = re.compile(r",((?:\\[\\,]|[^,])*)")
_CONDITION = re.compile(r"(.*?)(!=|>=|<=|==|=|>|<)(.*)", re.DOTALL)


def as_number(text: str) -> float | None:
    try:
        number = float(text)
    except ValueError:
        return None
    return number if math.isfinite(number) and "_" not in text else None


def _as_date(text: str) -> str | None:
    """A day as 2026-09-01, or a time as in ISO 8601, in UTC and with no more precision than it was written with."""
    text = text.strip()
    try:
        moment = datetime.fromisoformat(text)
        moment = moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
    except (ValueError, OverflowError):
        return None
    written = re.match(rf"{DATE}(?:[T ][0-9:]+)?", text)
    return moment.isoformat()[: len(written[0])] if written and "," not in text else None


class Measure(NamedTuple):
    source: Source
    key: str
    aggregate: Aggregate

    @classmethod
    def parse(cls, text: str) -> "Measure":
        name, _, aggregate = text.strip().rpartition(":")
        source, _, key = name.partition(":")
        if source not in get_args(Source) or not key:
            source, key = "metric", name
        if not key or aggregate not in get_args(Aggregate):
            near = did_you_mean(aggregate, get_args(Aggregate)) if key else ""
            raise ValueError(
                f"The measure {text!r} must be [source:]key:aggregate, as in success:mean."
                f"{near or ' The aggregates are ' + ', '.join(get_args(Aggregate)) + '.'}"
            )
        return cls(cast(Source, source), key, cast(Aggregate, aggregate))

    @property
    def column_key(self) -> str:
        return f"{self.source}.{self.key}:{self.aggregate}"


class Filter(NamedTuple):
    key: str
    operator: str
    values: tuple[str, ...]

    @classmethod
    def parse(cls, text: str) -> "Filter":
        r"""Commas part the values. `\,` is a comma inside one, and `\\` a backslash."""
        match = _FILTER.fullmatch(text)
        if not match:
            near = did_you_mean([*text.split(":"), ""][1], OPERATORS)
            raise ValueError(
                f"The filter {text!r} must be key:operator[:a,b], as in status:in:succeeded."
                f"{near or ' The operators are ' + ', '.join(OPERATORS) + '.'}"
            )
        key, operator, listed = match.groups()
        if operator in ("is_empty", "is_not_empty"):
            if listed:
                raise ValueError(f"The filter {text!r} takes no value. Write {key}:{operator}.")
            return cls(key.strip(), operator, ())
        if not listed:
            raise ValueError(f"The filter on {key!r} needs a value. Write it as in `{key}:{operator}:1`.")
        if operator in ("gte", "lte") and as_number(listed) is None and not _as_date(listed):
            raise ValueError(
                f"The filter on {key!r} compares numbers, or dates such as 2026-09-01, and {listed!r} is neither."
            )
        values = (re.sub(r"\\([\\,])", r"\1", value) for value in _VALUE.findall("," + listed))
        return cls(key.strip(), operator, tuple(values))

    def __str__(self) -> str:
        listed = ",".join(re.sub(r"([\\,])", r"\\\1", value) for value in self.values)
        # A lone blank value would read as no value at all.
        return f"{self.key}:{self.operator}" + (f":{listed or ','}" if self.values else "")

    @property
    def date_bound(self) -> str | None:
        """The date that `gte` or `lte` compares with, or None if it compares with a number."""
        return _as_date(self.values[0])

    @property
    def in_words(self) -> str:
        values = " or ".join(dict.fromkeys(value or EMPTY for value in self.values))
        return f"{self.key} {OPERATORS[self.operator]} {values}".strip()


class KnobCondition(NamedTuple):
    knob: str
    operator: str
    value: str

    @classmethod
    def parse(cls, text: str) -> "KnobCondition":
        match = _CONDITION.fullmatch(text)
        if not match or not match[1].strip():
            raise ValueError(f"The knob condition {text!r} must be a knob, one of = != >= <= > <, and a value.")
        condition = cls(match[1].strip(), match[2].replace("==", "="), match[3].strip())
        if condition.orders and as_number(condition.value) is None:
            raise ValueError(
                f"{condition.operator} compares the knob {condition.knob!r} with a number, and {condition.value!r} is "
                "not a number. Compare anything else with = or !=."
            )
        return condition

    @property
    def orders(self) -> bool:
        return self.operator not in ("=", "!=")

    def __str__(self) -> str:
        return f"{self.knob} {self.operator} {self.value}"
