"""The work done once per day of events."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from pipeline.store.cache import Cache
from pipeline.store.codes import coded
from pipeline.store.days import DaySlice
from pipeline.traffic.arrays import NO_KEY, by_user_and_time
from pipeline.traffic.cache import encode
from pipeline.traffic.daily.amounts import amounts_of, columns_read
from pipeline.traffic.daily.blocks import Block, write_blocks
from pipeline.traffic.daily.units import is_excluded
from pipeline.traffic.limits import refuse_too_many
from pipeline.traffic.metrics import REQUESTS, Total
from pipeline.traffic.times import BEGINNING, micros

_COLUMNS = ("time", "user_key", "name", "feature", "request_key", "run_key", "order")


@dataclass(frozen=True)
class EventDay:
    day: int
    rows: int = 0
    last: int | None = None
    counts: dict[str, int] = field(default_factory=dict)  # by name
    lasts: dict[str, int] = field(default_factory=dict)  # by name: the newest time
    block: Block | None = None  # the events that have no request_id or run_id
    has_scores: bool = False  # whether others do; they wait in `<entry>.scores` to be matched

    @classmethod
    def merged(cls, slices: Sequence["EventDay"]) -> "EventDay":
        counts = sum((Counter(each.counts) for each in slices), Counter[str]())
        lasts = {name: last for each in slices for name, last in each.lasts.items()}
        blocks = [each.block for each in slices if each.block]
        return cls(
            slices[0].day,
            counts.total(),
            max(lasts.values(), default=None),
            dict(sorted(counts.items())),
            dict(sorted(lasts.items())),
            Block.joined(blocks) if blocks else None,
            any(each.has_scores for each in slices),
        )


def aggregate_events(day: DaySlice, totals: list[Total], excluded: tuple[str, ...], cache: Cache, entry: str) -> None:
    start = micros(day.midnight)
    rows = day.read(list(dict.fromkeys([*_COLUMNS, *columns_read(totals)])))
    if excluded:
        rows = rows.filter(~is_excluded(day.window, excluded))
    if rows.is_empty():
        cache.put(entry, encode(EventDay(start)))
        return
    user, time = rows["user_key"].fill_null(NO_KEY), rows["time"].to_physical()
    name, names = coded(rows["name"])
    refuse_too_many("name", len(names))
    newest = np.full(len(names), BEGINNING)
    np.maximum.at(newest, name, time.to_numpy())
    counts, lasts = (dict(zip(names, each.tolist(), strict=True)) for each in (np.bincount(name), newest))
    # Every event counts as one, so that needs no column.
    amounts = amounts_of(rows, [total for total in totals if total.amounts != REQUESTS.amounts])
    order = by_user_and_time(user.to_numpy(), time.to_numpy(), rows["order"])
    rows = rows.select(time, "name", "feature", "request_key", "run_key", *amounts, user=user).rechunk()[order]
    has_id = rows["request_key"].is_not_null() | rows["run_key"].is_not_null()
    if has_scores := has_id.any():
        cache.put(f"{entry}.scores", encode(rows.filter(has_id)))
    plain = rows.drop("request_key", "run_key").filter(~has_id)
    (block,) = write_blocks(cache, f"{entry}.rows", [plain])
    found = EventDay(start, len(rows), max(lasts.values()), counts, lasts, block if len(plain) else None, has_scores)
    cache.put(entry, encode(found))
