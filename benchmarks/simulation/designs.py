"""Tests that are assigned by account, measure a percentile, rest on a judge, or have a planned end."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import numpy as np
from numpy.random import Generator, default_rng

from benchmarks.simulation.experiments import run, running, shares_of
from benchmarks.simulation.looks import (
    OPEN_ENDED,
    SIDES,
    compared,
    misses,
    of_conversions,
    of_kinds,
    share_ever,
    users_at_first,
    verdicts,
)
from benchmarks.simulation.methods import READOUT
from benchmarks.simulation.populations import REVENUE
from benchmarks.simulation.tables import Row, split_name, within
from pipeline.stats import calibration as ppi
from pipeline.stats.contrast import Contrast
from pipeline.stats.cuped import without_history
from pipeline.stats.gate import MIN_SENDERS, MIN_USERS, enough
from pipeline.stats.moments import Floats, Ints, Moments
from pipeline.stats.percentiles import distributions, percentile_contrast
from pipeline.stats.quantiles import GROUPS, GroupedHistogram, bins_of, values_of
from pipeline.stats.sequential import ALPHA, Boundary

SPLITS = ((1, 1), (9, 1))
DAYS = 14


def accounts(seed: int, count: int) -> Iterator[Row]:
    """A third of users convert, at a rate that is their account's own."""
    sizes = np.geomspace(200, 6000, 30).round().astype(np.int64)
    kinds = {"10 to 60 users": 0.0, "log-normal, sigma 1.5": 1.5}
    for index, ((kind, sigma), weights) in enumerate(product(kinds.items(), SPLITS)):
        rng, found = default_rng([seed, index]), {}
        for lift in (0, 0.2):
            shape = (count, sizes[-1])
            people = np.ceil(rng.lognormal(2, sigma, shape)).astype(int) if sigma else rng.integers(10, 60, shape)
            is_new = rng.random(shape) < shares_of(weights)[1]
            hits = rng.binomial(people, np.minimum(rng.beta(2, 4, shape) + lift / 3 * is_new, 1))
            found[lift] = _by_look(np.stack([hits, people], axis=1), is_new, sizes)
        ready = {lift: each.n.min(axis=0) >= MIN_USERS for lift, each in found.items()}
        totals = np.rint(found[0].mean * found[0].n[..., None]).astype(np.int64)
        wrong = share_ever(verdicts(compared(found[0]), ready[0]) != 0)
        naive = share_ever(verdicts(compared(of_conversions(totals[..., 0], totals[..., 1])), ready[0]) != 0)
        needed = users_at_first(verdicts(compared(found[0.2]), ready[0.2]) > 0, sizes)
        cells = {"Account size": kind, "Split": split_name(weights), READOUT: f"{wrong:.1%}"}
        yield Row(
            cells | {"Counting users": f"{naive:.1%}", "Accounts for +20%": f"{needed:,.0f}"},
            within(wrong, ALPHA, count),
        )


