"""What each user did while the feature served a single variant: the covariates of variance reduction."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from pipeline.stats.capping import CAP_QUANTILE
from pipeline.store.cache import Cache
from pipeline.traffic.arrays import Array
from pipeline.traffic.daily.records import Bucket
from pipeline.traffic.users.course import Course, read_steps
from pipeline.traffic.users.index import Index
from pipeline.traffic.users.totals import Totals

HAS_HISTORY = "has history"


@dataclass(frozen=True)
class History:
    index: Index
    totals: Totals  # one entry longer than the index: the last is all zeros, and is where UNKNOWN (-1) points

    @classmethod
    def gather(cls, course: Course, cache: Cache, bucket: Bucket) -> Self:
        index, totals = Index(), Totals.empty(course.totals)
        for step, (stints, events) in zip(course.history, read_steps(course.history, cache, bucket), strict=True):
            if stints is not None:
                places = index.admit(np.ascontiguousarray(stints["user"]))
                totals.make_room(len(index))
                totals.add_stints(places, stints)
            if events is not None and step.events:
                places = index.admit(np.ascontiguousarray(events["user"]))
                totals.make_room(len(index))
                totals.add_events(places, events["label"], events["value"], step.events.labels)
        columns = {name: _tamed(column) for name, column in totals.compact(len(index)).items()}
        columns[HAS_HISTORY] = np.ones(len(index), np.uint8)
        return cls(index, Totals({name: np.pad(column, (0, 1)) for name, column in columns.items()}))

    def to_arrays(self) -> dict[str, Array]:
        return {"keys": self.index.keys, **self.totals.columns}

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array]) -> Self:
        return cls(Index(arrays.pop("keys")), Totals(arrays))


def _tamed(column: Array) -> Array:
    """Capped, so that one extreme past cannot steer the regression. Any function of the past is a fair covariate."""
    sizes = np.abs(column[column != 0])
    cap = np.quantile(sizes, CAP_QUANTILE, method="lower") if len(sizes) else 0
    return np.asarray(np.clip(column, -float(cap), cap).astype(column.dtype))
