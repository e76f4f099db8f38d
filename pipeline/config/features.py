"""Settings of traffic experiments."""

from functools import cached_property
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from pipeline.config.base import Settings
from pipeline.config.spelling import snake_case
from pipeline.config.terms import QUANTILES, Formula, Term, parse_formula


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


Fraction = Annotated[float, Field(gt=0, allow_inf_nan=False), BeforeValidator(_fraction, float | str)]
Weight = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Weights = Annotated[
    dict[str, Weight], Field(min_length=1), BeforeValidator(_weights, str | list[str] | dict[str, float])
]
_WORD = BeforeValidator(lambda value: snake_case(value) if isinstance(value, str) else value)


class Metric(Settings):
    conversion: Weights | None = None
    """An event, or events with weights. A user scores the weighted share of them that they sent."""
    value: str | None = None
    """One term, such as sum(purchase), or two joined by + - * /."""
    better: Annotated[Literal["higher", "lower"], _WORD] = "higher"
    primary: bool = False
    """The metric that the recommendation rests on. By default, the first that is judged and is no guardrail."""
    guardrail: Fraction | None = None
    """How much worse than the baseline a variant may be, such as 5%."""

    @cached_property
    def formula(self) -> Formula | None:
        return None if self.value is None else parse_formula(self.value)

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        if (self.conversion is None) == (self.formula is None):
            raise ValueError("a metric needs either `conversion` or `value`")
        if self.guardrail and self.not_judged_because:
            raise ValueError(f"this metric cannot be a guardrail, since it gets no verdict. {self.not_judged_because}")
        return self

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
        return list(self.conversion or dict.fromkeys(term.event for term in self.terms if term.event is not None))

    @property
    def call_columns(self) -> list[str]:
        """The columns of requests that it reads."""
        return list(dict.fromkeys(term.column for term in self.terms if term.column))

    @property
    def not_judged_because(self) -> str | None:
        """Why it appears in Monitoring only, if it does."""
        if self.formula is None:
            return None
        aggregates = {term.aggregate for term in self.formula.terms}
        if aggregates & QUANTILES.keys():
            return "A percentile is not an average over users, so it has no likely range."
        if self.formula.operator == "*":
            return "A product of two totals is not an average over users, so it has no likely range."
        if self.formula.operator and "avg" in aggregates:
            return "An average joined to another term is not an average over users, so it has no likely range."
        return None


class Feature(Settings):
    metrics: dict[str, Metric] = {}
    unit: Annotated[Literal["user", "run", "request"], _WORD] = "user"
    """What the gateway keeps on one variant."""
    baseline: str | None = None
    """For a feature with no routing, the variant to compare with. By default, the first by name."""
    exclude_users: list[str] = []
    """Ids, or patterns with * and ?, of users to drop from everything."""
    planned_users: int = Field(5000, gt=0)
    """The number of users in a comparison at which its likely range is tightest."""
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

    @property
    def judged(self) -> dict[str, Metric]:
        return {key: metric for key, metric in self.metrics.items() if not metric.not_judged_because}

    @property
    def percentile_terms(self) -> list[Term]:
        return [term for metric in self.metrics.values() for term in metric.terms if term.aggregate in QUANTILES]

    @property
    def primary(self) -> str | None:
        marked = [key for key, metric in self.metrics.items() if metric.primary]
        return next(iter(marked + [key for key, metric in self.judged.items() if not metric.guardrail]), None)
