"""What Home, the lists and Dagster know of a report."""

from datetime import datetime
from typing import Literal

from reports.models.base import Model

# The most pressing comes first. `firm` is a finding that is neither good nor bad.
Tone = Literal["bad", "warn", "good", "firm", "waiting", "plain"]


class Highlight(Model):
    """A figure that Home opens with."""

    label: str  # "Spend, last 30 days"
    value: str  # "$6,754"
    note: str = ""  # "12% more than in the 30 days before"


class DataCheck(Model):
    """A check of a report's data. Dagster shows it as an asset check."""

    name: Literal["assignment_ratio", "mixed_users"]
    passed: bool
    detail: str = ""


class Summary(Model):
    kind: str  # its name in reports.kinds
    name: str
    path: str  # of its index.html
    answer: str  # one sentence
    as_of: datetime | None
    status: str = ""  # a few words for its chip, such as "Ready to ship"
    tone: Tone = "plain"  # bad and warn need attention
    size: str = ""  # such as "120 cards"
    group: str | None = None  # a dashboard's
    last_run: datetime | None = None  # an experiment's
    ready_to_decide: bool = False  # it has its answer, and Home lists it as awaiting a decision
    decided: list[str] = []  # the pages of the reports whose present answer has a recorded decision
    highlights: list[Highlight] = []
    news: list[str] = []  # recent changes, a sentence each, which Home lists under "What changed"
    checks: list[DataCheck] = []
