"""The Spend report as flat tables."""

from typing import Literal

import pandas as pd

from pipeline.errors import UserError
from reports.models.spend import DetectedChange, SpendReport, SpendTotals

Breakdown = Literal["feature", "model", "node", "day"]

_MEASURED = ("usd", "previous_usd", "cost_per_request", "cost_per_run", "cache_hit_rate")
_SIZES = ("before", "after", "usd_per_month", "usd_so_far", "errors_per_month", "errors_so_far")


def spend(report: SpendReport, by: Breakdown, days: int | None) -> pd.DataFrame:
    window = next((window for window in report.windows if window.days == days), None)
    if days is not None and window is None:
        raise UserError("`days` is 7, 30, 90, or None for all time." if report.windows else "No day is whole yet.")
    if by == "day":
        shown = [day for day in report.days if window is None or window.first_day <= day.day <= window.last_day]
        frame = pd.DataFrame(map(dict, shown), columns=["day", "usd", "partial"])
        return frame.astype({"day": "datetime64[s]", "usd": float})
    if by == "node" and window:
        keys = ["feature", "node"]
        rows = [
            {"feature": feature, "node": node, **dict(row)}
            for feature, nodes in window.nodes.items()
            for node, row in nodes.items()
        ]
    elif by in ("feature", "model"):
        keys = [by]
        rows = [{by: name, **dict(row)} for name, row in getattr(window or report, f"{by}s").items()]
    else:
        raise UserError("`by` is feature, model or day, or node together with `days`.")
    frame = pd.DataFrame(rows, columns=[*keys, *SpendTotals.model_fields, "previous_usd"])
    return frame.astype(dict.fromkeys(_MEASURED, float)).sort_values("usd", ascending=False, ignore_index=True)


def changes(report: SpendReport) -> pd.DataFrame:
    columns = [name for name in DetectedChange.model_fields if name not in ("routing", "series")]
    rows = [dict(change) | {"routing_changed": change.routing is not None} for change in report.changes]
    frame = pd.DataFrame(rows, columns=[*columns, "routing_changed"])
    dates = ("day", "gradual_until", "last_day", "undoes")
    return frame.astype(dict.fromkeys(_SIZES, float) | dict.fromkeys(dates, "datetime64[s]"))
