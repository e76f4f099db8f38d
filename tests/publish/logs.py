"""A small project whose logs grow by the day and are rotated away, and whole runs of it."""

import random
from datetime import UTC, datetime, timedelta
from unittest import mock

from pipeline.steps import run as driver
from tests.publish.sites import contents
from tests.support.projects import encode_rows

USERS_A_DAY = 150
_START = datetime(2026, 10, 1, tzinfo=UTC)


def settings(logs="logs", **more):
    routing = [{"time": _START, "feature": "chat", "variant": variant, "weight": 1} for variant in "ab"]
    return {
        "schedule": "manual",
        "sources": {
            "requests": f"{logs}/requests-*.jsonl",
            "events": f"{logs}/events-*.csv",
            "routing": {"rows": routing},
        },
        "features": {"chat": {"metrics": {"copied": {"conversion": "copy", "primary": True}}}},
        **more,
    }


def logs_of(day):
    """No row has an id, so one that is stored twice shows. Variant b is copied more, and shared less."""
    chance = random.Random(day)
    requests, events = [], []
    for number in range(USERS_A_DAY):
        time = _START + timedelta(days=day, minutes=chance.randrange(1400))
        user, variant = f"user-{day}-{number}", "ab"[number % 2]
        requests.append({"time": time, "feature": "chat", "variant": variant, "user_id": user, "cost_usd": 0.01})
        for name, keen in (("copy", "b"), ("share", "a")):
            if chance.random() < (0.7 if variant == keen else 0.3):
                events.append({"time": time + timedelta(minutes=1), "user_id": user, "name": name})
    files = {f"logs/requests-{day:02}.jsonl": requests, f"logs/events-{day:02}.csv": events}
    return {name: encode_rows(name, rows) for name, rows in files.items()}


def logs_until(days):
    return {name: data for day in range(days) for name, data in logs_of(day).items()}


def run(project, entering=lambda stage: None):
    """Runs every step, telling `entering` of each stage. Returns the failures."""

    def announced(stage, step):
        return lambda run, **options: entering(stage) or step(run, **options)

    with (
        mock.patch.object(driver, "aggregate", announced("analysis", driver.aggregate)),
        mock.patch.object(driver, "publish", announced("publishing", driver.publish)),
    ):
        entering("ingest")
        _, failures = driver.run_steps(project)
    entering("done")
    return failures


def reports(project):
    return {path: data for path, data in contents(project).items() if path.endswith("/report.json")}
