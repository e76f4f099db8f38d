"""The last 7, 30 or 90 whole days, against as many days before."""

from collections.abc import Iterator
from datetime import date
from typing import Any

import polars as pl

from pipeline.costs.totals import BOUNDS, IS_BOUNDED, bounds_warning
from pipeline.spend.coverage import DAY, Coverage, days_from
from pipeline.spend.daily import SUCCEEDED
from pipeline.spend.drivers import drivers_by_feature
from pipeline.spend.gaps import LogGap
from pipeline.spend.silence import silence_cautions
from pipeline.spend.totals import totals_by, totals_of, unknown_share
from reports import formats
from reports.models.spend import NO_NODE, SpendDrivers, SpendRow, SpendWindow, printed_day

_MOST_MISSING = 0.1  # of a window's days
_UNKNOWN_SHARE_MOVED = 0.05
_NEGLIGIBLE = 0.02  # as a change in spend


def window_of(calls: pl.DataFrame, coverage: Coverage, days: int) -> SpendWindow:
    last = coverage.last_whole
    first, earlier = last - DAY * (days - 1), last - DAY * (2 * days - 1)
    now = calls.filter(pl.col("day").is_between(first, last))
    before = calls.filter(pl.col("day").is_between(earlier, first - DAY))
    totals, previous = totals_of(now), totals_of(before)
    missing = [
        sorted(coverage.missing.intersection(days_from(each, each + DAY * (days - 1)))) for each in (earlier, first)
    ]
    gaps = [[gap for gap in coverage.gaps if start <= gap.day < start + DAY * days] for start in (earlier, first)]
    logged = [
        _share_logged(each["usd"], 1 - len(absent) / days, within)
        for each, absent, within in zip((previous, totals), missing, gaps, strict=True)
    ]
    reason = None
    if earlier < coverage.first_whole:
        begin = printed_day(coverage.first.date())
        reason = f"The logs of {coverage.table} begin on {begin}, too late to cover the {days} days before."
    elif max(map(len, missing)) > _MOST_MISSING * days:
        reason = "Too many days have no logs."
    elif totals["usd"] is None or previous["usd"] is None:
        reason = "No cost is known in one of the two periods."
    elif _bounds_may_explain(before, now):
        reason = "The change depends on the largest runs, whose cost is unknown."
    elif _gaps_may_explain(previous, totals, coverage.table, logged):
        reason = "The two periods differ too much in the share of their spend that is known."
    is_comparable = earlier >= coverage.first_whole and None not in (totals["usd"], previous["usd"])

    nothing = totals_of(now.clear())

    def rows(key: str, *within: str, where: pl.Expr | None = None) -> dict[tuple[str, ...], SpendRow]:
        def totals_in(part: pl.DataFrame) -> dict[tuple[str, ...], dict[str, Any]]:
            return totals_by(part if where is None else _named(part.filter(where)), *within, key)

        new, old = totals_in(now), {} if reason else totals_in(before)
        return {
            names: SpendRow(
                **new.get(names, nothing),
                previous_usd=None if reason else _earlier_usd(old.get(names, nothing), new.get(names, nothing)),
            )
            for names in sorted({*new, *old})
        }

    nodes: dict[str, dict[str, SpendRow]] = {}
    with_nodes = pl.col("feature").is_in(pl.concat([now, before]).drop_nulls("node")["feature"].unique().implode())
    for (feature, node), row in rows("node", "feature", where=with_nodes).items():
        nodes.setdefault(feature, {})[node] = row
    by_feature = {} if reason else drivers_by_feature(before, now)
    drivers = {name: sum(getattr(each, name) for each in by_feature.values()) for name in SpendDrivers.model_fields}
    return SpendWindow(
        **totals,
        days=days,
        first_day=first,
        last_day=last,
        days_with_logs=sum(map(coverage.holds, days_from(first, last))),
        missing_days=len(missing[1]),
        gaps=len(gaps[1]),
        previous_usd=None if reason else previous["usd"],
        change=None if reason or not previous["usd"] else totals["usd"] / previous["usd"] - 1,
        not_compared_because=reason,
        cautions=[
            *(
                _unlogged(missing[0] + missing[1], gaps[0] + gaps[1])
                if is_comparable
                else _unlogged(missing[1], gaps[1])
            ),
            *(_unlike(previous, totals, calls, earlier, last) if is_comparable else ()),
            *_bounded_runs(now),
            *_later_logs(calls, coverage),
            *silence_cautions(calls, coverage, first, last),
        ],
        features={name: row for (name,), row in rows("feature").items()},
        models={name: row for (name,), row in rows("model").items()},
        nodes=nodes,
        purposes={name: row for (name,), row in rows("purpose", where=pl.col("purpose").is_not_null()).items()},
        drivers=None if reason else SpendDrivers(**drivers),
        drivers_by_feature=by_feature,
        **_waste(now),
    )


def _earlier_usd(previous: dict[str, Any], totals: dict[str, Any]) -> float | None:
    """A row's, unless its change would only show that more or fewer of its costs are known."""
    has_both = all(each["requests"] + each["runs"] for each in (previous, totals))
    is_unlike = has_both and abs(_most_unknown(previous) - _most_unknown(totals)) > _UNKNOWN_SHARE_MOVED
    return None if is_unlike else previous["usd"]


