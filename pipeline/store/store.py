"""A project's store."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Self
from zoneinfo import ZoneInfo

import polars as pl
import sqlalchemy as sa

from pipeline.config.project import Project
from pipeline.errors import UserError
from pipeline.store.blobs import Blobs, Folder, open_blobs
from pipeline.store.cache import Cache, digest
from pipeline.store.catalog.catalog import Catalog
from pipeline.store.catalog.databases import Database, Direct, InBucket
from pipeline.store.days import DaySlice, day_slices
from pipeline.store.engines import database_url
from pipeline.store.layout import CATALOG, KEYED_TABLES, revision_of_part
from pipeline.store.marker import Marker, is_marked, open_marker
from pipeline.store.records import Contents, TableHead
from pipeline.store.repeats import RepeatCounts
from pipeline.store.status import TableStatus, status_of
from pipeline.store.timeline import Timeline
from pipeline.store.whole import WholeTable
from pipeline.tables import TABLES

_LOCATION = "location"  # the state that says where the store was when it last used a database


@dataclass(frozen=True)
class Store:
    """Each call sees the latest commit, so a server may keep one open across runs."""

    blobs: Blobs
    catalog: Catalog
    marker: Marker
    zone: ZoneInfo
    rows_in_memory: int

    @classmethod
    def open(cls, project: Project) -> Self:
        """Starts an empty store if there is none."""
        blobs = open_blobs(project.locate(project.store))
        try:
            marker = open_marker(blobs)
        except (PermissionError, NotADirectoryError) as error:
            raise UserError(f"Cannot keep a store at {blobs.location}: {error.strerror}. Change `store`.") from None
        except NotImplementedError:
            raise UserError(
                f"The server of {blobs.location} has no conditional writes, which a store needs. Change `store`."
            ) from None
        return cls(blobs, _open_catalog(project, blobs, marker), marker, project.zone, project.rows_in_memory)

    def read(self, table: str, columns: Sequence[str] | None = None) -> pl.DataFrame:
        """A whole table, in file order and without repeats. Requests, events and exposures have `days` instead.

        A name that ends with a dot, such as `knob.`, stands for every column that begins with it.
        """
        return WholeTable(self.blobs, TABLES[table], self.contents(table)).read(columns)

    def days(self, table: str, contents: Contents | None = None) -> list[DaySlice]:
        """The days that hold requests, events or exposures, in order. A large one comes as several slices."""
        contents = contents or self.contents(table)
        timeline = Timeline(self.blobs, table, contents, self.zone)
        return day_slices(timeline, contents.copy_groups(), self.cache(f"repeats/{table}"), self.rows_in_memory)

    def timeline(self, table: str) -> Timeline:
        return Timeline(self.blobs, table, self.contents(table), self.zone)

    def day_fingerprints(self, table: str) -> dict[date, tuple[str, int]]:
        """For each day that has rows: a digest that changes when they do, and their number with repeats."""
        timeline = self.timeline(table)
        windows = {day: timeline.on(day) for day in timeline.days}
        return {day: (window.key, window.rows) for day, window in windows.items()}

    def count_repeats(self, table: str, contents: Contents) -> RepeatCounts:
        if table in KEYED_TABLES:
            return RepeatCounts.total(day.repeats for day in self.days(table, contents))
        return WholeTable(self.blobs, TABLES[table], contents).repeat_counts()

    def fingerprint(self, *tables: str) -> str:
        """Changes when the rows of one of these tables do."""
        noted, heads = dict(self.marker.revisions), self.catalog.heads()
        checked = (self._checked(table, heads.get(table, TableHead()), noted) for table in tables)
        return digest([head.fingerprint for head in checked])

    def status(self, table: str) -> TableStatus:
        return status_of(table, self.contents(table))

    def cache(self, namespace: str) -> Cache:
        return Cache(self.blobs, namespace)

    def contents(self, table: str) -> Contents:
        noted, contents = dict(self.marker.revisions), self.catalog.contents(table)
        self._checked(table, contents.head, noted)
        return contents

    def _checked(self, table: str, head: TableHead, noted: dict[str, int]) -> TableHead:
        """`noted` is the marker from before the head was read, since another thread may commit in between."""
        if head.revision < noted.get(table, 0):
            raise UserError(
                f"The catalog does not know all that the store at {self.blobs.location} holds for {table}: it was "
                "deleted, or is an older copy, or `database` has changed. Bring back the catalog or the setting; "
                "or run `readout run --rebuild`, which forgets the rows of files that no longer exist."
            )
        return head


def _open_catalog(project: Project, blobs: Blobs, marker: Marker) -> Catalog:
    if not project.database:
        return Catalog(_own_database(blobs), marker.id)
    catalog = Catalog(Direct(database_url(project.database, project.folder)), marker.id)
    if _is_behind(catalog, marker):  # as when `database` is new: the store's own catalog moves into it
        own = Catalog(_own_database(blobs), marker.id)
        if not _is_behind(own, marker):
            catalog.copy_from(own)
    _refuse_second_copy(catalog, blobs, marker)
    return catalog


def _refuse_second_copy(catalog: Catalog, blobs: Blobs, marker: Marker) -> None:
    """Two copies of a store would each delete the parts that only the other has. A store that has moved is welcome."""
    last_place = catalog.get_state(_LOCATION)
    has_twin = False
    if last_place not in (None, blobs.location):
        with suppress(OSError, UserError):
            has_twin = is_marked(open_blobs(last_place), marker.id) and not _is_same_folder(last_place, blobs.location)
    # On another machine the other copy cannot be seen, but its commits can: their parts are not here.
    for table, head in catalog.heads().items():
        if head.revision > (noted := marker.revisions.get(table, 0)):
            later = [key for key in catalog.contents(table).parts if (revision_of_part(key) or 0) > noted]
            has_twin |= bool(later) and not any(map(blobs.etag, later))
    if has_twin:
        raise UserError(
            f"Another copy of the store at {blobs.location} uses the same `database`, last from {last_place}. "
            "Two copies cannot share a catalog: go on with that copy, or delete it if this one is as new, "
            "or copy the `readout_*` tables to a database for this one."
        )
    if last_place != blobs.location:
        catalog.set_state(_LOCATION, blobs.location)


def _is_same_folder(one: str, other: str) -> bool:
    return Path(one).is_dir() and Path(other).is_dir() and Path(one).samefile(other)


def _own_database(blobs: Blobs) -> Database:
    if isinstance(blobs, Folder):
        return Direct(sa.URL.create("sqlite", database=str(blobs.path(CATALOG))))
    return InBucket(blobs, CATALOG)


def _is_behind(catalog: Catalog, marker: Marker) -> bool:
    heads = catalog.heads()
    return any(heads.get(table, TableHead()).revision < revision for table, revision in marker.revisions.items())
