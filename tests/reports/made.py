"""Sites for the tests, built by the real pipeline from synthetic data."""

import random
from datetime import UTC, datetime, timedelta

from pipeline.steps.run import run_steps
from pipeline.traffic.report import feature_reports
from reports.models.health import Health, ReportHealth, SetAsideRow, SourceHealth
from tests.support.projects import synced_store, write_project

START = datetime(2024, 3, 1, tzinfo=UTC)
HOSTILE = [
    '<img src=x onerror="console.error(1)">',
    "</script><b>'\"&amp;`x`",
    "=1+1, ../.. 🙂 עברית 日本語 {{ 7 }}",
    "a" * 120,
]


def published(project):
    """Runs the pipeline, and returns the site's folder."""
    _, failures = run_steps(project)
    assert not failures
    return project.folder / project.publish


def split(day, weights, feature="chat"):
    time = START + timedelta(days=day)
    return [
        {"time": time, "feature": feature, "variant": name, "weight": weight, "origin": place == 0}
        for place, (name, weight) in enumerate(weights.items())
    ]


def traffic(variants, users=600, days=(0, 10), feature="chat"):
    """Requests and events. Each variant is a dict that may set its `copy` rate, `cost`, `errors` and `users`."""
    draw, requests, events = random.Random(1), [], []
    for name, traits in variants.items():
        count = traits.get("users", users)
        for number in range(count):
            user, time = f"{name}{days}{number}", START + timedelta(days=draw.uniform(*days))
            failed = number < count * traits.get("errors", 0)
            requests.append(
                {"time": time, "feature": feature, "variant": name, "user_id": user, "run_id": user}
                | {"status": "timeout" if failed else "ok", "latency_ms": draw.randint(300, 900)}
                | {"cost_usd": traits.get("cost", 0.0004) * draw.uniform(0.5, 1.5), "node": traits.get("node")}
                | {"segment.plan": draw.choice(traits.get("plans", ["free", "paid"]))}
            )
            if number >= count * (1 - traits.get("copy", 0.3)):
                events.append({"time": time, "user_id": user, "name": "copy", "value": draw.uniform(1, 9)})
    return {"requests.parquet": requests, "events.parquet": events}


def traffic_project(folder, files, routing, metrics=None, feature="chat", **settings):
    metrics = {"copied": {"conversion": "copy"}} if metrics is None else metrics
    files = files | ({"routing.parquet": routing} if routing else {})
    sources = {name.partition(".")[0]: name for name in files if "/" not in name}
    settings = {"sources": sources, "features": {feature: {"metrics": metrics}}, "schedule": "manual"} | settings
    return write_project(folder, settings, files)


def feature_report(folder, files, routing, metrics=None):
    project = traffic_project(folder, files, routing, metrics)
    (report,) = feature_reports(project, synced_store(project))
    return report


def even_test(folder, users=600, metrics=None, **variants):
    return feature_report(folder, traffic(variants, users), split(0, dict.fromkeys(variants, 1)), metrics)


def write_site(folder, files):
    for path, content in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content)
    return folder


def troubled_health(checked_at=START):
    """A failed source, and the feature `old` out of date. The next run is overdue two hours after this one."""
    source = SourceHealth(
        table="requests",
        state="failed",
        problem="logs/a.csv has no column for variant. Name it under `columns`.",
        files=3,
        rows_read=12_000,
        rows_set_aside=14,
        set_aside=[SetAsideRow(file="logs/a.csv", line=7, reason="'soon' is not a time")],
        vanished=["logs/gone.csv"],
        vanished_count=1,
        newest_row=START,
        limit_hours=24,
    )
    page, problem = "features/old/index.html", "The requests source failed."
    return Health(
        state="failed",
        checked_at=checked_at,
        overdue_at=checked_at + timedelta(hours=2),
        schedule="0 * * * *",
        sources=[source],
        reports=[
            ReportHealth(kind="feature", name="old", page=page, state="out_of_date", problem=problem, as_of=START)
        ],
        notes=["3 runs have the unexpected status “sucess”."],
    )
