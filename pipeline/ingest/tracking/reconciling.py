"""After a run has read its files: which rows of gone files are replaced, and which files are copies of each other."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from datetime import date
from functools import cache, lru_cache
from itertools import accumulate

import polars as pl

from pipeline.ingest.tracking import comparing
from pipeline.ingest.tracking.entries import unpacked_name
from pipeline.store.change import Change
from pipeline.store.records import FileRecord, Part

_FILES_IN_MEMORY = 8


class Reconciler:
    """`changed` has the files that gained rows, came back or went in this run. Only their days are looked into."""

    def __init__(self, change: Change, changed: set[int], sources: Collection[str] = ()) -> None:
        self._change, self._changed = change, changed
        self._sources = sources  # the labels of those that the project names
        self._files = change.files

    def replace_rows(self, successors: dict[int, int]) -> Counter[str]:
        """Removes what files that exist state anew. Returns how many rows went, by the name of their gone file.

        `successors` has the gone files whose path another has just taken, each with that other.
        """
        if not any(file.gone for file in self._change.records("file")):
            return Counter()
        shared, stated = self._shared_with_present()
        self._index_parts()
        losses: dict[int, tuple[int, pl.Series | None]] = {}
        for id_ in sorted({*shared, *successors}):
            old, heirs = self._files[id_], shared.get(id_, Counter())
            going = None if stated[id_] == old.rows_stored else self._replaced_lines(old, heirs, successors.get(id_))
            losses[id_] = successors.get(id_) or heirs.most_common(1)[0][0], going
        return self._remove(losses)

    def replace_purged_rows(self) -> None:
        """A day that a database had purged may come back whole, or as one late row. It replaces only what it holds."""
        days = self._change.records("database")
        fresh = {
            (day.name, day.selection, day.database): day for day in days if day.id in self._changed and not day.gone
        }
        heirs = {day.id: fresh.get((day.name, day.selection, day.database)) for day in days if day.gone}
        pairs = [
            (id_, new.id) for id_, new in heirs.items() if new and new.rows_stored and self._files[id_].rows_stored
        ]
        if pairs:
            self._index_parts()
            self._remove({old: (new, comparing.restated_lines(self._rows(old), self._rows(new))) for old, new in pairs})

    def _remove(self, losses: dict[int, tuple[int, pl.Series | None]]) -> Counter[str]:
        """Each gone file comes with its heir, and with the lines that it loses, or None for all of them."""
        lines: dict[int, pl.Series] = {}
        replaced = Counter[str]()
        for id_, (heir_id, going) in losses.items():
            old, heir = self._files[id_], self._files[heir_id]
            if going is None or len(going) == old.rows_stored:
                del self._files[id_]
                self._files[heir.id] = replace(heir, rows_replaced=heir.rows_replaced + old.rows_stored)
                replaced[old.name] += old.rows_stored
            elif len(going):
                lines[id_] = going

        def is_replaced(part: Part) -> pl.Expr:
            own = (file for file in part.files if file in lines)
            return pl.any_horizontal(
                (pl.col("file") == file) & pl.col("line").is_in(lines[file].implode()) for file in own
            )

        parts = [part for part in self._change.parts() if not lines.keys().isdisjoint(part.files)]
        for id_, count in self._change.remove(parts, is_replaced).items():
            old = self._files[id_]
            # What is left is no longer the file, so it must be read afresh if it comes back.
            rest = replace(old, reader="", rows_set_aside=0, set_aside=[], rows_replaced=old.rows_replaced + count)
            self._files[id_] = rest
            replaced[old.name] += count
        return replaced

    def group_copies(self) -> None:
        """Gives files that hold the same rows without ids one `copy_group`."""
        pairs: set[tuple[int, int]] = set()
        for rows in self._days(lambda file: file.rows_without_id > 0):
            for known_by in (pl.col("content"), pl.col("slot")):
                holders = rows.filter(~pl.col("has_id")).select(known_by, "file").filter(known_by.is_duplicated())
                holders = holders.unique().sort(known_by, "file").with_columns(other=pl.col("file").shift())
                pairs.update(holders.filter(known_by == known_by.shift()).select("other", "file").unique().rows())
        members = defaultdict(list)
        for file in self._change.records("file"):
            members[file.copy_group].append(file.id)
        for file in self._change.records("file"):
            if file.copy_group and file.id in self._changed and not file.gone:  # it has grown, and may now differ
                pairs.update((other, file.id) for other in members[file.copy_group] if other != file.id)
                self._files[file.id] = replace(file, copy_group=0)
        self._index_parts()
        for pair in sorted(pairs):
            one, other = (self._files[id_] for id_ in pair)
            is_one_file = one.name == other.name and not (one.gone or other.gone)  # which two sources read
            is_known = self._changed.isdisjoint(pair) or one.copy_group == other.copy_group != 0
            if not (is_one_file or is_known) and self._are_copies(*pair):
                self._join(one, other)

    def _are_copies(self, *pair: int) -> bool:
        """A later export may have gained columns, and is then compared without them."""
        fewer, more = sorted(map(self._columns, pair), key=len)
        gained = more - fewer if fewer < more and "user_key" in fewer else None
        rows = (self._signatures(self._parts_of[id_], [id_], gained) if gained else self._rows(id_) for id_ in pair)
        return comparing.are_copies(*(each.filter(~pl.col("has_id")) for each in rows))

    def _join(self, one: FileRecord, other: FileRecord) -> None:
        group = one.copy_group or other.copy_group or self._change.new_file_id()
        joining = (
            [file for file in self._files.values() if file.copy_group == other.copy_group] if other.copy_group else []
        )
        self._files.update((file.id, replace(file, copy_group=group)) for file in (one, other, *joining))

    def _replaced_lines(self, old: FileRecord, heirs: Counter[int], successor: int | None) -> pl.Series:
        def is_later(*ids: int) -> bool:
            """Another source may rightly hold only some of the rows, as a sample does."""
            own = (id_ for id_ in ids if self._files[id_].source == old.source or old.source not in self._sources)
            return any(id_ > old.id or id_ in self._changed for id_ in own)

        rows, timed = self._rows(old.id), self._change.table.timed
        candidates = dict.fromkeys(filter(None, (successor, *heirs)))
        at_path = [id_ for id_ in candidates if unpacked_name(self._files[id_].name) == unpacked_name(old.name)][:1]
        others = [
            id_
            for id_, count in heirs.items()
            if id_ not in at_path and comparing.shares_enough(count, old.rows_stored, self._files[id_].rows_stored)
        ]
        slight = ([id_] for id_, _ in heirs.most_common(_FILES_IN_MEMORY) if id_ not in (*at_path, *others))
        for ids in filter(None, (at_path, others, *slight)):
            new = pl.concat(map(self._rows, ids))
            pair, zone = (rows, new), self._change.destination.zone
            if timed and ids is at_path:
                pair = comparing.rounded_like(rows, new, zone), comparing.rounded_like(new, rows, zone)
            lines = comparing.replaced_lines(*pair, same_path=ids is at_path, is_later=is_later(*ids), timed=timed)
            if timed and ids == [successor] and len(lines) < comparing.MANY:
                lines = pl.concat([lines, comparing.rewritten_lines(rows, new)])
            if (rows := rows.filter(~pl.col("line").is_in(lines.implode()))).is_empty():
                break
        return self._rows(old.id).filter(~pl.col("line").is_in(rows["line"].implode()))["line"]

    def _shared_with_present(self) -> tuple[dict[int, Counter[int]], Counter[int]]:
        """For each gone file: how many slots it shares with each present one, and how many rows are surely stated."""
        shared: dict[int, Counter[int]] = defaultdict(Counter)
        stated = Counter[int]()
        gone = pl.Series([file.id for file in self._files.values() if file.gone], dtype=pl.Int64).implode()
        for rows in self._days(lambda file: True, with_gone=True):
            sure = pl.when("has_id").then("slot").otherwise("content")
            old, new = rows.filter(pl.col("file").is_in(gone)), rows.filter(~pl.col("file").is_in(gone))
            new = new.filter(pl.col("slot").is_in(old["slot"].implode()))
            old = old.filter(pl.col("slot").is_in(new["slot"].implode()))
            pairs = old.select("file", "slot").unique().join(new.select(heir="file", slot="slot").unique(), on="slot")
            for file, heir, count in pairs.group_by("file", "heir").len().sort("file", "heir").rows():
                shared[file][heir] += count
            # Of rows that are alike within their own file, only the first is surely the one that the other file has.
            old, new = (each.select("file", sure=sure).unique() for each in (old, new))
            stated.update(dict(old.join(new, on="sure", how="semi").group_by("file").len().rows()))
        return {id_: heirs for id_, heirs in shared.items() if not self._changed.isdisjoint([id_, *heirs])}, stated

    def _days(self, is_wanted: Callable[[FileRecord], bool], *, with_gone: bool = False) -> Iterator[pl.DataFrame]:
        """For each day that a changed file touches, the signatures of the wanted files that overlap in time."""
        by_day: dict[date | None, list[Part]] = defaultdict(list)
        for part in self._change.parts():
            by_day[part.day].append(part)
        stored = self._change.before
        for parts in by_day.values():
            # A log that has merely grown is compared only on the days of its new lines.
            touched = {
                id_
                for part in parts
                for id_ in self._changed.intersection(part.files)
                if part.key not in stored.parts or stored.files[id_].gone != self._files[id_].gone
            }
            files = [self._files[id_] for id_ in {id_ for part in parts for id_ in part.files}] if touched else []
            files = _overlapping([file for file in files if file.kind == "file" and is_wanted(file)])
            ids = {file.id for file in files}
            if not touched.isdisjoint(ids) and (not with_gone or len({file.gone for file in files}) == 2):
                yield self._signatures([part for part in parts if not ids.isdisjoint(part.files)], ids)

    def _index_parts(self) -> None:
        self._parts_of: dict[int, list[Part]] = defaultdict(list)
        for part in self._change.parts():
            for file in part.files:
                self._parts_of[file].append(part)
        self._rows = lru_cache(_FILES_IN_MEMORY)(lambda id_: self._signatures(self._parts_of[id_], [id_]))
        self._columns = cache(self._filled_columns)

    def _filled_columns(self, id_: int) -> set[str]:
        counts = (rows.count().collect() for rows in self._scans(self._parts_of[id_], [id_]))
        return {column.name for each in counts for column in each if column.item()}

    def _signatures(self, parts: list[Part], files: Collection[int], ignored: Collection[str] = ()) -> pl.DataFrame:
        table = self._change.table
        return pl.concat(comparing.signatures(rows, table, ignored).collect() for rows in self._scans(parts, files))

    def _scans(self, parts: list[Part], files: Collection[int]) -> Iterator[pl.LazyFrame]:
        return (self._change.scan(part).filter(pl.col("file").is_in(list(files))) for part in parts)


def _overlapping(files: list[FileRecord]) -> list[FileRecord]:
    """Those whose times overlap another's. In a table without times, all do."""
    spans = sorted((file.first, file.last, place) for place, file in enumerate(files) if file.first and file.last)
    if not spans:
        return files if len(files) > 1 else []
    reached = list(accumulate((last for _, last, _ in spans), max))
    return [
        files[place]
        for n, (first, last, place) in enumerate(spans)
        if (n > 0 and reached[n - 1] >= first) or (n + 1 < len(spans) and spans[n + 1][0] <= last)
    ]
