"""Settings of traffic experiments."""

import re
from datetime import date, timedelta
from functools import cached_property, lru_cache
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from pipeline.config.base import ONE_OR_MANY, Described, Settings
from pipeline.config.directions import usual_direction
from pipeline.config.spelling import snake_case
from pipeline.config.terms import QUANTILES, Formula, Term, parse_conversion, parse_formula

_formula = lru_cache(1024)(parse_formula)  # features share most of their metrics


def _fraction(value: object) -> object:
    if isinstance(value, str) and value.strip().endswith("%"):
        return float(value.strip().removesuffix("%")) / 100
    if isinstance(value, int | float) and value >= 1:
        raise ValueError(f"{value} could mean {value}% or {value * 100}%. Write it with a % sign")
    return value


def _weights(value: object) -> object:
    if isinstance(value, list):
        return dict.fromkeys(map(str, value), 1)
    return {value: 1} if isinstance(value, str | int) else value


def _duration(value: object) -> object:
    if isinstance(value, timedelta):
        return value
    found = re.fullmatch(r"(\d{1,6}(?:\.\d+)?) *(m|min|minutes?|h|hours?|d|days?|w|weeks?)", str(value).strip().lower())
    if not found:
        raise ValueError("needs a length of time with its unit, such as 30m, 12h, 7d or 2w")
    return timedelta(**{{"m": "minutes", "h": "hours", "d": "days", "w": "weeks"}[found[2][0]]: float(found[1])})


Duration = Annotated[timedelta, Field(le=timedelta(days=366)), BeforeValidator(_duration, str)]
Fraction = Annotated[float, Field(gt=0, allow_inf_nan=False), BeforeValidator(_fraction, float | str)]
Days = Annotated[int, Field(gt=0, le=366)]
Weight = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Weights = Annotated[
    dict[str, Weight], Field(min_length=1), BeforeValidator(_weights, str | list[str] | dict[str, float])
]
_WORD = BeforeValidator(lambda value: snake_case(value) if isinstance(value, str) else value)


class Metric(Settings):
    conversion: Weights | None = None
    """An event or `call`, with an optional `where`; or several with weights. A user scores the share that they sent."""
    value: str | None = None
    """One term, such as sum(purchase), or two joined by + - * /."""
    within: Duration | None = None
    """Counts only what happens this soon after a user's exposure, such as 7d, and only users who have had that long."""
    after: Duration | None = None
    """Leaves out what happens sooner than this after a user's exposure. It goes with `within`."""
    calibrate_with: str | None = None
    """For the `avg` of a judge's scores: the event that holds labels for a random sample of the scored requests."""
    cap: Annotated[Literal["upper", "both"], _WORD] = "upper"
    """Whether to winsorise only the largest values, or the most negative ones too."""
    better: Annotated[Literal["higher", "lower"], _WORD] = "higher"
    """By default lower for cost, latency, tokens and events such as refund or churn, and otherwise higher."""
    primary: bool = False
    """The metric that the recommendation rests on. By default, the first mean or ratio that is no guardrail."""
    guardrail: Fraction | None = None
    """How much worse than the baseline a variant may be, such as 5%."""

    @cached_property
    def formula(self) -> Formula | None:
        return None if self.value is None else _formula(self.value)

    @cached_property
    def conversions(self) -> dict[Term, float]:
        """What a conversion counts, with weights that add up to 1."""
        weights = self.conversion or {}
        shares: dict[Term, float] = {}
        for text, weight in weights.items():
            term = parse_conversion(text)
            shares[term] = shares.get(term, 0) + weight / sum(weights.values())
        return shares

    @model_validator(mode="before")
    @classmethod
    def _with_usual_direction(cls, settings: Any) -> Any:
        if not isinstance(settings, dict) or settings.get("better") is not None:
            return settings
        value, conversion = settings.get("value"), settings.get("conversion")
        if isinstance(value, str):
            return settings | {"better": usual_direction(_formula(value))}
        if conversion and isinstance(texts := _weights(conversion), dict):
            ways = {usual_direction(Formula((parse_conversion(str(text)),))) for text in texts}
            return settings | {"better": "lower" if ways == {"lower"} else "higher"}
        return settings

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        if bool(self.conversions) == bool(self.formula):
            raise ValueError("a metric needs either `conversion` or `value`, or the name of one under `metrics`")
        if self.after is not None and self.within is None:
            raise ValueError("`after` goes with `within`, which says where the window ends")
        if self.within is not None and self.within <= (self.after or timedelta()):
            raise ValueError("the window is empty. Both `after` and `within` count from a user's exposure")
        if self.calibrate_with and [(term.aggregate, term.table) for term in self.terms] != [("avg", "events")]:
            raise ValueError("`calibrate_with` corrects the average of a judge's scores, as in `value: avg(judge)`")
        if self.guardrail and self.not_judged_because:
            raise ValueError(f"this metric cannot be a guardrail, since it gets no verdict. {self.not_judged_because}")
        return self

    @property
    def all_terms(self) -> tuple[Term, ...]:
        """Those of its value, or the counts behind its conversion."""
        return self.terms or tuple(self.conversions)

    @property
    def terms(self) -> tuple[Term, ...]:
        return self.formula.terms if self.formula else ()

    @property
    def shares(self) -> dict[str, float]:
        """A conversion's weights, scaled to add up to 1."""
        weights = self.conversion or {}
        return {event: weight / sum(weights.values()) for event, weight in weights.items()}

    @property
    def events(self) -> list[str]:
        """The events that it reads."""
        names = [*(term.event for term in self.all_terms), self.calibrate_with]
        return list(dict.fromkeys(name for name in names if name is not None))

    @property
    def call_columns(self) -> list[str]:
        """The columns of requests that it reads."""
        return list(dict.fromkeys(term.column for term in self.terms if term.column and term.event is None))

    @property
    def quantile(self) -> float | None:
        """Such as 0.95, if the metric is one percentile."""
        return QUANTILES.get(self.terms[0].aggregate) if len(self.terms) == 1 else None

    @property
    def not_judged_because(self) -> str | None:
        """Why it appears in Monitoring only, if it does."""
        if self.formula is None:
            return None
        aggregates = {term.aggregate for term in self.formula.terms}
        if self.formula.operator and aggregates & QUANTILES.keys():
            return "A percentile has a likely range only when it stands alone, not when joined to another term."
        if self.formula.operator == "*":
            return "A product of two totals is not an average over users, so it has no likely range."
        if self.formula.operator and "avg" in aggregates:
            return "An average joined to another term is not an average over users, so it has no likely range."
        return None


