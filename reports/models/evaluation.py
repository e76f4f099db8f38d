"""An evaluation: several variants scored on the same tasks. Every `low` and `high` is a plain 95% range."""

from collections.abc import Iterable
from datetime import datetime
from typing import Literal

from reports.formats import Alike, alike
from reports.models.base import Model, Unit


class PassRate(Model):
    k: int
    any_passes: float  # pass@k
    all_pass: float  # pass^k


class VariantScore(Model):
    position: int  # on the leaderboard, from 0
    model: str | None  # if all its trials have the same one; the variant's name stands in for a missing one
    tasks: int
    trials: int
    errors: int  # trials that errored or have no score
    partial: bool  # it did not run every task
    incomplete: bool  # it ran too few of the reference's tasks to be on the frontier or the best value
    value: float  # on its own tasks, with each error counted as the worst score
    low: float
    high: float
    value_without_errors: float | None
    # The figures that it is ranked by. They differ from its own only if its tasks differ from the reference's.
    ranked_value: float | None  # null if it shares no task with the reference
    ranked_cost: float | None
    rank_low: int  # the best rank that the data allows, from 1
    rank_high: int
    cost_per_task: float | None  # of one attempt
    cost_per_solved: float | None
    on_frontier: bool
    latency_ms: float | None  # the median trial's
    tokens: float | None  # input, cached and output, per trial
    metrics: dict[str, float | None]  # the mean of each `metric.*` column, over the trials that have it
    pass_rates: list[PassRate]  # empty unless every trial is a pass or a fail


class PairedDifference(Model):
    first: str  # in name order
    second: str
    tasks: int  # that both ran
    difference: float | None  # second minus first
    low: float | None
    high: float | None
    p_value: float
    better: str | None  # once confirmed, allowing for the number of pairs
    first_wins: int  # tasks on which it scored better
    second_wins: int
    more_tasks: int | None  # would confirm the difference seen, four times in five; null if confirmed or out of reach

    @property
    def is_clear_only_alone(self) -> bool:
        """Whether its plain range leaves out zero, though it is not confirmed among all the pairs."""
        return self.better is None and (self.low or 0) * (self.high or 0) > 0

    def seen_from(self, name: str) -> tuple[float | None, float | None, float | None]:
        """This variant's score minus the other's, and the ends of its range."""
        if name == self.second or self.difference is None or self.low is None or self.high is None:
            return self.difference, self.low, self.high
        return -self.difference, -self.high, -self.low


def gap_unit(pairs: Iterable[PairedDifference], unit: Unit) -> Alike:
    """Every gap is printed with the decimals that the largest deserves."""
    return alike([max((max(abs(pair.low or 0), abs(pair.high or 0)) for pair in pairs), default=0)], unit)


class EvaluationAnswer(Model):
    state: Literal["one_variant", "winner", "tied", "regression"]
    leader: str
    best: list[str]  # all that no other is confirmed to beat, in leaderboard order
    best_value: str | None  # the cheapest that is shown to be within the margin of the leader
    regressions: list[str]  # confirmed worse than the baseline
    settled: bool  # the best value, or else the leader, is shown to be within the margin of all of `best`
    headline: str
    reasons: list[str]


class ScoreColumns(Model):
    """A table with a row per task or group. Each list has an entry per row."""

    names: list[str]
    scores: dict[str, list[float | None]]  # by variant; null where it ran nothing


class TaskScores(ScoreColumns):
    groups: list[str | None]


class GroupScores(ScoreColumns):
    tasks: list[int]


class EvaluationReport(Model):
    name: str
    as_of: datetime | None
    hypothesis: str | None
    owner: str | None
    link: str | None
    score: str  # the column that variants are ranked by
    unit: Unit
    better: Literal["higher", "lower"]
    scale: tuple[float, float]
    margin: float  # in the score's unit
    baseline: str | None
    reference: str  # a variant with other tasks is ranked by its gap to this one, on the tasks that both ran
    clustered: bool
    answer: EvaluationAnswer
    warnings: list[str]
    notes: list[str]  # what was assumed
    variants: dict[str, VariantScore]
    pairs: list[PairedDifference]
    groups: GroupScores
    tasks: TaskScores

    @property
    def leaderboard(self) -> dict[str, VariantScore]:
        return dict(sorted(self.variants.items(), key=lambda item: item[1].position))

    def pairs_with(self, name: str) -> dict[str, PairedDifference]:
        """By the other variant."""
        return {
            pair.second if pair.first == name else pair.first: pair
            for pair in self.pairs
            if name in (pair.first, pair.second)
        }
