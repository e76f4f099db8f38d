"""`erasures.json`: what was taken out of the store for good, and must stay out when its source is read again."""

import json
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Self

import polars as pl

from pipeline.errors import UserError
from pipeline.store.blobs import ABSENT, Blobs
from pipeline.store.layout import ERASURES


@dataclass(frozen=True)
class Erasures:
    users: frozenset[int] = frozenset()  # their keys, and never their ids
    before: datetime | None = None  # retention has deleted the rows that are older
    retention_days: int | None = None  # the shortest retention that someone has agreed to
    etag: str = ABSENT

    @classmethod
    def load(cls, blobs: Blobs) -> Self:
        with suppress(FileNotFoundError):
            data, etag = blobs.get_with_etag(ERASURES)
            try:
                fields = json.loads(data)
                users = frozenset(int(key, 16) for key in fields["users"])
                before = fields["before"] and datetime.fromisoformat(fields["before"])
                return cls(users, before, fields["retention_days"], etag)
            except (ValueError, TypeError, KeyError):
                raise UserError(
                    f"The {ERASURES} of the store at {blobs.location} cannot be read, so forgotten users could come "
                    "back. Restore it from a backup, or delete it and run `readout forget` for them again."
                ) from None
        return cls()

    def save(self, blobs: Blobs) -> None:
        """Conflict if someone else has saved since this was loaded."""
        fields = {
            "users": [f"{key:016x}" for key in sorted(self.users)],
            "before": self.before and self.before.isoformat(),
            "retention_days": self.retention_days,
        }
        blobs.put(ERASURES, json.dumps(fields, indent=2).encode() + b"\n", expect=self.etag)

    def covers(self, user_key: pl.Expr) -> pl.Expr:
        """Whether a row of requests, events or exposures is to stay out."""
        is_forgotten = user_key.is_in(pl.Series(sorted(self.users), dtype=pl.UInt64).implode()).fill_null(False)
        return is_forgotten | (pl.col("time") < self.before) if self.before else is_forgotten
