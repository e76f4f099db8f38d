"""Recorded decisions, each with the figures that it rested on, and what has happened since."""

from datetime import datetime
from typing import Any, Literal

from pydantic import AwareDatetime, ConfigDict

from reports.models.base import Model, Unit
from reports.models.experiment import CardAction
from reports.models.results import Action, Safety, Verdict

DecisionKind = Literal["feature", "experiment", "evaluation"]
# `unknown` is for all that has no traffic to show it: card experiments, evaluations, and features that are gone.
Rollout = Literal["live", "pending", "ended", "replaced", "unknown"]


class Recorded(Model):
    """A part of a decision's file."""

    model_config = ConfigDict(coerce_numbers_to_str=True, allow_inf_nan=False)


class RecordedValue(Recorded):
    """One variant's figure. An A/B test gives a range to its change from the baseline, and the others to the value."""

    value: float | None = None
    low: float | None = None
    high: float | None = None
    change: float | None = None
    change_low: float | None = None
    change_high: float | None = None
    verdict: Verdict | None = None
    guardrail: Safety | None = None


class RecordedMetric(Recorded):
    key: str
    label: str
    definition: str
    unit: Unit
    better: Literal["higher", "lower"] | None = None
    role: Literal["primary", "cost"] | None = None
    variants: dict[str, RecordedValue]


class RecordedFigures(Recorded):
    answer: str  # the report's headline
    start: AwareDatetime | None = None  # of an A/B test
    as_of: AwareDatetime | None = None  # the end of the data
    baseline: str | None = None
    unit: str  # what `counts` counts: user, account, run, request, card or task
    counts: dict[str, int]  # by variant, for all of them
    metrics: list[RecordedMetric]  # of many variants, only those that matter to the decision
    # With all traffic on the shipped variant, and on the baseline. The saving needs a confirmed difference in cost.
    monthly_cost_usd: float | None = None
    baseline_monthly_cost_usd: float | None = None
    monthly_saving_usd: float | None = None
    warnings: list[str] = []


class DecisionRecord(Recorded):
    """What a file under decisions/ holds."""

    name: str
    kind: DecisionKind
    ship: str | None  # None if things stay as they were
    by: str
    why: str
    decided_at: AwareDatetime
    recommended: Action | CardAction | None = None
    recommended_for: str | None = None  # the variant that the recommendation was about
    against_recommendation: bool = False
    hypothesis: str | None = None
    owner: str | None = None
    link: str | None = None
    figures: RecordedFigures
    settings: dict[str, Any] = {}  # the report's part of the project file

    @property
    def variant(self) -> str | None:
        """The one that is meant to be in use from now on."""
        return self.ship or self.figures.baseline


class ObservedValue(Model):
    """One figure of the chosen variant since the decision, beside the same figure from before it."""

    role: Literal["primary", "cost"]
    label: str
    unit: Unit
    before: float | None  # the baseline's, or else the chosen variant's own
    after: float | None


class SinceDecision(Model):
    observational: Literal[True] = True
    description: str  # what is compared with what
    values: list[ObservedValue]


class Decision(DecisionRecord):
    file: str
    page: str | None  # of its report, if the site still has that
    edited: bool  # more than `by` and `why` was changed after `readout decide` wrote it
    rollout: Rollout = "unknown"
    counted_saving_usd: float | None = None  # its part of the total; negative if it costs more
    saving_note: str | None = None  # why that is not the whole of the recorded saving
    since: SinceDecision | None = None
    answer_now: str | None = None  # the report's headline, if it has since come to advise against this decision
    is_current: bool = False  # it settles what its report now asks


class DecisionReport(Model):
    name: str = "Decisions"
    as_of: datetime | None  # the newest row behind any of it
    monthly_saving_usd: float | None  # of the shipped variants that are in use, less extra costs; None if none is known
    pending_saving_usd: float | None  # the same, of those that are not rolled out yet
    decisions: list[Decision]  # newest first
    problems: list[str]  # files that could not be read
