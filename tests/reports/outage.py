"""Three weeks of a feature in Berlin, in which one quiet node fails for a day and a busy one is always flaky."""

import random
from datetime import timedelta
from zoneinfo import ZoneInfo

from tests.reports.made import START, split, traffic_project

VARIANTS = ("old", "new", "small")
NODES = {"plan": 0.07, "answer": 0.01, "rerank-the-retrieved-documents": 0.005}  # each one's usual error rate
FAILED_NODE, FAILED_DAY = "rerank-the-retrieved-documents", 12


def outage_project(folder, *, splits=(0,), dropped=()):
    """`splits` are the days on which the weights change, and `dropped` the columns that the log lacks."""
    draw, requests, events = random.Random(3), [], []
    for number in range(4_000):
        time, user = START + timedelta(days=draw.uniform(0, 21)), f"user-{number}"
        variant = VARIANTS[number % 3]
        for node, usual in NODES.items():
            is_down = node == FAILED_NODE and time.astimezone(ZoneInfo("Europe/Berlin")).day == FAILED_DAY
            row = {
                "time": time,
                "feature": "chat",
                "variant": variant,
                "user_id": user,
                "run_id": user,
                "node": node,
                "status": "timeout" if draw.random() < (0.6 if is_down else usual) else "ok",
                "latency_ms": draw.randint(300, 900),
                "cost_usd": draw.uniform(0.5, 1.5) * (0.0001 if variant == "small" else 0.004),
            }
            requests.append({column: value for column, value in row.items() if column not in dropped})
        events += [
            {"time": time, "user_id": user, "name": name} for name in ("resolved", "shared") if draw.random() < 0.4
        ]
    routing = [row for day in splits for row in split(day, dict.fromkeys(VARIANTS, 100) | {"old": 100 + day / 10})]
    metrics = {
        "resolved": {"conversion": "resolved"},
        "latency": {"value": "avg(call.latency_ms)", "better": "lower"},
        "engaged": {"conversion": {"resolved": 2, "shared": 1}},
    }
    files = {"requests.parquet": requests, "events.parquet": events}
    return traffic_project(folder, files, routing, metrics, timezone="Europe/Berlin")
