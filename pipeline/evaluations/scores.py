"""One evaluation's trials as matrices, with a row per variant and a column per task."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from pipeline.config.evaluations import Evaluation
from pipeline.config.spelling import snake_case
from pipeline.costs.totals import BOUNDS, IS_BOUNDED
from pipeline.errors import UserError, did_you_mean
from pipeline.stats.moments import Floats, Ints
from reports.formats import count, number
from reports.models.base import Unit

METRIC = "metric."
MOST_VARIANTS = 100
MOST_CELLS = 5_000_000  # variants times tasks
# Cost is known if this share of a variant's scored trials have one. The others are taken to cost the average.
PRICED_SHARE = 0.9
# `failed` is not among them: most tools use it for a wrong answer.
ERROR_WORDS = r"error|timed?[_ ]?out|crash|exception|cancel|abort|rate_limit|killed"
_NO_ERROR_STATUS = r"^(no|without)_"


@dataclass(frozen=True)
class Scale:
    """Maps scores to shares between 0, the worst, and 1, the best, and back."""

    worst: float
    best: float

    @property
    def span(self) -> float:
        """Negative if lower is better."""
        return self.best - self.worst

    @property
    def ends(self) -> tuple[float, float]:
        return min(self.worst, self.best), max(self.worst, self.best)

    @property
    def unit(self) -> Unit:
        return "share" if self.ends == (0, 1) else "number"

    def score(self, shares: Floats) -> Floats:
        return self.worst + shares * self.span


@dataclass(frozen=True)
class ScoreMatrix:
    column: str  # that the scores come from
    scale: Scale
    variants: list[str]  # in name order
    tasks: pl.DataFrame  # `task_id` and `group`, sorted so that a group's tasks are adjacent
    trials: pl.DataFrame  # with `row`, `task` (its column), `errored` and `share`

    @classmethod
    def of(cls, trials: pl.DataFrame, settings: Evaluation) -> Self:
        column = _score_column(trials, settings.score)
        status = pl.col("status").cast(pl.String)
        has_error = status.str.contains(ERROR_WORDS) & ~status.str.contains(_NO_ERROR_STATUS)
        trials = _with_unique_task_ids(trials).with_columns(
            errored=pl.col(column).is_null() | has_error.fill_null(False)
        )
        scale = _scale(trials.filter(~pl.col("errored"))[column], settings)
        variants = trials["variant"].unique().sort().to_list()
        tasks = trials.group_by("task_id").agg(pl.min("group")).sort("group", "task_id", nulls_last=True)
        _refuse_too_many(len(variants), len(tasks))
        trials = trials.join(tasks.select("task_id").with_row_index("task"), on="task_id", maintain_order="left")
        share = pl.when("errored").then(0.0).otherwise((pl.col(column) - scale.worst) / scale.span)
        row = pl.col("variant").cast(pl.Enum(variants)).to_physical().cast(pl.Int64)
        return cls(column, scale, variants, tasks, trials.with_columns(share=share, row=row))

    @cached_property
    def shares(self) -> Floats:
        """Each task's mean over its attempts."""
        return self.task_means(pl.col("share"))

    @cached_property
    def attempts(self) -> Floats:
        return self._task_sums(np.ones(len(self.trials)))

    @cached_property
    def costs(self) -> Floats:
        """The mean cost of an attempt. A variant whose cost is unknown has none for any task."""
        # Tools write a cost of 0 for a model whose price they do not know, and for an answer from their own cache.
        priced = (pl.col("cost_usd") > 0).fill_null(False)
        is_known = priced.any() & (priced.sum() >= PRICED_SHARE * (priced | ~pl.col("errored")).sum())
        # The trials whose cost has only bounds are the dearest, so the others cannot stand in for them.
        return self.task_means(pl.when((is_known & ~IS_BOUNDED.any()).over("row")).then("cost_usd"))

    def cost_bounds(self) -> list[Floats]:
        """The least and the most that an attempt cost, for the variants that have trials with only those."""
        ends = (pl.coalesce(name, "cost_usd") for name in BOUNDS)
        return [self.task_means(pl.when(IS_BOUNDED.any().over("row")).then(end)) for end in ends]

    @cached_property
    def is_pass_or_fail(self) -> bool:
        return bool(self.trials["share"].is_in([0.0, 1.0]).all())

    @cached_property
    def usual_part_of_scale(self) -> float:
        """Below 1 where a few extreme scores, as of time or tokens, stretch the scale to over twice any mean."""
        if self.is_pass_or_fail or self.scale.ends == (0, 1):
            return 1
        finished = self.task_means(pl.when(~pl.col("errored")).then("share"))
        largest = np.nan_to_num(np.abs(self.scale.score(row_means(finished)))).max()
        return 1 if self.scale.ends[0] < 0 else min(float(2 * largest / abs(self.scale.span)), 1) or 1

    @cached_property
    def group_starts(self) -> Ints:
        """The column at which each group begins. A task without a group is one of its own."""
        group = pl.col("group")
        starts = self.tasks.select((group.is_null() | group.is_first_distinct()).arg_true())
        return starts.to_series().to_numpy().astype(np.int64)

    def task_means(self, value: pl.Expr) -> Floats:
        """Over the trials that have the value, and NaN where none has."""
        values = self.trials.select(value.cast(pl.Float64)).to_series().to_numpy()
        is_known = ~np.isnan(values)
        return ratio(self._task_sums(np.where(is_known, values, 0)), self._task_sums(is_known.astype(float)))

    def _task_sums(self, values: Floats) -> Floats:
        shape = len(self.variants), len(self.tasks)
        return np.bincount(self._cells, values, shape[0] * shape[1]).astype(float, copy=False).reshape(shape)

    @cached_property
    def _cells(self) -> Ints:
        cells: Ints = self.trials["row"].to_numpy() * len(self.tasks) + self.trials["task"].to_numpy()
        return cells


