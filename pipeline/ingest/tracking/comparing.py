"""What two files have to do with each other, told from their rows. Both come as frames of `signatures`."""

from collections.abc import Collection
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from pipeline.store.key_sets import numbered
from pipeline.store.repeats import content_columns, has_id, id_columns, row_hash, scope_columns
from pipeline.tables import LINK, Table

# Unrelated files may share a row or two, as when a log is rotated within one second. They do not share this many.
MANY = 10
_NEARLY_ALL = 0.9
_MOMENTS_OF_A_ROTATION = 2
# A row that a file states vouches for about this many missing rows around it, so a stray time vouches for little.
_REACH = 10
_SECOND, _MINUTE, _HOUR, _DAY = (seconds * 1_000_000 for seconds in (1, 60, 3600, 86_400))

_TIME, _MATCHED = pl.col("time"), pl.col("matched")


def signatures(rows: pl.LazyFrame, table: Table, ignored: Collection[str] = ()) -> pl.LazyFrame:
    """Each row's file, line and time, with hashes by which it is known in another file.

    content   all of its cells, but for the `ignored` columns
    cells     all but its id, since some exports number their rows afresh
    untimed   all but its time
    slot      what a correction leaves alone: its time, scope, variant, user and id
    identity  its slot without the time
    subject   its user and id
    """
    schema, ids = rows.collect_schema(), id_columns(table)
    content = [name for name in content_columns(schema) if name not in ignored]
    user = ["user_key"] if "user_key" in schema else []
    others = [name for name in content if name == "variant" or name.startswith(LINK)]
    time = _TIME.to_physical() if table.timed else pl.lit(0, pl.Int64)
    identity = row_hash(schema, dict.fromkeys([*ids, *scope_columns(table), *user, *others]))
    hashed = rows.select(
        "file",
        "line",
        time.alias("time"),
        has_id=has_id(ids),
        is_named=has_id(ids) | has_id(user),
        untimed=row_hash(schema, [name for name in content if name != "time"]),
        id=row_hash(schema, ids[:1]),
        identity=identity,
        subject=row_hash(schema, [*ids, *user]),
    )
    return hashed.with_columns(**_hashes_at(_TIME))


def _hashes_at(time: pl.Expr) -> dict[str, pl.Expr]:
    content = pl.col("untimed") ^ time.hash()
    slot = pl.when("is_named").then(pl.col("identity") ^ time.hash()).otherwise(content)
    return {"content": content, "cells": content ^ pl.col("id"), "slot": slot}