def percentiles(seed: int, count: int) -> Iterator[Row]:
    """p95 latency. Each user has a speed of their own, and makes five requests on average."""
    sizes = np.geomspace(400, 12_000, 12).round().astype(np.int64)
    for index, ((kind, stalls), weights) in enumerate(
        product({"log-normal": 0.0, "5% of calls stall": 0.05}.items(), SPLITS)
    ):
        rng = default_rng([seed, index])
        same = Contrast.stack([_p95(rng, weights, 0, stalls, sizes) for _ in range(count)])
        slower = Contrast.stack([_p95(rng, weights, 0.3, stalls, sizes) for _ in range(count // 4)])
        wrong, missed = share_ever(misses(same, 0)), share_ever(misses(slower, 0.3))
        found = verdicts(slower) > 0
        needed = f"{users_at_first(found, sizes):,.0f}" if share_ever(found) > 0.5 else f"over {sizes[-1]:,}"
        cells = {"Latency": kind, "Split": split_name(weights), "False verdicts": f"{wrong:.1%}"}
        cells |= {"Range misses +30%": f"{missed:.1%}", "Users for +30%": needed}
        yield Row(cells, within(wrong, ALPHA, count) and within(missed, ALPHA, count // 4))


def calibration(seed: int, count: int) -> Iterator[Row]:
    """70% of answers are good, and 5% are labelled. The judge passes all good answers, and some bad ones."""
    sizes = np.geomspace(1000, 200_000, 30).round().astype(np.int64)
    judges = {
        "passes 5% of bad, and 40% on the variant": (0.05, 0.4),
        "passes 3% of bad": (0.03, 0.03),
        "passes 90% of bad": (0.9, 0.9),
    }
    for index, (kind, passes) in enumerate(judges.items()):
        rng, rates, needed = default_rng([seed, index]), {}, {}
        for change in (0, -0.1):
            moments = _judged(rng, count, 0.7 * np.array([1, 1 + change]), np.array(passes), sizes // 2)
            labels = np.rint(moments.mean[..., ppi.LABELLED] * moments.n).astype(np.int64)
            ready = labels.min(axis=0) >= MIN_SENDERS
            ours = compared(ppi.as_mean(moments, ppi.best_weight(moments)))
            ours = ppi.widened(ours[None], moments, labels, *SIDES)[0]
            alone = compared(ppi.as_mean(moments, np.zeros(moments.n.shape)))
            rates[change] = share_ever(misses(ours, change, ready))
            needed[change] = [0.05 * users_at_first(verdicts(each, ready) < 0, sizes) for each in (ours, alone)]
            if not change:
                judge = share_ever(
                    verdicts(compared(Moments(moments.n, moments.mean[..., :2], moments.scatter[..., :2, :2]))) != 0
                )
        cells = {"The judge": kind, "False verdicts": f"{rates[0]:.1%}", "Of the judge alone": f"{judge:.1%}"}
        cells |= {"Range misses -10%": f"{rates[-0.1]:.1%}", "Labels for -10%": f"{needed[-0.1][0]:,.0f}"}
        yield Row(cells | {"Without the judge": f"{needed[-0.1][1]:,.0f}"}, within(max(rates.values()), ALPHA, count))


def planned_end(seed: int, count: int) -> Iterator[Row]:
    """Daily looks for two weeks. The users are those that give four chances in five of a verdict by the last."""
    planned, many = replace(OPEN_ENDED, stage="final"), 25 * count
    for index, (lift, weights) in enumerate(product((0.05, 0.1, 0.2), SPLITS)):
        rng, shares = default_rng([seed, index]), shares_of(weights)
        rates = 0.3 * np.array([1, 1 + lift])
        variance = np.array((rates * (1 - rates) / shares).sum())
        ours, open_ended = (
            int(each.users_to_detect(np.array(0.3 * lift), np.array(1.0), variance)) for each in (planned, OPEN_ENDED)
        )
        wrong = share_ever(_daily(rng, many, ours, shares, rates[[0, 0]], planned) != 0)
        power = share_ever(_daily(rng, many, ours, shares, rates, planned) > 0)
        cells = {
            "Metric": f"conversion at 30%, {lift:+.0%}",
            "Split": split_name(weights),
            "False verdicts": f"{wrong:.1%}",
        }
        yield Row(
            cells
            | {
                "Users": f"{ours:,}",
                "Power": f"{power:.0%}",
                "Of an open-ended test's users": f"{ours / open_ended:.2f}",
            },
            within(wrong, ALPHA, count),
        )
    for index, weights in enumerate(SPLITS):
        revenue = run(default_rng([seed, 9, index]), REVENUE, weights, count, looks=DAYS)
        ready = enough(revenue.moments.n, revenue.senders, *SIDES)[0]
        wrong = share_ever(verdicts(compared(without_history(revenue.moments)), ready, planned) != 0)
        cells = {"Metric": REVENUE.name, "Split": split_name(weights), "False verdicts": f"{wrong:.1%}"}
        yield Row(
            cells | {"Users": f"{REVENUE.users:,}", "Power": "", "Of an open-ended test's users": ""},
            within(wrong, ALPHA, count),
        )


def _daily(rng: Generator, count: int, users: int, shares: Floats, rates: Floats, boundary: Boundary) -> Ints:
    daily = np.rint(users * shares / DAYS).astype(np.int64)[:, None, None]
    hits = rng.binomial(daily, rates[:, None, None], (2, count, DAYS)).cumsum(axis=-1)
    so_far = daily * np.arange(1, DAYS + 1)
    return verdicts(compared(of_conversions(hits, so_far)), so_far.min(axis=0) >= MIN_USERS, boundary)


def _by_look(columns: np.ndarray, is_new: np.ndarray, sizes: Ints) -> Moments:
    """From (experiments, columns, units) to moments by variant, experiment and look."""
    return Moments.stack(
        [
            Moments.stack(
                [running(each[:, own] * 1.0, own.cumsum()[sizes - 1]) for each, own in zip(columns, side, strict=True)]
            )
            for side in (~is_new, is_new)
        ]
    )


def _p95(rng: Generator, weights: tuple[int, int], lift: float, stalls: float, sizes: Ints) -> Contrast:
    user = np.repeat(np.arange(sizes[-1]), rng.geometric(0.2, sizes[-1]))
    variant, speed = rng.random(sizes[-1]) < shares_of(weights)[1], rng.lognormal(7, 0.2 if stalls else 0.6, sizes[-1])
    latency = (
        (speed * (1 + lift * variant))[user]
        * rng.lognormal(0, 0.2, len(user))
        * np.where(rng.random(len(user)) < stalls, 10, 1)
    )
    value = values_of(bins_of(latency).astype(np.int64))
    order = np.argsort(value)
    user, value, looks = user[order], value[order], []
    for size, width in zip(sizes, OPEN_ENDED.width(sizes), strict=True):
        seen = user[user < size]
        rows = GroupedHistogram(0 * seen, variant[seen] * 1, seen % GROUPS, value[user < size], np.ones_like(seen))
        old, new = distributions(rows, 2)
        looks.append(percentile_contrast(new, old, 0.95, size, width))
    return Contrast.stack(looks)


def _judged(rng: Generator, count: int, good: Floats, passes: Floats, sizes: Ints) -> Moments:
    """Each user has one answer, so there are only six kinds of user, which are drawn as counts."""
    kinds = [(1, 1), (1, 0), (0, 0)]  # score and label
    columns = np.array([[score, 1, label * has, score * has, has] for has in (0, 1) for score, label in kinds], float)
    chances = np.tile(np.stack([good, (1 - good) * passes, (1 - good) * (1 - passes)], axis=1), 2) * np.repeat(
        [0.95, 0.05], 3
    )
    counts = rng.multinomial(np.diff(sizes, prepend=0), chances[:, None, None], (2, count, len(sizes))).cumsum(axis=2)
    return of_kinds(counts, columns)
