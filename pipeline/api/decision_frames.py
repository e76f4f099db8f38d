"""The Decisions report as flat tables."""

import pandas as pd

from pipeline.api.frames import frame_of
from reports.models.decision import DecisionReport

_DECISION = ("file", "name", "kind", "decided_at", "ship", "by", "why", "recommended", "against_recommendation")
_SAVINGS = ("monthly_saving_usd", "counted_saving_usd")
_NUMBERS = ("value", "low", "high", "change", "change_low", "change_high")


def decisions(report: DecisionReport) -> pd.DataFrame:
    rows = [dict(each.figures) | dict(each) for each in report.decisions]
    return frame_of(rows, (*_DECISION, "baseline", "edited", "rollout", *_SAVINGS), numbers=_SAVINGS)


def figures(report: DecisionReport) -> pd.DataFrame:
    rows = [
        {"file": decision.file, "name": decision.name, "metric": metric.key, "variant": variant, **dict(value)}
        for decision in report.decisions
        for metric in decision.figures.metrics
        for variant, value in metric.variants.items()
    ]
    return frame_of(rows, ("file", "name", "metric", "variant", *_NUMBERS, "verdict", "guardrail"), numbers=_NUMBERS)
