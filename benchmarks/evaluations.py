"""How often evaluations are right, on synthetic scores with a known truth, and how long a large one takes.

Run `python -m benchmarks.evaluations`.
"""

import time
from contextlib import redirect_stdout
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from scipy.special import ndtr, ndtri

from pipeline.cli import main as readout
from pipeline.evaluations.pairs import PairMatrix
from pipeline.stats.moments import Floats
from pipeline.stats.task_scores import PairedTest, TaskSample, score_range

DESIGNS = {
    "20 tasks": [1] * 20,
    "50 tasks": [1] * 50,
    "200 tasks": [1] * 200,
    "4 groups of 5": [5] * 4,
    "20 groups of 5": [5] * 20,
    "12 groups of 1 to 115": [115, 37, 22, 17, 16, 11, 11, 10, 5, 4, 1, 1],
}
RATES = [(0.005, 0.005), (0.02, 0.15), (0.1, 0.3), (0.5, 0.5), (0.5, 0.8), (0.05, 0.95), (0.9, 0.99)]
_OF_TASK = 0.9  # the share of the variance in a trial's difficulty that is its task's


def draw_scores(
    rng: np.random.Generator, sizes: list[int], attempts: int, rates: tuple[float, ...], repeats: int
) -> Floats:
    """By variant, repeat and task. Half of a task's difficulty is common to the variants, and half to its group."""
    groups = np.repeat(np.arange(len(sizes)), sizes)
    parts = rng.normal(size=(len(rates) + 1, repeats, len(sizes)))[..., groups]
    parts += rng.normal(size=parts.shape)
    difficulty = (parts[0] + parts[1:]) / 2 * _OF_TASK**0.5
    chances = ndtr((ndtri(rates)[:, None, None] - difficulty) / (1 - _OF_TASK) ** 0.5)
    scores: Floats = rng.binomial(attempts, chances) / attempts
    return scores


def coverage(
    rng: np.random.Generator, sizes: list[int], attempts: int, rates: tuple[float, float], repeats: int
) -> tuple[float, float]:
    """How often the range of the first score, and that of the difference, holds the truth."""
    first, second = draw_scores(rng, sizes, attempts, rates, repeats)
    starts = np.cumsum([0, *sizes[:-1]]) if max(sizes) > 1 else None

    def held(ends: tuple[Floats, Floats], truth: float) -> float:
        return float(np.mean((ends[0] <= truth) & (truth <= ends[1])))

    gaps = PairedTest.of(TaskSample.of(second - first, starts))
    return held(score_range(TaskSample.of(first, starts)), rates[0]), held(gaps.range(), rates[1] - rates[0])


def equal_models(rng: np.random.Generator, tasks: int, repeats: int) -> tuple[float, float]:
    """How often ten equal models have a single winner, and how often any is left out of the best."""
    scores = draw_scores(rng, [1] * tasks, 1, (0.6,) * 10, repeats).swapaxes(0, 1)
    beaten = np.array([PairMatrix.of(each, None).beats.any(axis=0).sum() for each in scores])
    return float(np.mean(beaten == 9)), float(np.mean(beaten > 0))


def cpu_seconds(rng: np.random.Generator, variants: int, tasks: int) -> float:
    """Of `readout compare`, from a Parquet file to the pages."""
    scores = draw_scores(rng, [1] * tasks, 1, tuple(np.linspace(0.4, 0.7, variants)), 1).ravel()
    model = np.arange(variants).repeat(tasks)
    columns = {"model": model, "task": np.tile(np.arange(tasks), variants), "score": scores, "cost": 0.01 + model / 100}
    with TemporaryDirectory() as folder, redirect_stdout(None):
        pl.DataFrame(columns).write_parquet(file := Path(folder, "trials.parquet"))
        start = time.process_time()
        status = readout(["compare", str(file), "--variant", "model", "--task", "task", "--out", f"{folder}/out"])
    if status:
        raise SystemExit(status)
    return time.process_time() - start


def main() -> None:
    rng = np.random.default_rng(1)
    for name, sizes in DESIGNS.items():
        held = np.array([coverage(rng, sizes, attempts, rates, 5000) for attempts, rates in product((1, 5), RATES)])
        print(f"{name}: the lowest coverage is {held[:, 0].min():.1%} for scores and {held[:, 1].min():.1%} for gaps")
    for tasks in (20, 100, 1000):
        winner, loser = equal_models(rng, tasks, 2000)
        print(f"Ten equal models on {tasks} tasks: a single winner {winner:.1%}, any left out of the best {loser:.1%}")
    for tasks in (1000, 10_000):
        print(f"50 variants on {tasks:,} tasks: {cpu_seconds(rng, 50, tasks):.1f} CPU seconds")


if __name__ == "__main__":
    main()
