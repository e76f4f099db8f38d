"""What `readout compare` is asked, and what it finds."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from reports.models.evaluation import EvaluationReport
    from reports.models.feature import FeatureReport


@dataclass(frozen=True)
class CompareOptions:
    """The command's options of these names."""

    file: str
    baseline: str | None
    fail_if_worse: bool
    lower: list[str]
    higher: list[str]
    primary: str | None  # or the score
    # For a file with a row per user.
    weights: str | None
    final: bool
    adjust_for: str | None
    empty_is_zero: bool
    # For a file with a row per trial.
    cost: str | None
    group: str | None
    cluster: bool
    margin: str | None
    scale: str | None


@dataclass(frozen=True)
class CompareOutcome:
    report: "FeatureReport | EvaluationReport"
    regressions: list[str]  # the variants that are confirmed worse than the baseline
