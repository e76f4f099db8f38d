"""One bucket of users, taken through the stages a day at a time."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from pipeline.store.cache import Cache
from pipeline.traffic.arrays import NO_KEY, NO_ROW, Array
from pipeline.traffic.daily.blocks import UserBucket
from pipeline.traffic.daily.request_tables import HourlyTables, RequestTables, request_tables
from pipeline.traffic.daily.settings import WITHOUT_ACCOUNT
from pipeline.traffic.exposures.observations import ANY_VARIANT, Assignments, Attribution, Exposures
from pipeline.traffic.exposures.rows import Attributed, Rows, UserAccounts, own_events, read_blocks
from pipeline.traffic.metrics import ERRORS, FAILURES, LATENCIES, Total
from pipeline.traffic.plan import DayPlan, ScanPlan
from pipeline.traffic.scan.activity import ACTIVE, ActivityCounter, EventCounts, Slot
from pipeline.traffic.sufficient import EARLY, FAILED_EARLY, JUST_BEFORE
from pipeline.traffic.times import Span, length
from pipeline.traffic.unit_metrics.totals import UnitTotals

_NO_VARIANT = -2
_GRACE = 2_000_000  # microseconds; a flag tool may stamp an exposure just after the call that it decided


@dataclass
class BucketState:
    """All that is known of a bucket so far. A checkpoint saves it whole."""

    exposures: Exposures = field(default_factory=Exposures)
    totals: UnitTotals = field(default_factory=UnitTotals)
    counter: ActivityCounter = field(default_factory=ActivityCounter)
    events: EventCounts = field(default_factory=EventCounts)
    # Where requests take their variants from exposures, only the scan can add them up by variant.
    tables: list[RequestTables] = field(default_factory=list)
    hourly: list[HourlyTables] = field(default_factory=list)


class BucketScan:
    def __init__(self, plan: ScanPlan, cache: Cache, bucket: UserBucket, state: BucketState) -> None:
        self._plan, self._cache, self._bucket, self.state = plan, cache, bucket, state
        self._exposures, self._accounts = state.exposures, UserAccounts.read(plan.account_sources, cache, bucket)

    def through(self, day: DayPlan, first_slot: int) -> Iterator[tuple[int, int]]:
        """Takes in one day. After each of its slots it pauses, with the slot's number and the time reached."""
        blocks = ([day.assignments], day.calls, day.events)
        assignments, calls, events = (read_blocks(each, self._cache, self._bucket) for each in blocks)
        events = [own_events(each, self._plan.scope) for each in events]
        joined: list[Attributed] = []
        for number, whole in enumerate(day.slots, first_slot):
            slot, span = Slot(number, first_slot), whole.within(day.span)
            attribution, active = self._assign(assignments, day.step, span, slot)
            for rows in (each.during(span) for each in calls):
                found = attribution.rows_of(rows["user"], rows["time"])
                early = rows.where(found == NO_ROW)
                found[found == NO_ROW] = attribution.rows_of(early["user"], early["time"] + _GRACE)
                self._count_early(rows.where(found == NO_ROW), attribution, slot)
                joined.append(Attributed.of(rows, found))
                active.append(self._add(None, joined[-1], slot))
            active += [self._add_events(each.during(span), attribution, slot) for each in events]
            if whole is day.slots[-1]:
                active += [self._add_events(each, attribution, slot) for each in self._late_scores(day)]
                self._add_tables([each for each in joined if len(each.rows)], day)
            if self._plan.is_monitored:
                self.state.counter.count_units(ACTIVE, np.concatenate(active), slot, self._exposures, self._plan)
            yield number, span.end

    def _assign(self, blocks: list[Rows], step: int, span: Span, slot: Slot) -> tuple[Attribution, list[Array]]:
        """Also gives the rows that were active."""
        plan, none = self._plan, np.empty(0, np.intp)
        if not blocks:
            return Attribution(self._exposures, none.astype(np.uint64), none, none, none), [none]
        rows = blocks[0].during(span)
        rows = rows.where((rows["user"] != NO_KEY) & (self._variants(rows) != _NO_VARIANT))
        account = self._accounts.of(rows) if plan.unit == "account" else None
        # Unless the assignments are said to carry accounts, a user with none stands alone rather than drop out.
        if account is not None and (plan.feature.unit != "account" or plan.account_sources):
            account = np.where(account == NO_KEY, rows["user"], account)
        assignments = Assignments(
            step=step,
            user=rows["user"],
            time=rows["time"],
            variant=self._variants(rows),
            unit=rows["unit"] if plan.unit in ("run", "request") else None,
            account=account,
            segments={name: rows.keys(name) for name in plan.segments},
        )
        attribution = self._exposures.add(assignments)
        attributed = Attributed.of(rows, attribution.rows)
        return attribution, [attributed.rows if plan.joins_calls else self._add(None, attributed, slot)]

    def _count_early(self, calls: Rows, attribution: Attribution, slot: Slot) -> None:
        """The users of calls that count for no variant, although an exposure soon followed."""
        early = Attributed.of(calls, attribution.rows_of(calls["user"], calls["time"] + length(JUST_BEFORE)))
        for name, rows in ((EARLY, early.rows), (FAILED_EARLY, early.rows[early.amounts(FAILURES) > 0])):
            if len(rows):
                self.state.counter.count_units(name, rows, slot, self._exposures, self._plan)

    def _variants(self, rows: Rows) -> Array:
        return rows.among("variant", self._plan.variants, 0 if self._plan.ignores_variants else _NO_VARIANT)

    def _add_events(self, events: Rows, attribution: Attribution, slot: Slot) -> Array:
        """An event whose id was found belongs to that request. Any other follows its user's latest assignment."""
        plan, exposures = self._plan, self._exposures
        is_unmatched_id = np.zeros(len(events), bool)
        if "source" in events:
            is_unmatched_id = events.among("source", [""], NO_ROW) == 0
            units = exposures.units if plan.unit in ("run", "request") else exposures.users
            numbers = units.find(events["unit" if units is exposures.units else "user"])
            variant = self._variants(events)
            variant = np.where(plan.joins_calls, ANY_VARIANT, variant)
            rows = exposures.rows_at(numbers, events["requested"], variant)
            if plan.joins_calls:
                rows = np.where(rows == NO_ROW, exposures.rows_at(numbers, events["requested"] + _GRACE, variant), rows)
            others = events.where(is_unmatched_id)
            rows[is_unmatched_id] = attribution.rows_of(others["user"], others["time"])
        else:
            rows = attribution.rows_of(events["user"], events["time"])
        self.state.events.add(events, rows != NO_ROW, is_unmatched_id)
        attributed = Attributed.of(events, rows)
        for name, places in attributed.source.by_name():
            self._add(name, attributed.take(places), slot)
        return attributed.rows

    def _late_scores(self, day: DayPlan) -> Iterator[Rows]:
        """Those that came after the end, of requests from before it."""
        for block in day.late_scores:
            for events in read_blocks([block], self._cache, self._bucket):
                is_late = (events["time"] >= day.span.end) & (events["requested"] < day.span.end)
                yield own_events(events.where(is_late & (events.among("source", [""], NO_ROW) != 0)), self._plan.scope)

    def _add(self, event: str | None, attributed: Attributed, slot: Slot) -> Array:
        plan, exposures, totals = self._plan, self._exposures, self._plan.totals.get(event, [])
        # Monitoring charts every event, whether or not a metric names it.
        count = Total("count", event) if event is not None and plan.is_monitored else None
        windows = {window: attributed.within(window, exposures) for window in {None, *(each.window for each in totals)}}
        for total in totals if count is None or count in totals else [*totals, count]:
            rows = windows[total.window]
            if plan.metrics:
                self.state.totals.add(total, rows, exposures, plan, plan.metrics)
            if total == count or total in plan.monitored:
                self.state.counter.add(total, rows, slot, exposures, plan)
        return attributed.rows

    def _add_tables(self, joined: list[Attributed], day: DayPlan) -> None:
        if not joined:
            return
        settings, variants = self._plan.settings, pl.Series("variant", self._plan.variants, pl.Categorical)
        totals = (total.amounts for total in (*settings.summed, *settings.charted, ERRORS, LATENCIES))
        columns = list(dict.fromkeys(["user", "time", "run", "is_open_run", "latency_ms", *totals]))
        frames = [
            pl.DataFrame([each.source.series(name) for name in columns]).with_columns(
                *(each.source.block.names(name, each.source[name]) for name in ("node", "status")),
                variants.gather(self._exposures.variant.take(each.rows)),
                pl.Series(WITHOUT_ACCOUNT.amounts, self._exposures.cluster.take(each.rows) == NO_ROW),
                has_unit=True,
                period=pl.lit(0, pl.UInt8),
            )
            for each in joined
        ]
        rows = pl.concat(frames, rechunk=True)
        tables, hourly = request_tables(rows, day.day.start, settings, rows.filter("is_open_run")["run"].to_numpy())
        self.state.tables.append(tables)
        if day.slots != [day.day]:
            self.state.hourly.append(hourly)
