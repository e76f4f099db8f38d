"""One bucket's users so far. It has a row for each unit on each variant that the unit has seen."""

from typing import Self

import numpy as np

from pipeline.traffic.arrays import NO_KEY, Array, distinct, grown, starts_of, user_and_time
from pipeline.traffic.histograms import histogram
from pipeline.traffic.users.course import Course, Step, relabelled
from pipeline.traffic.users.history import History
from pipeline.traffic.users.index import UNKNOWN, Index
from pipeline.traffic.users.totals import Totals


class Ledger:
    """Arrays have room to spare, and only the first `size` rows are in use."""

    def __init__(self, course: Course, history: History | None) -> None:
        self.course, self.history = course, history
        self.users = Index()
        self.units = self.users if course.feature.unit == "user" else Index()
        self.latest = np.empty(0, np.int32)  # per user: the row of their latest request
        self.row_of = np.empty((0, len(course.variants)), np.int32)  # per unit and variant
        self.size = 0
        self.totals = Totals.empty(course.totals)
        self.rows: dict[str, Array] = {
            "variant": np.empty(0, np.uint8),
            "mixed": np.empty(0, bool),  # whether the unit has another row
            "sent": np.empty((0, len(course.names)), bool),  # per event name
            "history": np.empty(0, np.int32),  # the user's place in `history`
            **{column: np.empty(0, np.uint64) for column in course.segments},
        }

    def advance(self, step: Step, stints: Array | None, events: Array | None) -> dict[str, Array]:
        """Take in one step, and return what happened during it.

        `arrived` counts events by name, whoever sent them. By variant, `active` counts the rows with a call or an
        event, and `joined` the new ones. `_count_events` gives the rest.
        """
        size_before = self.size
        users = stint_rows = np.empty(0, np.int32)
        if stints is not None:
            users, stint_rows = self._add_stints(stints, relabelled(stints, step.stints, self.course.variants))
        names = matched = event_rows = np.empty(0, np.int64)
        values = np.empty(0)
        if events is not None:
            names, values = relabelled(events, step.events, self.course.names), events["value"]
            matched, event_rows = self._match(events, stints, users, stint_rows, step.span.start)
        # NumPy keeps the last of several assignments to one place, and a user's stints are in order of time.
        self.latest[users] = stint_rows

        arrived = np.bincount(names, minlength=len(self.course.names))
        names, values = names.take(matched), values[matched]
        self.totals.add_events(event_rows, names, values, self.course.names)
        active = distinct(np.concatenate([stint_rows[stint_rows != UNKNOWN], event_rows], dtype=np.int32))
        return {
            "arrived": arrived,
            "active": self._by_variant(self.rows["variant"].take(active)),
            "joined": self._by_variant(self.rows["variant"][size_before : self.size]),
            **self._count_events(event_rows, names, values),
        }

    def kept_rows(self) -> tuple[Array, Array]:
        """The rows of units that saw one variant only, grouped by variant, and each row's variant."""
        kept = np.flatnonzero(~self.rows["mixed"][: self.size])
        variant = self.rows["variant"].take(kept)
        order = np.argsort(variant, kind="stable")
        return kept.take(order), variant.take(order)

    def to_arrays(self) -> dict[str, Array]:
        return {
            "users": self.users.keys,
            **({} if self.units is self.users else {"units": self.units.keys}),
            **{f"row/{name}": array[: self.size] for name, array in self.rows.items()},
            **{f"total/{name}": column for name, column in self.totals.compact(self.size).items()},
            "latest": self.latest[: len(self.users)],
            "row_of": self.row_of[: len(self.units)],
        }

    def restored(self, arrays: dict[str, Array]) -> Self:
        self.users = Index(arrays["users"])
        self.units = Index(arrays["units"]) if "units" in arrays else self.users
        self.latest, self.row_of = arrays["latest"].copy(), arrays["row_of"].copy()
        self.rows = {name: arrays[f"row/{name}"].copy() for name in self.rows}
        self.totals.columns = {name: arrays[f"total/{name}"].astype(c.dtype) for name, c in self.totals.columns.items()}
        self.size = len(self.rows["variant"])
        return self

    def _add_stints(self, stints: Array, variant: Array) -> tuple[Array, Array]:
        """Returns each stint's user and row. A stint whose requests lack the unit's id has no row."""
        users = self.users.admit(np.ascontiguousarray(stints["user"]))
        self.latest = grown(self.latest, len(self.users), UNKNOWN)
        if self.units is self.users:
            return users, self._add_unit_stints(stints, users, variant)
        rows = np.full(len(stints), UNKNOWN, np.int32)
        has_unit = stints["unit"] != NO_KEY
        units = self.units.admit(stints["unit"][has_unit])
        rows[has_unit] = self._add_unit_stints(stints[has_unit], units, variant[has_unit])
        return users, rows

    def _add_unit_stints(self, stints: Array, units: Array, variant: Array) -> Array:
        self.row_of = grown(self.row_of, len(self.units), UNKNOWN)
        row_of, cells = self.row_of.reshape(-1), units * np.int64(len(self.course.variants)) + variant
        unseen = np.flatnonzero(row_of.take(cells) == UNKNOWN)
        firsts = unseen.take(np.unique(cells.take(unseen), return_index=True)[1])
        new = slice(self.size, self.size + len(firsts))
        row_of[cells.take(firsts)] = np.arange(new.start, new.stop)
        self._open_rows(new, stints.take(firsts), variant.take(firsts))

        siblings = self.row_of.take(units.take(firsts), axis=0)
        siblings = siblings[(siblings != UNKNOWN).sum(axis=1) > 1]
        self.rows["mixed"][siblings[siblings != UNKNOWN]] = True
        rows = row_of.take(cells)
        self.totals.add_stints(rows.astype(np.intp), stints)
        return rows

    def _open_rows(self, new: slice, first_stints: Array, variant: Array) -> None:
        self.size = new.stop
        self.totals.make_room(self.size)
        self.rows = {name: grown(array, self.size) for name, array in self.rows.items()}
        self.rows["variant"][new] = variant
        if self.history:
            self.rows["history"][new] = self.history.index.find(np.ascontiguousarray(first_stints["user"]))
        for column in self.course.segments.keys() & set(first_stints.dtype.names or ()):
            self.rows[column][new] = first_stints[column]

    def _match(
        self, events: Array, stints: Array | None, stint_users: Array, stint_rows: Array, start: int
    ) -> tuple[Array, Array]:
        """The places of the events that count, and for each the row of its sender's latest request."""
        # Events belong to no feature, so most may be those of strangers.
        senders = self.users.find(np.ascontiguousarray(events["user"]))
        known = np.flatnonzero(senders != UNKNOWN)
        senders = senders.take(known)
        rows = self.latest.take(senders).astype(np.int64)
        if stints is not None:
            sent, begun = events["time"][known] - start, stints["time"] - start
            following, followed = self._latest_stints(senders, stint_users, sent, begun)
            rows[following] = stint_rows.take(followed)
        has_row = np.flatnonzero(rows != UNKNOWN)
        return known.take(has_row), rows.take(has_row)

    def _latest_stints(self, senders: Array, users: Array, sent: Array, begun: Array) -> tuple[Array, Array]:
        """The events that follow one of this step's stints, and for each the last that it follows."""
        ranks = np.cumsum(starts_of(users))
        rank_of = np.zeros(len(self.users), np.int32)
        rank_of[users] = ranks
        sender_ranks = rank_of.take(senders)
        active = np.flatnonzero(sender_ranks != 0)
        sender_ranks = sender_ranks.take(active).astype(np.int64)
        places = user_and_time(sender_ranks, sent.take(active))
        before = np.searchsorted(user_and_time(ranks, begun), places, side="right") - 1
        follows = np.flatnonzero((before >= 0) & (ranks.take(before) == sender_ranks))
        return active.take(follows), before.take(follows)

    def _by_variant(self, variant: Array) -> Array:
        return np.bincount(variant, minlength=len(self.course.variants))

    def _count_events(self, rows: Array, names: Array, values: Array) -> dict[str, Array]:
        """By variant and name. `senders` sent the event during this step, and `converted` did for the first time."""
        shape = (len(self.course.variants), len(self.course.names))

        def table(cells: Array, weights: Array | None = None) -> Array:
            return np.bincount(cells, weights, shape[0] * shape[1]).reshape(shape)

        cells = self.rows["variant"].take(rows) * np.int64(shape[1]) + names
        valued = ~np.isnan(values)
        pairs, sent = distinct(rows * shape[1] + names), self.rows["sent"].reshape(-1)
        pair_rows, pair_names = np.divmod(pairs, max(shape[1], 1))
        pair_cells = self.rows["variant"].take(pair_rows) * np.int64(shape[1]) + pair_names
        first_time = ~sent.take(pairs)
        sent[pairs] = True
        counts = {
            "count": table(cells),
            "known": table(cells[valued]),
            "sum": table(cells[valued], values[valued]).astype(np.float64),
            "senders": table(pair_cells),
            "converted": table(pair_cells[first_time]),
        }
        if self.course.charted_events:
            charted = np.isin(self.course.names, self.course.charted_events).take(names)
            counts["values"] = np.column_stack(histogram(cells[charted], values[charted]))
        return counts
