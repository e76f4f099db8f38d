"""Taking rows out of the store for good. Each kind of removal is planned first, so that it can be shown."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from fnmatch import fnmatchcase

import polars as pl

from pipeline.store.change import Change
from pipeline.store.erasures import Erasures
from pipeline.store.keys import key_of
from pipeline.store.layout import CACHE, KEYED_TABLES
from pipeline.store.records import FileRecord, Part
from pipeline.store.store import Store
from pipeline.tables import TABLES


@dataclass(frozen=True)
class Removal:
    """Some rows of one table."""

    table: str
    may_hold: Callable[[Part], bool]
    where: pl.Expr
    damaged: list[Part] = field(default_factory=list)  # parts to give up

    def rows(self, store: Store, *columns: str) -> pl.DataFrame:
        """How many rows would go, as `len`, for each value of some columns."""
        with Change(store, TABLES[self.table]) as change:
            needed = [*columns, *self.where.meta.root_names()]
            parts = (part for part in change.parts() if self.may_hold(part) and part not in self.damaged)
            counts = [change.scan(part, needed).filter(self.where).group_by("file", *columns).len() for part in parts]
            return pl.concat(pl.collect_all(counts)) if counts else pl.DataFrame(schema=[*columns, "file", "len"])

    def count(self, store: Store) -> int:
        return sum(self.rows(store)["len"])

    def apply(self, store: Store) -> None:
        """The parts that held the rows are deleted at once."""
        with Change(store, TABLES[self.table]) as change:
            change.give_up(self.damaged)
            lost = change.remove([part for part in change.parts() if self.may_hold(part)], lambda _: self.where)
            for id_, count in lost.items():
                file = change.files[id_]
                # What is left of a gone file is no longer that file, so it must be read afresh if it comes back.
                change.files[id_] = replace(
                    file, rows_removed=file.rows_removed + count, reader="" if file.gone else file.reader
                )
            change.files = {id_: file for id_, file in change.files.items() if file.rows_stored or not file.gone}
            change.commit(erase=True)


def user_keys(users: Collection[str]) -> dict[int, str]:
    keys = pl.DataFrame({"user": list(users)}, {"user": pl.String}).select(key_of(pl.col("user")))
    return dict(zip(keys.to_series(), users, strict=True))


def of_users(keys: Collection[int]) -> list[Removal]:
    where = Erasures(frozenset(keys)).covers(pl.col("user_key"))
    return [Removal(table, lambda _: True, where) for table in KEYED_TABLES]


def forget_users(store: Store, keys: Collection[int]) -> None:
    """Erases them from parts and caches. They are noted first, so that no read can bring them back meanwhile."""
    erasures = Erasures.load(store.blobs)
    replace(erasures, users=erasures.users.union(keys)).save(store.blobs)
    for removal in of_users(keys):
        removal.apply(store)
    store.blobs.delete(store.blobs.list(CACHE))
    store.blobs.sweep(CACHE)


def older_than(moment: datetime) -> list[Removal]:
    return [
        Removal(table, lambda part: bool(part.first and part.first < moment), pl.col("time") < moment)
        for table in KEYED_TABLES
    ]


def of_gone_files(store: Store, patterns: Collection[str], days: tuple[date, date] | None) -> list[Removal]:
    """The rows that no source holds any more, of the files that match a pattern, if any is given, and on some days."""

    def is_named(file: FileRecord) -> bool:
        return not patterns or any(file.name == each or fnmatchcase(file.name, each) for each in patterns)

    removals = []
    for table in (table for table in TABLES.values() if table.timed or not days):
        with Change(store, table) as change:
            gone = {file.id for file in change.files.values() if file.gone and is_named(file)}
            damaged = change.damaged_parts()

        def may_hold(part: Part, gone: set[int] = gone) -> bool:
            # A part that was stored under another time zone reaches into the days beside its own.
            times = [each.astimezone(store.zone).date() for each in (part.first, part.last) if each]
            return not gone.isdisjoint(part.files) and (not days or (times[0] <= days[1] and times[1] >= days[0]))

        where = pl.col("file").is_in(sorted(gone))
        if days:
            where &= pl.col("time").dt.convert_time_zone(store.zone.key).dt.date().is_between(*days)
        if gone:  # a table with any damaged part cannot be changed, so those are given up together
            removals.append(Removal(table.name, may_hold, where, damaged if any(map(may_hold, damaged)) else []))
    return removals
