"""Logs written out row by row, with times in hours."""

from datetime import UTC, datetime, timedelta

from pipeline.traffic.report import feature_reports
from tests.support.projects import synced_store, write_project

START = datetime(2026, 11, 1, tzinfo=UTC)


def at(hours):
    return (START + timedelta(hours=hours)).isoformat()


def request(hours, user="u", variant="a", **rest):
    return {"time": at(hours), "feature": "chat", "variant": variant, "user_id": user, **rest}


def event(hours, user="u", name="copy", **rest):
    return {"time": at(hours), "user_id": user, "name": name, **rest}


def split(hours, **weights):
    return [{"time": at(hours), "feature": "chat", "variant": name, "weight": w} for name, w in weights.items()]


def project_of(folder, requests, events=(), routing=(), timezone="UTC", exposures=(), others=None, **feature):
    """`feature` has the settings of `chat`, and `others` those of further features."""
    tables = {"requests": requests, "events": events, "routing": routing, "exposures": exposures}
    tables = {name: rows for name, rows in tables.items() if rows}
    settings = {
        "timezone": timezone,
        "sources": {name: f"{name}.jsonl" for name in tables},
        "features": {"chat": feature} | (others or {}),
    }
    return write_project(folder, settings, {f"{name}.jsonl": rows for name, rows in tables.items()})


def report_of(*tables, **settings):
    project = project_of(*tables, **settings)
    (report,) = (each for each in feature_reports(project, synced_store(project)) if each.name == "chat")
    return report
