"""What changed in each feature's figures: when, by how much, where, and at what cost."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, date
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from pipeline.spend.coverage import DAY, Coverage
from pipeline.spend.daily import FROM_USERS, SUCCEEDED
from pipeline.spend.episodes import Days, Episode, find_episodes, usable_days
from pipeline.spend.routing import likely_cause, routing_changes
from pipeline.spend.series import COST, ERRORS, LATENCY, FigureSpec
from pipeline.stats.moments import Floats, Ints
from pipeline.tables import ERROR_STATUSES
from reports.models.spend import DetectedChange, FigureDay, WatchedFigure

_HISTORY_DAYS = 182
_EPOCH = date(1970, 1, 1)
_MONTH = 30  # days
_SHOWN_DAYS = 28  # on either side of a change
_MOST_OF_IT = 0.7


@dataclass(frozen=True)
class AmountRows:
    """One feature's amounts for one figure. A row adds `amount` to the place `slot` of its day's amounts."""

    rows: pl.DataFrame

    def by(self, key: str) -> tuple[pl.Series, Floats]:
        """The distinct keys in order, and the amounts of each."""
        keys = self.rows[key].unique().sort()
        position = self.rows[key].rank("dense").fill_null(0).to_numpy().astype(np.intp) - (not keys.has_nulls())
        return keys, _added_up(position, len(keys), self.rows["slot"].to_numpy(), self.rows["amount"].to_numpy())

    def daily(self, first: float = -np.inf, last: float = np.inf) -> tuple[Days, Floats]:
        """In NumPy, since a call to Polars would cost more than its work, and each feature makes several."""
        day, slot, amount = (self.rows[name].to_numpy() for name in ("day", "slot", "amount"))
        within = (day >= first) & (day <= last)
        days, position = np.unique(day[within], return_inverse=True)
        return days, _added_up(position, len(days), slot[within], amount[within])


def _added_up(position: Ints, count: int, slot: Ints, amount: Floats) -> Floats:
    width = int(slot.max(initial=3)) + 1
    return np.bincount(position * width + slot, amount, count * width).reshape(count, width).astype(np.float64)


def find_changes(
    tables: dict[str, pl.DataFrame], routing: pl.DataFrame, coverage: Coverage, zone: ZoneInfo
) -> tuple[list[DetectedChange], dict[str, list[WatchedFigure]]]:
    """The changes, newest first, and the figures of each feature that have enough data to show one."""
    recent = pl.col("day").is_between(coverage.last.date() - DAY * _HISTORY_DAYS, coverage.last.date())
    totals, hours, latencies = (
        tables[name].filter(recent).cast({"day": pl.Int64})
        for name in ("spend_totals", "spend_hours", "spend_latencies")
    )
    totals, hours = totals.filter(FROM_USERS), hours.filter(FROM_USERS, pl.col("hour") < coverage.last.hour)
    by_day = {COST: _costs(totals), ERRORS: _errors(totals), LATENCY: _latencies(latencies)}
    by_hour = {COST: _costs(hours), ERRORS: _errors(hours)} if coverage.last_whole < coverage.last.date() else {}
    routed = routing_changes(routing.filter(pl.col("time") <= coverage.last.astimezone(UTC)))  # others are planned
    changes: list[DetectedChange] = []
    watched: dict[str, list[WatchedFigure]] = {}
    for feature, first, last in totals.group_by("feature").agg(first=pl.min("day"), last=pl.max("day")).rows():
        watched[feature] = []
        # A feature's own first and last days may be partial, whatever the project's are.
        whole = first + 1, last - (last != _number(coverage.last_whole))
        for spec, by_feature in by_day.items():
            if feature not in by_feature:
                continue
            rows = by_feature[feature]
            days, amounts = usable_days(spec, *rows.daily(*whole))
            watched[feature] += [spec.name] if len(days) else []
            episodes = find_episodes(spec, days, amounts)
            is_open = any(each.last is None and not each.lasting for each in episodes)
            if len(days) and not is_open and (so_far := by_hour.get(spec, {}).get(feature)):
                episodes += _spike_today(spec, so_far, _number(coverage.last.date()))
            for episode in episodes:
                change = _described(feature, spec, episode, rows, _number(coverage.last_whole))
                change.routing = likely_cause(
                    routed.get(feature, []), change.day, change.gradual_until or change.day, zone
                )
                changes.append(change)
    return sorted(changes, key=lambda each: (-each.day.toordinal(), each.feature, each.figure)), watched


def _costs(table: pl.DataFrame) -> dict[str, AmountRows]:
    """Of successful requests, since an outage would otherwise pass for a saving."""
    requests, known = pl.col("requests"), pl.col("has_cost")
    return _stacked(table.filter(SUCCEEDED), requests * known, pl.col("usd"), pl.col("usd_squared"), requests * ~known)


def _errors(table: pl.DataFrame) -> dict[str, AmountRows]:
    status, requests = pl.col("status"), pl.col("requests")
    # A log that never says `ok` names only its failures. In one that does, a request with no status is unknown.
    names_only_failures = (status.is_not_null().any() & ~(status == "ok").any()).over("feature")
    is_error = status.is_in(ERROR_STATUSES).fill_null(False)
    amounts = (requests, requests * is_error, pl.col("usd") * is_error, requests * (is_error & pl.col("has_cost")))
    return _stacked(table.filter(status.is_not_null() | names_only_failures), *amounts)


def _latencies(table: pl.DataFrame) -> dict[str, AmountRows]:
    return _by_feature(table.explode("bins", "counts").rename({"bins": "slot", "counts": "amount"}))


def _stacked(table: pl.DataFrame, *amounts: pl.Expr) -> dict[str, AmountRows]:
    keys = pl.selectors.by_name("feature", "day", "node", "model", require_all=False)
    slots = (table.select(keys, slot=slot, amount=amount.cast(pl.Float64)) for slot, amount in enumerate(amounts))
    return _by_feature(pl.concat(slots))


def _by_feature(rows: pl.DataFrame) -> dict[str, AmountRows]:
    return {str(name): AmountRows(part) for (name,), part in rows.partition_by("feature", as_dict=True).items()}


def _spike_today(spec: FigureSpec, so_far: AmountRows, today: int) -> Iterator[Episode]:
    """The day in progress against the same hours of other days, since nights and mornings differ."""
    days, amounts = usable_days(spec, *so_far.daily())
    if len(days) and days[-1] == today:
        values = spec.value(amounts)
        if spec.spike.is_passed(float(values[-8:].min()), float(values[-1])):  # else the search can be spared
            yield from (each for each in find_episodes(spec, days, amounts) if each.first == today)


def _described(feature: str, spec: FigureSpec, episode: Episode, rows: AmountRows, last_whole: int) -> DetectedChange:
    days, amounts = rows.daily()
    requests = spec.requests(amounts)
    pace = float(requests[(days > last_whole - 7) & (days <= last_whole)].sum()) * _MONTH / 7
    if episode.last is None and not pace:  # the feature has stopped
        episode = replace(episode, last=int(days[-1]))
    is_gradual = episode.reached - episode.first > 1
    progress = ((days - episode.first + 1) / (episode.reached - episode.first + 1 if is_gradual else 1)).clip(0, 1)
    affected = float((requests * progress)[days <= (episode.last or days[-1])].sum())
    goes_on = episode.lasting and episode.last is None
    step = episode.after - episode.before
    dollars, errors = (step if spec is COST else None), (step if spec is ERRORS else None)
    if spec is ERRORS:
        old, new = (amounts[np.isin(days, each)].sum(axis=0) for each in (episode.before_days, episode.after_days))
        dollars = float(new[2] / new[0] - old[2] / old[0]) if old[2] or new[2] else None
    shown = (days >= episode.first - _SHOWN_DAYS) & (days <= episode.reached + _SHOWN_DAYS)
    shown &= requests >= spec.fewest_requests
    shown &= (days <= last_whole) | (days == episode.first)
    values = dict(zip(days[shown].tolist(), spec.value(amounts[shown]).tolist(), strict=True))
    return DetectedChange(
        feature=feature,
        figure=spec.name,
        kind="shift" if episode.lasting else "spike",
        day=_date(episode.first),
        gradual_until=_date(episode.reached) if is_gradual else None,
        last_day=None if episode.last is None else _date(episode.last),
        before=episode.before,
        after=episode.after,
        worse=step > 0,
        undoes=None if episode.undoes is None else _date(episode.undoes),
        node=_behind(spec, episode, rows, "node"),
        model=_behind(spec, episode, rows, "model"),
        routing=None,
        usd_per_month=dollars * pace if goes_on and dollars is not None else None,
        usd_so_far=None if dollars is None else dollars * affected,
        errors_per_month=errors * pace if goes_on and errors is not None else None,
        errors_so_far=None if errors is None else errors * affected,
        series=[FigureDay(day=_date(day), value=values.get(day)) for day in range(min(values), max(values) + 1)],
    )


def _behind(spec: FigureSpec, episode: Episode, rows: AmountRows, key: str) -> str | None:
    """The node or model that accounts for most of a change, and for far more than its size would explain.

    A group's part is the change in what it adds to the figure, beyond what its requests would add at the earlier
    level. So it counts both a group that got worse and a worse group that got more of the traffic.
    """
    lower = min(episode.before, episode.after)
    sides = []
    for days in (episode.before_days, episode.after_days):
        names, amounts = AmountRows(rows.rows.filter(pl.col("day").is_in(days.tolist()))).by(key)
        requests, excess = spec.requests(amounts), spec.excess(amounts, lower)
        sides.append(dict(zip(names, np.column_stack([requests, excess]) / requests.sum(), strict=True)))
    names_seen = sorted({*sides[0], *sides[1]}, key=str)
    # The side with the lower figure is the yardstick, so a fall names the same group as the rise that it undoes.
    low, high = (
        np.array([side.get(name, np.zeros(2)) for name in names_seen])
        for side in (sides if episode.after > episode.before else sides[::-1])
    )
    parts = (high[:, 1] - low[:, 1]) - (high[:, 0] - low[:, 0]) * low[:, 1].sum()
    if len(names_seen) < 2 or parts.sum() <= 0:
        return None
    top = int(parts.argmax())
    size = low[top, 1] / low[:, 1].sum() if low[:, 1].any() else low[top, 0]
    return names_seen[top] if parts[top] / parts.sum() > max(_MOST_OF_IT, (1 + size) / 2) else None


def _number(day: date) -> int:
    return (day - _EPOCH).days


def _date(number: int) -> date:
    return _EPOCH + DAY * number
