"""Every day's pieces: those whose inputs changed are made again, and all are gathered by feature."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable
from concurrent.futures import Executor, Future
from dataclasses import dataclass
from functools import cache, partial
from zoneinfo import ZoneInfo

import polars as pl

from pipeline.costs.prices import with_prices
from pipeline.store.store import Store
from pipeline.store.timeline import Timeline, Window
from pipeline.traffic.daily.crossings import find_crossings
from pipeline.traffic.daily.merging import merge_attempts, merge_events
from pipeline.traffic.daily.records import Records
from pipeline.traffic.daily.reduce import EVENT_COLUMNS, reduce_events, reduce_requests
from pipeline.traffic.daily.runs import close_runs
from pipeline.traffic.daily.settings import DaySettings
from pipeline.traffic.limits import refuse_too_many
from pipeline.traffic.packing import unpack
from pipeline.traffic.shelf import Shelf
from pipeline.traffic.times import BEGINNING, Span, day_span, moment

Frames = dict[str, pl.DataFrame]  # the tables of some pieces, by the names that `reduce_requests` lists


@dataclass(frozen=True)
class EventDays:
    by_day: dict[int, Records]  # by the day's start
    last: int | None


class Pieces:
    """Making one does the work. `requests`, `events` and `crowded` are by feature."""

    def __init__(
        self,
        store: Store,
        zone: ZoneInfo,
        settings: DaySettings,
        period_starts: dict[str, list[int]],
        shelf: Shelf,
        pool: Executor,
    ) -> None:
        self._zone, self._shelf, self._pool = zone, shelf, pool
        self._entry = cache(lambda entry: unpack(shelf.cache.get(entry)))
        self._tasks: dict[str, Future[None]] = {}  # by the entry that each writes
        request_entries = self._request_days(store.timeline("requests"), settings, period_starts)

        # Events belong to no feature, so they are reduced once for each distinct list of excluded users.
        # The lists that are surely needed start now, to share the pool with the requests.
        event_entries = cache(partial(self._event_days, store.timeline("events")))
        for patterns in (settings.excluded.values() or [()]) if request_entries else ():
            event_entries(patterns)

        frames = self._gathered(request_entries)
        self.spend = {name: frames.pop(name) for name in list(frames) if name.startswith("spend_")}
        crowded = frames.pop("crowded").sort("count", "column").rows() if "crowded" in frames else []
        self.crowded: dict[str, tuple[str, int]] = {feature: (column, count) for feature, column, count in crowded}
        self.requests = _by_feature(frames)
        events_without = cache(lambda patterns: _located(self._gathered(event_entries(patterns))))
        self.events = {name: events_without(settings.excluded.get(name, ())) for name in self.requests}
        for task in self._tasks.values():  # none may still be writing when unused entries are cleared
            task.result()

    def hourly(self, feature: str, since: int, days: Iterable[str]) -> Frames:
        """The `sums` and `spreads` by hour of some days, named as in the `piece` column of `stints`."""
        frames = self._gathered(f"{entry}.hourly" for entry in days)
        return {name: frame.filter(feature=feature, since=since) for name, frame in frames.items()}

    def _request_days(self, timeline: Timeline, settings: DaySettings, starts: dict[str, list[int]]) -> list[str]:
        def merge(rows: pl.DataFrame) -> pl.DataFrame:
            return merge_attempts(with_prices(rows, settings.prices))

        windows = _windows(timeline, self._zone)
        columns, shelf = settings.columns, self._shelf
        crossings = find_crossings(timeline, list(windows), "request_key", columns, merge, shelf, self._pool)
        entries = []
        for day, window in windows.items():
            inputs = (day, crossings[day], _in_effect(starts, day), settings)
            entries.append(entry := shelf.entry("requests", window.key, *inputs))
            if not shelf.holds(entry):
                self._tasks[entry] = self._pool.submit(reduce_requests, window, *inputs, shelf.cache, entry)
        return entries

    def _event_days(self, timeline: Timeline, excluded: tuple[str, ...]) -> list[str]:
        windows, shelf = _windows(timeline, self._zone), self._shelf
        crossings = find_crossings(timeline, list(windows), "event_key", EVENT_COLUMNS, merge_events, shelf, self._pool)
        entries = []
        for day, window in windows.items():
            inputs = (day, crossings[day], excluded)
            entries.append(entry := shelf.entry("events", window.key, *inputs))
            if not shelf.holds(entry):
                self._tasks[entry] = self._pool.submit(reduce_events, window, *inputs, shelf.cache, entry)
        return entries

    def _gathered(self, entries: Iterable[str]) -> Frames:
        frames = defaultdict(list)
        for entry in entries:
            if task := self._tasks.pop(entry, None):
                task.result()
            for name, frame in self._entry(entry).items():
                frames[name].append(frame)
        return {name: pl.concat(parts, how="vertical_relaxed", rechunk=True) for name, parts in frames.items()}


def _windows(timeline: Timeline, zone: ZoneInfo) -> dict[Span, Window]:
    days = [day_span(day, zone) for day in timeline.days]
    return {day: timeline.between(moment(day.start), moment(day.end)) for day in days}


def _in_effect(starts: dict[str, list[int]], day: Span) -> dict[str, list[int]]:
    """The starts of the periods that touch a day. Nothing later is in it, so a new split leaves earlier days alone."""
    touching = {}
    for feature, own in sorted(starts.items()):
        if own[0] < day.end:
            own = [BEGINNING, *own]
            touching[feature] = own[bisect_right(own, day.start) - 1 : bisect_left(own, day.end)]
    return touching


def _by_feature(frames: Frames) -> dict[str, Frames]:
    if not frames:
        return {}
    for name, closed in close_runs(frames.pop("open_runs")).items():
        frames[name] = pl.concat([frames[name], closed])
    parts = {name: frame.partition_by("feature", as_dict=True) for name, frame in frames.items()}
    refuse_too_many("feature", len(parts["sums"]))
    return {
        str(key[0]): {name: parts[name].get(key, frame.clear()) for name, frame in frames.items()}
        for key in parts["sums"]
    }


def _located(frames: Frames) -> EventDays:
    rows = frames["events"].to_dicts() if frames else []
    refuse_too_many("name", len({name for row in rows for name in row["labels"]}))
    return EventDays({row["day"]: Records.at(row) for row in rows}, max((row["last"] for row in rows), default=None))
