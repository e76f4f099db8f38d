"""An evaluation of five models on the same tasks. Times are in days before the end, so each is negative."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import ndtr, ndtri


@dataclass(frozen=True)
class Contender:
    """The truth about a variant."""

    solve_rate: float  # of the trials that do not end in an error
    trial_cost: float  # on average, in dollars
    error_rate: float = 0

    @property
    def score(self) -> float:
        return self.solve_rate * (1 - self.error_rate)


EVALUATION = "sql-questions"
# atlas-large and birch-2 are equally good, so birch-2 is the best value.
# cedar-preview leads only if its errors are dropped.
CONTENDERS = {
    "atlas-large": Contender(0.78, 0.042),
    "birch-2": Contender(0.78, 0.015),
    "cedar-preview": Contender(0.84, 0.06, error_rate=0.18),
    "atlas-small": Contender(0.62, 0.004),
    "birch-mini": Contender(0.5, 0.007),
}
_DATABASES, _QUESTIONS, _ATTEMPTS = 60, 20, 5  # a database's questions are related, so it is their group
# The shares of the variance in a trial's difficulty that come from its database, its question, and chance.
_OF_DATABASE, _OF_QUESTION, _OF_CHANCE = 0.1, 0.8, 0.1


def trials_table(rng: np.random.Generator) -> pl.DataFrame:
    task = np.arange(_DATABASES * _QUESTIONS).repeat(_ATTEMPTS)
    database, size = task // _QUESTIONS, len(task)
    difficulty = rng.normal(0, _OF_DATABASE**0.5, _DATABASES)[database]
    difficulty += rng.normal(0, _OF_QUESTION**0.5, _DATABASES * _QUESTIONS)[task]
    tables = []
    for name, truth in CONTENDERS.items():
        solved = rng.random(size) < ndtr((ndtri(truth.solve_rate) - difficulty) / _OF_CHANCE**0.5)
        effort = rng.lognormal(-0.08, 0.4, size)  # 1 on average
        columns = {
            "time": rng.uniform(-2, -1, size),
            "variant": name,
            "database": database + 1,
            "question": task % _QUESTIONS + 1,
            "attempt": np.arange(size) % _ATTEMPTS + 1,
            "score": solved.astype(float),
            "errored": rng.random(size) < truth.error_rate,
            "cost_usd": (truth.trial_cost * effort).round(6),
            "latency_ms": (30_000 * truth.trial_cost**0.5 * effort).round(),
        }
        tables.append(pl.DataFrame(columns))
    group, question = (pl.col(name).cast(pl.String).str.zfill(2) for name in ("database", "question"))
    return pl.concat(tables).select(
        "time",
        "variant",
        "attempt",
        "cost_usd",
        "latency_ms",
        evaluation=pl.lit(EVALUATION),
        task_id=pl.format("db-{}/q{}", group, question),
        group=pl.format("db-{}", group),
        score=pl.when(~pl.col("errored")).then("score"),
        status=pl.when("errored").then(pl.lit("error")).otherwise(pl.lit("ok")),
    )
