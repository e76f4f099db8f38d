"""What users did in each hour or day, for Monitoring and for the checks of the logs. Nobody is left out or capped."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from pipeline.traffic.arrays import Array, distinct, grown
from pipeline.traffic.daily.settings import EVENT_NON_POSITIVE, EVENT_VALUED
from pipeline.traffic.exposures.observations import Exposures
from pipeline.traffic.exposures.rows import Attributed, Rows
from pipeline.traffic.histograms import Histogram
from pipeline.traffic.metrics import Total
from pipeline.traffic.plan import ScanPlan

ACTIVE = "active"  # those with an assignment, a request or an event
# A unit is counted the first time in each slot, in each day and in all.
IN_SLOT, IN_DAY, IN_ALL = range(3)


@dataclass
class Activity:
    """Each dictionary is keyed by the name of a total. An array may end early or have room to spare."""

    totals: dict[str, Array] = field(default_factory=dict)  # (slots, variants)
    units: dict[str, Array] = field(default_factory=dict)  # (slots, 3, variants): those that had any; also ACTIVE
    histograms: dict[str, Histogram] = field(default_factory=dict)  # by slot and variant

    @classmethod
    def merged(cls, buckets: Sequence["Activity"], slots: int) -> "Activity":
        def added(parts: list[dict[str, Array]]) -> dict[str, Array]:
            names = sorted({name for part in parts for name in part})
            return {name: np.sum([grown(p[name], slots)[:slots] for p in parts if name in p], axis=0) for name in names}

        histograms = {
            name: Histogram.merged([each.histograms[name] for each in buckets if name in each.histograms])
            for name in sorted({name for each in buckets for name in each.histograms})
        }
        return cls(added([each.totals for each in buckets]), added([each.units for each in buckets]), histograms)


@dataclass(frozen=True)
class Slot:
    """An hour or a day of a scan."""

    number: int
    first_of_day: int


@dataclass
class ActivityCounter:
    activity: Activity = field(default_factory=Activity)
    last_seen: dict[str, Array] = field(default_factory=dict)  # by row of `Exposures`: one more than the slot's number

    def add(self, total: Total, rows: Attributed, slot: Slot, exposures: Exposures, plan: ScanPlan) -> None:
        variants, variant = len(plan.variants), exposures.variant.take(rows.rows).astype(np.intp)
        cells = slot.number * variants + variant
        if "requested" in rows.source:  # a score is charted at the time of its request
            slots = np.searchsorted(plan.slot_starts[: slot.number + 1], rows.source["requested"], side="right") - 1
            cells = np.maximum(slots, 0) * variants + variant
        if total.kind == "histogram":
            self.activity.histograms.setdefault(total.name, Histogram()).add(*rows.binned(total, cells))
            return
        amounts, size = rows.amounts(total), slot.number + 1
        sums = self.activity.totals[total.name] = grown(
            self.activity.totals.get(total.name, np.zeros((0, variants))), size
        )
        sums[:size] += np.bincount(cells, amounts, size * variants).reshape(size, variants)
        if total in plan.conversions or total == Total("count", total.event or ""):
            self.count_units(total.name, rows.rows[amounts > 0], slot, exposures, plan)

    def count_units(self, name: str, rows: Array, slot: Slot, exposures: Exposures, plan: ScanPlan) -> None:
        variants = len(plan.variants)
        seen = self.last_seen[name] = grown(self.last_seen.get(name, np.zeros(0, np.uint16)), exposures.size)
        rows = distinct(rows.astype(np.int32))
        last, variant = seen.take(rows), exposures.variant.take(rows)
        seen[rows] = slot.number + 1
        counts = grown(self.activity.units.get(name, np.zeros((0, 3, variants), np.int64)), slot.number + 1)
        for scope, since in ((IN_SLOT, slot.number), (IN_DAY, slot.first_of_day), (IN_ALL, 0)):
            counts[slot.number, scope] += np.bincount(variant[last <= since], minlength=variants)
        self.activity.units[name] = counts


@dataclass
class EventCounts:
    """By name: the feature's events that arrived in the time, whoever sent them."""

    arrived: dict[str, int] = field(default_factory=dict)
    valued: dict[str, int] = field(default_factory=dict)
    non_positive: dict[str, int] = field(default_factory=dict)
    matched: dict[str, int] = field(default_factory=dict)  # attributed to a unit
    unmatched_ids: dict[str, int] = field(default_factory=dict)  # with an id that no request has

    def add(self, events: Rows, is_matched: Array, is_unmatched_id: Array) -> None:
        names, labels = events["name"], events.block.labels["name"]
        flags: tuple[Array | slice, ...] = (
            slice(None),
            events[EVENT_VALUED.amounts],
            events[EVENT_NON_POSITIVE.amounts],
            is_matched,
            is_unmatched_id,
        )
        for counts, flag in zip(vars(self).values(), flags, strict=True):
            for name, count in zip(labels, np.bincount(names[flag]).tolist(), strict=False):
                counts |= {name: counts.get(name, 0) + count} if count else {}

    @classmethod
    def merged(cls, buckets: Sequence["EventCounts"]) -> "EventCounts":
        columns = zip(*(vars(each).values() for each in buckets), strict=True)
        return cls(*(dict(sorted(sum(map(Counter, parts), Counter[str]()).items())) for parts in columns))
