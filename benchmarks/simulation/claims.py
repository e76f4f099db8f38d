"""What Readout promises about its verdicts, each as rows of a table."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product

import numpy as np
from numpy.random import Generator, default_rng
from scipy.special import chdtri

from benchmarks.simulation.experiments import run, shares_of
from benchmarks.simulation.methods import DELTA, FIXED, PLAIN, READOUT, Ranges, ranges_by_method
from benchmarks.simulation.populations import (
    AVERAGE,
    COMMON,
    LOSS,
    RARE,
    RETURNING,
    REVENUE,
    Population,
    creatures_of_habit,
)
from benchmarks.simulation.tables import Row, split_name, within
from pipeline.stats.capping import settle, tally
from pipeline.stats.estimates import estimate
from pipeline.stats.sequential import ALPHA
from pipeline.stats.srm import FAILING_ODDS, mismatched

EVEN, LOPSIDED = (1, 1), (9, 1)
SPLITS = (EVEN, LOPSIDED, (1, 1, 1, 1, 1), (9, 1, 1, 1, 1))
SEGMENTS = 20
HOURS = 30 * 24


def false_verdicts(seed: int, count: int) -> Iterator[Row]:
    for index, (population, weights) in enumerate(product((RARE, COMMON, REVENUE, AVERAGE, RETURNING), SPLITS)):
        methods = ranges_by_method(run(default_rng([seed, index]), population, weights, count))
        rates = {name: ever(ranges.decided()) for name, ranges in methods.items()}
        cells = {"Metric": population.name, "Split": split_name(weights), **_percentages(rates)}
        yield Row(cells, max(rates[READOUT], rates[PLAIN]) <= ALPHA)


def coverage(seed: int, count: int) -> Iterator[Row]:
    cases = product((COMMON, REVENUE, AVERAGE, LOSS), (-0.3, 0.1, 1), (EVEN, LOPSIDED))
    for index, (population, lift, weights) in enumerate(cases):
        rng = default_rng([seed, index])
        methods = ranges_by_method(run(rng, population, weights, count, lift))
        uncapped = (lift * abs(population.mean), lift)
        truth = _under_the_cap(rng, population, weights, lift, count) if population.capped else uncapped
        held = {name: 1 - ever(ranges.missed(*truth)) for name, ranges in methods.items()}
        held["Readout, of the uncapped truth"] = 1 - ever(methods[READOUT].missed(*uncapped))
        cells = {"Metric": population.name, "Change": f"{lift:+.0%}", "Split": split_name(weights)}
        yield Row(cells | _percentages(held), within(1 - min(held[READOUT], held[PLAIN]), ALPHA, count))


def users_with_history(seed: int, count: int) -> Iterator[Row]:
    for index, (lift, most) in enumerate(((0.03, 400_000), (0.05, 150_000), (0.1, 40_000), (0.2, 12_000))):
        needed = users_needed(default_rng([seed, index]), creatures_of_habit(most), EVEN, lift, 2 * count)
        ratio = needed[READOUT] / needed[PLAIN]
        cells = {"Change": f"{lift:+.0%}", **{name: f"{needed[name]:,.0f}" for name in (READOUT, PLAIN, DELTA)}}
        yield Row(cells | {"Ratio of the first two": f"{ratio:.2f}"}, ratio <= 0.5)


def users_without_history(seed: int, count: int) -> Iterator[Row]:
    """The price of the variance floor, and of looking at all."""
    cases = product((replace(COMMON, users=100_000),), (-0.1, 0.1), (EVEN, LOPSIDED))
    rare = product((replace(RARE, users=400_000),), (-0.5, 0.5), (LOPSIDED,))
    for index, (population, lift, weights) in enumerate([*cases, *rare]):
        needed = users_needed(default_rng([seed, index]), population, weights, lift, count)
        cells = {"Metric": population.name, "Change": f"{lift:+.0%}", "Split": split_name(weights)}
        yield Row(cells | {name: f"{needed[name]:,.0f}" for name in (PLAIN, FIXED, DELTA)}, None)


def ratio_alarms(seed: int, count: int) -> Iterator[Row]:
    count *= 50  # the limit is one in a thousand
    for index, (weights, hourly) in enumerate(((EVEN, 10), (EVEN, 1000), (LOPSIDED, 100), (SPLITS[2], 100))):
        rng, shares = default_rng([seed, index]), shares_of(weights)
        ours = theirs = 0
        for _ in range(count // 50):
            counts = rng.poisson(hourly * shares, (50, HOURS, len(shares))).cumsum(axis=1)
            expected = np.maximum(counts.sum(axis=-1, keepdims=True), 1) * shares
            chi_square = ((counts - expected) ** 2 / expected).sum(axis=-1)
            ours += int(mismatched(counts, shares).any(axis=1).sum())
            theirs += int((chi_square > chdtri(len(shares) - 1, 1 / FAILING_ODDS)).any(axis=1).sum())
        cells = {"Split": split_name(weights), "Users an hour": f"{hourly:,}"}
        cells |= {READOUT: f"{ours / count:.3%}", "Chi-square at 0.001": f"{theirs / count:.1%}"}
        yield Row(cells, ours / count <= 1 / FAILING_ODDS)


def false_segments(seed: int, count: int) -> Iterator[Row]:
    """Segments hold different users, so each is an experiment of its own."""
    small_revenue = replace(REVENUE, users=5000)
    for index, (population, weights, looks) in enumerate(
        (
            (replace(COMMON, users=5000), EVEN, 100),
            (replace(COMMON, users=5000), LOPSIDED, 100),
            (small_revenue, EVEN, 10),
        )
    ):
        rng, found = default_rng([seed, index]), []
        for _ in range(count):
            segments = run(rng, population, weights, SEGMENTS, looks=looks)
            corrected, uncorrected = ranges_by_method(segments, SEGMENTS), ranges_by_method(segments)
            methods = {**corrected, "Readout, uncorrected": uncorrected[READOUT]}
            found.append([ranges.decided().any() for ranges in methods.values()])
        rates = dict(zip(methods, np.mean(found, axis=0), strict=True))
        cells = {"Metric": population.name, "Split": split_name(weights), "Looks": str(looks), **_percentages(rates)}
        yield Row(cells, max(rates[READOUT], rates[PLAIN]) <= ALPHA)


def ever(wrong: np.ndarray) -> float:
    """The share of experiments in which any comparison is wrong at any look."""
    return float(wrong.any(axis=(0, 2)).mean())


def _percentages(rates: dict[str, float]) -> dict[str, str]:
    return {name: f"{rate:.1%}" for name, rate in rates.items()}


def _under_the_cap(
    rng: Generator, population: Population, weights: Sequence[float], lift: float, count: int
) -> tuple[float, float]:
    """The true difference and change of the capped metric, from a far larger population."""
    users = population.users
    first = round(users * weights[0] / sum(weights))
    lifts = np.where(np.arange(users) >= first, float(lift), 0.0)
    buckets = [tally(population.draw(rng, lifts)[:2], [0, first, users], population.capped) for _ in range(count + 100)]
    baseline, variant = estimate(settle(buckets).moments).value
    return variant - baseline, (variant - baseline) / abs(baseline)


def users_needed(
    rng: Generator, population: Population, weights: Sequence[float], lift: float, count: int
) -> dict[str, float]:
    """The mean number of users at the first right verdict. An experiment that gets none counts as its last look."""
    experiments = run(rng, population, weights, count, lift)
    users = experiments.moments.n.sum(axis=0)[0]

    def at_first(ranges: Ranges) -> float:
        right = (np.sign(ranges.change if ranges.difference is None else ranges.difference) == np.sign(lift)).all(
            axis=0
        )
        return float(np.where(right[0], users, users[-1]).min(axis=1).mean())

    return {name: at_first(ranges) for name, ranges in ranges_by_method(experiments).items()}
