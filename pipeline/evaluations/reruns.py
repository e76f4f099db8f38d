"""Variants that ran the evaluation again later, and may have changed in between."""

from datetime import timedelta

import numpy as np
import polars as pl

from pipeline.evaluations.pairs import PairMatrix
from pipeline.evaluations.ranking import COMPLETE_SHARE
from pipeline.evaluations.scores import ScoreMatrix, row_means
from reports.formats import number, some

_PAUSE = timedelta(hours=6)  # a variant with no trial for this long has finished a run
_CHANGED_P = 0.01
_NAMES_SHOWN = 4


def outdated_trials(scores: ScoreMatrix) -> tuple[pl.Series, list[str]]:
    """Whether each trial is left out, and the warnings that say so.

    Runs that agree are attempts like any other. If a variant's latest run scores differently from its earlier ones,
    their mean would describe neither, and a month of good nights would hide the first bad one.
    """
    time = pl.col("time")
    start = time.sort().filter(time.sort().diff() >= _PAUSE).max().over("row")
    trials = scores.trials.with_columns(is_earlier=(time < start).fill_null(False))
    is_outdated, changed = np.zeros(len(trials), bool), []
    if trials["is_earlier"].any():
        is_earlier, row_of, task_of = (trials[name].to_numpy() for name in ("is_earlier", "row", "task"))
        earlier, latest = (
            scores.task_means(pl.when(pl.Series(side)).then("share")) for side in (is_earlier, ~is_earlier)
        )
        for row, name in enumerate(scores.variants):
            runs = np.stack([earlier[row], latest[row]])
            is_repeated = ~np.isnan(runs).any(axis=0)
            # A run of only some tasks may be of those that failed, which do better by chance alone.
            is_whole = is_repeated.sum() >= max(COMPLETE_SHARE * (~np.isnan(earlier[row])).sum(), 1)
            if is_whole and PairMatrix.of(runs, None).p_values[0] < _CHANGED_P:
                is_outdated |= is_earlier & (row_of == row) & is_repeated[task_of]
                was, now = (
                    number(float(each), scores.scale.unit)
                    for each in scores.scale.score(row_means(runs[:, is_repeated]))
                )
                changed.append(f"{name} went from {was} to {now}")
    warning = (
        f"Only the latest run counts where it differs from the earlier ones: {some(changed, _NAMES_SHOWN)}. "
        "To compare the two, give each version a variant name of its own."
    )
    return pl.Series(is_outdated), [warning] if changed else []
