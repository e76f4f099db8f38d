"""The Spend report, from the daily aggregates of requests and from the runs."""

from collections.abc import Iterator
from datetime import date

import polars as pl

from pipeline.config.project import Project
from pipeline.costs.prices import price_list
from pipeline.spend.calls import RUN_COLUMNS, all_calls, dated, run_rows
from pipeline.spend.changes import find_changes
from pipeline.spend.coverage import DAY, Coverage, coverage_of, days_from
from pipeline.spend.month import month_of
from pipeline.spend.totals import UNKNOWN_SHARE, USD, totals_by, totals_of
from pipeline.spend.windows import window_of
from pipeline.store.dtypes import TIME
from pipeline.store.keys import key_of
from pipeline.store.store import Store
from reports import formats
from reports.models.spend import OTHER_FEATURES, SpendDay, SpendReport, SpendTotals

_WINDOWS = (7, 30, 90)
_LISTED_DAYS = 365
_FEATURES_BY_DAY = 200


def spend_report(project: Project, store: Store, daily: dict[str, pl.DataFrame]) -> SpendReport | None:
    """`daily` holds the tables of `daily_spend` for all days. None if there is no request and no run."""
    runs = store.read("runs", RUN_COLUMNS)
    return report_from(project, daily, runs, store.read("usage"), store.read("routing"))


def report_from(
    project: Project, daily: dict[str, pl.DataFrame], runs: pl.DataFrame, usage: pl.DataFrame, routing: pl.DataFrame
) -> SpendReport | None:
    tables = {name: dated(table, project.zone) for name, table in daily.items() if name != "spend_runs"}
    own_runs = run_rows(project, runs, usage, daily["spend_runs"])
    if tables["spend_totals"].is_empty() and own_runs.is_empty():
        return None
    calls = all_calls(tables["spend_totals"], own_runs, price_list(project))
    covered = _coverages(project, tables, own_runs)
    as_of = max(each.last for each in covered.values())
    # Days are whole or not by the logs that hold most of the recent spend.
    recent = calls.filter(pl.col("day").is_between(as_of.date() - DAY * 29, as_of.date()))
    spent = dict(recent.group_by("source").agg(pl.sum("usd")).iter_rows())
    coverage = covered[max(sorted(spent), key=spent.__getitem__)]
    changes, watched = (
        find_changes(tables, routing, covered["requests"], project.zone) if "requests" in covered else ([], {})
    )
    totals, in_time = totals_of(calls), calls.filter(pl.col("day") <= as_of.date())
    usd = dict(in_time.group_by("day").agg(USD).iter_rows())
    unknown = dict(in_time.group_by("day").agg(UNKNOWN_SHARE).iter_rows())
    has_whole_day = coverage.first_whole <= coverage.last_whole
    return SpendReport(
        as_of=as_of,
        first_day=min(usd),
        last_day=as_of.date(),
        total_usd=totals["usd"],
        totals=SpendTotals(**totals),
        features={name: SpendTotals(**row) for (name,), row in totals_by(calls, "feature").items()},
        models={name: SpendTotals(**row) for (name,), row in totals_by(calls, "model").items()},
        days=_days(calls, usd, coverage),
        windows=[window_of(in_time, coverage, days) for days in _WINDOWS if has_whole_day],
        month=month_of(usd, unknown, coverage),
        changes=changes,
        watched=watched,
        cautions=list(_cautions(calls, daily["spend_runs"], runs, as_of.date())),
    )


def _coverages(project: Project, tables: dict[str, pl.DataFrame], runs: pl.DataFrame) -> dict[str, Coverage]:
    found = {}
    if len(spans := tables["spend_span"].cast({"first": TIME, "last": TIME})):
        hours = tables["spend_hours"].rename({"requests": "rows"})
        found["requests"] = coverage_of("requests", hours, spans, project.zone)
    if len(runs):
        hours = runs.group_by("day", "hour", "feature", maintain_order=True).agg(
            pl.sum("usd"), rows=pl.sum("is_first"), first=pl.min("time"), last=pl.max("time")
        )
        found["runs"] = coverage_of("runs", hours, hours, project.zone)
    return found


def _days(calls: pl.DataFrame, usd: dict[date, float | None], coverage: Coverage) -> list[SpendDay]:
    first = min(day for day in usd if day > max(usd) - DAY * _LISTED_DAYS)
    features: dict[date, dict[str, float]] = {}
    sums = (
        calls.filter("has_cost", pl.col("day").is_between(first, max(usd)))
        .group_by("day", "feature")
        .agg(pl.sum("usd"))
    )
    largest = sums.group_by("feature").agg(pl.sum("usd").round(9)).top_k(_FEATURES_BY_DAY, by=["usd", "feature"])
    named = (
        pl.when(pl.col("feature").is_in(largest["feature"].implode())).then("feature").otherwise(pl.lit(OTHER_FEATURES))
    )
    for day, feature, cost in sums.sort("feature").group_by("day", named).agg(pl.sum("usd")).sort("feature").rows():
        features.setdefault(day, {})[feature] = cost
    return [
        SpendDay(
            day=day,
            usd=usd.get(day, 0 if coverage.holds(day) else None),
            partial=day in usd and not coverage.holds(day),
            features=features.get(day, {}),
        )
        for day in days_from(first, max(usd))
    ]


def _cautions(calls: pl.DataFrame, logged_runs: pl.DataFrame, runs: pl.DataFrame, last_day: date) -> Iterator[str]:
    if late := calls.filter(pl.col("day") > last_day)["calls"].sum():
        yield f"Only the all-time figures include {formats.count(int(late), 'call')} dated long after all the others."
    if ambiguous := calls["ambiguous_usage"].sum():
        yield (
            f"The cost of {formats.count(int(ambiguous), 'run')} is unknown, because they share a `run_id` and rows of "
            "`usage` name it. Give each run an id of its own."
        )
    if (calls["source"] == calls["source"][0]).all():
        return
    shares_model = (calls.group_by("day", "model").agg(pl.n_unique("source"))["source"] > 1).any()
    shares_id = runs.select(key_of(pl.col("run_id")).is_in(logged_runs["run_key"].implode()).any()).item()
    if shares_model and not shares_id:
        yield (
            "Spend adds requests and runs. No request names one of the runs, so if the runs' calls are also among the "
            "requests, they count twice. To count them once, give those requests the `run_id` of their run."
        )
