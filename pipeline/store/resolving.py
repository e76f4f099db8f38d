"""Finding the repeats and retries among the requests, events or exposures of some days."""

from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from pipeline.store import repeats
from pipeline.store.arrange import Positions
from pipeline.store.key_sets import common, may_repeat
from pipeline.store.linking import MARGIN, linked
from pipeline.store.repeats import REQUEST, RepeatCounts
from pipeline.store.timeline import Window
from pipeline.tables import LINK, TABLES

_NONE: Positions = np.empty(0, np.uint32)


@dataclass(frozen=True)
class Resolution:
    """How the rows that count on one day differ from those in its parts. Few do, as a rule."""

    left_out: Positions = field(default_factory=lambda: _NONE)
    # The attempts at retried requests, also those after midnight; and all rows of a day that needs linking.
    added: pl.DataFrame = field(default_factory=pl.DataFrame)
    counts: RepeatCounts = field(default_factory=RepeatCounts)


def resolve(days: list[Window], around: Window, copy_groups: dict[int, int]) -> list[Resolution]:
    """For days that follow each other. `around` covers them and a day on either side, where they may have repeats."""
    table, bounds = TABLES[around.table], pl.Series([days[0].start, *(day.end for day in days)])
    own = _narrowed(around, days[0].start, days[-1].end)
    windows = [own, _narrowed(around, around.start, own.start), _narrowed(around, own.end, around.end)]
    suspects = _suspects(own, windows[1:], copy_groups)
    if not len(suspects[0]):
        return [Resolution() for _ in days]
    found = [
        each.read(["*", "file", "line", "order"], only=some)
        for each, some in zip(windows, suspects, strict=True)
        if len(some)
    ]
    found[0] = found[0].with_columns(position=suspects[0])
    stored = pl.concat(found, how="diagonal_relaxed")
    stored = stored.with_columns((bounds.search_sorted(stored["time"], "right").cast(pl.Int64) - 1).alias("#day"))

    rows = repeats.marked(linked(stored, table), table, copy_groups)
    if table.name == "requests":  # a request belongs to the day of its first attempt
        rows = _with_retries_marked(rows)
    else:
        rows = rows.drop(REQUEST, strict=False).with_columns(pl.lit(None, pl.Int64).alias("#retried"))
    is_linked = repeats.has_links(stored.columns)
    is_added = pl.col("#counts") & (pl.col("#retried").is_not_null() | is_linked)
    moved = rows.filter(is_added).with_columns(pl.coalesce("#retried", "#day").alias("#day"))
    moved = moved.drop("#group", "#counts", "#retried", "order", "position")
    added = moved.partition_by("#day", as_dict=True, include_key=False)
    left_out = stored if is_linked else rows.filter(is_added | ~pl.col("#counts"))
    positions = left_out.select("#day", "position").sort("position").partition_by("#day", as_dict=True)
    counts = repeats.counted_by(rows, "#day", before_linking=stored)
    return [
        Resolution(
            own.positions_in(day, positions[place,]["position"].to_numpy() if (place,) in positions else _NONE),
            added.get((place,), pl.DataFrame()),
            counts.get(place, RepeatCounts()),
        )
        for place, day in enumerate(days)
    ]


def _with_retries_marked(rows: pl.DataFrame) -> pl.DataFrame:
    """`#retried` is the day on which a request of several attempts began. Only those keep their number."""
    request = pl.col(REQUEST)
    attempts = rows.filter("#counts", request.is_not_null()).filter(request.is_duplicated())
    began = attempts.sort("attempt").unique(REQUEST, keep="first").select(REQUEST, pl.col("#day").alias("#retried"))
    rows = rows.join(began, on=REQUEST, how="left", maintain_order="left")
    return rows.with_columns(pl.when(pl.col("#retried").is_not_null()).then(request))


def _suspects(own: Window, neighbours: list[Window], copy_groups: dict[int, int]) -> list[Positions]:
    """The positions, in each of the windows, of the rows that may be the same as one of our own, or its retry."""
    table, time = TABLES[own.table], pl.col("time")
    ids, gap = repeats.id_columns(table)[:1], repeats.GAPS.get(table.name, timedelta())
    columns = [*ids, "position", "time", LINK]
    ours = own.read([*columns, *(["file"] if copy_groups else [])])
    theirs = [window.read(columns) for window in neighbours]
    if any(repeats.has_links(rows.columns) for rows in (ours, *theirs)):  # any row may belong with another
        is_near = time.is_between(own.start - gap - MARGIN, own.end + gap + MARGIN)
        return [_values(rows, "position", is_near) for rows in (ours, *theirs)]
    found, beyond = [_NONE], [_NONE for _ in neighbours]
    if copy_groups:
        found.append(_values(ours, "position", ~repeats.has_id(ids) & pl.col("file").is_in(list(copy_groups))))
    if ids and len(ours := ours.drop_nulls(ids)):
        key, shared = pl.col(ids[0]), []
        for place, midnight in enumerate((own.start, own.end)):
            is_near = time.is_between(midnight - gap, midnight + gap) & key.is_not_null()
            shared.append(common(*(_values(rows, ids[0], is_near) for rows in (ours, theirs[place]))))
            if len(shared[-1]):
                beyond[place] = _values(theirs[place], "position", key.is_in(pl.Series(shared[-1]).implode()))
        found.append(ours["position"].to_numpy()[may_repeat(ours[ids[0]].to_numpy(), np.concatenate(shared))])
    return [np.sort(np.concatenate(found)), *beyond]


def _values(rows: pl.DataFrame, column: str, where: pl.Expr) -> NDArray[Any]:
    return rows.select(pl.col(column).filter(where)).to_series().to_numpy()


def _narrowed(window: Window, start: datetime, end: datetime) -> Window:
    """It keeps the window's files, so that `order` compares across the pieces."""
    parts = (part for part in window.parts if part.first and part.last and part.first < end and part.last >= start)
    return replace(window, start=start, end=end, parts=tuple(parts) if start < end else ())
