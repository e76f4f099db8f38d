"""How the pipeline is doing: the Health page, and status.json for a monitor. Only these read the clock."""

from datetime import datetime, timedelta
from typing import Literal

from reports.models.base import Model


class SetAside(Model):
    """A row that could not be read."""

    file: str
    line: int | None
    reason: str


class SourceHealth(Model):
    table: str
    state: Literal["ok", "stale", "failed"]
    problem: str | None  # unless the state is ok: the cause and the fix
    files: int
    rows_read: int
    rows_set_aside: int
    set_aside: list[SetAside]  # the first few
    vanished: list[str]  # the first few files that are gone; their rows are kept
    vanished_count: int
    oldest_row: datetime | None = None
    newest_row: datetime | None  # None for a table with no rows, or no time
    limit_hours: float | None  # how old the newest row may be; None for no limit

    @property
    def limit(self) -> timedelta | None:
        return timedelta(hours=self.limit_hours) if self.limit_hours else None


class ReportHealth(Model):
    kind: str  # its name in reports.kinds
    name: str
    page: str | None  # its index.html, from the top of the site; None if it has never been built
    # stale: a source that it reads has gone quiet. out_of_date: it could not be rebuilt, and keeps its last good page.
    state: Literal["ok", "stale", "out_of_date", "failed"]
    problem: str | None
    as_of: datetime | None
    flaws: list[str] = []  # what its own page marks as wrong, such as a broken chart; `problem` repeats them


class Health(Model):
    state: Literal["ok", "stale", "failed"]  # the worst of the sources and reports
    checked_at: datetime  # when the pipeline last ran
    overdue_at: datetime | None  # with no run by then, pages say that the pipeline has stopped; None if run by hand
    schedule: str
    sources: list[SourceHealth]
    reports: list[ReportHealth]
    notes: list[str]  # worth a look, but no failure: an unexpected run status, for one
