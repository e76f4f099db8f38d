"""The sufficient statistics of one period or test: all that verdicts and checks are made from.

A unit is what was randomised: a user, account, run or request. Counts are of units, unless they say otherwise.
"""

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Literal

from pipeline.config.features import Feature
from pipeline.stats.gate import MIN_USERS
from pipeline.stats.moments import Floats, Ints, Moments
from pipeline.stats.quantiles import GroupedHistogram
from pipeline.stats.stratified import Stratified
from pipeline.traffic.periods import Period

AGES = (timedelta(hours=1), timedelta(hours=6), *(timedelta(days) for days in (1, 2, 3, 5, 7, 10, 14, 21, 28)))
JUST_BEFORE = timedelta(minutes=5)  # a request this soon before an exposure may be the one that the flag decided
EARLY, FAILED_EARLY = "early", "failed early"  # the names under which a scan counts the users of such requests

_FEW_RETURN = 0.02  # a tool that logs each user once still repeats a few, as on a second device


@dataclass(frozen=True)
class MetricStatistics:
    """One mean or ratio, over the units that saw one variant. Arrays are indexed by variant, then look.

    Column 0 of the moments is each unit's winsorised value or numerator, and column 1 its denominator, which for a
    mean is its number of users. Any further columns are CUPED's covariates. A calibrated metric has the columns of
    `pipeline.stats.calibration` instead.
    """

    moments: Moments  # (variants, looks); in a ramp, of all observations, at one look
    senders: Ints  # (variants, looks): those who sent one of the metric's events or calls, or have a label
    uncapped_mean: Floats  # (variants, 2), now: numerator and denominator
    cap: float | None = None
    denominator_cap: float | None = None
    capped_users: int = 0
    floor: float | None = None  # what `cap: both` raises the most negative values to
    lowest: Floats | None = None  # (variants,): the smallest numerator of any one user
    waiting: Ints | None = None  # (variants,): those whose window is not over, whom the moments leave out
    stratified: Stratified | None = None  # in a ramp


@dataclass(frozen=True)
class SegmentStatistics:
    column: str
    value: str | None  # None for the small segments, folded together
    metrics: dict[str, MetricStatistics]  # one look, under the caps of the whole


@dataclass(frozen=True)
class RequestTotals:
    """All of one variant's requests."""

    requests: int = 0
    successful: int = 0  # those that are not known to have failed or been cancelled
    without_unit: int = 0  # no user_id; or no id of the unit, where that is the run or the account
    cost_usd: float = 0  # the known part
    estimated_usd: float = 0  # the part of that which was worked out from tokens and prices
    # Per call column, the successful requests without it. Under `status`, the requests that have none.
    lacking: dict[str, int] = field(default_factory=dict)
    failed_without_unit: int = 0
    failed: int = 0
    since_first_failure: int = 0  # requests from the first day on which any variant's failed


@dataclass(frozen=True)
class RampStatistics:
    """What only a test of several steps has."""

    periods: list[Period]  # its steps
    # (strata, 2): the step at which a unit entered, and that of the observation. Every Stratified has these strata.
    strata: Ints
    units: Ints  # (strata, variants)
    moved: int  # units whose variant changed at a step
    came_back: MetricStatistics  # 1 for an observation that a later one of the same unit follows, else 0
    has_exposures: bool = False  # a flag tool's log assigns, which may hold each unit only once
    carried_over: float = 0  # the share of requests whose variant is known only from an earlier step

    @property
    def hides_moves(self) -> bool:
        """Whether next to nobody has an exposure in two steps, so that a change of variant would go unseen."""
        returning = self.units[self.strata[:, 0] < self.strata[:, 1]].sum()
        earlier = self.units[self.strata[:, 1] < self.strata[:, 1].max(initial=0)].sum()
        return bool(self.has_exposures and earlier >= MIN_USERS and returning < _FEW_RETURN * earlier)


@dataclass(frozen=True)
class SufficientStatistics:
    feature: Feature
    period: Period  # of a ramp: its first start, its last end and its last shares
    variants: list[str]  # routed or seen, sorted: the first axis of every array
    looks: list[datetime]  # at least one, and the last is now; of a ramp, one at the end of each step
    users: Ints  # (variants, looks): the units that count; of a ramp, by their first variant
    mixed_users: int
    metrics: dict[str, MetricStatistics]  # the means and ratios that get verdicts
    built_in: dict[str, MetricStatistics]  # error_rate, failure_rate and cost_per_user: one look, never capped
    segments: list[SegmentStatistics]
    calls: dict[str, RequestTotals]
    events: dict[str, int]  # per name, all that arrived in this time, whoever sent them
    matched_events: int  # those of them that were attributed to a unit
    requests_before_routing: int
    now: datetime  # the newest request or event of the whole project
    last_request: datetime | None  # of this feature
    last_event: datetime | None
    unit: Literal["user", "account", "run", "request"] = "user"
    unit_inferred: bool = False  # the log, not the project file, showed that accounts were assigned
    people: Ints | None = None  # (variants,): users, where the unit is the account
    percentiles: dict[str, GroupedHistogram] = field(default_factory=dict)  # by metric
    waiting: dict[str, Ints] = field(default_factory=dict)  # by percentile with a window, as in MetricStatistics
    latency: GroupedHistogram | None = None  # of successful requests
    # The primary metric's numerator per user, up to each of AGES and then in all. The axes are the step of entry,
    # the variant, and how many of AGES the user has completed.
    by_age: Moments | None = None
    scored: dict[str, MetricStatistics] = field(default_factory=dict)  # by event: requests that it names, of all
    unknown: dict[str, MetricStatistics] = field(default_factory=dict)  # by term: rows that lack a value, of all
    # In a ramp, by metric with a window: 1 for a unit that changed variant before its end.
    moved: dict[str, MetricStatistics] = field(default_factory=dict)
    unmatched_ids: int = 0  # events whose request_id or run_id matches nothing
    valued: dict[str, int] = field(default_factory=dict)  # by event: those that have a value
    non_positive: dict[str, int] = field(default_factory=dict)  # by event: those whose value is zero or less
    # By variant: the units with a request shortly before their exposure, and with such a request that failed.
    early: dict[str, int] = field(default_factory=dict)
    failed_early: dict[str, int] = field(default_factory=dict)
    without_variant: int = 0  # requests that nothing assigned
    stopped: dict[str, datetime] = field(default_factory=dict)  # events that stopped while others went on, and when
    has_requests: bool = False  # whether its features have any in this time, whoever made them
    first_exposure: datetime | None = None
    last_exposure: datetime | None = None  # where a flag tool's log assigns
    planned_end: datetime | None = None  # where a test's data is cut off
    ramp: RampStatistics | None = None

    @property
    def counted(self) -> Ints:
        """By variant, now: what figures are per, which is users where accounts are assigned."""
        return self.users[:, -1] if self.people is None else self.people
