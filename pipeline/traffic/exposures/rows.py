"""One bucket's rows of one day, read from its blocks and each given to an observation."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from pipeline.store.cache import Cache
from pipeline.traffic.arrays import NO_KEY, NO_ROW, Array, grown
from pipeline.traffic.daily.blocks import Block, UserBucket
from pipeline.traffic.exposures.key_index import KeyIndex
from pipeline.traffic.exposures.observations import Exposures
from pipeline.traffic.metrics import REQUESTS, Total
from pipeline.traffic.plan import EventScope
from pipeline.traffic.times import Span


@dataclass(frozen=True)
class Rows:
    """Some rows of a block. Columns are taken only when they are asked for."""

    block: Block
    frame: pl.DataFrame
    places: Array | None = None  # None for all
    _arrays: dict[str, Array] = field(default_factory=dict)  # whole columns, shared by all selections
    _lists: dict[str, tuple[Array, Array]] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.frame if self.places is None else self.places)

    def __contains__(self, name: str) -> bool:
        return name in self.frame

    def __getitem__(self, name: str) -> Array:
        if name not in self._arrays:
            self._arrays[name] = self.frame.get_column(name).to_numpy()
        return self._arrays[name] if self.places is None else self._arrays[name].take(self.places)

    def keys(self, name: str) -> Array:
        """Of a column that a day without any such id lacks."""
        return self[name] if name in self else np.full(len(self), NO_KEY, np.uint64)

    def lists(self, name: str) -> tuple[Array, Array]:
        """Of a column of numbers or of lists of them: how many each row has that are known, and all those in order."""
        if name not in self._lists:
            column = self.frame.get_column(name)
            is_list = column.dtype == pl.List
            sizes = (column.list.len() if is_list else column.is_not_null()).to_numpy()
            numbers = column.explode(empty_as_null=False) if is_list else column.drop_nulls()
            self._lists[name] = np.append(0, sizes.cumsum(dtype=np.intp)), numbers.to_numpy()
        bounds, values = self._lists[name]
        if self.places is None:
            return np.diff(bounds), values
        starts = bounds.take(self.places)
        counts = bounds.take(self.places + 1) - starts
        return counts, values.take(np.arange(counts.sum()) + (starts - counts.cumsum() + counts).repeat(counts))

    def series(self, name: str) -> pl.Series:
        column = self.frame.get_column(name)
        return column if self.places is None else column.gather(self.places)

    def among(self, column: str, names: Sequence[str], otherwise: int) -> Array:
        """Where each row's name is among `names`."""
        place = {name: index for index, name in enumerate(names)}
        return np.array([place.get(name, otherwise) for name in self.block.labels[column]]).take(self[column])

    def take(self, places: Array) -> "Rows":
        return replace(self, places=places if self.places is None else self.places.take(places))

    def where(self, wanted: Array) -> "Rows":
        return self if wanted.all() else self.take(np.flatnonzero(wanted))

    def during(self, span: Span) -> "Rows":
        time = self["time"]
        return self.where((time >= span.start) & (time < span.end))

    def by_name(self) -> Iterator[tuple[str, Array]]:
        """Each event's name that occurs, and the places of its rows."""
        names, labels = self["name"], self.block.labels["name"]
        order, ends = np.argsort(names, kind="stable"), np.bincount(names, minlength=len(labels)).cumsum()
        return ((name, own) for name, own in zip(labels, np.split(order, ends), strict=False) if len(own))


def read_blocks(blocks: Sequence[Block | None], cache: Cache, bucket: UserBucket) -> list[Rows]:
    frames = ((block, block.read(cache, bucket)) for block in blocks if block)
    return [Rows(block, frame) for block, frame in frames if frame is not None]


@dataclass(frozen=True)
class UserAccounts:
    """The account of each user's first request that has one, for a flag tool that logs only the user."""

    users: KeyIndex
    accounts: Array  # one longer than `users`: the last is NO_KEY, and is where NO_ROW points

    @classmethod
    def read(cls, calls: Sequence[Block], cache: Cache, bucket: UserBucket) -> "UserAccounts":
        users, accounts = KeyIndex(), np.empty(0, np.uint64)
        for rows in (each for block in reversed(calls) for each in read_blocks([block], cache, bucket)):
            known = rows.where((rows.keys("account") != NO_KEY) & (rows["user"] != NO_KEY))
            numbers = users.add(known["user"])
            accounts = grown(accounts, len(users))
            accounts[numbers[::-1]] = known.keys("account")[::-1]  # the last assignment to a place stays
        return cls(users, np.pad(accounts[: len(users)], (0, 1)))

    def of(self, assignments: Rows) -> Array:
        if len(self.users):
            return self.accounts.take(self.users.find(assignments["user"]))
        return assignments.keys("account")


def own_events(events: Rows, scope: EventScope) -> Rows:
    """Without those of other features, and those that name a request of another feature or of an earlier time."""
    if scope.foreign:
        events = events.where(events.among("feature", scope.foreign, NO_ROW) == NO_ROW)
    if scope.foreign_names:
        events = events.where(events.among("name", scope.foreign_names, NO_ROW) == NO_ROW)
    if "source" in events:
        source = events.among("source", ["", *scope.sources], NO_ROW)
        events = events.where((source == 0) | ((source > 0) & (events["requested"] >= scope.since)))
    return events


@dataclass(frozen=True)
class Attributed:
    """Requests, or events of one name, each with the observation that it counts for."""

    source: Rows
    rows: Array  # in `Exposures`

    @classmethod
    def of(cls, source: Rows, rows: Array) -> "Attributed":
        return cls(source, rows.astype(np.intp)).where(rows != NO_ROW)

    def take(self, places: Array) -> "Attributed":
        return Attributed(self.source.take(places), self.rows.take(places))

    def where(self, wanted: Array) -> "Attributed":
        return self if wanted.all() else self.take(np.flatnonzero(wanted))

    def ages(self, exposures: Exposures) -> Array:
        """Each row's time since its unit's exposure."""
        return np.asarray(self.source["time"] - exposures.time.take(exposures.first.take(self.rows)))

    def within(self, window: Span | None, exposures: Exposures) -> "Attributed":
        """A window is not cut short by a later step, so all that falls in it goes to the unit's first observation."""
        if window is None:
            return self
        age = self.ages(exposures)
        firsts = Attributed(self.source, exposures.first.take(self.rows).astype(np.intp))
        return firsts.where((age >= window.start) & (age < window.end))

    def amounts(self, total: Total) -> Array:
        if total.amounts in self.source:
            return self.source[total.amounts]
        # Events have no column for their plain count, and those without ids score no request.
        return np.full(len(self.rows), total.amounts == REQUESTS.amounts, np.uint8)

    def binned(self, total: Total, cells: Array) -> tuple[Array, Array]:
        """The cell and the bin of each known value, given each row's cell."""
        counts, bins = self.source.lists(total.amounts)
        return cells.repeat(counts), bins
