"""The engine against a plain row-by-row reading of the rules, on random logs."""

import json
import math
import os
from datetime import UTC, datetime

import pytest

from pipeline.traffic import planner
from pipeline.traffic.report import feature_reports
from tests.support.projects import synced_store, write_project
from tests.traffic.reference.logs import METRICS, random_logs
from tests.traffic.reference.monitoring import call_figures, variant_figures
from tests.traffic.reference.results import Results
from tests.traffic.reference.rows import (
    between,
    grouped,
    last_wins,
    periods_of,
    requests_of,
    with_events,
    without_users,
)

SEEDS = int(os.environ.get("READOUT_REFERENCE_SEEDS", "12"))


def published(logs, folder, **overrides):
    files = {"routing.jsonl": logs.routing} if logs.routing else {}
    for table, rows in (("requests", logs.requests), ("events", logs.events)):
        files |= {f"{table}-1.jsonl": rows[: len(rows) // 2], f"{table}-2.csv": rows[len(rows) // 2 :]}
    sources = {"requests": "requests-*", "events": "events-*"} | ({"routing": "routing.jsonl"} if logs.routing else {})
    settings = {"timezone": logs.zone.key, "sources": sources, "features": {"chat": logs.settings}}
    project = write_project(folder, settings, files).model_copy(update=overrides)
    (report,) = (each for each in feature_reports(project, synced_store(project)) if each.name == "chat")
    return json.loads(report.to_json())


def keyed(period):
    """With the lists that have no order of their own as dicts."""
    for figures in period["monitoring"].values():
        figures["statuses"] = {each["status"]: each["requests"] for each in figures["statuses"] if each["requests"]}
        if runs := figures["runs"]:
            runs["lengths"] = {each["requests"]: each["share"] for each in runs["lengths"] if each["share"]}
    trend = period["trend"]
    trend["error_rate"] = {
        name: {datetime.fromisoformat(time): value for time, value in zip(trend["times"], values, strict=True)}
        for name, values in trend["values"].get("error_rate", {}).items()
    }
    return period | {"segments": {each["value"]: each for each in period.get("segments", [])}}


def differences(expected, actual, at=""):
    if isinstance(expected, dict) and isinstance(actual, dict | list):
        actual = dict(enumerate(actual)) if isinstance(actual, list) else actual
        for key, value in expected.items():
            yield from differences(value, actual.get(key, "nothing"), f"{at}/{key}")
    elif isinstance(expected, float) and isinstance(actual, int | float):
        tolerance = 0.005 if at.endswith(("/p50", "/p95", "/p99")) else 1e-6
        if not math.isclose(expected, actual, rel_tol=tolerance, abs_tol=1e-9):
            yield f"{at}: expected {expected}, got {actual}"
    elif expected != actual:
        yield f"{at}: expected {expected!r:.60}, got {actual!r:.60}"


def expected_results(results):
    period, segments = results.period, results.segments("plan")
    baseline, users = period["baseline"], results.users(results.everyone)
    ratio = (
        "fail" if results.ratio_fails else "pass" if sum(users[each] for each in period["routed"]) >= 100 else "pending"
    )
    return {
        "baseline": baseline,
        "users": users,
        "mixed_users": results.mixed,
        "checks": {"assignment_ratio": {"status": ratio if period["shares"] else "skipped"}},
        "metrics": {
            key: {
                "cap": results.caps[key],
                "variants": results.table(key, baseline),
                "other_baselines": {name: results.table(key, name) for name in period["routed"] if name != baseline},
            }
            for key in METRICS
        },
        "built_in": {
            key: {"variants": {name: {"value": side["value"]} for name, side in sides.items()}}
            for key, sides in results.built_in.items()
        },
        "segments": {
            value: {
                "users": results.users(units),
                "metrics": {key: results.table(key, baseline, units, len(segments)) for key in ("copied", "net")},
            }
            for value, units in segments.items()
        },
    }


def expected_monitoring(requests, logs, step):
    def start_of_step(request):
        local = request["time"].astimezone(logs.zone).replace(minute=0, second=0, microsecond=0)
        return (local if step == "hour" else local.replace(hour=0, fold=0)).astimezone(UTC)

    by_variant = grouped(requests, lambda request: request["variant"])
    error_rates = {
        name: {time: call_figures(rows)["error_rate"] for time, rows in grouped(own, start_of_step).items()}
        for name, own in by_variant.items()
    }
    figures = {name: variant_figures(own, logs.settings["unit"], METRICS) for name, own in by_variant.items()}
    return {"monitoring": figures, "trend": {"error_rate": error_rates}}


def expected_look(results, look):
    values = {name: {look: each["value"]} for name, each in results.table("net", None).items()}
    users = {name: {look: count} for name, count in results.users(results.everyone).items()}
    return {"cumulative_users": users, "metrics": {"net": {"graph": {"values": values}}}}


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(SEEDS))
def test_reports_agree_with_the_row_by_row_reference(seed, tmp_path, monkeypatch):
    if seed % 3 == 1:  # the unit goes by seed % 4, so each unit is followed in several buckets too
        monkeypatch.setattr(planner, "_BUCKET_DAILY_ROWS", 60)
    logs = random_logs(seed)
    unit, excluded = logs.settings["unit"], logs.settings["exclude_users"]
    requests = [each for each in without_users(requests_of(logs.requests), excluded) if each["feature"] == "chat"]
    events = without_users(last_wins(logs.events, "event_id"), excluded)

    def during(start, end):
        return with_events(between(requests, start, end), between(events, start, end))

    sliced = {"rows_in_memory": 40} if seed % 3 == 2 else {}
    report, periods, found = published(logs, tmp_path, **sliced), periods_of(logs.routing, requests), []
    assert [datetime.fromisoformat(each["start"]) for each in report["periods"]] == [each["start"] for each in periods]
    for index, (period, actual) in enumerate(zip(periods, map(keyed, report["periods"]), strict=True)):
        inside = during(period["start"], period["end"])
        expected = expected_results(Results(period, inside, unit, METRICS))
        assert actual["segments"].keys() == expected["segments"].keys()
        found += differences(expected | expected_monitoring(inside, logs, actual["trend"]["step"]), actual, str(index))
        if look := (len(actual["looks"]) - 1) // 2:
            so_far = during(period["start"], datetime.fromisoformat(actual["looks"][look]))
            found += differences(
                expected_look(
                    Results(period | {"routed": [], "shares": None}, so_far, unit, {"net": METRICS["net"]}), look
                ),
                actual,
                str(index),
            )

    all_time = keyed(report["all_time"])
    totals = {name: call_figures(own) for name, own in grouped(requests, lambda each: each["variant"]).items()}
    found += differences(totals, all_time["monitoring"], "all time")
    assert not found, "\n".join(found[:15])