def ratio(top: Floats, bottom: Floats) -> Floats:
    """NaN where there is nothing to divide by."""
    return top / np.where(bottom > 0, bottom, np.nan)


def row_means(values: Floats) -> Floats:
    """Over the entries that are not NaN."""
    return ratio(np.nansum(values, axis=-1), (~np.isnan(values)).sum(axis=-1))


def _score_column(trials: pl.DataFrame, asked: str | None) -> str:
    scored = [name for name in trials.columns if (name == "score" or name.startswith(METRIC)) and trials[name].count()]
    if asked is not None:
        for name in (snake_case(asked), METRIC + snake_case(asked)):
            if name in scored:
                return name
        raise UserError(f"No trial has {asked!r}, which `score` names.{did_you_mean(asked, scored)}")
    if "score" in scored or len(scored) == 1:
        return "score" if "score" in scored else scored[0]
    choice = f", or set the evaluation's `score` to one of {', '.join(scored[:10])}" if scored else ""
    raise UserError(f"No trial has a `score`. Name its column in the source with `columns: {{score: ...}}`{choice}.")


def _with_unique_task_ids(trials: pl.DataFrame) -> pl.DataFrame:
    """Some benchmarks number the tasks of each group from 0. The group is then part of a task's name."""
    grouped = trials.drop_nulls("group")
    if grouped.n_unique(["variant", "task_id", "group"]) == grouped.n_unique(["variant", "task_id"]):
        return trials
    return trials.with_columns(task_id=pl.concat_str("group", "task_id", separator="/", ignore_nulls=True))


def _scale(scores: pl.Series, settings: Evaluation) -> Scale:
    seen = scores.to_numpy()
    low, high = settings.scale or (float(seen.min(initial=0)), float(seen.max(initial=1)))
    if len(outside := seen[(seen < low) | (seen > high)]):
        raise UserError(
            f"A score of {number(outside[0])} lies outside the `scale` of {number(low)} to {number(high)}. "
            "Correct the scale or the scores."
        )
    return Scale(low, high) if settings.better == "higher" else Scale(high, low)


def _refuse_too_many(variants: int, tasks: int) -> None:
    if variants > MOST_VARIANTS:
        raise UserError(
            f"It has {count(variants, 'variant')}, and the limit is {MOST_VARIANTS}. "
            "Check that the variant's column holds a name, such as the model's, and not an id."
        )
    if variants * tasks > MOST_CELLS:
        raise UserError(
            f"It has {count(variants, 'variant')} and {count(tasks, 'task')}, and the limit on their product is "
            f"{count(MOST_CELLS)}. Check that a task has the same id for every variant, or split the evaluation."
        )
