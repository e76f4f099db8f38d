"""A small project with one report of each kind, and a run of it without Dagster."""

import json
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace
from unittest import mock

from pipeline.config.load import load_project
from pipeline.steps import run as driver
from tests.support.projects import write_project

START = datetime(2026, 3, 2, tzinfo=UTC)
DASHBOARD = {
    "name": "Costs",
    "charts": [{"title": "Cost", "kind": "table", "measures": ["run_column:total_cost_usd:sum"]}],
}
SETTINGS = {
    "schedule": "manual",
    "sources": {
        "requests": "requests/*.csv",
        "events": "events/*.csv",
        "routing": "routing.csv",
        "runs": "runs.csv",
        "card_events": {"rows": [{"card_id": 0, "time": "2026-03-03T00:00:00Z", "kind": "created"}]},
    },
    "features": {"chat": {"metrics": {"copied": {"conversion": "copy", "primary": True}}}},
}


def traffic(day, users=40, *, start=START, feature="chat"):
    """A day's files. Variant b's users copy four times as often as a's."""
    at = start + timedelta(days=day)
    people = [(f"user-{feature}-{day}-{n}", "ab"[n % 2], n // 2 % 10) for n in range(users)]
    requests = [{"time": at, "feature": feature, "variant": variant, "user_id": user} for user, variant, _ in people]
    copies = [user for user, variant, luck in people if luck < (8 if variant == "b" else 2)]
    events = [{"time": at + timedelta(seconds=1), "user_id": user, "name": "copy"} for user in copies]
    return {f"requests/{feature}-{day}.csv": requests, f"events/{feature}-{day}.csv": events}


def runs(count=4, *, start=START, **more):
    return [
        {"run_id": n, "time": start, "card_id": n, "experiment": "fixes", "variant": "ab"[n % 2], "cost_usd": 1} | more
        for n in range(count)
    ]


def write_shop(folder, *, start=START, **settings):
    routing = [{"time": start, "feature": "chat", "variant": variant, "weight": 1} for variant in "ab"]
    files = {"routing.csv": routing, "runs.csv": runs(start=start), "dashboards/spend.yaml": DASHBOARD}
    return write_project(folder, SETTINGS | settings, files | traffic(0, start=start))


def refresh(folder, *, rebuild=False, lines=None):
    """Returns the run's failures and how much each step redid, and then its outcome."""
    redone, analyse, render = {}, driver.analyse, driver.render

    def counting(name, result):
        redone.update({name: result.redone} if result.redone else {})
        return result

    with (
        mock.patch.object(driver, "analyse", lambda run, kind, **how: counting(kind.name, analyse(run, kind, **how))),
        mock.patch.object(driver, "render", lambda run: counting("pages", render(run))),
    ):
        log = (lines if lines is not None else []).append
        outcome, failures = driver.run_steps(load_project(folder / "readout.yaml"), log, rebuild=rebuild)
    return SimpleNamespace(failures=failures, redone=redone), outcome


def states(health):
    return {report.name: report.state for report in health.reports}


def published(folder, path):
    text = (folder / "site" / path).read_text()
    return json.loads(text) if path.endswith(".json") else text


def chat_users(folder):
    return sum(published(folder, "features/chat/report.json")["periods"][-1]["users"].values())


def site_files(folder):
    files = (path for path in (folder / "site").rglob("*") if path.is_file())
    return {path.relative_to(folder / "site").as_posix(): path.read_bytes() for path in files}
