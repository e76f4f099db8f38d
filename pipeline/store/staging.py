"""Taking in rows for a commit that is yet to be made."""

import threading
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Self
from zoneinfo import ZoneInfo

import polars as pl

from pipeline.store.blobs import Blobs
from pipeline.store.erasures import Erasures
from pipeline.store.keys import key_of
from pipeline.store.writer import PartWriter
from pipeline.tables import Table


@dataclass(frozen=True)
class Destination:
    """Where new parts go. It needs no catalog, so it can go to another machine."""

    blobs: Blobs
    store_id: str
    table: Table
    zone: ZoneInfo
    revision: int
    erasures: Erasures


class Staging:
    """Safe across threads. At the end of a `with` block, parts that were never offered for a commit are deleted."""

    def __init__(self, destination: Destination, file_ids: Iterable[int]) -> None:
        self.destination, self.table = destination, destination.table
        self.writer = PartWriter(destination.blobs, self.table, destination.zone, destination.revision)
        self._ids = iter(file_ids)
        self._lock = threading.Lock()
        self.is_offered = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.writer.close()
        # A commit that seemed to fail may have gone through, so after trying one only a sweep may delete.
        if self.writer.keys and not self.is_offered:
            with suppress(OSError):
                self.destination.blobs.delete(self.writer.keys)

    def new_file_id(self) -> int:
        with self._lock:
            return next(self._ids)

    def add_rows(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Rows as ingest types them, with their `line` and the id of their `file`.

        Returns those that were taken, which leaves out forgotten users and what retention has deleted.
        """
        erasures = self.destination.erasures
        if erasures.users or erasures.before:
            rows = rows.filter(~erasures.covers(key_of(pl.col("user_id"))))
        self.writer.add(rows)
        return rows
