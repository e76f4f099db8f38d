"""Tests whose split changes in steps, while users come and go and everyone's rate doubles."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator, default_rng
from scipy.stats import sem

from benchmarks.simulation.looks import compared, misses, share_ever
from benchmarks.simulation.tables import Row, within
from pipeline.stats.contrast import Contrast
from pipeline.stats.gate import MIN_USERS
from pipeline.stats.moments import Floats, Ints, Moments
from pipeline.stats.sequential import ALPHA
from pipeline.stats.stratified import Stratified, StratifiedPair

DAYS = 14
THREE_STEPS = {0: 0.05, 4: 0.25, 11: 0.5}  # the new variant's share, from each day on
DAILY = {day: 0.1 + 0.4 * (day * 5 % DAYS) / (DAYS - 1) for day in range(DAYS)}
KINDS = {
    "5%, 25%, 50%; threshold on a hash": (THREE_STEPS, "threshold"),
    "5%, 25%, 50%; users keep their variant": (THREE_STEPS, "kept"),
    "5%, 25%, 50%; drawn again": (THREE_STEPS, "drawn again"),
    "new weights daily; threshold on a hash": (DAILY, "threshold"),
}
MOST_USERS = 0.65  # of those that the last step alone would need


@dataclass(frozen=True)
class Visits:
    """One row for each day on which a user came, with one request."""

    user: Ints
    day: Ints
    step: Ints
    variant: Ints
    won: Floats


def visits_of(rng: Generator, steps: dict[int, float], assignment: str, lift: float, users: int) -> Visits:
    habit, rate, arrives = rng.beta(1, 4, users), rng.beta(2, 8, users), rng.integers(-10, DAYS, users)
    user, day = np.nonzero((arrives[:, None] <= np.arange(DAYS)) & (rng.random((users, DAYS)) < habit[:, None]))
    step, shares = np.searchsorted(list(steps), day, side="right") - 1, np.array(list(steps.values()))
    draws = rng.random((users, len(steps)))[user, step * (assignment == "drawn again")]
    variant = draws < shares[_entries(user, step) if assignment == "kept" else step]
    won = rng.random(len(user)) < 0.6 * rate[user] * (1 + day / DAYS) * (1 + lift * variant)
    return Visits(user, day, step, variant.astype(np.int64), won.astype(np.float64))


def observations(visits: Visits, until: int = DAYS) -> tuple[Ints, Ints, Ints, Ints, Floats]:
    """Each one's user, step of entry, step, variant, and its wins and requests."""
    user, step, variant, won = (
        each[visits.day < until] for each in (visits.user, visits.step, visits.variant, visits.won)
    )
    first = np.flatnonzero(np.diff(user * DAYS + step, prepend=-1))
    columns = np.add.reduceat(np.array([won, np.ones_like(won)]), first, axis=1)
    return user[first], _entries(user[first], step[first]), step[first], variant[first], columns


def stratified(user: Ints, entry: Ints, step: Ints, variant: Ints, columns: Floats) -> StratifiedPair:
    strata, stratum = np.unique(step * DAYS + entry, return_inverse=True)
    return StratifiedPair(Stratified.of(strata // DAYS, 2, np.array([[1, 0]]), user, stratum, variant, columns), 1, 0)


def ramps(seed: int, count: int) -> Iterator[Row]:
    """Wins per request, looked at every second day."""
    for index, (kind, (steps, assignment)) in enumerate(KINDS.items()):
        rng = default_rng([seed, index])
        wrong = share_ever(np.array([_wrong(visits_of(rng, steps, assignment, 0, 6000)) for _ in range(count)]))
        runs = [observations(visits_of(rng, steps, assignment, 0.2, 20_000)) for _ in range(count // 2)]
        ours = Contrast.stack([stratified(*each).contrast().latest() for each in runs])
        last = Contrast.stack(
            [
                _unstratified(variant[step == step.max()], columns[:, step == step.max()])
                for *_, step, variant, columns in runs
            ]
        )
        pooled = Contrast.stack([_unstratified(*each[-2:]) for each in runs])
        changes = ours.difference / ours.baseline
        error = sem(changes)
        ratios = (ours.variance / ours.baseline**2) / (last.variance / last.baseline**2)
        needed = np.mean(ours.variance / ours.baseline**2) / np.mean(last.variance / last.baseline**2)
        cells = {
            "Ramp": kind,
            "False verdicts": f"{wrong:.1%}",
            "Estimate of +20%": f"{changes.mean():+.1%} ± {error:.1%}",
        }
        cells |= {
            "All steps pooled": f"{np.mean(pooled.difference / pooled.baseline):+.1%}",
            "Of the last step's users": f"{needed:.2f}",
        }
        is_unbiased, saves = abs(changes.mean() - 0.2) <= 3 * error, needed - 2 * sem(ratios) <= MOST_USERS
        yield Row(cells, bool(within(wrong, ALPHA, count) and is_unbiased and saves))


def _wrong(visits: Visits) -> list[bool]:
    pairs = (stratified(*observations(visits, day)) for day in range(2, DAYS + 1, 2))
    return [each.observations[:, -1].min() >= MIN_USERS and bool(misses(each.contrast(), 0)[-1]) for each in pairs]


def _unstratified(variant: Ints, columns: Floats) -> Contrast:
    return compared(Moments.stack([Moments.of(columns[:, variant == side]) for side in (0, 1)]))


def _entries(user: Ints, step: Ints) -> Ints:
    """The step of each row's user's first row. Rows are in order of user and time."""
    starts = np.diff(user, prepend=-1) != 0
    return np.asarray(step[starts][starts.cumsum() - 1])