def rounded_like(rows: pl.DataFrame, other: pl.DataFrame, zone: ZoneInfo) -> pl.DataFrame:
    """With the other file's shorter times, if that makes them its rows. A spreadsheet saves times as it shows them."""
    local = _TIME.cast(pl.Datetime("us", "UTC")).dt.convert_time_zone(zone.key)
    roundings = [(_TIME + half) // unit * unit for unit in (_MINUTE, _SECOND) for half in (0, unit // 2)]
    if rows["time"].n_unique() > other["time"].n_unique():
        roundings += [_TIME // _DAY * _DAY, local.dt.truncate("1d").to_physical()]
    contents = other["content"].unique()
    options = [rows] + [
        rows.with_columns(time=time, **_hashes_at(time))
        for time in roundings
        if other.select((time == _TIME).all()).item() and not rows.select((time == _TIME).all()).item()
    ]
    found = [contents.is_in(each["content"].implode()).sum() for each in options]
    return options[found.index(max(found))] if max(found) > max(len(contents) / 2, 1) else rows


def replaced_lines(old: pl.DataFrame, new: pl.DataFrame, *, same_path: bool, is_later: bool, timed: bool) -> pl.Series:
    """The lines of a gone file that `new` states anew, or leaves out of a stretch of time that it states again.

    Only a file that `is_later` can leave a row out. One at the `same_path` needs less in common to count as an edit.
    """
    # Rows with other ids may well be alike at the moment of a rotation, but not over a longer time.
    is_renumbered = same_path and _moments_with_other_ids(old, new) > _MOMENTS_OF_A_ROTATION
    old, new = _paired(old, new, ["content", "slot", *(["cells"] if is_renumbered else [])])
    matched = old.filter(_MATCHED)
    if not shares_enough(matched["slot"].n_unique(), len(old), len(new)):
        covered = old.filter(_TIME.is_between(*_ends(new["time"])))
        equal = covered.filter(pl.col("by") == "content")
        is_sure = equal["content"].n_unique() == len(covered) or (same_path and not _are_coarse(old, new))
        return (equal if is_sure else equal.filter(pl.col("has_id") & same_path))["line"]
    in_stretch = _within_stretch(old, new) if timed else pl.col("line").is_between(*_ends(matched["line"]))
    stated = old.filter(in_stretch | _MATCHED)
    if _is_by_chance(stated, new, same_path=same_path, is_coarse=_are_coarse(old, new)):
        return old["line"].clear()
    # The next log may deliver some rows of the last again. It is mostly later rows, and lacks most of the others.
    # One missing row is no such sign: it was deleted.
    is_next = len(stated) - len(matched) >= max(len(matched), 2) and 2 * len(
        new.filter(_ends(old["time"])[1] < _TIME)
    ) > len(new)
    leaves_out = is_later and not is_next
    return old.filter(_MATCHED | ((in_stretch | _has_moved(old, new)) & leaves_out))["line"]


def rewritten_lines(old: pl.DataFrame, new: pl.DataFrame) -> pl.Series:
    """The lines of a file that the next at its path replaces with few rows in common, as when all times were corrected.

    The next log after a rotation has few rows from the last one's time, if any, or else only a date in common with it.
    """
    spans = _ends(old["time"]), _ends(new["time"])
    covered, covering = old.filter(_TIME.is_between(*spans[1])), new.filter(_TIME.is_between(*spans[0]))
    is_one_date = (covering["time"].unique_counts() >= _NEARLY_ALL * len(covering)).any() and _are_coarse(old, new)
    if is_one_date and not old.sort("line")["subject"].equals(new.sort("line")["subject"]):
        return old["line"].clear()
    is_alike = len(covering) >= MANY and 2 * len(covered) > len(old) and 2 * len(covering) > max(len(covered), len(new))
    if not (is_alike or spans[0] == spans[1]):
        return old["line"].clear()
    return (old if len(covered) >= _NEARLY_ALL * len(old) else covered)["line"]


def restated_lines(old: pl.DataFrame, new: pl.DataFrame) -> pl.Series:
    """The lines of `old` that `new` has too, perhaps corrected."""
    return _paired(old, new, ["content", "slot"])[0].filter(_MATCHED)["line"]


def are_copies(one: pl.DataFrame, other: pl.DataFrame) -> bool:
    """Whether two files hold the same rows, but for a few late ones, over the time that both cover."""
    one, other = _paired(one, other, ["content"])
    if not one["matched"].any():
        return False
    # An export may begin or end amid the rows of one moment, so the two ends are left out where enough remains.
    (first, last), (other_first, other_last) = _stretch(one, other), _stretch(other, one)
    both_cover = _TIME.is_between(max(first, other_first), min(last, other_last), closed="none")
    if one.filter(both_cover)["matched"].sum() < MANY:
        both_cover = _TIME.is_between(*_ends(one["time"])) & _TIME.is_between(*_ends(other["time"]))
    one, other = one.filter(both_cover), other.filter(both_cover)
    # With dates for times, an end may be all that they share. One then has the other's rows, and more of that date.
    if _rows_in_one_order(one, other) >= MANY // 2 and (one["matched"].all() or other["matched"].all()):
        is_surplus = ~_MATCHED & _TIME.is_in(list(_ends(one["time"])))
        one, other = one.filter(~is_surplus), other.filter(~is_surplus)
    # Rows that repeat within a file say too little about themselves to show more than an exact copy.
    distinct = one.filter(_MATCHED)["content"].n_unique()
    return (one["matched"].all() and other["matched"].all()) or distinct >= _NEARLY_ALL * max(len(one), len(other))


def shares_enough(shared: int, *sizes: int) -> bool:
    return shared >= MANY or 2 * shared >= max(min(sizes), 1)


def _is_by_chance(stated: pl.DataFrame, new: pl.DataFrame, *, same_path: bool, is_coarse: bool) -> bool:
    """Whether the rows that match may be two logs' rows of the same users. `stated` has the old rows in question."""
    matched, overlap = stated.filter(_MATCHED), new.filter(_TIME.is_between(*_ends(stated["time"])))
    sure = matched.filter((pl.col("by") == "content") | pl.col("has_id"))
    most = max(len(stated), len(overlap))
    if not same_path and 2 * sure["slot"].n_unique() <= len(stated) and 2 * matched["slot"].n_unique() <= most:
        return True
    if not is_coarse or matched["has_id"].any():
        return False
    # Many users are in any two logs of one date, so nearly all rows must match, unless an edit has kept their order.
    if same_path:
        fewest = min(len(stated), len(overlap))
        is_edit = 2 * len(sure) >= fewest and _rows_in_one_order(stated, overlap) > 1
        return len(matched) < _NEARLY_ALL * fewest and not is_edit
    return len(sure) < _NEARLY_ALL * len(stated) and len(matched) < _NEARLY_ALL * most


def _rows_in_one_order(one: pl.DataFrame, other: pl.DataFrame) -> int:
    """How many distinct rows both have, if they have them in the same order, and otherwise 0."""
    ours, theirs = (rows.filter(pl.col("content").is_unique()).select("content", "line") for rows in (one, other))
    lines = ours.join(theirs, on="content").sort("line")["line_right"]
    return len(lines) if lines.is_sorted() else 0


def _are_coarse(*files: pl.DataFrame) -> bool:
    """Whether their times are dates or hours, which several rows share."""
    times = pl.concat([rows["time"] for rows in files])
    (first, last), moments = _ends(times), times.n_unique()
    return len(times) > 2 * moments and last - first >= (moments - 1) * _HOUR


def _moments_with_other_ids(old: pl.DataFrame, new: pl.DataFrame) -> int:
    alike = old.filter(pl.col("cells").is_in(new["cells"].implode()))
    return alike.filter(~pl.col("content").is_in(new["content"].implode()))["time"].n_unique()


def _paired(one: pl.DataFrame, other: pl.DataFrame, hashes: list[str]) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Both with `matched`, and `by` which hash. Each row matches at most one, by the first hash that finds one."""
    sides = (one, other)
    found_by = [np.zeros(len(rows), np.uint8) for rows in sides]
    for number, name in enumerate(hashes, 1):
        free = [np.flatnonzero(each == 0) for each in found_by]
        keys = [pl.Series(numbered(rows[name].to_numpy()[places])) for rows, places in zip(sides, free, strict=True)]
        for side in (0, 1):
            found_by[side][free[side][keys[side].is_in(keys[1 - side].implode()).to_numpy()]] = number
    names = pl.Series(["", *hashes], dtype=pl.Enum(["", "content", "slot", "cells"]))
    one, other = (
        rows.with_columns(by=names.gather(by), matched=by > 0) for rows, by in zip(sides, found_by, strict=True)
    )
    return one, other


def _stretch(old: pl.DataFrame, new: pl.DataFrame) -> tuple[int, int]:
    """The first and the last moment of the time in `old` that `new` states again, without the strays at either end.

    It is the stretch in which the rows of `new` most outweigh those that are missing from it.
    """
    (first, last), found = _ends(old["time"]), int(old["matched"].sum())
    stated, later = new.filter(last >= _TIME), new.filter(last < _TIME)
    weight = max(_REACH, 3 * (len(old) - found) // max(len(stated), 1))
    # The next log may begin with a few lines of the last. Unless a file goes back to the old one's beginning, its later
    # rows therefore vouch for no more missing rows than were found again.
    beyond = len(old) if old.filter(first == _TIME)["matched"].any() else found
    scored = [
        old.select("time", score=_MATCHED.cast(pl.Int64) - 1, is_old=True, is_new=False),
        *(
            rows.select("time", score=pl.lit(score, pl.Int64), is_old=False, is_new=True)
            for rows, score in ((stated, weight), (later.head(1), beyond))
        ),
    ]
    moments = (
        pl.concat(scored).group_by("time").agg(pl.col("score").sum(), pl.col("is_old", "is_new").any()).sort("time")
    )
    time, score, is_old, is_new = (column.to_numpy() for column in moments)
    total = np.cumsum(score)
    before = np.where(is_old & is_new, total - score, np.inf)  # it begins at a moment that both have
    end = int(np.argmax(np.where(is_new, total - np.minimum.accumulate(before), -np.inf)))
    return int(time[end - np.argmin(before[end::-1])]), int(time[end])


def _within_stretch(old: pl.DataFrame, new: pl.DataFrame) -> pl.Expr:
    (first, last), (oldest, newest) = _stretch(old, new), _ends(old["time"])
    # Where the new file stops short of the old, it may do so amid the rows of one moment.
    inside = _TIME.is_between(first + (first > oldest), last - (last < newest))
    # The end of a log that is cut off by lines, as `tail` does, leaves out some rows that are later than its first.
    cut_off = pl.col("line") < pl.col("line").filter(_MATCHED & (first <= _TIME)).min()
    return inside & ~(cut_off & (cut_off & (first > _TIME)).any())


def _has_moved(old: pl.DataFrame, new: pl.DataFrame) -> pl.Expr:
    """Whether a row is stated anew at another time: on its line, or with an id that stays with it and never repeats."""
    # A row from after the old file's time may simply be a new one.
    edits = new.filter(~_MATCHED, _ends(old["time"])[1] >= _TIME)
    on_line = pl.col("untimed") ^ pl.col("line").cast(pl.Int64).hash()
    have_stayed = on_line.filter(_MATCHED).is_in(new.filter(_MATCHED).select(on_line).to_series().implode()).all()
    is_edited = have_stayed & on_line.is_in(edits.select(on_line).to_series().implode())
    if (old["by"] == "cells").any():
        return is_edited
    is_single = pl.col("has_id") & ~_MATCHED & pl.col("identity").is_unique()
    return is_edited | (is_single & pl.col("identity").is_in(new.filter(is_single)["identity"].implode()))


def _ends(values: pl.Series) -> tuple[int, int]:
    return int(values.to_numpy().min()), int(values.to_numpy().max())
