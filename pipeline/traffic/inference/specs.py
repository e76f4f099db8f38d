"""What gets a verdict: a feature's own metrics, and those that every feature has."""

from dataclasses import dataclass, replace
from typing import Literal

from pipeline.config.features import FileFeature, Metric
from pipeline.traffic.inference.comparisons import is_of_file, per_noun
from pipeline.traffic.inference.wording import definition_of, definition_of_column, label_of, unit_of
from pipeline.traffic.sufficient import SufficientStatistics
from reports.models.base import Unit

BUILT_IN_MARGIN = 0.01
LATENCY_MARGIN = 0.2


@dataclass(frozen=True)
class MetricSpec:
    key: str
    label: str
    definition: str
    unit: Unit
    better: Literal["higher", "lower"] | None
    settings: Metric | None = None  # None for a built-in metric
    primary: bool = False
    margin: float | None = None  # a guardrail's: a share of the baseline, or percentage points if built in
    tolerance: float | None = None  # for one that is no guardrail, the decline beyond which a win is a trade-off
    quantile: float | None = None
    is_ratio: bool = False
    per_step: bool = False  # whether, in a ramp, it is a total over each step in which a user was seen
    reads_calls: bool = True
    columns: tuple[str, ...] = ()  # the columns of requests that it reads
    summed: tuple[str, ...] = ()  # those of them in which an unknown value would count as zero

    @property
    def built_in(self) -> bool:
        return self.settings is None

    @property
    def in_points(self) -> bool:
        """The built-in guardrails are read as differences."""
        return self.built_in and self.margin is not None

    @property
    def is_calibrated(self) -> bool:
        return bool(self.settings and self.settings.calibrate_with)

    @property
    def has_window(self) -> bool:
        return bool(self.settings and self.settings.within)

    @property
    def score(self) -> str | None:
        """The event over whose rows it is an average, a percentile or a share, so that it matters who gets one."""
        last = self.settings.terms[-1] if self.settings and self.settings.terms else None
        return last.event if last and (self.is_ratio or self.quantile) else None

    @property
    def sign(self) -> int:
        """1 if a rise is better, and -1 if a fall is."""
        return -1 if self.better == "lower" else 1


def own_specs(stats: SufficientStatistics) -> list[MetricSpec]:
    metrics = stats.feature.metrics
    return [_spec(stats, key, metrics[key]) for key in metrics if key in stats.metrics or key in stats.percentiles]


def built_in_specs(stats: SufficientStatistics) -> list[MetricSpec]:
    if is_of_file(stats):
        return []
    errors = "The share of requests that ended in an error: a timeout, or a provider, connection or internal error."
    failures = "The share of requests that failed for any reason but being cancelled, refusals included."
    per, cost = per_noun(stats.unit), ("cost_usd",)
    spent = "The average cost of a request." if per == "request" else f"The total cost of requests, per {per}."
    slowest = "95 in 100 successful requests take less time than this."
    latency = MetricSpec("latency_p95", "p95 latency", slowest, "ms", "lower", columns=("latency_ms",))
    return [
        MetricSpec("error_rate", "Error rate", errors, "share", "lower", margin=BUILT_IN_MARGIN),
        MetricSpec("failure_rate", "Failure rate", failures, "share", "lower", margin=BUILT_IN_MARGIN),
        MetricSpec("cost_per_user", f"Cost per {per}", spent, "usd", "lower", per_step=True, columns=cost, summed=cost),
        replace(latency, tolerance=LATENCY_MARGIN, quantile=0.95),
    ]


def _spec(stats: SufficientStatistics, key: str, metric: Metric) -> MetricSpec:
    feature, terms, per = stats.feature, metric.terms, per_noun(stats.unit)
    is_undirected = isinstance(feature, FileFeature) and key in feature.undirected
    divides = metric.formula is not None and metric.formula.operator == "/"
    is_ratio = divides or any(term.aggregate == "avg" for term in terms)
    definition = definition_of_column(metric, per) if is_of_file(stats) else definition_of(metric, per)
    return MetricSpec(
        key,
        label_of(key),
        definition,
        unit_of(metric),
        None if is_undirected else metric.better,
        metric,
        primary=key == feature.primary,
        margin=metric.guardrail,
        tolerance=None if metric.guardrail or is_undirected else feature.smallest_change,
        quantile=metric.quantile,
        is_ratio=is_ratio,
        per_step=not (is_ratio or metric.quantile or metric.within),
        reads_calls=any(term.event is None for term in metric.all_terms),
        columns=tuple(metric.call_columns),
        summed=tuple(term.column for term in terms if term.column and not term.event and term.aggregate == "sum"),
    )
