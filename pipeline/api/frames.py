"""Reports as flat tables."""

from collections.abc import Iterable, Sequence
from typing import Any

import pandas as pd

from pipeline.errors import UserError
from reports import dashboard_table
from reports.models.dashboard import QueryResult
from reports.models.experiment import ExperimentReport
from reports.models.feature import DatedResults, PeriodReport
from reports.models.results import Comparison, VariantValue

_COMPARED = ("difference", "difference_low", "difference_high", "change", "change_low", "change_high")
_MONTHLY = ("monthly_cost_usd", "baseline_monthly_cost_usd", "monthly_saving_usd")
_CALLS = ("users", "requests", "error_rate", "cost_per_request", "latency_ms")


def results(dated: DatedResults, baseline: str | None) -> pd.DataFrame:
    is_other = baseline != dated.baseline
    if is_other and any(baseline not in metric.other_baselines for metric in dated.metrics.values()):
        raise UserError(f"With so many variants, the report compares them with {dated.baseline!r} alone.")
    rows = [
        {"metric": key, "variant": variant, "baseline": baseline, "users": dated.users.get(variant), **_judged(figure)}
        for key, metric in sorted(dated.metrics.items(), key=lambda item: item[1].position)
        for variant, figure in (metric.other_baselines[str(baseline)] if is_other else metric.variants).items()
    ]
    columns = (
        "metric",
        "variant",
        "baseline",
        "users",
        "value",
        *_COMPARED,
        "verdict",
        "reason",
        "guardrail",
        "matured",
    )
    return frame_of(rows, columns, numbers=("value", *_COMPARED))


def _judged(figure: VariantValue) -> dict[str, Any]:
    """The variant's value, with the comparison that the recommendation rests on."""
    matured = figure.matured if isinstance(figure, Comparison) else None
    return dict(matured or figure) | {"value": figure.value, "matured": matured is not None}


def recommendations(dated: DatedResults) -> pd.DataFrame:
    rows = [{"variant": name, "baseline": dated.baseline, **dict(each)} for name, each in dated.recommendations.items()]
    return frame_of(rows, ("variant", "baseline", "action", "because", *_MONTHLY), numbers=_MONTHLY)


def monitoring(period: PeriodReport) -> pd.DataFrame:
    rows = [{"variant": variant, **dict(figures)} for variant, figures in period.monitoring.items()]
    return frame_of(rows, ("variant", *_CALLS), numbers=_CALLS[2:])


def card_metrics(report: ExperimentReport) -> pd.DataFrame:
    rows = [
        {"metric": key, "variant": variant, "clear": metric.clear, **dict(estimate)}
        for key, metric in sorted(report.metrics.items(), key=lambda item: item[1].position)
        for variant, estimate in metric.variants.items()
    ]
    return frame_of(rows, ("metric", "variant", "value", "low", "high", "n", "clear"), numbers=("value", "low", "high"))


def cards(report: ExperimentReport) -> pd.DataFrame:
    columns = ("card_id", "title", "variant", "column", "merged", "runs", "fix_rounds", "cost_usd", "left_out")
    return frame_of(map(dict, report.cards), columns, numbers=("cost_usd",))


def answer(result: QueryResult) -> pd.DataFrame:
    """The columns of `readout analyze --csv`. What is said beside the rows is in the frame's `attrs`."""
    head, rows = dashboard_table.for_csv(result)
    frame = pd.DataFrame(rows, columns=head).astype({measure.column_key: float for measure in result.measures})
    frame.attrs = {"truncated": result.truncated, "missing_run_ids": result.missing_run_ids}
    return frame


def frame_of(rows: Iterable[dict[str, Any]], columns: Sequence[str], numbers: Sequence[str]) -> pd.DataFrame:
    """A column of unknown figures is still a column of numbers."""
    return pd.DataFrame(list(rows), columns=list(columns)).astype(dict.fromkeys(numbers, float))
