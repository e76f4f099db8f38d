"""Starter metrics and charts, from what the drafted sources hold."""

import re
from typing import Any

import polars as pl

from pipeline.config.terms import Term
from pipeline.ingest.drafting.draft import Draft
from pipeline.ingest.mapping import spelling
from pipeline.ingest.values.columns import METRIC, type_scores
from pipeline.ingest.values.texts import as_text, tidy
from pipeline.ingest.values.typed import Notation

_MOST_FEATURES = 10
_MOST_EVENTS = 8
_MOST_CHARTS = 6
_UNWANTED = r"error|fail|regenerat|retr[yi]|refund|churn|cancel|complain|escalat|thumbs?_?down|dislike|bounce|abandon"
_WANTED = r"conver|purchase|order|bought|signup|subscri|upgrade|resolv|accept|success|copy|copied|thumbs?_?up|click"
_AVERAGED = r"rating|score|judge|stars|csat|nps"


def starter_features(drafts: list[Draft]) -> dict[str, Any]:
    events = {key: metric for draft in drafts if draft.table.name == "events" for key, metric in _of_events(draft)}
    features: dict[str, Any] = {}
    requests = [draft for draft in drafts if draft.table.name == "requests"]
    has_scores = any(draft.table.name == "events" and "user_id" not in draft.found for draft in drafts)
    for draft in requests:
        metrics = (events if "user_id" in draft.found or has_scores else {}) | _of_calls(draft)
        unit = {} if "user_id" in draft.found else {"unit": "run" if "run_id" in draft.found else "request"}
        for name in _features_of(draft) if "variant" in draft.found else ():
            features[name] = unit | {"metrics": metrics}
    called = [draft for draft in requests if "user_id" in draft.found]
    calls = list(dict.fromkeys(name for draft in called for name in _features_of(draft)))
    for draft in (draft for draft in drafts if draft.table.name == "exposures"):
        metrics = events | {key: metric for each in called for key, metric in _of_calls(each).items()}
        for name in _features_of(draft):
            features[name] = ({"calls": calls} if calls and name not in calls else {}) | {"metrics": metrics}
        if len(calls) > 1:
            draft.guesses.append("each flag is charged with the requests of every feature. Narrow its `calls`.")
    return features


def _features_of(draft: Draft) -> list[str]:
    constant = draft.options.get("constants", {}).get("feature")
    return [constant] if constant else _commonest(draft, "feature")[:_MOST_FEATURES]


def _of_calls(draft: Draft) -> dict[str, Any]:
    metrics = {"cost_usd": ("spend", "sum(call.cost_usd)"), "latency_ms": ("latency", "avg(call.latency_ms)")}
    return {key: {"value": value} for column, (key, value) in metrics.items() if column in draft.found}


def starter_dashboard(drafts: list[Draft]) -> dict[str, Any] | None:
    columns = [ours for draft in drafts if draft.table.name == "runs" for ours in draft.found]
    measures = [ours.removeprefix("metric.") for ours in columns if ours.startswith("metric.") and ":" not in ours]
    keys = [ours for ours in columns if ours == "variant" or ours.startswith(("knob.", "label."))]
    key = next(iter(keys), "model" if "model" in columns else None)
    charts = [
        {"title": f"{name} by {key}", "kind": "bar", "group_by": [key], "measures": [f"metric:{name}:mean"]}
        for name in list(dict.fromkeys(measures))[:_MOST_CHARTS]
    ]
    return {"name": "Runs", "charts": charts} if key and charts else None


def _of_events(draft: Draft) -> list[tuple[str, dict[str, Any]]]:
    look = draft.look
    values = {name: look.column(name) for name in draft.options.get("unpivot", [])}
    for name in [] if values else _commonest(draft, "name")[:_MOST_EVENTS]:
        names, cells = tidy(as_text(look.column(draft.found["name"]))), draft.found.get("value")
        values[name] = look.column(cells).filter(names == name) if cells else pl.Series(dtype=pl.Float64)
    metrics: list[tuple[str, dict[str, Any]]] = []
    for name in sorted(values, key=_rank):
        better = {"better": "lower"} if re.search(_UNWANTED, spelling(name)) else {}
        amounts = type_scores(values[name], METRIC, Notation(decimal="point")).values.drop_nulls()
        has_amounts = not amounts.is_in([0.0, 1.0]).all() and '"' not in name
        # An event that is sent with a 0, as a thumbs-down or a failed check is, is no conversion.
        is_score = "unpivot" not in draft.options and '"' not in name and bool((amounts <= 0).any())
        if is_score and not has_amounts:
            metrics.append((spelling(name), {"value": str(Term("avg", event=name)), **better}))
        elif not (has_amounts and ("unpivot" in draft.options or is_score)):
            metrics.append((spelling(name), {"conversion": name, **better}))
        if has_amounts:
            aggregate, word = ("avg", "average") if re.search(_AVERAGED, spelling(name)) else ("sum", "total")
            metrics.append((f"{spelling(name)}_{word}", {"value": str(Term(aggregate, event=name)), **better}))
    return metrics


def _rank(event: str) -> tuple[bool, bool]:
    """The first metric decides, so it should be an event that sounds like success."""
    return bool(re.search(_UNWANTED, spelling(event))), not re.search(_WANTED, spelling(event))


def _commonest(draft: Draft, ours: str) -> list[str]:
    counts = tidy(as_text(draft.look.column(draft.found[ours]))).drop_nulls().alias("value").value_counts()
    return counts.sort("count", "value", descending=[True, False])["value"].to_list()
