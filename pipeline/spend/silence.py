"""Features and models whose requests have stopped. Logs cannot tell that from a source that has stopped."""

from collections.abc import Iterator
from datetime import date

import polars as pl

from pipeline.spend.coverage import DAY, Coverage, days_from
from reports import formats
from reports.models.spend import NO_MODEL, printed_day

_BUSY_FORTNIGHT = 140  # requests


def silence_cautions(calls: pl.DataFrame, coverage: Coverage, first: date, last: date) -> Iterator[str]:
    """About those that stopped between these days."""
    requests = calls.filter(pl.col("source") == "requests")
    features = _stopped(requests, "feature", coverage, first, last)
    others = requests.filter(~pl.col("feature").is_in(list(features)))
    models = {
        name: end
        for name, end in _stopped(others, "model", coverage, first, last).items()
        if name != NO_MODEL and not _was_replaced(others, name, end, last)
    }
    if stopped := [f"{name} after {printed_day(end)}" for name, end in (features | models).items()]:
        yield f"There are no calls of {formats.some(stopped, 3)}. If only the logs have stopped, spend is higher."


def _stopped(requests: pl.DataFrame, key: str, coverage: Coverage, first: date, last: date) -> dict[str, date]:
    """The last day of each that has since missed a weekday on which it was busy in both of its last two weeks."""
    day, ends = pl.col("day"), pl.max("day")
    lately = day > ends - DAY * 14
    found = requests.group_by(key).agg(
        ends=ends, weekdays=day.filter(lately).unique().dt.weekday(), calls=pl.col("calls").filter(lately).sum()
    )
    busy = found.filter(pl.col("ends") >= first - DAY, pl.col("calls") >= _BUSY_FORTNIGHT).sort(key)
    return {
        name: end
        for name, end, weekdays, _ in busy.rows()
        if any(coverage.holds(each) and weekdays.count(each.isoweekday()) == 2 for each in days_from(end + DAY, last))
    }


def _was_replaced(requests: pl.DataFrame, model: str, end: date, last: date) -> bool:
    """Whether other models took up at least half of its requests, against the same days a week before."""
    days = days_from(end + DAY, min(end + DAY * 7, last))
    after, before = (requests.filter(pl.col("day").is_in([day - DAY * back for day in days])) for back in (0, 7))
    own = int(before.filter(pl.col("model") == model)["calls"].sum())
    return int(before["calls"].sum()) - int(after["calls"].sum()) <= own / 2
