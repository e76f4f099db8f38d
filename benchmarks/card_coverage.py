"""How often a card metric's likely range holds the true mean, beside two bootstraps.

python -m benchmarks.card_coverage [--trials 10000]
"""

import argparse
import sys
from collections.abc import Callable
from dataclasses import dataclass
from math import exp

import numpy as np
import polars as pl

from pipeline.cards.metrics import means_of
from pipeline.stats.moments import Floats

SIZES = (5, 10, 20, 50)
RESAMPLES = 2000
LAST_LOOK = 100


@dataclass(frozen=True)
class CardValues:
    mean: float
    draw: Callable[[np.random.Generator, tuple[int, int]], np.ndarray]
    metric: str = "cost"
    has_bar: bool = True


POPULATIONS = {
    "log-normal, sigma 0.6": CardValues(exp(0.18), lambda rng, size: rng.lognormal(0, 0.6, size)),
    "log-normal, sigma 1": CardValues(exp(0.5), lambda rng, size: rng.lognormal(0, 1, size)),
    "exponential": CardValues(1, lambda rng, size: rng.exponential(1, size)),
    "Poisson, mean 0.3": CardValues(0.3, lambda rng, size: rng.poisson(0.3, size), "fix_rounds"),
    "Poisson, mean 1": CardValues(1, lambda rng, size: rng.poisson(1, size), "fix_rounds"),
    "Poisson, mean 3": CardValues(3, lambda rng, size: rng.poisson(3, size), "fix_rounds"),
    # These are harder than anything that we promise, to show where the method gives out.
    "log-normal, sigma 1.5": CardValues(exp(1.125), lambda rng, size: rng.lognormal(0, 1.5, size), has_bar=False),
    "uniform, 1 card in 20 ten times dearer": CardValues(
        1.45, lambda rng, size: rng.uniform(0.5, 1.5, size) * np.where(rng.random(size) < 0.05, 10, 1), has_bar=False
    ),
}


def bar(cards: int) -> float:
    return 0.93 if cards >= 20 else 0.9


def our_ranges(samples: Floats, metric: str) -> Floats:
    """Returns the low and high of each row of samples, from the code that makes a report."""
    trials, cards = samples.shape
    values = pl.LazyFrame({"variant": np.repeat(np.arange(trials), cards), "value": samples.ravel()})
    means = means_of(values.with_columns(experiment=pl.lit(""), metric=pl.lit(metric)))[""][metric]
    return np.array([mean.range() for _, mean in sorted(means.items())])


def bootstrap_ranges(samples: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Returns the percentile and the studentized bootstrap. The second drops resamples with no spread."""
    cards = samples.shape[1]
    weights = rng.multinomial(cards, np.full(cards, 1 / cards), RESAMPLES).T / cards
    mean = samples.mean(axis=1, keepdims=True)
    shifts = (samples - mean) @ weights
    variances = (samples - mean) ** 2 @ weights - shifts**2
    pivots = np.sort(shifts / np.sqrt(np.where(variances > 1e-12, variances, np.nan) / (cards - 1)), axis=1)
    ranks = (np.isfinite(pivots).sum(axis=1, keepdims=True) * [0.975, 0.025]).astype(int)
    error = samples.std(axis=1, ddof=1, keepdims=True) / np.sqrt(cards)
    studentized = mean - np.nan_to_num(np.take_along_axis(pivots, ranks, axis=1)) * error
    return mean + np.quantile(shifts, [0.025, 0.975], axis=1).T, np.maximum(studentized, 0)


def coverage(ranges: Floats, truth: float) -> float:
    return float(((ranges[:, 0] <= truth) & (truth <= ranges[:, 1])).mean())


def false_differences(population: CardValues, trials: int, rng: np.random.Generator) -> float:
    """Returns the share of experiments between equal variants whose ranges are ever apart, looking after every card."""
    sides = population.draw(rng, (2 * trials, LAST_LOOK)).astype(float)
    ever = np.zeros(trials, bool)
    for cards in range(5, LAST_LOOK + 1):
        first, second = np.split(our_ranges(sides[:, :cards], population.metric), 2)
        ever |= (first[:, 1] < second[:, 0]) | (second[:, 1] < first[:, 0])
    return float(ever.mean())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=10_000)
    trials, rng, misses = parser.parse_args().trials, np.random.default_rng(0), 0
    print("Coverage, and in brackets the median width over the true mean.\n")
    print("| Values | Cards | Readout | Percentile bootstrap | Studentized bootstrap |\n|---|--:|--:|--:|--:|")
    for name, population in POPULATIONS.items():
        for cards in SIZES:
            samples = population.draw(rng, (trials, cards)).astype(float)
            parts = [bootstrap_ranges(part, rng) for part in np.array_split(samples, -(-trials // 500))]
            methods = [our_ranges(samples, population.metric), *map(np.concatenate, zip(*parts, strict=True))]
            cells = [
                f"{coverage(ranges, population.mean):.1%} ({np.median(np.diff(ranges)) / population.mean:.2f})"
                for ranges in methods
            ]
            print(f"| {name} | {cards} | {' | '.join(cells)} |")
            misses += population.has_bar and coverage(methods[0], population.mean) < bar(cards)
    print(f"\n{misses} cells fall short of 90%, or of 93% from 20 cards. The last two populations have no bar.")
    print(f"\nEqual variants that ever read Differs, with a look at each of cards 5 to {LAST_LOOK}:")
    for name in ("log-normal, sigma 1", "Poisson, mean 1"):
        print(f"- {name}: {false_differences(POPULATIONS[name], max(trials // 10, 1), rng):.1%}")
    return 1 if misses else 0


if __name__ == "__main__":
    sys.exit(main())