def _most_unknown(totals: dict[str, Any]) -> float:
    return max(unknown_share(totals, table) for table in ("requests", "runs"))


def _share_logged(usd: float | None, share_of_days: float, gaps: list[LogGap]) -> float:
    return share_of_days * (usd / (usd + sum(gap.usd for gap in gaps)) if usd else 1)


def _gaps_may_explain(previous: dict[str, Any], totals: dict[str, Any], table: str, logged: list[float]) -> bool:
    """Whether the change would be quite another if missing logs and unknown costs were like the rest."""
    known_before, known_now = (
        share * (1 - unknown_share(each, table)) for each, share in zip((previous, totals), logged, strict=True)
    )
    if not (previous["usd"] and known_before and known_now):
        return False
    seen = totals["usd"] / previous["usd"]
    return _is_another_change(seen, seen * known_before / known_now)


def _bounds_may_explain(before: pl.DataFrame, now: pl.DataFrame) -> bool:
    """Whether it would be quite another with the runs whose cost has only bounds."""
    (was, *more_before), (usd, *more_now) = (each.select(pl.sum("usd", *BOUNDS)).row(0) for each in (before, now))
    if not was:
        return any(more_before)
    return any(_is_another_change(usd / was, (usd + new) / (was + old)) for old in more_before for new in more_now)


def _is_another_change(seen: float, possible: float) -> bool:
    """Both are ratios of the later spend to the earlier."""
    return abs(possible - seen) > max(abs(seen - 1) / 2, _NEGLIGIBLE)


def _named(calls: pl.DataFrame) -> pl.DataFrame:
    return calls.with_columns(pl.col("node").fill_null(NO_NODE))


def _waste(calls: pl.DataFrame) -> dict[str, Any]:
    cached = pl.sum_horizontal("cache_read_tokens", "cache_write_tokens")
    saved = pl.col("uncached_value") - pl.col("prompt_value")
    unpriced = (cached * saved.is_null()).sum() / cached.sum()
    failed = pl.col("requests") * ~SUCCEEDED
    is_priced = (failed * pl.col("has_cost")).sum() + pl.sum("failed_usd") > 0
    return calls.select(
        cache_saved_usd=pl.when(unpriced < 1).then(saved.filter(cached > 0).sum()),
        cache_unpriced_share=unpriced.fill_nan(None),
        failed_requests=failed.sum(),
        failed_without_cost=(failed * ~pl.col("has_cost")).sum(),
        failed_usd=pl.when(is_priced | ((failed.sum() == 0) & pl.col("status").is_not_null().any())).then(
            pl.sum("failed_usd")
        ),
    ).row(0, named=True)


def _bounded_runs(calls: pl.DataFrame) -> Iterator[str]:
    if len(bounded := calls.filter(IS_BOUNDED)):
        models = formats.some(bounded["model"].unique().sort(), 3)
        subject = f"{formats.count(int(bounded['calls'].sum()), 'run')} of {models}"
        yield bounds_warning({subject: bounded.select(pl.sum(*BOUNDS)).row(0)}, "run")


def _later_logs(calls: pl.DataFrame, coverage: Coverage) -> Iterator[str]:
    ends, newest = coverage.last.date(), calls.select(pl.max("day")).item()
    if newest > ends + DAY * 2:
        yield (
            f"The periods end with the logs of {coverage.table}, on {printed_day(ends)}, since those cost the most. "
            f"Other calls go on to {printed_day(newest)}."
        )


def _unlogged(missing: list[date], gaps: list[LogGap]) -> Iterator[str]:
    times = [*map(printed_day, missing), *map(_described, sorted(gaps, key=lambda gap: -gap.usd))]
    if times:
        yield f"There are no logs for {formats.some(times, 3)}, so any spend then is not counted."


def _described(gap: LogGap) -> str:
    when = printed_day(gap.day) + (
        f" from about {gap.first_hour:02}:00 to {gap.first_hour + gap.hours:02}:00" * (gap.hours < 24)
    )
    return f"{gap.feature} on {when}" if gap.feature else when


def _unlike(
    previous: dict[str, Any], totals: dict[str, Any], calls: pl.DataFrame, first: date, last: date
) -> Iterator[str]:
    """What else, besides spending, could make the two windows differ."""
    was, now = map(_most_unknown, (previous, totals))
    if abs(now - was) > _UNKNOWN_SHARE_MOVED:
        yield (
            f"The share of calls with no known cost went from {formats.percent(was)} to {formats.percent(now)}, "
            "so the change in known spend is not the whole change."
        )
    for source, begins, ends in (
        calls.group_by("source").agg(begins=pl.min("day"), ends=pl.max("day")).sort("source").rows()
    ):
        if first + DAY * 2 < begins <= last:
            yield f"The logs of {source} begin on {printed_day(begins)}. Any earlier {source} are not counted."
        if first <= ends < last - DAY * 2:
            yield f"The logs of {source} end on {printed_day(ends)}. Any later {source} are not counted."
