"""How the pipeline is doing: the Health page, and status.json for a monitor. Only these read the clock."""

from datetime import datetime, timedelta
from typing import Literal

from reports.models.base import Model


class SetAsideRow(Model):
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
    rows: dict[str, int] = {}  # `read` is the sum of the others: stored, kept, merged, replaced and so on
    account: str = ""  # that sum in words
    notes: list[str] = []  # repeats that disagree, and what its readers passed over
    warnings: list[str] = []  # what its readers did not understand, which may leave figures too low
    set_aside: list[SetAsideRow]  # the first few
    vanished: list[str]  # the first few files that are gone; their rows are kept
    vanished_count: int
    oldest_row: datetime | None = None
    newest_row: datetime | None  # None for a table with no rows, or no time
    limit_hours: float | None  # how old the newest row may be; None for no limit

    @property
    def rows_in_use(self) -> int | None:
        return self.rows["stored"] + self.rows["kept"] if self.rows else None

    @property
    def limit(self) -> timedelta | None:
        return timedelta(hours=self.limit_hours) if self.limit_hours else None


class ReportHealth(Model):
    kind: str  # its name in reports.kinds
    name: str
    page: str | None  # its index.html, from the top of the site; None if it has never been built
    # stale: a source that it reads has gone quiet. out_of_date: it could not be rebuilt, and keeps its last good page.
    # invalid: its definition has mistakes, which its page shows. failed: it could not be built, and has no page.
    state: Literal["ok", "stale", "invalid", "out_of_date", "failed"]
    problem: str | None
    as_of: datetime | None
    flaws: list[str] = []  # the mistakes in its definition

    @property
    def is_behind(self) -> bool:
        """Whether its own page must warn that its figures are old."""
        return self.state in ("stale", "out_of_date")


class Alert(Model):
    """A source or a report that needs a person."""

    subject: str
    state: Literal["stale", "failed"]
    problem: str | None
    page: str  # where to read more

    @property
    def sentence(self) -> str:
        return f"{self.subject} {'is stale' if self.state == 'stale' else 'failed'}. {self.problem}"


class Health(Model):
    state: Literal["ok", "stale", "failed"]  # the worst of the sources and reports
    checked_at: datetime  # when the pipeline last ran
    overdue_at: datetime | None  # with no run by then, pages say that the pipeline has stopped; None if run by hand
    schedule: str
    sources: list[SourceHealth]
    reports: list[ReportHealth]
    notes: list[str]  # worth a look, but no failure: an unexpected run status, for one
    failed_run: str | None = None  # when and why the last run broke off, if it did
    held: str | None = None  # the snapshot at which a rollback holds the site
