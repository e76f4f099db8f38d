"""Measures how often Spend reports a change in simulated traffic: with none planted, and with one.

Run it with `python -m benchmarks.spend_changes [FEATURES [SEED]]`. It prints every case behind docs/spend.md.
"""

import sys
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
from scipy.signal import lfilter

from pipeline.spend.daily import LATENCY_BINS_PER_E
from pipeline.spend.episodes import Episode, find_episodes, usable_days
from pipeline.spend.series import COST, ERRORS, LATENCY, FigureSpec
from pipeline.stats.changepoints import Floats

DAYS = 84
_BINS = 16 * LATENCY_BINS_PER_E


@dataclass(frozen=True)
class Shape:
    """Sizes of noise, drift and trend are on a log scale, and twice as large for the error rate."""

    requests: float = 400  # on a weekday
    weekend_volume: float = 0.3
    weekend: float = 1.2  # what a weekend multiplies each figure by
    monday: float = 1
    noise: float = 0.04
    noise_freedom: float = 1000  # the noise has Student's t distribution
    memory: float = 0  # the part of a day's noise that lasts into the next
    drift: float = 0  # a random walk's daily step
    trend: float = 0  # over all the days
    growth: float = 1  # of the volume, over all the days
    launch: float = 1  # the volume is multiplied by this from a day on
    bursts: float = 0  # the share of days with ten times the volume
    spread: float = 0.8  # of a request's log cost
    session: int = 1  # this many requests are alike, and fail together
    slow_share: float = 0  # of requests, which take ten times as long
    error_rate: float = 0.01


SHAPES = {
    "Quiet, dearer weekends": Shape(),
    "Weekends twice as dear, Mondays 1.5 times": Shape(weekend=2, monday=1.5),
    "No traffic at weekends": Shape(weekend_volume=0),
    "Drift of 2% a day": Shape(drift=0.02),
    "Drift of 4% a day": Shape(drift=0.04),
    "Every figure doubles steadily": Shape(trend=0.7),
    "Volume grows 30-fold": Shape(requests=30, growth=30, spread=1.5),
    "Volume jumps 20-fold": Shape(requests=30, launch=20, spread=1.5),
    "Days differ by 15%": Shape(noise=0.15),
    "Days differ by 8%, with heavy tails": Shape(noise=0.06, noise_freedom=4),
    "Good and bad weeks": Shape(noise=0.06, memory=0.7),
    "Heavy-tailed costs": Shape(spread=2),
    "Sessions of 10 like requests": Shape(session=10),
    "5% of requests are slow": Shape(slow_share=0.05),
    "Bursts of volume": Shape(bursts=0.05),
    "30 requests a day": Shape(requests=30),
    "3,000 requests a day, rare errors": Shape(requests=3000, error_rate=0.0005),
}


@dataclass(frozen=True)
class Planted:
    spec: FigureSpec
    factor: float
    days: int  # how long it lasts
    start: int = 0
    ramp: int = 1  # the days over which it comes in


