"""What differs between two states of the site, in meaning."""

from datetime import datetime
from typing import Literal

from reports.models.base import Model

# Most important first.
ChangeKind = Literal[
    "health",
    "verdict",
    "guardrail",
    "recommendation",
    "decision",
    "check",
    "answer",
    "shift",
    "clarity",
    "report",
    "part",
    "definition",
    "figure",
    "detail",
]
HEADINGS: dict[ChangeKind, str] = {
    "health": "Sources and updates",
    "verdict": "Verdicts",
    "guardrail": "Guardrails",
    "recommendation": "Recommendations",
    "decision": "Decisions",
    "check": "Checks",
    "answer": "Answers",
    "shift": "Shifts in cost, errors or latency",
    "clarity": "How clear a metric is",
    "report": "Reports added or gone",
    "part": "Added to or gone from a report",
    "definition": "Definitions",
    "figure": "Figures that moved",
    "detail": "Other details",
}
ROUTINE: tuple[ChangeKind, ...] = ("figure", "detail", "part")  # these change no conclusion
Cause = Literal["data", "configuration", "version"]


class ReportChange(Model):
    kind: ChangeKind
    report: str  # its name
    page: str  # its index.html, which the site may no longer have
    subject: list[str]  # from the outside in: the period, the metric, the variants
    old: str | float | None = None  # as report.json has it
    new: str | float | None = None
    difference: float | None = None  # of a figure
    relative: float | None = None  # the difference over the old figure's magnitude
    alarming: bool = False  # such as a decline, a failed check or a report gone
    text: str  # what happened to the subject: "12.0% → 12.6% (+0.6 pp)"

    @property
    def sentence(self) -> str:
        return f"{' › '.join([self.report, *self.subject])}: {self.text}"


class Changes(Model):
    old: str | None  # a snapshot's id or a site's address; None before the first snapshot
    new: str
    as_of: datetime | None  # the newest row in the new reports
    causes: list[Cause] | None  # None for sites, which do not say what they were made from
    notes: list[str] = []  # which tables, settings and versions differ, in full; never published
    settings: list[str] = []  # the names of the settings that differ, such as prices.gpt-5
    published_at: datetime | None = None  # of the new snapshot
    summary: str
    changes: list[ReportChange]  # most important first
    omitted: int = 0  # changes left off the end of the list


class ChangeHistory(Model):
    """The Changes page."""

    entries: list[Changes]  # newest first
    pages: list[str]  # the reports that the site has now, which alone may be linked
