"""From the `trials` table to a report on each evaluation."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import polars as pl

from pipeline.config.evaluations import Evaluation
from pipeline.config.project import Project
from pipeline.costs.prices import price_list
from pipeline.costs.totals import priced_totals
from pipeline.errors import UserError, did_you_mean
from pipeline.evaluations.answer import AnswerWriter
from pipeline.evaluations.pairs import PairMatrix
from pipeline.evaluations.pass_rates import pass_rates
from pipeline.evaluations.ranking import Ranking
from pipeline.evaluations.reruns import outdated_trials
from pipeline.evaluations.scores import METRIC, ScoreMatrix, ratio, row_means
from pipeline.evaluations.warnings import notes_of, warnings_of
from pipeline.stats.moments import Floats
from pipeline.stats.task_scores import TaskSample, score_range
from reports.models.evaluation import EvaluationReport, GroupScores, PairedDifference, TaskScores, VariantScore

_MOST_OF_BEST = 0.25  # the default margin is at most this part of the best score


def evaluation_reports(
    project: Project, trials: pl.DataFrame, on_error: Callable[[str, Exception], None] | None = None
) -> list[EvaluationReport]:
    """In name order. With `on_error`, an evaluation that fails is passed to it, and the others go on."""
    # A variant is often named for its model, and then needs no `model` to be priced.
    named = trials.with_columns(pl.col(pl.Categorical).cast(pl.String))
    priced = priced_totals(named.with_columns(model=pl.coalesce("model", "variant")), price_list(project))
    reports = []
    for (name,), own in sorted(priced.partition_by("evaluation", as_dict=True).items()):
        try:
            reports.append(_report(name, own, project.evaluations.get(name, Evaluation())))
        except Exception as error:
            if on_error is None:
                raise
            on_error(name, error)
    return reports


def _report(name: str, trials: pl.DataFrame, settings: Evaluation) -> EvaluationReport:
    scores = ScoreMatrix.of(trials, settings)
    is_outdated, rerun_warnings = outdated_trials(scores)
    if is_outdated.any():
        scores = ScoreMatrix.of(trials.filter(~is_outdated), settings)
    if settings.baseline is not None and settings.baseline not in scores.variants:
        near = did_you_mean(settings.baseline, scores.variants)
        raise UserError(f"The baseline {settings.baseline!r} has no trials.{near}")
    clustered = settings.cluster and 1 < len(scores.group_starts) < len(scores.tasks)
    starts = scores.group_starts if clustered else None
    margin = _margin(scores, settings)
    ranking = Ranking(scores, PairMatrix.of(scores.shares, starts), margin)
    variants, pairs = _variants(ranking, TaskSample.of(scores.shares, starts)), _pairs(ranking)
    return EvaluationReport(
        name=name,
        as_of=trials.select(pl.max("time")).item(),
        **settings.model_dump(include={"hypothesis", "owner", "link", "better", "baseline"}),
        score=scores.column,
        unit=scores.scale.unit,
        scale=scores.scale.ends,
        margin=margin * abs(scores.scale.span),
        reference=scores.variants[ranking.reference],
        clustered=clustered,
        answer=AnswerWriter(ranking, variants, pairs, scores.scale.unit, settings.baseline).answer(),
        warnings=[*rerun_warnings, *warnings_of(ranking, variants)],
        notes=notes_of(scores, clustered=clustered, scale_was_set=settings.scale is not None),
        variants=dict(zip(scores.variants, variants, strict=True)),
        pairs=pairs,
        groups=_groups(scores),
        tasks=TaskScores(
            names=scores.tasks["task_id"].to_list(),
            groups=scores.tasks["group"].to_list(),
            scores=_by_variant(scores, scores.shares),
        ),
    )


def _margin(scores: ScoreMatrix, settings: Evaluation) -> float:
    """As a share of the scale. Where the best solves 1.5%, the default would pass a variant that solves nothing."""
    margin = settings.margin * (1 if settings.scale else scores.usual_part_of_scale)
    if "margin" in settings.model_fields_set:
        return margin
    return min(margin, _MOST_OF_BEST * float(row_means(scores.shares).max()))


def _variants(ranking: Ranking, sample: TaskSample) -> list[VariantScore]:
    scores, scale = ranking.scores, ranking.scores.scale
    low, high = np.sort([scale.score(end) for end in score_range(sample)], axis=0)
    costs = row_means(scores.costs)
    can_be_solved = scores.is_pass_or_fail or (scale.worst, scale.best) == (0, 1)
    columns = {
        "position": np.argsort(ranking.order),
        "tasks": ranking.task_counts,
        "partial": ranking.task_counts < len(scores.tasks),
        "incomplete": ~ranking.is_complete,
        "value": scale.score(sample.mean),
        "low": low,
        "high": high,
        "value_without_errors": scale.score(row_means(scores.task_means(pl.when(~pl.col("errored")).then("share")))),
        "ranked_value": scale.score(ranking.shares),
        "ranked_cost": ranking.costs,
        "rank_low": ranking.rank_ranges[0],
        "rank_high": ranking.rank_ranges[1],
        "cost_per_task": costs,
        "cost_per_solved": ratio(costs, sample.mean * can_be_solved),
        "on_frontier": ranking.on_frontier,
    }
    metrics = {
        name.removeprefix(METRIC): _known(row_means(scores.task_means(pl.col(name))))
        for name in scores.trials.columns
        if name.startswith(METRIC) and name != scores.column and scores.trials[name].count()
    }
    cached = pl.sum_horizontal("cache_read_tokens", "cache_write_tokens")
    totals = scores.trials.group_by("row").agg(
        trials=pl.len(),
        errors=pl.sum("errored"),
        model=pl.when(pl.col("model").drop_nulls().n_unique() == 1).then(pl.min("model")),
        latency_ms=pl.median("latency_ms"),
        tokens=(pl.col("input_tokens") + pl.col("output_tokens") + cached).mean(),
    )
    return [
        VariantScore(
            **figures,
            metrics={name: values[row] for name, values in metrics.items()},
            pass_rates=pass_rates(scores.shares[row], scores.attempts[row]) if scores.is_pass_or_fail else [],
        )
        for row, figures in enumerate(_rows(columns, totals.sort("row").drop("row")))
    ]


def _pairs(ranking: Ranking) -> list[PairedDifference]:
    pairs, names, span = ranking.pairs, np.array(ranking.scores.variants, object), ranking.scores.scale.span
    gaps = pairs.differences.mean
    low, high = np.sort([end * span for end in pairs.test.range()], axis=0)
    open_pairs = np.flatnonzero(~pairs.confirmed)
    needed = pairs.more_tasks(open_pairs, np.abs(gaps[open_pairs]), pairs.level)
    more_tasks = dict(zip(map(int, open_pairs), needed, strict=True))
    columns = {
        "first": names[pairs.first].tolist(),
        "second": names[pairs.second].tolist(),
        "tasks": pairs.differences.n,
        "difference": gaps * span,
        "low": low,
        "high": high,
        "p_value": pairs.p_values,
        "first_wins": pairs.first_wins,
        "second_wins": pairs.second_wins,
    }
    ahead = names[np.where(gaps > 0, pairs.second, pairs.first)]
    return [
        PairedDifference(
            **figures, better=None if entry in more_tasks else ahead[entry], more_tasks=more_tasks.get(entry)
        )
        for entry, figures in enumerate(_rows(columns, pl.DataFrame()))
    ]


def _groups(scores: ScoreMatrix) -> GroupScores:
    starts, ran = scores.group_starts, scores.attempts > 0
    names = scores.tasks["group"].gather(starts).drop_nulls().to_list()  # the tasks without a group come last
    sums, counts = (np.add.reduceat(each, starts, axis=1) for each in (np.nan_to_num(scores.shares), ran.astype(float)))
    sizes = np.diff(starts, append=len(scores.tasks))[: len(names)]
    return GroupScores(
        names=names, tasks=sizes.tolist(), scores=_by_variant(scores, ratio(sums, counts)[:, : len(names)])
    )


def _by_variant(scores: ScoreMatrix, shares: Floats) -> dict[str, list[float | None]]:
    return dict(zip(scores.variants, map(_known, scores.scale.score(shares)), strict=True))


def _known(values: Floats) -> list[float | None]:
    return pl.Series(values, nan_to_null=True).to_list()


def _rows(columns: Mapping[str, Any], more: pl.DataFrame) -> list[dict[str, Any]]:
    """With None for NaN."""
    return pl.DataFrame(columns, nan_to_null=True).with_columns(more.get_columns()).to_dicts()
