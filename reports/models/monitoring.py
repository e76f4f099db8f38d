"""Monitoring: each variant's raw figures, over a period or over all time."""

from datetime import datetime
from typing import Literal

from reports.models.base import Model, Unit


class CallFigures(Model):
    requests: int
    error_rate: float | None
    cost_per_request: float | None
    latency_ms: float | None
    retry_share: float | None = None  # of requests that needed a retry or a fallback; None if the log never says
    estimated_cost_share: float | None = None  # of the cost that comes from prices, and not from the log


class NodeFigures(CallFigures):
    p50: float | None
    p95: float | None
    p99: float | None


class StatusCount(Model):
    status: str
    requests: int
    share: float
    is_error: bool


class RunLength(Model):
    requests: int  # 100 stands for 100 or more
    share: float


class RunFigures(Model):
    count: int
    with_error: int
    error_share: float | None  # None if no request has a status
    requests_per_run: float
    cost_per_run: float | None
    duration_ms: float | None
    p50: float | None
    p95: float | None
    p99: float | None
    lengths: list[RunLength]


class VariantFigures(CallFigures):
    users: int  # mixed users count on each variant that they saw
    statuses: list[StatusCount]
    nodes: dict[str, NodeFigures]  # requests with no node are under ""
    runs: RunFigures | None
    bases: dict[str, float | None]  # by Basis.key


class Component(Model):
    basis: str
    weight: float | None  # a conversion's share of the composite; None for a term of a value


class Basis(Model):
    """Something that Monitoring can chart. A `term` is only ever a component of a metric."""

    key: str
    kind: Literal["metric", "event", "request", "term"]
    label: str
    definition: str
    unit: Unit
    per: str = ""  # such as "per user", where the label alone could pass for a total
    better: Literal["higher", "lower"] | None = None
    not_judged_because: str | None = None
    components: list[Component] = []
    same_as: str | None = None  # the key of a metric that is this very figure, so that a menu lists only one


class Trend(Model):
    step: Literal["hour", "day"]
    times: list[datetime]  # the start of each step
    values: dict[str, dict[str, list[float | None]]]  # by Basis.key, then variant
    crossing: dict[str, list[list[str]]]  # by Basis.key: pairs of variants whose lines cross
    users: dict[str, list[int]] = {}  # by variant: the units that were active
    requests: dict[str, list[int]] = {}  # by variant
    # Where there are several nodes: the figures of requests by Basis.key, then node, over all variants. Of very many
    # nodes, these are the busiest and those with the most errors.
    nodes: dict[str, dict[str, list[float | None]]] = {}
    node_requests: dict[str, list[int]] = {}


class Monitored(Model):
    monitoring: dict[str, VariantFigures]
    trend: Trend
    cautions: list[str]
