"""What a reader must know before trusting an evaluation's answer, and what was assumed."""

from collections.abc import Callable, Iterator

import numpy as np
import polars as pl

from pipeline.costs.totals import IS_BOUNDED, bounds_warning
from pipeline.evaluations.ranking import Ranking
from pipeline.evaluations.scores import ScoreMatrix
from pipeline.stats.estimates import ROUNDING
from pipeline.stats.moments import Floats
from reports.formats import count, number, percent, some
from reports.models.evaluation import VariantScore

_NAMES_SHOWN = 4
_FEW_TASKS = 20
_FEW_GROUPS = 20
_LARGE_SCALE = 4
_RETRY_CORRELATION = -0.3


def warnings_of(ranking: Ranking, variants: list[VariantScore]) -> list[str]:
    names = ranking.scores.variants
    board = {names[row]: variants[row] for row in ranking.order}
    return [
        *_unlike_scales(ranking.scores),
        *_errors(ranking, board),
        *_coverage(ranking, board),
        *_unknown_costs(ranking, board),
        *_retries(ranking.scores),
        *_copies(ranking.scores),
    ]


def notes_of(scores: ScoreMatrix, *, clustered: bool, scale_was_set: bool) -> list[str]:
    notes = []
    if scores.column != "score":
        notes.append(f"Variants are ranked by `{scores.column}`.")
    if scores.scale.ends != (0, 1) and not scale_was_set:
        low, high = map(number, scores.scale.ends)
        notes.append(f"Scores are taken to run from {low} to {high}. If they do not, set `scale: [LOW, HIGH]`.")
    if clustered and len(scores.group_starts) < _FEW_GROUPS:
        notes.append(
            f"The ranges allow for other groups than these {len(scores.group_starts)}, and so few make them wide. "
            "If these are the only groups that matter, set `cluster: false`."
        )
    estimated = np.isnan(scores.costs) & (scores.attempts > 0) & ~np.isnan(scores.costs).all(axis=1, keepdims=True)
    if names := [name for name, row in zip(scores.variants, estimated, strict=True) if row.any()]:
        notes.append(f"A few tasks of {some(names, _NAMES_SHOWN)} have no cost, and are taken to cost the average.")
    costed = scores.trials.filter(~IS_BOUNDED.any().over("row"))
    if from_prices := costed["estimated_usd"].sum():
        share = percent(float(from_prices) / float(costed["cost_usd"].sum()))
        notes.append(f"{share} of the cost is estimated from tokens and prices.")
    return notes


def _unlike_scales(scores: ScoreMatrix) -> Iterator[str]:
    """One tool writes a share where another writes a percentage."""
    finished = scores.trials.filter(~pl.col("errored"))
    highest = finished.group_by("variant").agg(top=pl.max(scores.column)).sort("variant")
    small = highest.filter(pl.col("top").is_between(0, 1, closed="right"))["variant"].to_list()
    if small and scores.scale.span > _LARGE_SCALE:
        yield (
            f"No score of {some(small, _NAMES_SHOWN)} is above 1, and others reach {number(scores.scale.best)}. "
            "Check that all variants are scored on one scale, or the ranks mean nothing."
        )


def _errors(ranking: Ranking, board: dict[str, VariantScore]) -> Iterator[str]:
    failing = sorted((name for name in board if board[name].errors), key=lambda name: -board[name].errors)
    if not failing:
        return
    each = (f"{percent(board[name].errors / board[name].trials)} for {name}" for name in failing)
    warning = f"Trials that errored or have no score count as failed: {some(each, _NAMES_SHOWN)}."
    sign = np.sign(ranking.scores.scale.span)
    complete = [ranking.scores.variants[row] for row in ranking.order if ranking.is_complete[row]]
    clean = {name: value * sign for name in complete if (value := board[name].value_without_errors) is not None}
    if clean and clean[top := max(clean, key=clean.__getitem__)] > clean.get(complete[0], -np.inf):
        warning += f" Without them {top} would lead, but the tasks that it finished may be the easier ones."
    yield warning


def _coverage(ranking: Ranking, board: dict[str, VariantScore]) -> Iterator[str]:
    total, reference = len(ranking.scores.tasks), ranking.scores.variants[ranking.reference]
    if apart := [name for name, each in board.items() if each.ranked_value is None]:
        yield (
            f"{some(apart, _NAMES_SHOWN)} ran none of {reference}'s tasks, and cannot be ranked. "
            "Check that a task has the same id for every variant."
        )
    if partial := [f"{name} ran {count(v.tasks)}" for name, v in board.items() if v.partial and name not in apart]:
        yield (
            f"Of the {count(total, 'task')}, {some(partial, _NAMES_SHOWN)}. Ranks and differences use only the tasks "
            "that both variants ran, so they may not follow the scores."
        )
    if total < _FEW_TASKS:
        yield f"With {count(total, 'task')}, only a very large difference can be confirmed."


def _unknown_costs(ranking: Ranking, board: dict[str, VariantScore]) -> Iterator[str]:
    ends = zip(ranking.scores.variants, *ranking.cost_bounds, strict=True)
    bounded = {name: (least, most) for name, least, most in ends if not np.isnan(least)}
    if bounded:
        yield bounds_warning({f"a task of {name}": bounded[name] for name in board if name in bounded}, "trial")
    unknown = [name for name, each in board.items() if each.cost_per_task is None and name not in bounded]
    if 0 < len(unknown) < len(board):
        yield (
            f"The cost of {some(unknown, _NAMES_SHOWN)} is missing or zero for too many trials. A variant without a "
            "cost is left off the frontier, and cannot be the best value."
        )


def _retries(scores: ScoreMatrix) -> Iterator[str]:
    """Running only the failed tasks again raises a score, since a pass is never given the chance to fail."""

    def is_linked(attempts: Floats, shares: Floats) -> bool:
        varies = np.ptp(attempts) > 0 and np.ptp(shares) > ROUNDING
        return bool(varies and np.corrcoef(attempts, shares)[0, 1] < _RETRY_CORRELATION)

    if names := _variants_where(scores, is_linked):
        yield (
            f"{some(names, _NAMES_SHOWN)} had more attempts at the tasks that went badly. If failures were run again, "
            "the score is too high. Give every task the same number of attempts."
        )


def _copies(scores: ScoreMatrix) -> Iterator[str]:
    """Copies change no range, but they pass for perfect reliability in pass^k."""

    def is_alike(attempts: Floats, shares: Floats) -> bool:
        repeated = shares[attempts > 1]
        passed, failed = np.sum(repeated == 1), np.sum(repeated == 0)
        # Attempts at tasks that are all easy, or all hard, may agree by chance.
        return bool(passed + failed == len(repeated) and min(passed, failed) >= _FEW_TASKS)

    if scores.is_pass_or_fail and (names := _variants_where(scores, is_alike)):
        yield (
            f"For {some(names, _NAMES_SHOWN)}, every attempt at a task has the same score. If the rows are copies, or "
            "cached answers, pass@k and pass^k say nothing about repeating a task."
        )


def _variants_where(scores: ScoreMatrix, holds: Callable[[Floats, Floats], bool]) -> list[str]:
    """`holds` is given the attempts at each task that a variant ran, and their mean shares."""
    rows = zip(scores.variants, scores.attempts, scores.shares, strict=True)
    return [name for name, attempts, shares in rows if holds(attempts[attempts > 0], shares[attempts > 0])]
