"""The step that aggregates each day of logs. A day whose rows and settings are unchanged is only loaded."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future
from datetime import date
from functools import cache
from typing import Any, TypeVar

import numpy as np
import xxhash

from pipeline.config.features import Feature
from pipeline.config.project import Project
from pipeline.store.cache import Cache, digest
from pipeline.store.days import DaySlice
from pipeline.store.key_sets import NO_KEYS
from pipeline.store.splits import with_split_times
from pipeline.store.store import Store
from pipeline.traffic.arrays import Array, distinct
from pipeline.traffic.cache import CacheNamespace, decode, encode, healing
from pipeline.traffic.daily.events import EventDay, aggregate_events
from pipeline.traffic.daily.index import DailyAggregates, DayIndex, Entries, EventLog
from pipeline.traffic.daily.requests import AssignmentDays, PeriodStarts, aggregate_exposures, aggregate_requests
from pipeline.traffic.daily.runs import find_shared_runs
from pipeline.traffic.daily.scores import ScoreDay, UnmatchedDay, by_day, match_scores, within_reach
from pipeline.traffic.daily.settings import DaySettings, event_totals
from pipeline.traffic.limits import refuse_too_many
from pipeline.traffic.periods import periods_of, splits_of
from pipeline.traffic.times import BEGINNING, DAY, micros
from pipeline.workers import workers

NAMESPACE = "days"

_DAYS_PER_TASK = 8  # where neighbouring days share what they read
_SECONDS_PER_DAY, _SECONDS_PER_ROW = 0.02, 2.5e-7  # roughly

T = TypeVar("T")


def aggregate_days(project: Project, store: Store) -> DailyAggregates:
    """It reads the store as it stands, and ingests nothing."""

    def work() -> DailyAggregates:
        entries = CacheNamespace(store.cache(NAMESPACE), "aggregate")
        if entries.holds(entry := entries.entry("index", aggregates_key(project, store))):
            return DailyAggregates(project, entries.cache, decode(entries.cache.get(entry), DayIndex), [])
        requests, settings = store.days("requests"), entries.entry("settings", _settings_key(project))
        # New settings redo every day.
        seconds = (
            0 if entries.holds(settings) else sum(_SECONDS_PER_DAY + _SECONDS_PER_ROW * day.rows for day in requests)
        )
        with workers(project, seconds) as pool:
            aggregation = _Aggregation(project, store, entries, pool)
            index = aggregation.run(requests)
        entries.clear_unused()
        entries.put(settings, b"")
        entries.put(entry, encode(index))
        return DailyAggregates(project, entries.cache, index, sorted(aggregation.redone))

    return healing(work, store.cache(NAMESPACE))


def from_aggregates(project: Project, store: Store, use: Callable[[DailyAggregates], T], *caches: Cache) -> T:
    """What `use` makes of the daily aggregates. If one of them, or of its own `caches`, is damaged, all are redone."""
    return healing(lambda: use(aggregate_days(project, store)), store.cache(NAMESPACE), *caches)


def aggregates_key(project: Project, store: Store) -> str:
    """Changes whenever `aggregate_days` may have work to do."""
    return digest(store.fingerprint("requests", "events", "exposures", "routing"), _settings_key(project))


def _settings_key(project: Project) -> str:
    calls = {name: feature.calls for name, feature in project.features.items()}
    return digest(project.timezone, DaySettings.of(project), event_totals(project), calls)


def call_sources(project: Project, feature: str) -> list[str]:
    """The features whose requests count for this one."""
    return project.features.get(feature, Feature()).calls or [feature]


def excluded_users(project: Project, feature: str) -> tuple[str, ...]:
    """A user whose requests are dropped is left out of every test that takes those requests."""
    names = [name for name in (feature, *call_sources(project, feature)) if name in project.features]
    return tuple(dict.fromkeys(pattern for name in names for pattern in project.features[name].exclude_users))


class _Aggregation:
    def __init__(self, project: Project, store: Store, entries: CacheNamespace, pool: Executor) -> None:
        self._project, self._store, self._pool = project, store, pool
        self._entries, self._cache = entries, entries.cache
        self.redone: set[date] = set()
        self._tasks: dict[str, Future[None]] = {}  # by the entry that each writes
        self._routing = with_split_times(store.read("routing"))
        self._starts = {
            name: [micros(p.start) for p in periods_of(own)] for name, own in splits_of(self._routing).items()
        }

    def run(self, requests: list[DaySlice]) -> DayIndex:
        project = self._project
        excluded = {name: patterns for name in project.features if (patterns := excluded_users(project, name))}
        entries = self._start(
            "exposures",
            aggregate_exposures,
            self._store.days("exposures"),
            lambda day: (self._in_effect(day), excluded),
        )
        exposures = self._assignments(entries)
        exposed = {period.feature for period in exposures.periods}
        settings, runs = DaySettings.of(project, exposed), self._shared_runs(requests)
        request_entries = self._start(
            "requests", aggregate_requests, requests, lambda day: (runs[day.date], self._in_effect(day), settings)
        )
        # Events belong to no feature, so they are aggregated once for each distinct list of excluded users.
        event_days, totals = self._store.days("events"), event_totals(project)
        start_events = cache(lambda out: self._start("events", aggregate_events, event_days, lambda day: (totals, out)))
        for patterns in excluded.values() or [()]:
            start_events(patterns)

        request_days = self._assignments(request_entries)
        features = exposed | {period.feature for period in request_days.periods}
        refuse_too_many("feature", len(features))
        sources = {
            name: sorted({name, *call_sources(project, name)}) for name in sorted({*features, *project.features})
        }
        lists = sorted({excluded.get(name, ()) for name in features})
        events = [self._event_log(each, start_events(each), requests, settings, sources) for each in lists]
        for task in self._tasks.values():
            task.result()
        return DayIndex(
            list(request_entries), list(request_entries.values()), request_days, exposures, events, self._routing
        )

    def _start(
        self,
        kind: str,
        work: Callable[..., None],
        days: list[DaySlice],
        inputs_of: Callable[[DaySlice], tuple[Any, ...]],
    ) -> Entries:
        entries: Entries = defaultdict(list)
        for day in days:
            inputs = inputs_of(day)
            whole = [xxhash.xxh3_128_hexdigest(each.data) if isinstance(each, np.ndarray) else each for each in inputs]
            entry = self._entries.entry(kind, day.key, day.start, day.end, whole)
            if not self._entries.holds(entry):
                self._tasks[entry] = self._pool.submit(work, day, *inputs, self._cache, entry)
                self.redone.add(day.date)
            entries[micros(day.midnight)].append(entry)
        return dict(entries)

    def _assignments(self, entries: Entries) -> AssignmentDays:
        return AssignmentDays.merged([self._result(entry, AssignmentDays) for day in entries.values() for entry in day])

    def _result(self, entry: str, kind: type[T]) -> T:
        if task := self._tasks.pop(entry, None):
            task.result()
        return decode(self._cache.get(entry), kind)

    def _in_effect(self, day: DaySlice) -> PeriodStarts:
        """The starts of only the periods that touch a day, so that a new split leaves earlier days alone."""
        start, end, touching = micros(day.start), micros(day.end), {}
        for feature, own in sorted(self._starts.items()):
            if own[0] < end:
                own = [BEGINNING, *own]
                touching[feature] = own[bisect_right(own, start) - 1 : bisect_left(own, end)]
        return touching

    def _shared_runs(self, slices: list[DaySlice]) -> dict[date, Array]:
        """For each day, the runs that go on in a neighbouring one, or in several of its slices.

        A run that stays away for a whole day of the project's calendar, and for at least 24 hours, is a new one.
        """
        days, groups = list(by_day(slices).values()), {}
        for place, day in enumerate(days):
            # The day after next is a neighbour too when the one between lost an hour to daylight saving.
            near = [each for each in days[place + 1 : place + 3] if micros(each[0].start) - micros(day[-1].end) < DAY]
            for group in [day + later for later in near] or [day] * (len(day) > 1):
                groups[self._entries.entry("runs", [each.window.key for each in group])] = group
        for entry, group in groups.items():
            if not self._entries.holds(entry):
                windows = [each.window for each in group]
                self._tasks[entry] = self._pool.submit(find_shared_runs, windows, self._cache, entry)
        shared = {each.date: [NO_KEYS] for each in slices}
        for entry, group in groups.items():
            keys = self._result(entry, np.ndarray)
            for touched in {each.date for each in group}:
                shared[touched].append(keys)
        return {day: distinct(np.concatenate(keys)) for day, keys in shared.items()}

    def _event_log(
        self,
        excluded: tuple[str, ...],
        entries: Entries,
        requests: list[DaySlice],
        settings: DaySettings,
        sources: dict[str, list[str]],
    ) -> EventLog:
        days, scored = [], []
        for start, own in entries.items():
            slices = {entry: self._result(entry, EventDay) for entry in own}
            days.append(EventDay.merged(list(slices.values())))
            if waiting := [f"{entry}.scores" for entry, each in slices.items() if each.has_scores]:
                reach = [each.key for each in within_reach(requests, start)]
                entry = self._entries.entry("scores", own, reach, settings.units, settings.excluded, sources)
                scored.append(UnmatchedDay(start, waiting, entry))
        refuse_too_many("name", len({name for day in days for name in day.counts}))
        for batch in _batches([each for each in scored if not self._entries.holds(each.entry)]):
            days_read = {one.start: one for each in batch for one in within_reach(requests, each.day)}
            task = self._pool.submit(match_scores, batch, list(days_read.values()), settings, sources, self._cache)
            self._tasks |= {each.entry: task for each in batch}
        return EventLog(
            list(excluded), [day for day in days if day.rows], [self._result(each.entry, ScoreDay) for each in scored]
        )


def _batches(items: Sequence[T]) -> Iterator[list[T]]:
    return (list(items[start : start + _DAYS_PER_TASK]) for start in range(0, len(items), _DAYS_PER_TASK))
