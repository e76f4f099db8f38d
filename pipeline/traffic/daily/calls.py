"""One day's requests as arrays, each request placed in its feature, period, variant and node."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from pipeline.store.codes import coded
from pipeline.tables import ERROR_STATUSES, SEGMENT
from pipeline.traffic.arrays import NO_KEY, Array, by_user_and_time, floats, narrowed, renumbered
from pipeline.traffic.daily.senders import OWN_UNIT, users_and_units
from pipeline.traffic.daily.settings import DaySettings
from pipeline.traffic.limits import refuse_too_many
from pipeline.traffic.times import BEGINNING, HOUR, Span

# A period is known by its feature and its start, which stay the same when an earlier split is added.
PERIOD = ["feature", "since"]
ARM = [*PERIOD, "variant"]  # a variant within a period


@dataclass(frozen=True)
class Calls:
    """An entry per request, sorted by period, user and time. A numbered thing comes with the list that it indexes."""

    day: Span
    time: Array
    hour: Array  # since the day began
    user: Array
    unit: Array | None  # None where every feature's unit is the user
    run: Array
    period: Array
    periods: pl.DataFrame
    variant: Array
    variants: list[str]
    site: Array
    sites: pl.DataFrame  # feature, since, variant and node
    status: Array
    statuses: list[str]
    values: dict[str, Array]  # per call column, NaN where unknown
    segments: pl.DataFrame

    def has_status(self, *wanted: str) -> Array:
        found = np.zeros(len(self.status), bool)
        for status in set(wanted).intersection(self.statuses):
            found |= self.status == self.statuses.index(status)
        return found

    @property
    def is_error(self) -> Array:
        return self.has_status(*ERROR_STATUSES)

    def counted_values(self, column: str) -> Array:
        """Latency counts for successful requests only, since a failure is often quick."""
        values = self.values[column]
        return np.where(self.has_status("ok"), values, np.nan) if column == "latency_ms" else values


def place_calls(rows: pl.DataFrame, day: Span, period_starts: dict[str, list[int]], settings: DaySettings) -> Calls:
    time = rows["time"].to_physical().to_numpy()
    period, periods = _periods(rows["feature"], time, period_starts)
    user, unit = users_and_units(rows, time, settings.units)
    order = by_user_and_time(user, time, rows["order"])
    if len(periods) > 1:
        order = order.take(np.argsort(period.take(order), kind="stable"))
    if unit is not None:
        # A day has far more microseconds than requests, so these numbers are unique across days.
        unit = unit.take(order)
        unit = np.where(unit == OWN_UNIT, (day.start + 2 + np.arange(len(unit))).view(np.uint64), unit)

    (variant, variants), (node, nodes), (status, statuses) = (coded(rows[c]) for c in ("variant", "node", "status"))
    time, period, variant, node, status = (each.take(order) for each in (time, period, variant, node, status))
    site, sites = _sites(period, periods, variant, variants, node, nodes)
    segments = rows.select(pl.selectors.starts_with(SEGMENT))
    return Calls(
        day=day,
        time=time,
        hour=((time - day.start) // HOUR).astype(np.uint8),
        user=user.take(order),
        unit=unit,
        run=rows["run_key"].fill_null(NO_KEY).to_numpy().take(order),
        period=period,
        periods=periods,
        variant=variant,
        variants=variants,
        site=site,
        sites=sites,
        status=status,
        statuses=statuses,
        values={column: floats(rows[column]).take(order) for column in settings.summed},
        segments=segments.rechunk()[order] if segments.width else segments,
    )


def _periods(names: pl.Series, time: Array, period_starts: dict[str, list[int]]) -> tuple[Array, pl.DataFrame]:
    feature, features = coded(names)
    refuse_too_many("feature", len(features))
    starts = [period_starts.get(name, [BEGINNING]) for name in features]
    period = narrowed(np.cumsum([0, *map(len, starts)])).take(feature)
    for index, own in enumerate(starts):
        if len(own) > 1:
            ours = feature == index
            period[ours] += np.searchsorted(own[1:], time[ours], side="right").astype(period.dtype)
    periods = [(name, since) for name, own in zip(features, starts, strict=True) for since in own]
    return period, pl.DataFrame(periods, {"feature": pl.String, "since": pl.Int64}, orient="row")


def _sites(
    period: Array, periods: pl.DataFrame, variant: Array, variants: list[str], node: Array, nodes: list[str]
) -> tuple[Array, pl.DataFrame]:
    shape = (len(periods), len(variants), len(nodes))
    site, (site_period, site_variant, site_node) = renumbered((period, variant, node), shape)
    sites = periods[site_period].with_columns(
        variant=pl.Series(variants, dtype=pl.String).gather(site_variant),
        node=pl.Series(nodes, dtype=pl.String).gather(site_node),
    )
    return site, sites
