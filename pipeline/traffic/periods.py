"""Periods, over which a feature's split held still, and the tests that consecutive periods make."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby, pairwise
from math import isclose

import polars as pl

from pipeline.traffic.baseline import choose_baseline
from reports.models.feature import BaselineSource, Split

ROLLED_OUT = 0.9  # of traffic, which leaves room for a holdback


@dataclass(frozen=True)
class Period:
    start: datetime
    end: datetime | None  # None until the logs reach it
    routed: list[str]
    shares: dict[str, float]  # of the routed variants; empty for a feature with no routing
    baseline: str | None
    baseline_from: BaselineSource = "origin"

    @property
    def observational(self) -> bool:
        return bool(self.routed) and not self.shares


def splits_of(routing: pl.DataFrame) -> dict[str, list[Split]]:
    """Each feature's saved splits, oldest first."""
    by_feature: dict[str, list[Split]] = {}
    saved = routing.sort("time", "variant").group_by("feature", "time", maintain_order=True).agg(pl.all())
    for row in saved.iter_rows(named=True):
        splits = by_feature.setdefault(row["feature"], [])
        weights = dict(zip(row["variant"], row["weight"], strict=True))
        restart = any(row["restart"])
        origin = next((name for name, is_origin in zip(weights, row["origin"], strict=True) if is_origin), None)
        split = Split(time=row["time"], weights=weights, origin=origin, restart=restart, period=0)
        if splits:
            split.period = splits[-1].period + (restart or not _same_shares(splits[-1].shares, split.shares))
        splits.append(split)
    return by_feature


def periods_of(splits: list[Split], setting: str | None = None, served_before: str | None = None) -> list[Period]:
    """A baseline rests on its own test and on what came before it, so that what follows cannot change it.

    `setting` is the project file's baseline, and `served_before` the variant in use before the first split.
    """
    firsts = _first_splits(splits)
    ends = [*(split.time for split in firsts[1:]), None]
    saved = [list(own) for _, own in groupby(splits, key=lambda split: split.period)]
    periods: list[Period] = []
    for steps in _with_same_variants(splits):
        shares, marked = firsts[steps.start].shares, _origins([each for step in steps for each in saved[step]])
        last = next((each for each in reversed(periods) if each.routed), None)
        baseline = choose_baseline(shares, marked, setting, _carried_over(last, shares) if last else served_before)
        periods += [Period(firsts[n].time, ends[n], list(shares), firsts[n].shares, *baseline) for n in steps]
    return periods


def steps_of_tests(splits: list[Split], periods: list[Period]) -> list[range]:
    """The periods of each test: consecutive ones with the same two or more routed variants, and no restart."""
    groups = _with_same_variants(splits) if splits else [range(1)]
    return [steps for steps in groups if len(periods[steps.start].routed) > 1]


def observed_period(start: datetime, variants: list[str], setting: str | None) -> Period:
    """The one period of a feature with no routing."""
    return Period(start, None, sorted(variants), {}, *choose_baseline(dict.fromkeys(variants, 1), [], setting, None))


def _origins(splits: list[Split]) -> list[str | None]:
    """Of one test. A winner that is shipped with a holdback becomes the origin of what follows, but not of its test."""
    return [
        each.origin
        for each in splits
        if each.period == splits[0].period or each.shares.get(each.origin or "", 0) < ROLLED_OUT
    ]


def _carried_over(last: Period, variants: Collection[str]) -> str | None:
    """Of a new test's variants, the only one that had traffic before it, or else the baseline until then."""
    kept = [name for name in last.routed if name in variants]
    return kept[0] if len(kept) == 1 else last.baseline if last.baseline_from != "nothing" else None


def _first_splits(splits: list[Split]) -> list[Split]:
    return list({split.period: split for split in reversed(splits)}.values())[::-1]


def _with_same_variants(splits: list[Split]) -> list[range]:
    firsts = _first_splits(splits)
    starts = [
        number
        for number, split in enumerate(firsts)
        if not number or split.restart or split.shares.keys() != firsts[number - 1].shares.keys()
    ]
    return [range(start, end) for start, end in pairwise([*starts, len(firsts)])]


def _same_shares(old: dict[str, float], new: dict[str, float]) -> bool:
    return old.keys() == new.keys() and all(isclose(old[name], new[name]) for name in old)
