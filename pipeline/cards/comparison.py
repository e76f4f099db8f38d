"""Whether a metric gives a clear answer between two variants, and if not, how many more cards it needs."""

from math import ceil, isnan

import numpy as np

from pipeline.cards.metrics import MORE_CARDS, Measurement
from pipeline.cards.rules import are_about_the_same, are_close
from pipeline.stats.moments import Floats
from reports.formats import count
from reports.models.experiment import FEWEST_CARDS, CardContrast


def contrast(sides: dict[str, Measurement], higher_is_better: bool) -> CardContrast:
    """Compares two variants on one metric. The chip and the range both come from one difference, so they agree."""
    (first_name, first), (second_name, second) = sides.items()
    gap = second.projected - first.projected
    differs = (gap.low > 0) | (gap.high < 0)
    is_close = are_close(first.projected, second.projected) & ~np.isnan(gap.low)
    are_the_same = are_about_the_same(first.projected, second.projected)
    found = CardContrast(clarity="too_few_cards", difference=_now(gap.value), low=_now(gap.low), high=_now(gap.high))
    if differs[0]:
        found.clarity, found.better = "differs", second_name if (gap.low[0] > 0) == higher_is_better else first_name
    elif are_the_same[0]:
        found.clarity = "about_the_same"
    elif is_close[0]:
        found.clarity, found.note = "close_so_far", _wait(cards_until(differs | are_the_same))
    else:
        found.more_cards, found.note = _outlook(sides, differs | is_close)
    return found


def cards_until(holds: np.ndarray) -> int | None:
    """Returns the fewest of `MORE_CARDS` at which something holds, or None if it never does."""
    return int(MORE_CARDS[holds.argmax()]) if holds.any() else None


def _now(projected: Floats) -> float | None:
    return None if isnan(projected[0]) else float(projected[0])


def _outlook(sides: dict[str, Measurement], is_clear: np.ndarray) -> tuple[int | None, str]:
    empty = [name for name, side in sides.items() if side.sample.value is None and side.finished >= FEWEST_CARDS]
    if empty:
        return None, f"No card of {' or '.join(empty)} gives this figure yet."
    if min(side.n for side in sides.values()) < 2:
        fewest = max(map(_cards_to_reach_fewest, sides.values()))
        return fewest, f"Needs at least {count(fewest, 'more finished card')} per variant."
    more = cards_until(is_clear)
    return more, _wait(more)


def _wait(more: int | None) -> str:
    if more is None:
        return "More cards are unlikely to settle it, if today’s figures hold."
    return f"Needs about {count(more, 'more finished card')} per variant."


def _cards_to_reach_fewest(side: Measurement) -> int:
    """Only some finished cards stand behind a metric, such as those that merged. This assumes that the share holds."""
    return ceil(max(FEWEST_CARDS - side.n, 0) * (side.finished / side.n if side.n else 1))
