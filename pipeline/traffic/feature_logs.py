"""The daily aggregates of one feature, cut at the starts of its periods."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import polars as pl

from pipeline.config.features import Feature
from pipeline.errors import UserError
from pipeline.stats.gate import MIN_USERS
from pipeline.traffic.aggregate import call_sources, excluded_users
from pipeline.traffic.daily.blocks import Block
from pipeline.traffic.daily.index import DailyAggregates, EventLog
from pipeline.traffic.daily.request_tables import HourlyTables, RequestTables
from pipeline.traffic.daily.requests import AssignmentDays, PeriodDay
from pipeline.traffic.limits import refuse_too_many
from pipeline.traffic.metrics import log_of
from pipeline.traffic.periods import ROLLED_OUT, Period, observed_period, periods_of, steps_of_tests
from pipeline.traffic.times import BEGINNING, DAY, FOREVER, HOUR, Span, micros, moment, without_strays
from reports.models.feature import Split

SINGLE_VARIANT_SHARE = 0.99  # a gateway takes a moment to follow a new split

_STRAY_GAP = 3 * DAY
_NEARLY = HOUR  # an export that stops at a split, or traffic that does, has its last row a little before it
_EVENTS_DUE = 20


class DaysByFeature:
    """Requests or exposures. Each dictionary is by feature."""

    def __init__(self, days: AssignmentDays) -> None:
        self.periods: dict[str, list[PeriodDay]] = defaultdict(list)
        for period in days.periods:
            self.periods[period.feature].append(period)
        self.crowded = days.crowded
        self.segments, self.senders = _by_feature(days.segments), _by_feature(days.senders)
        self._tables = days.tables

    @cached_property
    def tables(self) -> dict[object, RequestTables]:
        """They are large, and a run that hands all features to its workers never needs them."""
        return self._tables.with_runs_closed().partition_by("feature") if self._tables else {}


class ProjectLogs:
    def __init__(self, aggregates: DailyAggregates) -> None:
        self.aggregates, self.project = aggregates, aggregates.project
        self.requests, self.exposures = (
            DaysByFeature(aggregates.index.requests),
            DaysByFeature(aggregates.index.exposures),
        )
        tables = (self.requests, self.exposures)
        days = [day for table in tables for own in table.periods.values() for day in own]
        crowded = {name for table in tables for name in table.crowded}
        self.assigned = sorted({day.feature for day in days if any(day.variants)} | crowded)  # those that get a report
        self.unassigned = sorted({day.feature for day in days}.difference(self.assigned))
        metrics = (metric for feature in self.project.features.values() for metric in feature.metrics.values())
        self.events_read = {event for metric in metrics for event in metric.events}
        lasts = [day.last for log in aggregates.events.values() for day in log.days if day.last]
        self.now = max([*lasts, *(day.last for day in days)], default=0)

    def splits(self, feature: str) -> tuple[list[Split], list[Split]]:
        """Those that the logs have reached, and those that are only planned, which end no period and begin none.

        Any feature's rows show that a time has passed, so a test also ends if its own traffic stops with it.
        """
        saved = self.aggregates.splits.get(feature, [])
        reached = bisect_left(saved, self.now + _NEARLY, key=lambda split: micros(split.time))
        return saved[:reached], saved[reached:]


@dataclass(frozen=True)
class PeriodLogs:
    """Of a period, or of the time before the first."""

    period: Period | None
    span: Span
    days: dict[int, PeriodDay]  # its assignments, by the start of their day
    source: DaysByFeature  # the table that those are from
    joins_calls: bool
    tables: RequestTables | None  # of the feature's own requests

    @cached_property
    def assignments(self) -> Counter[str]:
        """By variant."""
        counts = sum((Counter(day.variants) for day in self.days.values()), Counter[str]())
        del counts[""]
        return counts

    @property
    def has_accounts(self) -> bool:
        return any(day.has_accounts for day in self.days.values())

    @property
    def variants(self) -> list[str]:
        return sorted({*(self.period.routed if self.period else ()), *self.assignments})

    @property
    def served_one_variant(self) -> bool:
        counts = self.assignments.values()
        is_split = self.period is not None and len(self.period.routed) > 1
        return not is_split and max(counts, default=0) >= SINGLE_VARIANT_SHARE * sum(counts)


def as_one_period(steps: Sequence[PeriodLogs]) -> Period:
    """With the first step's start, and the last one's end and shares."""
    assert steps[0].period and steps[-1].period
    return replace(steps[-1].period, start=steps[0].period.start)


class FeatureLogs:
    """Making one refuses a feature that is past a limit."""

    def __init__(self, logs: ProjectLogs, name: str) -> None:
        self.project_logs, self.name = logs, name
        self.feature = logs.project.features.get(name, Feature())
        self.splits, self.planned_splits = logs.splits(name)
        self.sources = call_sources(logs.project, name)
        for table, names in ((logs.requests, {name, *self.sources}), (logs.exposures, {name})):
            for crowded in sorted(names.intersection(table.crowded)):
                refuse_too_many(*next(iter(table.crowded[crowded].items())), crowded)
        self.events: EventLog = logs.aggregates.events[excluded_users(logs.project, name)]
        self.calls: dict[int, list[PeriodDay]] = defaultdict(list)  # by the start of their day
        for day in (day for source in self.sources for day in logs.requests.periods.get(source, [])):
            self.calls[day.day].append(day)

        requests, exposures = (table.periods.get(name, []) for table in (logs.requests, logs.exposures))
        if exposures and self.feature.unit in ("run", "request"):
            raise UserError(f"`exposures` assigns the users of {name!r}, so its `unit` cannot be {self.feature.unit}.")
        assigning = exposures or [day for day in requests if any(day.variants)] or requests
        if self.splits:
            usual, periods = None, periods_of(self.splits, self.feature.baseline, _in_use_before(requests, exposures))
        else:
            usual = without_strays(_rows_by_day(assigning))[0]
            periods = [self._observed(assigning, usual)]
        self.tests = steps_of_tests(self.splits, periods)
        self.before, *self.periods = self._cut(periods, requests, exposures, usual)
        for each in (self.before, *self.periods):
            refuse_too_many("variant", len(each.variants), name)
            refuse_too_many("node", each.tables.sums["node"].n_unique() if each.tables else 0, name)

        self.own_days = [*requests, *exposures]
        self.last_request = max((day.last for own in self.calls.values() for day in own), default=None)
        self.last_event = max((day.last for day in self.events.days if day.last), default=None)
        self.now = max(
            *(day.last for day in self.own_days), self.last_request or BEGINNING, self.last_event or BEGINNING
        )

    @cached_property
    def first(self) -> int:
        """The time of the first assignment that is no stray."""
        days = [day for each in (self.before, *self.periods) for day in each.days.values()] or self.own_days
        usual = without_strays(_rows_by_day(days))[0]
        return min(day.first for day in days if day.day == usual)

    @cached_property
    def logged_until(self) -> dict[str, int]:
        """How far the requests, and each event that a metric reads, are taken to be complete. See `log_of`.

        That is up to the newest row of any log, but for a few stray ones, unless a log stopped before it: over a day
        before, or, for an event, so long before that many more were due.
        """
        calls = [day for own in self.calls.values() for day in own]
        rows, events = _rows_by_day([*self.own_days, *calls]), {day.day: day.rows for day in self.events.days}
        last_day = without_strays(rows + Counter(events), _STRAY_GAP)[-1]
        own, last_call, last_event = (
            max((day.last or 0 for day in days if day.day <= last_day), default=None)
            for days in (self.own_days, calls, self.events.days)
        )
        now = max(last for last in (own, last_call, last_event) if last is not None)
        of_calls, of_events = (now if last is None or now - last <= DAY else last for last in (last_call, last_event))
        until = {log_of(None): of_calls}
        traffic = [day for day in (*self.own_days, *calls) if day.day <= last_day]
        for name in sorted({event for metric in self.feature.metrics.values() for event in metric.events}):
            days = [day for day in self.events.days if name in day.counts and day.day <= last_day]
            # A rare event is often silent for days, so it has stopped only if many were due at its earlier rate.
            last = days[-1].lasts[name] if days else now
            since = sum(_rows_after(day, last) for day in traffic)
            due = sum(day.counts[name] for day in days) * since / max(rows.total() - since, 1)
            until[log_of(name)] = last if due >= _EVENTS_DUE and now - last > HOUR else of_events
        return until

    def is_complete_at(self, time: int) -> bool:
        """Whether all that the feature's verdicts read has been logged up to this time."""
        metrics = [*self.feature.judged.values(), *self.feature.percentiles.values()]
        read = {log_of(term.event) for metric in metrics for term in metric.all_terms} or {log_of(None)}
        return all(self.logged_until[log] >= time for log in read)

    def calls_with_accounts(self, steps: Sequence[PeriodLogs]) -> list[Block]:
        """The requests that must tell users' accounts, where the assignments of these steps do not."""
        if not steps or not steps[0].joins_calls or any(step.has_accounts for step in steps):
            return []
        span, days = Span(steps[0].span.start, steps[-1].span.end), (day for own in self.calls.values() for day in own)
        return [day.block for day in days if day.has_accounts and span.overlaps(Span(day.first, day.last + 1))]

    def planned_end(self, steps: Sequence[PeriodLogs]) -> int | None:
        """A split may be saved long before the logs begin, so a test's days run from the first that has traffic."""
        start = max(steps[0].span.start, min((day for step in steps for day in step.days), default=BEGINNING))
        days = self.feature.days_planned_for(moment(start).astimezone(self.project_logs.project.zone).date())
        return start + days * DAY if days else None

    def is_cut_short(self, steps: Sequence[PeriodLogs]) -> bool:
        """Whether a test and its logs have reached its planned end."""
        end = self.planned_end(steps)
        return end is not None and end <= min(self.now, steps[-1].span.end)

    def hourly(self, period: PeriodLogs, days: Iterable[int]) -> HourlyTables | None:
        """Of its own requests on some of a period's days."""
        tables = [
            self.project_logs.aggregates.hourly(day).map(
                partial(pl.DataFrame.filter, feature=self.name, since=own.since)
            )
            for day in days
            if (own := period.days.get(day))
        ]
        return HourlyTables.concat(tables) if tables else None

    def variants_in_order(self) -> list[str]:
        """Of first appearance, so that each keeps its colour."""
        arrivals = sorted((day.day, name) for day in self.own_days for name in day.variants if name)
        routed = (name for each in self.periods if each.period and self.splits for name in each.period.routed)
        named = (name for split in self.splits for name in split.weights)
        return list(dict.fromkeys([*routed, *(name for _, name in arrivals), *named]))

    def _observed(self, days: list[PeriodDay], first_day: int) -> Period:
        usual = [day for day in days if day.day >= first_day]
        variants = sorted({name for day in usual for name in day.variants if name}) or [""]
        return observed_period(moment(min(day.first for day in usual)), variants, self.feature.baseline)

    def _cut(
        self, periods: list[Period], requests: list[PeriodDay], exposures: list[PeriodDay], first_day: int | None
    ) -> list[PeriodLogs]:
        """The time before the first period, and then each. With no routing, that is what precedes `first_day`."""
        logs, starts = self.project_logs, [BEGINNING, *(micros(each.start) for each in periods)]
        tables = logs.requests.tables.get(self.name)
        if tables and first_day is not None:
            tables = tables.map(lambda table: table.with_columns(since=_observed_since(table, first_day, starts[1])))
        tables_of = tables.partition_by("since") if tables else {}

        def by_period(days: list[PeriodDay]) -> dict[int, dict[int, PeriodDay]]:
            found: dict[int, dict[int, PeriodDay]] = defaultdict(dict)
            for day in days:
                found[day.since if first_day is None else starts[day.day >= first_day]][day.day] = day
            return found

        requested, exposed = by_period(requests), by_period(exposures)
        # A flag tool may log a user only once, so one exposure in a test makes it the source for all of its steps.
        by_exposure = set(exposed)
        for steps in self.tests:
            own = set(starts[steps.start + 1 : steps.stop + 1])
            by_exposure |= own if own & by_exposure else set()
        return [
            PeriodLogs(period, Span(start, end), exposed[start], logs.exposures, True, None)
            if start in by_exposure
            else PeriodLogs(
                period,
                Span(start, end),
                requested[start],
                logs.requests,
                self.sources != [self.name],
                tables_of.get(start),
            )
            for period, start, end in zip([None, *periods], starts, [*starts[1:], FOREVER], strict=True)
        ]


