"""Payments that come days after exposure, sooner on one variant than on the other. There is a look every day."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator, default_rng

from benchmarks.simulation.looks import (
    OPEN_ENDED,
    compared,
    misses,
    of_conversions,
    of_kinds,
    share_ever,
    users_at_first,
    verdicts,
)
from benchmarks.simulation.methods import READOUT
from benchmarks.simulation.tables import Row, within
from pipeline.stats.gate import MIN_USERS
from pipeline.stats.maturity import SHORTEST_SIGHT, curves_of, lasting
from pipeline.stats.moments import Floats, Ints
from pipeline.stats.sequential import ALPHA
from pipeline.traffic.inference.maturity import DAYS as AGES

LOOKS = np.arange(1, 43)
WINDOW = 7
MOST_DELAY = 1.25
# A user who first paid in band b has paid by the end of every band from b on. The last kind has not paid.
_PAID_BY = np.triu(np.ones((len(AGES) + 2, len(AGES) + 1)))


@dataclass(frozen=True)
class Story:
    """Pairs are the baseline's and the variant's."""

    rates: tuple[float, float]
    lags: tuple[float, float]  # mean days, exponentially distributed
    daily: int  # users a day on each side

    @property
    def cells(self) -> dict[str, str]:
        rates, lags = (
            " to ".join(f"{each:{form}}" for each in pair) for pair, form in ((self.rates, ".1%"), (self.lags, "g"))
        )
        return {"Who pays": rates, "Days until then": lags, "Users a day": f"{2 * self.daily:,}"}

    @property
    def users(self) -> Ints:
        return 2 * self.daily * LOOKS

    def paid_within(self, days: float) -> Floats:
        return np.array(self.rates) * (1 - np.exp(-days / np.array(self.lags)))


def windows(seed: int, count: int) -> Iterator[Row]:
    """Payment within seven days. The truth is the change in that."""
    for index, story in enumerate(
        (Story((0.3, 0.3), (2, 2), 250), Story((0.3, 0.255), (2, 0.5), 250), Story((0.3, 0.33), (2, 2), 250))
    ):
        rng, truth = default_rng([seed, index]), story.paid_within(WINDOW)
        change, done = truth[1] / truth[0] - 1, np.maximum(LOOKS - WINDOW, 0) * story.daily
        hits = rng.binomial(np.diff(done, prepend=0), truth[:, None, None], (2, count, len(LOOKS))).cumsum(axis=-1)
        found, ready = compared(of_conversions(hits, done)), done >= MIN_USERS
        wrong = share_ever(misses(found, change, ready))
        needed = f"{users_at_first(verdicts(found, ready) == np.sign(change), story.users):,.0f}" if change else ""
        cells = story.cells | {"True change": f"{change:+.0%}", "Range misses it": f"{wrong:.1%}"}
        yield Row(cells | {"Users, with those waiting": needed}, within(wrong, ALPHA, count))


def sooner(seed: int, count: int) -> Iterator[Row]:
    """No window is set. A win is wrong unless more users pay in the end."""
    stories = [
        *(Story((0.3, 0.3), (2, 1), daily) for daily in (100, 500, 5000)),
        *(Story((0.3, 0.255), (3.5, 2.2), daily) for daily in (500, 5000)),
        Story((0.4, 0.32), (6, 1), 500),
        Story((0.3, 0.33), (0.01, 0.01), 500),
        *(Story((0.3, 0.33), (2, 2), daily) for daily in (500, 5000)),
        Story((0.3, 0.36), (5, 5), 500),
        Story((0.3, 0.36), (2, 1), 500),
    ]
    for index, story in enumerate(stories):
        rng = default_rng([seed, index])
        is_real = story.rates[1] > story.rates[0]
        plain, ours = np.array([wins(rng, story) for _ in range(count // 2 if is_real else count)]).swapaxes(0, 1)
        cells = story.cells | {
            f"Wins: {READOUT}": f"{share_ever(ours):.1%}",
            "Wins: paid so far": f"{share_ever(plain):.1%}",
        }
        if not is_real:
            yield Row(cells | {"Users": "", "Times those of paid so far": ""}, within(share_ever(ours), ALPHA, count))
            continue
        needed, at_least = users_at_first(ours, story.users), users_at_first(plain, story.users)
        cells |= {"Users": f"{needed:,.0f}", "Times those of paid so far": f"{needed / at_least:.2f}"}
        # Whatever the traffic, an outcome that takes time has no win until a few days of it are in sight.
        has_bar = story.lags[0] == story.lags[1] and at_least > 2 * story.daily * (SHORTEST_SIGHT + 1)
        yield Row(cells, needed <= MOST_DELAY * at_least if has_bar else None)


def wins(rng: Generator, story: Story) -> tuple[np.ndarray, np.ndarray]:
    """At which looks the share who have paid so far is confirmed higher, and the first that Readout takes for a win."""
    size = story.daily * len(LOOKS)
    arrives = (np.arange(size) + 0.5) / story.daily
    pays = [np.flatnonzero(rng.random(size) < rate) for rate in story.rates]
    lags = [rng.exponential(lag, len(each)) for lag, each in zip(story.lags, pays, strict=True)]
    paid_at = [arrives[each] + lag for each, lag in zip(pays, lags, strict=True)]
    hits = np.array(
        [np.bincount(np.ceil(each).astype(int), minlength=LOOKS[-1] + 1).cumsum()[LOOKS] for each in paid_at]
    )
    plain = verdicts(compared(of_conversions(hits, story.daily * LOOKS)), story.daily * LOOKS >= MIN_USERS) > 0
    bands, ours = [np.searchsorted(AGES, each) for each in lags], np.zeros_like(plain)
    for look in np.flatnonzero(plain):
        day, counts = LOOKS[look], np.zeros((2, len(AGES) + 1, len(_PAID_BY)), np.int64)
        # Users arrive in order, so those who have completed each age come before a certain place.
        edges = np.searchsorted(arrives, day - np.array([0, *AGES]))
        for side in (0, 1):
            for cohort, (end, start) in enumerate(zip(edges, [*edges[1:], 0], strict=True)):
                rows = slice(*np.searchsorted(pays[side], [start, end]))
                counts[side, cohort] = np.bincount(
                    bands[side][rows][paid_at[side][rows] <= day], minlength=len(_PAID_BY)
                )
                counts[side, cohort, -1] = end - start - counts[side, cohort].sum()
        by_age = of_kinds(counts[:, None], _PAID_BY)
        curves = curves_of(by_age[1], by_age[0], AGES)
        ours[look] = not curves or lasting(curves, 1, 0, OPEN_ENDED.width(story.users[look]))
        if ours[look]:
            break
    return plain, ours
