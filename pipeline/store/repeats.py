"""Which rows are the same. All are stored, and repeats are dropped on reading, so an earlier row can come back."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from functools import reduce
from operator import xor
from typing import Any, Self

import numpy as np
import polars as pl
import xxhash

from pipeline.store.key_sets import may_repeat, numbered
from pipeline.store.keys import key_columns
from pipeline.store.parts import BOOKKEEPING
from pipeline.tables import LINK, Table

REQUEST = "#request"  # a number that the attempts at one request share
NUMBERED = "#numbered"  # stored with a run whose id is only its row's number
_CONTEXT = f"{LINK}context"

# An id, or a user at one moment, means something only within these columns.
_SCOPES = {
    "requests": ("feature",),
    "events": ("name", "feature"),
    "exposures": ("feature",),
    "runs": ("experiment",),
    "card_events": ("card_id", "kind"),
}
# Rows that are about different things are different rows, unless they have the same time, as a correction does.
_SUBJECTS = {"requests": ("user_key",), "events": ("user_key", "request_key", "run_key")}
_MOST_CORRECTIONS = 2  # of one moment, that need not be a minority
# An id that stays away this long comes back as a new one. A retry follows soon, and an event may be sent again later.
GAPS = {"requests": timedelta(hours=2), "events": timedelta(hours=12)}


@dataclass(frozen=True)
class RepeatCounts:
    """The rows that were dropped as repeats, in some part of a table."""

    by_file: Counter[int] = field(default_factory=Counter)
    differing: int = 0
    example: list[int] | None = None  # the file and line of a differing repeat, and those of the row that counts
    context: int = 0  # how many of `by_file` were no repeats, but spans that only lend their attributes to calls

    @classmethod
    def total(cls, counts: Iterable[Self]) -> Self:
        by_file, differing, example, context = Counter[int](), 0, None, 0
        for each in counts:
            by_file.update(each.by_file)
            differing, example, context = differing + each.differing, example or each.example, context + each.context
        return cls(by_file, differing, example, context)

    @classmethod
    def from_json(cls, fields: dict[str, Any] | None) -> Self:
        if not fields:
            return cls()
        return cls(Counter(dict(fields["by_file"])), fields["differing"], fields["example"], fields["context"])

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"by_file": [list(pair) for pair in sorted(self.by_file.items())]}


def id_columns(table: Table) -> list[str]:
    """As they are stored. A row that lacks one of them has no id."""
    keys = key_columns(table)
    return [keys.get(name, name) for name in table.key]


def scope_columns(table: Table) -> list[str]:
    return list(_SCOPES.get(table.name, ()))


def has_id(names: Sequence[str]) -> pl.Expr:
    return reduce(pl.Expr.and_, (pl.col(name).is_not_null() for name in names)) if names else pl.lit(False)


def content_columns(names: Iterable[str]) -> list[str]:
    """`user_key` stands for the user's id."""
    return [name for name in names if name not in (*BOOKKEEPING, "user_id") and not name.startswith("#")]


def row_hash(schema: Mapping[str, pl.DataType], names: Iterable[str]) -> pl.Expr:
    """The same whether an empty column is there or not. Polars may hash otherwise after an upgrade."""
    cells = []
    for name in names:
        cell = pl.col(name).cast(pl.String) if schema[name] == pl.Categorical else pl.col(name)
        # The second hash mixes in the name, so that equal cells of two columns do not cancel.
        mixed = (cell.hash() ^ pl.lit(xxhash.xxh3_64_intdigest(name.encode()), pl.UInt64)).hash()
        cells.append(pl.when(cell.is_not_null()).then(mixed).otherwise(pl.lit(0, pl.UInt64)))
    return reduce(xor, cells, pl.lit(0, pl.UInt64))


def has_links(names: Iterable[str]) -> bool:
    return any(name.startswith(LINK) for name in names)


def with_content(rows: pl.DataFrame) -> pl.DataFrame:
    """`#content` is a hash of each row."""
    return rows.with_columns(row_hash(rows.schema, content_columns(rows.columns)).alias("#content"))


def suspects(rows: pl.DataFrame, table: Table, copy_groups: Mapping[int, int]) -> pl.Series:
    """True for each row that may be the same as another, or another attempt at its request. Few are."""
    ids = id_columns(table)
    names = ids[:1] if table.name in GAPS else ids
    keys = rows.select(pl.struct(names).hash()).to_series().to_numpy() if names else np.zeros(len(rows), np.uint64)
    is_suspect = pl.when(has_id(names)).then(pl.Series(may_repeat(keys)))
    return rows.select(is_suspect.otherwise(pl.col("file").is_in(list(copy_groups)))).to_series()


def marked(rows: pl.DataFrame, table: Table, copy_groups: Mapping[int, int]) -> pl.DataFrame:
    """The rows in `order`, with `#content`, and `#counts`: whether each is the last of those that are the same.

    `#group` numbers the sets of rows that are the same.
    """
    rows = with_content(rows)
    ids = id_columns(table)
    identified = _grouped_by_id(rows.filter(has_id(ids)), table)
    others = _grouped_by_content(rows.filter(~has_id(ids)), table, copy_groups)
    # An evaluation that is run again replaces the earlier run, however their files are named.
    precedence = ["time", "order"] if table.name == "trials" else ["order"]
    rows = pl.concat([identified, others], how="diagonal").sort(precedence, maintain_order=True)
    return rows.with_columns(pl.col("#group").is_last_distinct().alias("#counts")).sort("order", maintain_order=True)


