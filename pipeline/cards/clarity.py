"""Whether a metric gives a clear answer between two variants, and if not, how many more cards it needs."""

from functools import lru_cache
from math import ceil

import numpy as np

from pipeline.cards.metrics import Measurement
from pipeline.stats.moments import Floats
from pipeline.stats.small_samples import difference_range
from reports.formats import count
from reports.models.experiment import Clarity, Contrast

FEWEST_CARDS = 5
CLOSE = 0.1
# The answers that an estimate may give. Finer steps would claim more than a projection knows.
_STEPS = np.array([*range(1, 10), *(step * 10**power for power in range(3) for step in (10, 15, 20, 30, 40, 50, 70))])


def contrast(sides: dict[str, Measurement], higher_is_better: bool) -> Contrast:
    """Of two variants, in order."""
    (first_name, first), (second_name, second) = sides.items()
    a, b = first.sample.value, second.sample.value
    low, high = difference_range(first.sample, second.sample) or (None, None)
    found = Contrast(clarity="too_few_cards", difference=None if a is None or b is None else b - a, low=low, high=high)
    if a is not None and b is not None and min(first.n, second.n) >= FEWEST_CARDS:
        found.clarity = _clarity(first, second, found)
        if found.clarity == "differs":
            found.better = second_name if (b > a) == higher_is_better else first_name
    if found.clarity == "too_few_cards":
        found.more_cards, found.note = _outlook(sides)
    return found


@lru_cache(maxsize=1024)  # a variant is in several pairs
def _projected(side: Measurement) -> tuple[Floats, Floats] | None:
    return side.sample.ranges(1 + np.append(0, _STEPS) / max(side.finished, 1))


def _are_apart(first: Measurement, second: Measurement) -> np.ndarray:
    """Now, and then for each of the steps: were each variant to finish so many more cards, and its figures to hold."""
    one, other = _projected(first), _projected(second)
    if one is None or other is None:
        return np.zeros(1 + len(_STEPS), bool)
    rounding = 1 + 1e-9
    return np.asarray((one[1] * rounding < other[0]) | (other[1] * rounding < one[0]))


def _clarity(first: Measurement, second: Measurement, gap: Contrast) -> Clarity:
    if _are_apart(first, second)[0]:
        return "differs"
    if not _are_close(first, second):
        return "too_few_cards"
    margin = _margin(first, second)
    is_proven = gap.low is not None and gap.high is not None and -margin <= gap.low and gap.high <= margin
    return "about_the_same" if is_proven else "close_so_far"


def _margin(first: Measurement, second: Measurement) -> float:
    # Without the slack, rounding would put 0.72 more than 10% from 0.8.
    return CLOSE * (1 + 1e-9) * max(first.sample.value or 0, second.sample.value or 0)


def _are_close(first: Measurement, second: Measurement) -> bool:
    return abs((first.sample.value or 0) - (second.sample.value or 0)) <= _margin(first, second)


def _outlook(sides: dict[str, Measurement]) -> tuple[int | None, str]:
    empty = [name for name, side in sides.items() if side.sample.value is None and side.finished >= FEWEST_CARDS]
    if empty:
        return None, f"No card of {' or '.join(empty)} gives this figure yet."
    first, second = sides.values()
    fewest = max(_cards_to_reach_fewest(first), _cards_to_reach_fewest(second))
    if min(first.n, second.n) < 2:
        return fewest, f"Needs at least {count(fewest, 'more finished card')} per variant."
    settles = _are_close(first, second) | _are_apart(first, second)[1:]
    if not settles.any():
        return None, f"Would need over {_STEPS[-1]:,} more finished cards per variant."
    more = max(fewest, int(_STEPS[settles.argmax()]))
    return more, f"Needs about {count(more, 'more finished card')} per variant."


def _cards_to_reach_fewest(side: Measurement) -> int:
    """Only some finished cards stand behind a metric: those that merged, say. Assume that the share holds."""
    return ceil(max(FEWEST_CARDS - side.n, 0) * (side.finished / side.n if side.n else 1))
