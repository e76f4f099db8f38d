"""Hours without any logs, in traffic that always has some then. Such a gap must not read as fewer calls."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np
import polars as pl

from pipeline.stats.moments import Floats

LEAST_SHARE = 0.02  # a day counts as whole if the hours that it lacks usually hold no more than this share

_NEARBY_DAYS = 14  # on either side
_FEWEST_DAYS = 3  # to compare with
_MOST_EMPTY = 0.1  # the share of those on which an hour may be empty too
_FEWEST_BURSTS = 12  # of rows that a gap would have held, which no chance explains


@dataclass(frozen=True)
class LogGap:
    day: date
    feature: str | None  # None if all the logs have it
    first_hour: int  # counted from the day's start
    hours: int
    usd: float  # what those hours usually cost


def gaps_in(hours: pl.DataFrame, first: date, last: date) -> list[LogGap]:
    """`hours` has `day`, `hour`, `feature`, `rows` and `usd`. A day that has no rows at all is left to the caller."""
    hours = hours.filter(pl.col("day").is_between(first, last))
    hours = hours.with_columns(cell=(pl.col("day") - first).dt.total_days() * 24 + pl.col("hour").clip(0, 23))
    days = max((last - first).days + 1, 1)

    def by_hour(rows: pl.DataFrame) -> list[Floats]:
        cells = rows["cell"].to_numpy()
        return [
            np.bincount(cells, rows[name].to_numpy(), days * 24).astype(float).reshape(days, 24)
            for name in ("rows", "usd")
        ]

    rows, usd = by_hour(hours)
    logged, explained, found = rows.sum(axis=1) > 0, np.zeros(rows.shape, bool), []
    shares = hours.with_columns(share=pl.sum("usd").over("day", "feature") / pl.sum("usd").over("day"))
    features = shares.filter(pl.max("share").over("feature") > LEAST_SHARE).partition_by("feature", as_dict=True)
    parts = {None: [rows, usd]} | {name: by_hour(own) for (name,), own in sorted(features.items())}
    for feature, (own_rows, own_usd) in parts.items():
        for day, span, cost in _empty_spans(own_rows, own_usd, logged, explained):
            found.append(LogGap(first + timedelta(day), feature, int(span[0]), len(span), cost))
            explained[day, span] |= feature is None
    found = [gap for gap in found if gap.usd > LEAST_SHARE * usd[(gap.day - first).days].sum()]
    return sorted(found, key=lambda gap: (gap.day, gap.first_hour))


def _empty_spans(
    rows: Floats, usd: Floats, logged: np.ndarray, explained: np.ndarray
) -> Iterator[tuple[int, np.ndarray, float]]:
    """The day, hours and usual cost of each. The tables have a row for each day and a column for each hour."""
    is_busy, totals = rows > 0, rows.sum(axis=1)
    # Before its first row and after its last, a feature did not exist or has stopped.
    has_begun, goes_on = (np.logical_or.accumulate(each) for each in (is_busy.ravel(), is_busy.ravel()[::-1]))
    is_empty = ~is_busy & (has_begun & goes_on[::-1]).reshape(rows.shape) & ~explained
    # A quick first look spares most days the loop below.
    could_be_missed = is_empty @ np.quantile(rows, 0.75, axis=0)
    for day in map(int, np.flatnonzero(logged & (could_be_missed >= _FEWEST_BURSTS))):
        others = _like_days(day, totals, logged)
        if len(others) < _FEWEST_DAYS:
            continue
        is_expected = is_empty[day] & ((~is_busy[others]).mean(axis=0) <= _MOST_EMPTY)
        if not is_expected.any():
            continue
        usual_rows = np.quantile(rows[others], 0.25, axis=0)
        # Rows that come in bursts, as a session's do, leave an hour empty far more often than their number suggests.
        expected = rows[others][:, is_expected]
        burst = max(np.median(expected.var(axis=0, ddof=1) / expected.mean(axis=0)), 1)
        # A holiday is quiet in its other hours too.
        elsewhere = usual_rows[~is_expected].sum()
        pace = min(totals[day] / elsewhere, 1) if elsewhere and totals[day] else 1
        empty = np.flatnonzero(is_expected)
        for span in np.split(empty, np.flatnonzero(np.diff(empty) > 1) + 1):
            if usual_rows[span].sum() * pace / burst >= _FEWEST_BURSTS:
                yield day, span, float(np.median(usd[others][:, span].sum(axis=1)) * pace)


def _like_days(day: int, totals: Floats, logged: np.ndarray) -> np.ndarray:
    """The logged days nearby on the same weekday, and those about as busy as that weekday is."""
    nearby = np.arange(max(day - _NEARBY_DAYS, 0), min(day + _NEARBY_DAYS + 1, len(totals)))
    nearby = nearby[logged[nearby] & (nearby != day)]
    same_weekday = (nearby - day) % 7 == 0
    if not same_weekday.any():
        return np.empty(0, np.intp)
    usual = np.median(totals[nearby[same_weekday]])
    return np.asarray(nearby[same_weekday | ((totals[nearby] >= usual / 1.5) & (totals[nearby] <= usual * 1.5))])
