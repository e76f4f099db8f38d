"""The routing changes that may explain a change in a feature's figures."""

from collections import defaultdict
from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo

import polars as pl

from pipeline.store.splits import with_split_times
from reports.models.spend import RoutingChange


def routing_changes(routing: pl.DataFrame) -> dict[str, list[RoutingChange]]:
    """By feature, oldest first. A split that is saved again unchanged is no change, nor is a first one of 100%."""
    share = (pl.col("weight") / pl.sum("weight")).round(9)
    splits = with_split_times(routing).filter(pl.col("weight") > 0).sort("feature", "time", "variant")
    changes: dict[str, list[RoutingChange]] = defaultdict(list)
    current: dict[str, dict[str, float]] = {}
    for feature, moment, variants, shares in (
        splits.group_by("feature", "time", maintain_order=True).agg("variant", share).rows()
    ):
        before, current[feature] = current.get(feature, {}), dict(zip(variants, shares, strict=True))
        if current[feature] != before and (before or len(variants) > 1):
            changes[feature].append(RoutingChange(time=moment, before=before, after=current[feature]))
    return changes


def likely_cause(changes: list[RoutingChange], first: date, last: date, zone: ZoneInfo) -> RoutingChange | None:
    """The changes of these days as one. The afternoon before counts too, since it barely moves its own day."""
    start, end = (datetime.combine(day, time(), zone) for day in (first, last + timedelta(days=1)))
    near = [each for each in changes if start - timedelta(hours=12) <= each.time < end]
    if not near:
        return None
    # A change that was taken back so soon is named for what it put in place.
    after = near[0].after if near[-1].after == near[0].before else near[-1].after
    return RoutingChange(time=near[0].time, before=near[0].before, after=after)