class Feature(Described):
    metrics: dict[str, Metric] = {}
    """By name. One that has no `conversion` or `value` adds its keys to the shared metric of that name."""
    calls: Annotated[list[str], ONE_OR_MANY] = []
    """The features whose requests give this test's cost, latency and errors. By default, its own."""
    unit: Annotated[Literal["user", "account", "run", "request"], _WORD] = "user"
    """What the gateway or flag tool keeps on one variant."""
    baseline: str | None = None
    """The variant to compare with, where no routing marks an `origin`. By default, the one in use before the test."""
    exclude_users: list[str] = []
    """Ids, or patterns with * and ?, of users to drop from everything."""
    planned_users: int = Field(5000, gt=0)
    """The number of users in a comparison at which its likely range is tightest."""
    planned_days: Days | dict[date, Days] | None = None
    """How long a test runs. Its verdict on that day is final, and needs fewer users than an open-ended one.

    With dates as keys, each length holds for the tests that begin from that day on, until the next date.
    """
    planned_from: date | None = None
    """Keeps `planned_days` to the tests that begin on this day or later, so that earlier ones keep their answers."""
    variance_reduction: bool = True
    """Whether to adjust for what users did before the split."""
    smallest_change: Fraction = 0.05
    """The smallest change that matters, such as 5%."""

    @model_validator(mode="after")
    def _has_one_primary(self) -> Self:
        marked = [key for key, metric in self.metrics.items() if metric.primary]
        if len(marked) > 1:
            raise ValueError(f"only one metric can be primary, but {' and '.join(marked)} are")
        return self

    @model_validator(mode="after")
    def _has_time_for_windows(self) -> Self:
        days = self.days_planned_for(date.max)
        for key, metric in self.metrics.items():
            if days and metric.within and metric.within >= timedelta(days):
                raise ValueError(f"`planned_days` must be longer than the window of {key}, or no user completes it")
        return self

    @model_validator(mode="after")
    def _has_dates_once(self) -> Self:
        if self.planned_from and isinstance(self.planned_days, dict):
            raise ValueError("`planned_days` has dates of its own, so remove `planned_from`")
        return self

    @property
    def planned_lengths(self) -> dict[date, int]:
        """In days, by the date from which each holds."""
        if isinstance(self.planned_days, int):
            return {self.planned_from or date.min: self.planned_days}
        return dict(sorted((self.planned_days or {}).items()))

    def days_planned_for(self, start: date) -> int | None:
        """For a test that begins on this day."""
        return next((days for since, days in reversed(self.planned_lengths.items()) if since <= start), None)

    @property
    def judged(self) -> dict[str, Metric]:
        """The means and ratios that get verdicts."""
        return {key: each for key, each in self.metrics.items() if not (each.not_judged_because or each.quantile)}

    @property
    def percentiles(self) -> dict[str, Metric]:
        """The percentiles that get verdicts."""
        return {key: metric for key, metric in self.metrics.items() if metric.quantile}

    @property
    def primary(self) -> str | None:
        marked = [key for key, metric in self.metrics.items() if metric.primary]
        others = [key for key, metric in (self.judged | self.percentiles).items() if not metric.guardrail]
        return next(iter(marked + others), None)


class FileFeature(Feature):
    """The test in a file with a row per user. Its report speaks of columns, and never of logs or model calls."""

    file: str
    """The file's name."""
    final: bool = False
    """Whether this is the only look that anyone takes, which may then spend the whole 5%."""
    undirected: frozenset[str] = frozenset()
    """The metrics for which nobody has said whether higher or lower is better."""
    has_primary: bool = True
    """Whether any metric may be taken as the primary one."""
    adjusted_for: str | None = None
    """The column that stands in for users' history."""
    notes: list[str] = []
    """What was assumed in reading the file, as sentences."""

    @property
    def primary(self) -> str | None:
        return super().primary if self.has_primary else None
