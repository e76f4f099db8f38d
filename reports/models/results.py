"""The Results of one test or period: each variant compared with a baseline."""

from datetime import datetime
from typing import Literal

from reports.models.base import Model, Unit

# `higher` and `lower` are the confirmed changes of a metric that has no better direction.
Verdict = Literal["paused", "collecting", "unavailable", "improvement", "decline", "higher", "lower", "undecided"]
Safety = Literal["safe", "harmful", "unknown", "not_measured"]
# `inconclusive` takes the place of `keep_running` after a final look.
Action = Literal["roll_back", "keep_running", "trade_off", "ready_to_ship", "inconclusive"]
CheckStatus = Literal["pass", "pending", "warn", "fail", "skipped"]
Series = list[float | None]


class VariantValue(Model):
    value: float | None
    uncapped_value: float | None = None


class Comparison(VariantValue):
    verdict: Verdict
    reason: str | None = None  # why there is no verdict, or no change
    difference: float | None = None
    difference_low: float | None = None
    difference_high: float | None = None
    change: float | None = None
    change_low: float | None = None
    change_high: float | None = None
    guardrail: Safety | None = None
    variance_removed: float | None = None  # by CUPED
    detectable_change: float | None = None
    days_left: float | None = None
    labels_needed: int | None = None  # more labels, on both sides together, that would settle a calibrated metric
    outlook: str | None = None  # while it is undecided: what is ruled out, and how long is left
    cautions: list[str] = []
    # Where the gap closes with time since exposure, the comparison that allows for it. The recommendation uses this.
    matured: "Comparison | None" = None

    @property
    def is_confirmed(self) -> bool:
        return self.verdict in ("improvement", "decline", "higher", "lower")


class Band(Model):
    """A figure and its likely range at each of the period's looks."""

    of: Literal["change", "difference"]
    middle: Series
    low: Series
    high: Series


class Graph(Model):
    values: dict[str, Series]  # by variant
    changes: dict[str, dict[str, Band]]  # by baseline, then variant


class OutcomeByAge(Model):
    days: list[float]  # since exposure
    values: dict[str, Series]  # by variant: the outcome per user up to then


class JudgeAgreement(Model):
    """One variant's judge, against the labels."""

    labels: int
    judge_mean: float | None  # over all scored requests
    agreement: float | None  # the share of labels that equal the score
    mean_gap: float | None  # between a score and its label, whichever is larger
    bias: float | None  # the mean of score minus label


class MetricResult(Model):
    position: int  # in the project file
    label: str
    definition: str
    unit: Unit
    better: Literal["higher", "lower"] | None
    primary: bool = False
    margin: float | None = None  # a guardrail's
    cap: float | None = None
    denominator_cap: float | None = None
    floor: float | None = None
    capped_users: int = 0
    per_step: bool = False  # whether a ramp's user counts once for each step in which they were seen
    measured: bool = True  # false if the logs hold nothing that it needs
    waiting: dict[str, int] = {}  # by variant: those whose window is not over
    scored_share: dict[str, float | None] = {}  # by variant: of its requests, those that a score names
    judge: dict[str, JudgeAgreement] = {}  # by variant
    by_age: OutcomeByAge | None = None
    variants: dict[str, Comparison | VariantValue]  # against the period's default baseline
    other_baselines: dict[str, dict[str, Comparison | VariantValue]] = {}  # empty where there are many variants
    graph: Graph | None = None


class Check(Model):
    status: CheckStatus
    title: str
    finding: str
    advice: str | None = None
    figures: dict[str, float | None] = {}


class Recommendation(Model):
    action: Action
    because: str = ""  # the main reason, as a clause that can follow the action
    reasons: list[str]
    remarks: list[str] = []  # the reasons that say more than the figures of the primary metric and of cost
    winner: str | None = None  # with no known baseline, the variant to use, of which `because` then speaks
    monthly_cost_usd: float | None = None  # of all traffic on this variant
    baseline_monthly_cost_usd: float | None = None
    monthly_saving_usd: float | None = None  # only once the difference in cost is confirmed; negative if it costs more


class Segment(Model):
    column: str
    value: str | None  # None for the small segments, folded together
    users: dict[str, int]
    metrics: dict[str, dict[str, Comparison | VariantValue]]  # by metric, then variant, against the default baseline


class SegmentDifference(Model):
    """Whether a variant's change in one metric differs between the segments of a column."""

    column: str
    metric: str
    variant: str
    differs: bool
    p_value: float


class Results(Model):
    users: dict[str, int]
    people: dict[str, int] = {}  # users, where `users` counts accounts
    mixed_users: int
    looks: list[datetime]  # the times of the cumulative graphs' points
    cumulative_users: dict[str, list[int]]
    checks: dict[str, Check]
    metrics: dict[str, MetricResult]
    built_in: dict[
        str, MetricResult
    ]  # the guardrails error_rate and failure_rate, cost_per_user, latency_p95, a ramp's came_back
    segments: list[Segment]
    segment_differences: list[SegmentDifference] = []
    estimated_cost_share: float = 0  # of the cost, what was worked out from tokens and prices
    planned_end: datetime | None = None
    final: bool = False  # the last look has been taken
    recommendations: dict[str, Recommendation]