def _in_use_before(requests: list[PeriodDay], exposures: list[PeriodDay]) -> str | None:
    """The variant that had nearly all traffic in the last week of logs before the first split, if one did."""
    days = [day for day in (*requests, *exposures) if day.since == BEGINNING]
    since = max((day.day for day in days), default=0) - 7 * DAY
    counts = sum((Counter(day.variants) for day in days if day.day > since), Counter[str]())
    del counts[""]
    return next((name for name, rows in counts.items() if rows >= max(ROLLED_OUT * counts.total(), MIN_USERS)), None)


def _observed_since(table: pl.DataFrame, first_day: int, start: int) -> pl.Expr:
    is_before = pl.col("time") < first_day if "time" in table.columns else pl.lit(False)
    return pl.when(is_before).then(BEGINNING).otherwise(start).cast(pl.Int64)


def _rows_by_day(days: Iterable[PeriodDay]) -> Counter[int]:
    rows = Counter[int]()
    for day in days:
        rows[day.day] += sum(day.variants.values())
    return rows


def _rows_after(day: PeriodDay, time: int) -> float:
    """As if they were spread evenly from the first to the last."""
    return sum(day.variants.values()) * min(max((day.last - time) / max(day.last - day.first, 1), 0), 1)


def _by_feature(rows: pl.DataFrame | None) -> dict[str, pl.DataFrame]:
    parts = {} if rows is None else rows.partition_by("feature", as_dict=True)
    return {str(name): own for (name,), own in parts.items()}
