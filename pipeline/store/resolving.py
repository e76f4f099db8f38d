"""Finding the repeats and retries among the requests, events or exposures of some days."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta

import numpy as np
import polars as pl

from pipeline.store import repeats
from pipeline.store.arrange import Positions
from pipeline.store.key_sets import NO_KEYS, Keys, common, may_repeat
from pipeline.store.linking import MARGIN, linked
from pipeline.store.repeats import REQUEST, RepeatCounts
from pipeline.store.timeline import Window
from pipeline.tables import LINK, TABLES

_NONE: Positions = np.empty(0, np.uint32)
_MARKS = ("#group", "#counts", "#began", "#corrected", "order", "position")


@dataclass(frozen=True)
class Resolution:
    """How the rows that count on one day differ from those in its parts. Few do, as a rule."""

    left_out: Positions = field(default_factory=lambda: _NONE)
    # The attempts at retried requests, also those after midnight; and the rows that linking has corrected.
    added: pl.DataFrame = field(default_factory=pl.DataFrame)
    counts: RepeatCounts = field(default_factory=RepeatCounts)


def resolve(days: list[Window], around: Window, copy_groups: dict[int, int], most_rows: int) -> list[Resolution]:
    """For days or slices that follow each other. `around` also covers a day on either side, where repeats may be."""
    table, bounds = TABLES[around.table], pl.Series([days[0].start, *(day.end for day in days)])
    own = around.narrowed(days[0].start, days[-1].end)
    sides = around.narrowed(around.start, own.start), around.narrowed(own.end, around.end)
    windows = [own, *(piece for side in sides for piece in side.pieces(most_rows))]
    suspects = _suspects(own, windows[1:], copy_groups)
    if not len(suspects[0]):
        return [Resolution() for _ in days]
    stored = linked(_read(windows, suspects, bounds), table)
    rows, dropped = stored.rows.with_columns(stored.is_corrected().alias("#corrected")), stored.dropped()
    marked = repeats.marked(rows.filter(repeats.suspects(rows, table, copy_groups)), table, copy_groups)
    retried = _retried(marked)
    gone = [each.select("#day", "position") for each in (dropped, marked.filter(~pl.col("#counts")), retried)]
    is_left = ~pl.col("position").is_in(pl.concat(gone)["position"].implode())
    corrected = rows.filter("#corrected", is_left)  # only our own rows have a position
    left_out = pl.concat([*gone, corrected.select("#day", "position")]).drop_nulls()
    # A request belongs to the day of its first attempt.
    added = [retried.with_columns(pl.col("#began").alias("#day"))]
    added += [repeats.with_content(corrected)] if len(corrected) else []
    by_day = (
        pl.concat(added, how="diagonal")
        .drop(_MARKS, strict=False)
        .partition_by("#day", as_dict=True, include_key=False)
    )
    counts = repeats.counted_by(marked, "#day", dropped)
    days_of, positions = (column.to_numpy() for column in left_out)
    return [
        Resolution(
            own.positions_in(day, np.sort(positions[days_of == place])),
            by_day.get((place,), pl.DataFrame()),
            counts.get(place, RepeatCounts()),
        )
        for place, day in enumerate(days)
    ]


def _read(windows: list[Window], positions: list[Positions], bounds: pl.Series) -> pl.DataFrame:
    """With their `#day` among the `bounds`, and the first window's rows with their `position`."""
    found = [
        each.read(["*", "file", "line", "order"], only=some if len(some) < each.rows else None)
        for each, some in zip(windows, positions, strict=True)
        if len(some)
    ]
    found[0] = found[0].with_columns(position=positions[0])
    rows = pl.concat(found, how="diagonal_relaxed")
    return rows.with_columns((bounds.search_sorted(rows["time"], "right").cast(pl.Int64) - 1).alias("#day"))


def _retried(marked: pl.DataFrame) -> pl.DataFrame:
    """The attempts at requests that had several, each with the day on which its request `#began`."""
    if "attempt" not in marked.columns:
        return marked.clear().with_columns(pl.col("#day").alias("#began"))
    request = pl.col(REQUEST)
    attempts = marked.filter("#counts", request.is_not_null()).filter(request.is_duplicated())
    began = attempts.sort("attempt").unique(REQUEST, keep="first").select(REQUEST, pl.col("#day").alias("#began"))
    return attempts.join(began, on=REQUEST, maintain_order="left")


def _suspects(own: Window, neighbours: list[Window], copy_groups: dict[int, int]) -> list[Positions]:
    """The positions, in each of the windows, of the rows that may be the same as one of our own, or its retry."""
    table = TABLES[own.table]
    ids, gap = repeats.id_columns(table)[:1], repeats.GAPS.get(table.name, timedelta())
    ours = own.read([*ids, "position", "time", LINK, *(["file"] if copy_groups else [])])
    keyed = ours.drop_nulls(ids) if ids else ours.clear()
    is_linked, shared = repeats.has_links(ours.columns), [NO_KEYS]
    reach = own.start - gap - MARGIN, own.end + gap + MARGIN
    for window in (each.narrowed(*reach) for each in neighbours):
        if window.parts and not is_linked:
            theirs, edge = window.read([*ids, "time", LINK]), own.start if window.start < own.start else own.end
            is_linked = repeats.has_links(theirs.columns)
            if len(keyed):
                shared.append(common(*(_keys_near(rows, ids[0], edge, gap) for rows in (keyed, theirs))))
    if is_linked:  # any row may belong with another
        return [_positions(window, pl.col("time").is_between(*reach)) for window in (own, *neighbours)]
    found, crossing = [_NONE], np.concatenate(shared)
    if copy_groups:
        found.append(ours.filter(~repeats.has_id(ids), pl.col("file").is_in(list(copy_groups)))["position"].to_numpy())
    if len(keyed):
        found.append(keyed["position"].to_numpy().compress(may_repeat(keyed[ids[0]].to_numpy(), crossing)))
    beyond = [
        _positions(window, pl.col(ids[0]).is_in(pl.Series(crossing).implode())) if len(crossing) else _NONE
        for window in neighbours
    ]
    return [np.sort(np.concatenate(found)), *beyond]


def _keys_near(rows: pl.DataFrame, column: str, moment: datetime, gap: timedelta) -> Keys:
    is_near = pl.col("time").is_between(moment - gap, moment + gap)
    return rows.select(pl.col(column).filter(is_near).drop_nulls()).to_series().to_numpy()


def _positions(window: Window, where: pl.Expr) -> Positions:
    return window.read(["position"], where)["position"].to_numpy()
