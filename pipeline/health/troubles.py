"""What in a Health needs a person, each thing said once."""

from dataclasses import dataclass
from typing import Literal

from reports.kinds import KINDS, ReportKind
from reports.models.health import Health


@dataclass(frozen=True)
class Trouble:
    subject: str
    state: Literal["stale", "failed"]
    problem: str | None

    @property
    def sentence(self) -> str:
        return f"{self.subject} {'is stale' if self.state == 'stale' else 'failed'}. {self.problem}"


def troubles_of(health: Health) -> list[Trouble]:
    """A source's trouble is not said again for each report that reads it."""
    troubles = [
        Trouble(source_subject(source.table), source.state, source.problem)
        for source in health.sources
        if source.state != "ok"
    ]
    failed = {source.table for source in health.sources if source.state == "failed"}
    return troubles + [
        Trouble(report_subject(KINDS[report.kind], report.name), "failed", report.problem)
        for report in health.reports
        if report.state in ("out_of_date", "failed") and failed.isdisjoint(KINDS[report.kind].tables)
    ]


def remarks_on(health: Health) -> list[str]:
    """Worth a look, but no failure."""
    flaws = [f"{report_subject(KINDS[one.kind], one.name)}: {flaw}" for one in health.reports for flaw in one.flaws]
    return [*health.notes, *flaws]


def well_in(health: Health) -> list[str]:
    """The subjects that have no trouble of their own."""
    sources = [source_subject(source.table) for source in health.sources if source.state == "ok"]
    return sources + [report_subject(KINDS[r.kind], r.name) for r in health.reports if r.state in ("ok", "stale")]


def source_subject(table: str) -> str:
    return f"The {table} source"


def report_subject(kind: ReportKind, name: str) -> str:
    return f"The {kind.name} report {name!r}"
