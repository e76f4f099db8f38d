"""From a scan's aggregates to the sufficient statistics that inference takes."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

import numpy as np
import polars as pl

from pipeline.stats.quantiles import GROUPS, GroupedHistogram
from pipeline.traffic.aggregates.breakdowns import DECLARED, strata_of
from pipeline.traffic.arrays import Array
from pipeline.traffic.daily.settings import ESTIMATED_COST, WITHOUT_ACCOUNT
from pipeline.traffic.feature_logs import FeatureLogs, PeriodLogs, as_one_period
from pipeline.traffic.histograms import Histogram
from pipeline.traffic.metrics import COST, LATENCIES, REQUESTS, column_total, log_of
from pipeline.traffic.periods import Period
from pipeline.traffic.plan import ScanPlan
from pipeline.traffic.scan.activity import IN_ALL
from pipeline.traffic.scan.runner import Scan
from pipeline.traffic.statuses import requests_where, with_implied_statuses
from pipeline.traffic.sufficient import EARLY, FAILED_EARLY, RampStatistics, RequestTotals, SufficientStatistics
from pipeline.traffic.times import DAY, moment


@dataclass(frozen=True)
class Circumstances:
    """All that the statistics of a period or test depend on beside its scan. Nothing after its end is in it."""

    period: Period  # all steps as one
    periods: list[Period]
    first_exposure: int | None
    planned_end: int | None
    requests_before_routing: int
    without_variant: int
    has_requests: bool
    last_exposure: int | None  # where a flag tool's log assigns
    own_now: int  # the feature's newest row
    now: int  # the project's
    last_request: int | None
    last_event: int | None

    @classmethod
    def of(cls, logs: FeatureLogs, steps: Sequence[PeriodLogs], planned_end: int | None = None) -> "Circumstances":
        end = min(steps[-1].span.end, planned_end or steps[-1].span.end)
        days = [day for step in steps for day in step.days.values() if day.first < end]
        now, is_flag = min(logs.project_logs.now, end), steps[0].source is logs.project_logs.exposures
        if now == planned_end and not logs.is_complete_at(now):
            now -= 1  # the final look waits for all of its data
        return cls(
            period=as_one_period(steps),
            periods=[step.period for step in steps if step.period],
            first_exposure=min((day.first for day in days), default=None),
            planned_end=planned_end,
            requests_before_routing=logs.before.assignments.total(),
            without_variant=sum(day.variants.get("", 0) for day in days),
            has_requests=any(
                day.first < end and day.last >= steps[0].span.start for own in logs.calls.values() for day in own
            ),
            last_exposure=min(max(day.last for day in days), end) if days and is_flag else None,
            own_now=min(logs.now, end),
            now=now,
            last_request=logs.last_request and min(logs.last_request, end),
            last_event=logs.last_event and min(logs.last_event, end),
        )


def sufficient_statistics(
    scan: Scan, circumstances: Circumstances, sums: pl.DataFrame | None, step_scans: Sequence[Scan] = ()
) -> SufficientStatistics:
    """`sums` are those of its requests, and `step_scans` those of a ramp's steps, each taken alone."""
    plan, found, events = scan.plan, scan.aggregates, scan.activity.events
    census, metrics = found.census, plan.metrics
    assert metrics

    def histogram(name: str) -> GroupedHistogram:
        return _grouped(census.histograms[name], census.strata, len(plan.variants))

    def users_with(name: str) -> dict[str, int]:
        counts = scan.activity.activity.units.get(name)
        return {} if counts is None else dict(zip(plan.variants, counts[:, IN_ALL].sum(axis=0).tolist(), strict=True))

    ramp = None
    if plan.is_ramp:
        came_back = found.metrics["ramp"]["came_back"]
        assert came_back.stratified
        ramp = RampStatistics(
            circumstances.periods,
            strata_of(census.strata),
            came_back.stratified.cells.n,
            census.moved,
            came_back,
            has_exposures=circumstances.last_exposure is not None,
            carried_over=_carried_over(scan, step_scans),
        )
    return SufficientStatistics(
        feature=plan.feature,
        period=circumstances.period,
        variants=plan.variants,
        looks=_looks(plan, circumstances),
        users=found.units,
        mixed_users=census.mixed,
        metrics=found.metrics[DECLARED],
        built_in=found.metrics["built_in"],
        segments=found.segments,
        calls=_request_totals(sums, plan),
        events=events.arrived,
        matched_events=sum(events.matched.values()),
        requests_before_routing=circumstances.requests_before_routing,
        now=moment(circumstances.now),
        last_request=_moment(circumstances.last_request),
        last_event=_moment(circumstances.last_event),
        unit=plan.unit,
        unit_inferred=plan.unit != plan.feature.unit,
        people=census.people if plan.unit == "account" else None,
        percentiles={key: histogram(total.name) for key, total in metrics.percentiles.items()},
        waiting={key: each.waiting for key, each in found.metrics["waiting"].items() if each.waiting is not None},
        latency=histogram(LATENCIES.name),
        by_age=census.by_age,
        scored=found.metrics["scored"],
        moved=found.metrics["moved"],
        unknown=found.metrics["unknown"],
        unmatched_ids=sum(events.unmatched_ids.values()),
        valued=events.valued,
        non_positive=events.non_positive,
        planned_end=_moment(circumstances.planned_end),
        ramp=ramp,
        early=users_with(EARLY),
        failed_early=users_with(FAILED_EARLY),
        without_variant=circumstances.without_variant,
        stopped={
            event: moment(plan.logged_until[log_of(event)])
            for metric in plan.feature.metrics.values()
            for event in metric.events
            if circumstances.last_event and plan.logged_until[log_of(event)] < circumstances.last_event - DAY
        },
        has_requests=circumstances.has_requests,
        first_exposure=_moment(circumstances.first_exposure),
        last_exposure=_moment(circumstances.last_exposure),
    )