def counted(rows: pl.DataFrame, dropped: pl.DataFrame | None = None) -> RepeatCounts:
    """The repeats among rows that `marked` gave, and the rows that linking `dropped` before that."""
    rows, dropped = (
        each.with_columns(pl.lit(0).alias("#whole")) for each in (rows, rows.clear() if dropped is None else dropped)
    )
    return counted_by(rows, "#whole", dropped).get(0, RepeatCounts())


def counted_by(rows: pl.DataFrame, column: str, dropped: pl.DataFrame) -> dict[int, RepeatCounts]:
    """As `counted`, for each value of a column."""
    places = ["#group", "#content", "file", "line"]
    repeats = rows.filter(~pl.col("#counts")).select(column, *places)
    by_file: dict[int, Counter[int]] = defaultdict(Counter)
    for each in (dropped, repeats):
        for value, file, count in each.group_by(column, "file").len().rows():
            by_file[value][file] += count
    pairs = repeats.join(rows.filter("#counts").select(places), on="#group", suffix="_last", maintain_order="left")
    differing = pairs.filter(pl.col("#content") != pl.col("#content_last")).group_by(column)
    example = pl.concat_list("file", "line", "file_last", "line_last").first()
    examples = {value: (count, first) for value, count, first in differing.agg(pl.len(), example).rows()}
    context = dict(dropped.group_by(column).agg(pl.col(_CONTEXT).sum()).rows()) if _CONTEXT in dropped.columns else {}
    return {
        value: RepeatCounts(counts, *examples.get(value, (0, None)), context=context.get(value, 0))
        for value, counts in by_file.items()
    }


def rows_by_file(rows: pl.DataFrame) -> Counter[int]:
    return Counter(dict(rows["file"].value_counts().rows()))


def _grouped_by_id(rows: pl.DataFrame, table: Table) -> pl.DataFrame:
    if not (ids := id_columns(table)):
        return rows.with_columns(pl.lit(0, pl.UInt64).alias("#group"))
    if table.name not in GAPS:
        # A correction may add or leave out the scope of a row that keeps its id and its time.
        cells = (pl.col(name).cast(pl.String) for name in scope_columns(table))
        scope = (cell.fill_null(cell.max().over(*ids, "time")) for cell in cells)
        # The next file at a path numbers its rows from 1 again.
        moment = [pl.when(pl.col(NUMBERED).any().over(ids)).then("time")] if NUMBERED in rows.columns else []
        return rows.with_columns(pl.struct(*ids, *scope, *moment).hash().alias("#group"))
    names = [ids[0], *scope_columns(table)]
    waited, subjects = pl.col("time").diff(), _SUBJECTS[table.name]
    has_other_id = pl.any_horizontal(pl.col(name).ne_missing(pl.col(name).shift()) for name in names)
    has_other_subject = pl.any_horizontal(pl.col(name) != pl.col(name).shift() for name in subjects)
    rows = rows.sort(*names, "time", "order")
    # Corrections are few. If most repeated ids of a moment disagree, it is a date on which two logs numbered alike.
    repeated = rows.select("time", differs=has_other_subject, is_repeat=~has_other_id & (waited == timedelta()))
    moments = repeated.filter("is_repeat").group_by("time").agg(pl.col("differs").sum(), pl.len())
    dates = moments.filter(pl.col("differs") > _MOST_CORRECTIONS, 2 * pl.col("differs") >= pl.col("len"))["time"]
    is_date = pl.col("time").is_in(dates.implode())
    if len(dates):
        rows = rows.sort(*names, "time", *(pl.when(is_date).then(name) for name in subjects), "order")
    is_new = has_other_id | (waited >= GAPS[table.name]) | (has_other_subject & ((waited > timedelta()) | is_date))
    rows = rows.with_columns(is_new.fill_null(False).cum_sum().alias(REQUEST))
    return rows.with_columns(pl.struct(REQUEST, *ids[1:]).hash().alias("#group"))


def _grouped_by_content(rows: pl.DataFrame, table: Table, copy_groups: Mapping[int, int]) -> pl.DataFrame:
    """Equal rows within a file all count, so the second of them repeats only the second in a copy."""
    copies = pl.col("file").replace({file: -number for file, number in copy_groups.items()})
    in_file = rows.select(pl.struct("file", "#content").hash()).to_series().to_numpy()
    nth = pl.lit(pl.Series("nth", numbered(in_file) - in_file))
    rows = rows.with_columns(pl.struct(copies, "#content", nth).hash().alias("#group"))
    if "user_key" not in rows.columns or rows.is_empty():
        return rows
    # One copy may correct a row of another. A user has no more rows at one moment than any one copy gives them.
    slot = pl.struct(copies, "time", "user_key", *scope_columns(table)).hash().alias("#slot")
    slots = rows.lazy().filter(pl.col("user_key").is_not_null()).select(slot, "#group", "file", "order")
    crowded = slots.unique("#group").filter(pl.col("#slot").is_duplicated())
    corrected = (
        slots.join(crowded, on="#slot", how="semi")
        .with_columns(most=pl.len().over("#slot", "file"), last=pl.col("order").max().over("#group"))
        .with_columns(latest=pl.col("#group").get(pl.col("order").arg_max()).over("#slot"))
        .filter(pl.col("last").rank("dense", descending=True).over("#slot") > pl.col("most").max().over("#slot"))
        .unique("#group")
        .collect()
    )
    return rows.with_columns(pl.col("#group").replace(corrected["#group"], corrected["latest"]))