def simulate(rng: np.random.Generator, shape: Shape, spec: FigureSpec, planted: Planted | None) -> list[Episode]:
    """One figure of one feature, from its single requests."""
    number = np.arange(DAYS)
    days = 20_000 + rng.integers(7) + number
    weekday = (days + 3) % 7
    volume = shape.requests * np.where(weekday >= 5, shape.weekend_volume, 1) * shape.growth ** (number / DAYS)
    volume *= np.where(number >= rng.integers(DAYS), shape.launch, 1) * np.where(rng.random(DAYS) < shape.bursts, 10, 1)
    day = np.repeat(number, rng.poisson(volume / shape.session))
    noise = lfilter([1], [1, -shape.memory], shape.noise * rng.standard_t(shape.noise_freedom, DAYS))
    wander = noise + rng.normal(0, shape.drift, DAYS).cumsum() + shape.trend * number / DAYS
    level = np.exp(wander * (2 if spec is ERRORS else 1))
    level *= np.where(weekday >= 5, shape.weekend, 1) * np.where(weekday == 0, shape.monday, 1)
    if planted:
        progress = ((number - planted.start + 1) / planted.ramp).clip(0, 1) * (number < planted.start + planted.days)
        level *= planted.factor**progress

    def total(values: Floats | None = None) -> Floats:
        return np.bincount(day, values, DAYS) * float(shape.session)

    if spec is COST:
        cost = 0.01 * level[day] * rng.lognormal(0, shape.spread, len(day))
        amounts = np.column_stack([total(), total(cost), total(cost**2), np.zeros(DAYS)])
    elif spec is ERRORS:
        amounts = np.column_stack([total(), total(1.0 * (rng.random(len(day)) < shape.error_rate * level[day]))])
    else:
        slowness = np.where(rng.random(len(day)) < (shape.slow_share * np.exp(noise))[day], 10, 1)
        bins = (np.log(level[day] * slowness * rng.lognormal(7, 0.5, len(day))) * LATENCY_BINS_PER_E).astype(int)
        amounts = np.bincount(day * _BINS + bins, minlength=DAYS * _BINS).reshape(DAYS, _BINS) * float(shape.session)
    episodes = find_episodes(spec, *usable_days(spec, days, amounts))
    return [replace(episode, first=episode.first - int(days[0])) for episode in episodes]


def false_alarms(rng: np.random.Generator, shape: Shape, features: int) -> Counter[str]:
    """The changes that are reported in so many features, by figure."""
    specs = (COST, ERRORS, LATENCY)
    return Counter(spec.name for spec in specs for _ in range(features) for _ in simulate(rng, shape, spec, None))


def power(rng: np.random.Generator, shape: Shape, planted: Planted, features: int) -> float:
    """The share of features in which the change is reported, within a day of its start, or a ramp's length."""
    found = 0
    for _ in range(features):
        start = planted.start or int(rng.integers(21, DAYS - 6 - planted.ramp))
        episodes = simulate(rng, shape, planted.spec, replace(planted, start=start))
        found += any(abs(episode.first - start) <= planted.ramp for episode in episodes)
    return found / features


PLANTED = {
    "Cost +25%": Planted(COST, 1.25, DAYS),
    "Cost +50%": Planted(COST, 1.5, DAYS),
    "Cost doubles": Planted(COST, 2, DAYS),
    "Cost triples over two weeks": Planted(COST, 3, DAYS, ramp=14),
    "Cost halves": Planted(COST, 0.5, DAYS),
    "Cost doubled 3 days ago": Planted(COST, 2, DAYS, start=DAYS - 3),
    "Cost doubles for 5 days": Planted(COST, 2, 5),
    "Cost triples for a day": Planted(COST, 3, 1),
    "Errors 1% to 3%": Planted(ERRORS, 3, DAYS),
    "Errors 1% to 10%": Planted(ERRORS, 10, DAYS),
    "Errors 20% for a day": Planted(ERRORS, 20, 1),
    "Latency +50%": Planted(LATENCY, 1.5, DAYS),
    "Latency triples for a day": Planted(LATENCY, 3, 1),
}
POWER_SHAPES = {
    "30 requests a day": Shape(requests=30),
    "400 a day": Shape(),
    "3,000 a day": Shape(requests=3000),
    "400, drift of 2%": Shape(drift=0.02),
    "400, days differ by 15%": Shape(noise=0.15),
    "400, heavy tails": Shape(spread=2),
}


def main(features: int = 200, seed: int = 0) -> None:
    rng = np.random.default_rng(seed)
    print("| Traffic | False alarms per 20 features |\n|---|---|")
    for name, shape in SHAPES.items():
        print(f"| {name} | {false_alarms(rng, shape, features).total() * 20 / features:.1f} |")
    print(f"\n| Change | {' | '.join(POWER_SHAPES)} |\n|---|{'---|' * len(POWER_SHAPES)}")
    for name, planted in PLANTED.items():
        shares = (power(rng, shape, planted, features // 4) for shape in POWER_SHAPES.values())
        print(f"| {name} | {' | '.join(f'{share:.0%}' for share in shares)} |")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
