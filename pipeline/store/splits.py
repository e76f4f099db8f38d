"""Which rows of `routing` make one split."""

from datetime import datetime, timedelta

import polars as pl

_ONE_SAVE = timedelta(minutes=1)


def with_split_times(routing: pl.DataFrame) -> pl.DataFrame:
    """Rows that are written one by one differ a little in time, and all get that of the first."""
    saves = routing.group_by("feature", "time").agg("variant").sort("feature", "time")
    starts: list[datetime] = []
    split: tuple[str, set[str]] | None = None
    for feature, time, variants in saves.iter_rows():
        if split and split[0] == feature and time - starts[-1] <= _ONE_SAVE and split[1].isdisjoint(variants):
            split[1].update(variants)
            starts.append(starts[-1])
        else:
            split = feature, set(variants)
            starts.append(time)
    begun = saves.select("feature", "time", start=pl.Series(starts, dtype=routing.schema["time"]))
    return routing.join(begun, on=["feature", "time"], maintain_order="left").with_columns(time="start").drop("start")
