"""What each user did while the feature served a single variant: the covariates of CUPED."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from pipeline.stats.capping import CAP_QUANTILE
from pipeline.store.cache import Cache
from pipeline.traffic.arrays import Array, grown
from pipeline.traffic.daily.blocks import UserBucket
from pipeline.traffic.exposures.key_index import KeyIndex
from pipeline.traffic.exposures.rows import Attributed, own_events, read_blocks
from pipeline.traffic.metrics import Total
from pipeline.traffic.plan import ScanPlan

HAS_HISTORY = "has history"


@dataclass(frozen=True)
class History:
    users: KeyIndex
    totals: dict[str, Array]  # one entry longer than `users`: the last is zero, and is where NO_ROW points

    @classmethod
    def read(cls, plan: ScanPlan, wanted: Sequence[Total], cache: Cache, bucket: UserBucket) -> Self:
        users, totals = KeyIndex(), {total.name: new_totals(total) for total in wanted}

        def add(event: str | None, rows: Attributed) -> None:
            for total in (each for each in wanted if each.event == event):
                totals[total.name] = add_to(totals[total.name], len(users), rows.rows, rows.amounts(total))

        for day in plan.history:
            for calls in (each.during(day.span) for each in read_blocks(day.calls, cache, bucket)):
                add(None, Attributed.of(calls, users.add(calls["user"])))
            # A score that arrives on this day may be of a request from an earlier split.
            scope = replace(plan.scope, since=day.span.start)
            for events in (own_events(each.during(day.span), scope) for each in read_blocks(day.events, cache, bucket)):
                attributed = Attributed.of(events, users.add(events["user"]))
                for name, places in attributed.source.by_name():
                    add(name, attributed.take(places))
        columns = {name: _winsorised(grown(column, len(users))[: len(users)]) for name, column in totals.items()}
        columns[HAS_HISTORY] = np.ones(len(users), np.uint8)
        return cls(users, {name: np.pad(column, (0, 1)) for name, column in columns.items()})


def new_totals(total: Total) -> Array:
    return np.zeros(0, np.float64 if total.kind == "sum" else np.uint32)


def add_to(totals: Array, size: int, places: Array, amounts: Array) -> Array:
    """Amounts are added one by one, so a total does not depend on where a refresh resumed."""
    totals = grown(totals, size)
    np.add.at(totals, places, amounts.astype(totals.dtype, copy=False))  # matching types take a far faster loop
    return totals


def _winsorised(column: Array) -> Array:
    """So that one extreme past cannot steer the regression. Any function of the past is a fair covariate."""
    sizes = np.abs(column[column != 0])
    cap = np.quantile(sizes, CAP_QUANTILE, method="lower") if len(sizes) else 0
    return np.asarray(np.clip(column, -float(cap), cap).astype(column.dtype))