def _carried_over(ramp: Scan, steps: Sequence[Scan]) -> float:
    """A step taken alone has only the requests of the users who have an exposure in it."""

    def requests(scan: Scan) -> float:
        tables = scan.activity.tables
        return float(tables.sums.filter(pl.col("time") < ramp.plan.end)[REQUESTS.amounts].sum()) if tables else 0

    return max(1 - sum(map(requests, steps)) / total, 0) if (total := requests(ramp)) else 0


def _moment(time: int | None) -> datetime | None:
    return None if time is None else moment(time)


def _looks(plan: ScanPlan, circumstances: Circumstances) -> list[datetime]:
    spans = [slot.within(day.span) for day in plan.days for slot in day.slots]
    looks = [span for number, span in enumerate(spans) if plan.is_look(number)]
    if plan.is_ramp:
        looks = list({day.step: day.span for day in plan.days}.values())
    return [moment(max(min(span.end, circumstances.own_now), span.start)) for span in looks]


def _grouped(histogram: Histogram, strata: Array, variants: int) -> GroupedHistogram:
    """A stratum that only mixed units were in is left out."""
    cell, value, count = histogram.columns()
    cell, group = np.divmod(cell, GROUPS)
    stratum, variant = np.divmod(cell, max(variants, 1))
    columns = (np.searchsorted(strata, stratum), variant, group, value, count)
    is_listed = np.isin(stratum, strata)
    return GroupedHistogram(*(columns if is_listed.all() else (column[is_listed] for column in columns)))


def _request_totals(sums: pl.DataFrame | None, plan: ScanPlan) -> dict[str, RequestTotals]:
    totals = dict.fromkeys(plan.variants, RequestTotals())
    if sums is None:
        return totals
    named = (column for metric in plan.feature.metrics.values() for column in metric.call_columns)
    status, requests = pl.col("status"), pl.col(REQUESTS.amounts)
    is_answered = (status == "ok").fill_null(True)
    has_failed = ~status.is_in(["ok", "cancelled"])
    first_failure = sums.filter(has_failed)["time"].min()
    lacking = {
        column: (requests - pl.col(column_total("known", column).amounts)) * is_answered
        for column in sorted({"cost_usd", "latency_ms", *named})
    }
    lacking["status"] = requests_where(status.is_null())
    without_account = pl.col(WITHOUT_ACCOUNT.amounts) if plan.feature.unit == "account" else 0
    amounts = {
        "requests": requests,
        "successful": requests * is_answered,
        "without_unit": pl.when("has_unit").then(without_account).otherwise(requests),
        "failed_without_unit": requests_where(has_failed & ~pl.col("has_unit")),
        "failed": requests_where(has_failed),
        "since_first_failure": requests_where(pl.col("time") >= pl.lit(first_failure, pl.Int64)),
    }
    amounts |= {"cost_usd": pl.col(COST.amounts), "estimated_usd": pl.col(ESTIMATED_COST.amounts)}
    rows, variants = with_implied_statuses(sums, sums), sums["variant"].to_numpy()
    columns = [{each.name: each.to_numpy() for each in rows.select(**part)} for part in (amounts, lacking)]
    for variant in sorted(set(variants) - {None}):
        is_own = variants == variant
        figures, gaps = ({name: each[is_own].sum().item() for name, each in part.items()} for part in columns)
        totals[variant] = RequestTotals(**figures, lacking=gaps)
    return totals
