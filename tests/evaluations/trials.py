"""Evaluations made from arrays of scores."""

from datetime import UTC, datetime

import numpy as np
import polars as pl

from pipeline.config.evaluations import Evaluation
from pipeline.config.project import Project
from pipeline.evaluations.report import evaluation_reports
from pipeline.store.dtypes import schema_of
from pipeline.tables import TABLES


def rows(variant, scores, cost=None, *, first_task=0, **columns):
    """`scores` has a row per task, and may have a column per attempt. NaN is a trial with no score."""
    scores = np.asarray(scores, float).reshape(len(scores), -1)
    tasks = np.arange(len(scores)).repeat(scores.shape[1])
    per_task = {
        name: pl.Series(v).gather(tasks) if np.ndim(v) else v for name, v in (columns | {"cost_usd": cost}).items()
    }
    own = {"task_id": [f"t{task + first_task:05}" for task in tasks], "score": scores.ravel(), "variant": variant}
    return pl.DataFrame(own | per_task).fill_nan(None)


def table(*variants):
    schema = schema_of(TABLES["trials"])
    given = pl.concat(variants, how="diagonal_relaxed")
    day = pl.duration(days=pl.col("day").fill_null(0) if "day" in given.columns else 0)
    given = given.with_columns(time=datetime(2026, 9, 1, tzinfo=UTC) + day, evaluation=pl.lit("bench"))
    typed = given.cast({name: schema[name] for name in given.columns if name in schema})
    return pl.concat([pl.DataFrame(schema=schema), typed], how="diagonal")


def evaluate(*variants, **settings):
    (report,) = evaluation_reports(Project(evaluations={"bench": Evaluation(**settings)}), table(*variants))
    return report


def solves(count, of):
    return 1.0 * (np.arange(of) < count)


def close_models():
    """Both solve 250 of 500 tasks. Of the rest, big alone solves 30, and small alone 8."""
    return rows("big", solves(280, 500), 1.0), rows("small", np.maximum(solves(250, 500), 1 - solves(492, 500)), 0.2)
