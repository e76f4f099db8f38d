"""Periods, over which a feature's split held still, and the tests that consecutive periods make."""

from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise
from math import isclose

import polars as pl

from reports.models.feature import Split


@dataclass(frozen=True)
class Period:
    start: datetime
    end: datetime | None
    routed: list[str]
    shares: dict[str, float]  # of the routed variants; empty for a feature with no routing
    baseline: str | None

    @property
    def observational(self) -> bool:
        return bool(self.routed) and not self.shares


def splits_of(routing: pl.DataFrame) -> list[Split]:
    """One feature's saved splits, oldest first."""
    splits: list[Split] = []
    saved = routing.sort("time", "variant").group_by("time", maintain_order=True).agg(pl.all())
    for row in saved.iter_rows(named=True):
        weights = dict(zip(row["variant"], row["weight"], strict=True))
        restart = any(row["restart"])
        period = splits[-1].period + (restart or not _same_shares(splits[-1].weights, weights)) if splits else 0
        origin = next((name for name, is_origin in zip(weights, row["origin"], strict=True) if is_origin), None)
        splits.append(Split(time=row["time"], weights=weights, origin=origin, restart=restart, period=period))
    return splits


def periods_of(splits: list[Split], preferred: str | None = None) -> list[Period]:
    """A period's baseline is the latest origin saved during its own test, so that what follows cannot change it.

    With no origin, it is the `preferred` variant, or else the first by name.
    """
    firsts = _first_splits(splits)
    ends = [*(split.time for split in firsts[1:]), None]
    periods = []
    for steps in _with_same_variants(splits):
        routed = list(_shares(firsts[steps.start].weights))
        origins = [split.origin for split in splits if split.period in steps]
        baseline = next((name for name in (*origins[::-1], preferred, *routed) if name in routed), None)
        periods += [Period(firsts[n].time, ends[n], routed, _shares(firsts[n].weights), baseline) for n in steps]
    return periods


def steps_of_tests(splits: list[Split], periods: list[Period]) -> list[range]:
    """The periods of each test: consecutive ones with the same two or more routed variants, and no restart."""
    groups = _with_same_variants(splits) if splits else [range(1)]
    return [steps for steps in groups if len(periods[steps.start].routed) > 1]


def observed_period(start: datetime, variants: list[str], baseline: str | None) -> Period:
    """The one period of a feature with no routing."""
    return Period(start, None, sorted(variants), {}, baseline if baseline in variants else min(variants))


def _first_splits(splits: list[Split]) -> list[Split]:
    return list({split.period: split for split in reversed(splits)}.values())[::-1]


def _with_same_variants(splits: list[Split]) -> list[range]:
    firsts = _first_splits(splits)
    starts = [
        number
        for number, split in enumerate(firsts)
        if not number or split.restart or _shares(split.weights).keys() != _shares(firsts[number - 1].weights).keys()
    ]
    return [range(start, end) for start, end in pairwise([*starts, len(firsts)])]


def _shares(weights: dict[str, float]) -> dict[str, float]:
    total = sum(weights.values())
    return {name: weight / total for name, weight in weights.items() if weight > 0}


def _same_shares(before: dict[str, float], after: dict[str, float]) -> bool:
    old, new = _shares(before), _shares(after)
    return old.keys() == new.keys() and all(isclose(old[name], new[name]) for name in old)
