"""The daily aggregates as the analyses take them: one index of all days, with their small tables."""

from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from itertools import chain

import polars as pl

from pipeline.config.project import Project
from pipeline.spend.daily import SCHEMAS
from pipeline.store.cache import Cache
from pipeline.traffic.cache import decode
from pipeline.traffic.daily.events import EventDay
from pipeline.traffic.daily.request_tables import HourlyTables
from pipeline.traffic.daily.requests import AssignmentDays
from pipeline.traffic.daily.scores import ScoreDay
from pipeline.traffic.daily.settings import DaySettings
from pipeline.traffic.periods import splits_of
from reports.models.feature import Split

Entries = dict[int, list[str]]  # by the start of a day: an entry for each of its slices


@dataclass(frozen=True)
class EventLog:
    """All events but those of some users."""

    excluded: list[str]  # patterns of their ids
    days: list[EventDay]
    scores: list[ScoreDay]


@dataclass(frozen=True)
class DayIndex:
    """What the aggregate step leaves for the later ones."""

    request_days: list[int]  # their starts
    request_entries: list[list[str]]  # for each of those days, an entry for each slice
    requests: AssignmentDays
    exposures: AssignmentDays
    events: list[EventLog]
    routing: pl.DataFrame  # with the times of its splits


@dataclass(frozen=True)
class DailyAggregates:
    project: Project
    cache: Cache
    index: DayIndex
    redone: list[date]  # the days that were not in the cache

    @cached_property
    def settings(self) -> DaySettings:
        return DaySettings.of(self.project, {period.feature for period in self.index.exposures.periods})

    @cached_property
    def splits(self) -> dict[str, list[Split]]:
        """By feature."""
        return splits_of(self.index.routing)

    @cached_property
    def events(self) -> dict[tuple[str, ...], EventLog]:
        """By the patterns of excluded users."""
        return {tuple(log.excluded): log for log in self.index.events}

    def with_tables_of(self, features: list[str]) -> "DailyAggregates":
        """Without other features' tables of requests, which are most of what a worker would be sent."""
        requests = self.index.requests
        tables = requests.tables and requests.tables.map(lambda rows: rows.filter(pl.col("feature").is_in(features)))
        return replace(self, index=replace(self.index, requests=replace(requests, tables=tables)))

    def hourly(self, day: int) -> HourlyTables:
        entries = self.index.request_entries[self.index.request_days.index(day)]
        return HourlyTables.concat(
            [each for entry in entries for each in decode(self.cache.get(f"{entry}.hourly"), list)]
        )

    def spend_tables(self) -> dict[str, pl.DataFrame]:
        """Each of Spend's tables, over all days."""
        days = [decode(self.cache.get(f"{entry}.spend"), dict) for entry in chain(*self.index.request_entries)]
        return {
            name: pl.concat([schema.to_frame(), *(day[name] for day in days)], rechunk=True)
            for name, schema in SCHEMAS.items()
        }
