"""The observations of one bucket of users, kept up as their assignments come in."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pipeline.traffic.arrays import NO_ROW, Array, first_of_group, grown, starts_of, user_and_time
from pipeline.traffic.exposures.key_index import KeyIndex

ANY_VARIANT = -1


def _spare(dtype: type) -> Callable[[], Array]:
    """An array starts with one spare entry, so that looking up NO_ROW is harmless."""
    return lambda: np.array([NO_ROW]).astype(dtype)


@dataclass(frozen=True)
class Assignments:
    """What one hour or day says of who got which variant, sorted by user and time."""

    step: int
    user: Array
    time: Array
    variant: Array
    unit: Array | None  # where the unit is the run or the request
    account: Array | None  # where accounts were assigned
    segments: Mapping[str, Array]


@dataclass
class Exposures:
    """One bucket's observations so far: a row for each unit, step of a ramp and variant.

    An observation lasts until the user's next one. Arrays have room to spare, and only `size` rows are in use.
    """

    size: int = 0
    unit: Array = field(default_factory=_spare(np.int32))  # its number in `units`, or else in `users`
    variant: Array = field(default_factory=_spare(np.int8))
    step: Array = field(default_factory=_spare(np.int32))
    time: Array = field(default_factory=_spare(np.int64))
    previous: Array = field(default_factory=_spare(np.int32))  # the unit's row before this one
    first: Array = field(default_factory=_spare(np.int32))  # the unit's first row, which is its exposure
    is_mixed: Array = field(default_factory=_spare(bool))  # the unit saw another variant in the same step
    cluster: Array = field(default_factory=_spare(np.int32))  # what was randomised: the unit, or its account
    group: Array = field(default_factory=_spare(np.uint8))  # a random one, from the cluster's key
    entry: Array = field(default_factory=_spare(np.int32))  # the step of the cluster's first observation
    segments: dict[str, Array] = field(default_factory=dict)  # as at the unit's exposure

    users: KeyIndex = field(default_factory=KeyIndex)
    units: KeyIndex = field(default_factory=KeyIndex)
    accounts: KeyIndex = field(default_factory=KeyIndex)
    latest: Array = field(default_factory=_spare(np.int32))  # by user: the row of their latest assignment
    newest: Array = field(default_factory=_spare(np.int32))  # by unit: the row that was opened last
    account_entry: Array = field(default_factory=_spare(np.int32))

    def add(self, assignments: Assignments) -> "Attribution":
        users = self.users.add(assignments.user)
        units = users if assignments.unit is None else self.units.add(assignments.unit)
        self.latest = grown(self.latest, len(self.users), NO_ROW)
        self.newest = grown(self.newest, len(self.units) or len(self.users), NO_ROW)
        rows = self._in_step(units, assignments.variant, assignments.step)
        if len(unseen := np.flatnonzero((rows == NO_ROW) & (units != NO_ROW))):
            if assignments.unit is not None:  # a run may have several users
                unseen = unseen.take(np.argsort(assignments.time.take(unseen), kind="stable"))
            own, variant = units.take(unseen), assignments.variant.take(unseen)
            firsts = np.unique(own.astype(np.int64) << 8 | variant, return_index=True)[1]
            self._open(assignments, unseen.take(firsts.take(np.lexsort((firsts, own.take(firsts))))), units)
            rows[unseen] = self._in_step(own, variant, assignments.step)
        before = self.latest.take(users)
        self.latest[users] = rows  # NumPy keeps the last of several assignments to one place
        return Attribution(self, assignments.user, assignments.time, rows, before)

    def rows_at(self, units: Array, time: Array, variant: Array) -> Array:
        """The row that each unit had at an earlier time: on the given variant, or on ANY_VARIANT."""

        def is_other(rows: Array, at: Array) -> Array:
            is_elsewhere = (variant[at] != ANY_VARIANT) & (self.variant[rows] != variant[at])
            return np.asarray((self.time[rows] > time[at]) | is_elsewhere)

        return self._search(units, is_other)

    def _in_step(self, units: Array, variant: Array, step: int) -> Array:
        rows = self._search(units, lambda rows, at: (self.step[rows] == step) & (self.variant[rows] != variant[at]))
        return np.where(self.step.take(rows) == step, rows, NO_ROW)

    def _search(self, units: Array, passes: Callable[[Array, Any], Array]) -> Array:
        """Goes back through each unit's rows for as long as `passes` says."""
        rows = np.where(units == NO_ROW, NO_ROW, self.newest.take(units))
        at = np.flatnonzero(passes(rows, slice(None)) & (rows != NO_ROW))
        while len(at):
            rows[at] = earlier = self.previous.take(rows.take(at))
            at = at[passes(earlier, at) & (earlier != NO_ROW)]
        return rows

    def _open(self, assignments: Assignments, places: Array, units: Array) -> None:
        """A row for each of these assignments, which are sorted by unit and time."""
        unit, new = units.take(places), np.arange(self.size, self.size + len(places))
        self.size += len(places)
        for name in ("unit", "variant", "step", "time", "previous", "first", "is_mixed", "cluster", "group", "entry"):
            setattr(self, name, grown(getattr(self, name), self.size))
        starts, earlier = starts_of(unit), self.newest.take(unit)
        previous = np.where(starts, earlier, new - 1)
        first = np.where(earlier == NO_ROW, new.take(first_of_group(starts)), self.first.take(earlier))
        self.unit[new], self.previous[new], self.first[new], self.newest[unit] = unit, previous, first, new
        self.variant[new], self.time[new] = assignments.variant.take(places), assignments.time.take(places)
        self.step[new] = assignments.step
        is_mixed = (previous != NO_ROW) & (self.step.take(previous) == assignments.step)
        self.is_mixed[new], self.is_mixed[previous[is_mixed]] = is_mixed, True

        key = (assignments.user if assignments.unit is None else assignments.unit).take(places)
        cluster, entry = unit, np.full(len(unit), assignments.step)
        if assignments.account is not None:
            key = assignments.account.take(places)
            cluster = self.accounts.add(key)
            self.account_entry = grown(self.account_entry, len(self.accounts), NO_ROW)
            known = cluster[cluster != NO_ROW]
            self.account_entry[known[self.account_entry.take(known) == NO_ROW]] = assignments.step
            entry = np.where(cluster == NO_ROW, entry, self.account_entry.take(cluster))
        of_exposure = [(self.cluster, cluster), (self.entry, entry), (self.group, key >> np.uint64(56))]
        for name, values in assignments.segments.items():
            self.segments[name] = grown(self.segments.get(name, np.empty(0, np.uint64)), self.size)
            of_exposure.append((self.segments[name], values.take(places)))
        for column, values in of_exposure:
            column[new] = values
            column[new] = column.take(first)


@dataclass(frozen=True)
class Attribution:
    """The rows of one hour's or day's assignments, and with them the row of any user at any moment of that time."""

    exposures: Exposures
    user: Array
    time: Array
    rows: Array
    before: Array  # for each assignment, its user's row when the hour or day began

    def rows_of(self, users: Array, time: Array) -> Array:
        """The row of each user's latest assignment at that time."""
        rows, places = np.empty(len(users), np.int32), np.searchsorted(self.user, users)
        is_active = self.user.take(places, mode="clip") == users if len(self.user) else np.zeros(len(users), bool)
        idle, active = np.flatnonzero(~is_active), np.flatnonzero(is_active)
        numbers = self.exposures.users.find(users.take(idle))
        rows[idle] = np.where(numbers == NO_ROW, NO_ROW, self.exposures.latest.take(numbers))
        if len(active):
            places, start = places.take(active), min(self.time.min(), time.min())
            assigned = user_and_time(first_of_group(starts_of(self.user)), self.time - start)
            latest = np.searchsorted(assigned, user_and_time(places, time.take(active) - start), side="right") - 1
            rows[active] = np.where(latest >= places, self.rows.take(latest), self.before.take(places))
        return rows
