"""Small random logs of tests as teams run them: by flag or account, ramped, scored by id, and with windows."""

import random
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from pipeline.traffic.report import feature_reports
from tests.support.projects import synced_store, write_project
from tests.traffic.reference.logs import Logs
from tests.traffic.reference.rows import between, grouped

START = datetime(2026, 5, 1, tzinfo=UTC)
DAYS = 7
METRICS = {
    "bought": {"conversion": "buy"},
    "net": {"value": "sum(buy) - sum(refund)", "cap": "both"},
    "soon": {"value": "sum(buy)", "within": "36h"},
    "kept": {"conversion": "call", "after": "1d", "within": "3d"},
    "large": {"conversion": "buy where value >= 8 and plan = 'pro'"},
    "slow": {"value": "count(call where latency_ms > 900) / count(call)"},
    "judged": {"value": "avg(judge)"},
    "quality": {"value": "avg(judge)", "calibrate_with": "label"},
    "ttft": {"value": "p95(call.ttft_ms)"},
    "first_day": {"value": "median(buy)", "within": "1d"},
}


def random_design(seed):
    return _Writer(seed).logs


def design_report(logs, folder, until=None, rows_in_memory=10_000, **settings):
    """Of the rows before `until`, or of all."""
    tables = {"requests": logs.requests, "events": logs.events, "exposures": logs.exposures, "routing": logs.routing}
    tables = {name: between(rows, START - timedelta(days=1), until) for name, rows in tables.items() if rows}
    sources = {name: f"{name}-*.jsonl" for name in tables}
    files = {
        f"{name}-{day}.jsonl": own
        for name, rows in tables.items()
        for day, own in grouped(rows, lambda row: row["time"].date()).items()
    }
    settings |= {"timezone": logs.zone.key, "sources": sources, "features": {"test": logs.settings}}
    project = write_project(folder, settings, files).model_copy(update={"rows_in_memory": rows_in_memory})
    (report,) = (each for each in feature_reports(project, synced_store(project)) if each.name == "test")
    return report


class _Writer:
    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        unit = ["user", "account", "user", "request", "user", "run"][seed % 6]
        self.by_flag = unit in ("user", "account") and seed % 4 < 2
        primary = rng.choice(["bought", "net"])
        metrics = METRICS | {primary: METRICS[primary] | {"primary": True}}
        settings = {"metrics": metrics, "unit": unit, "variance_reduction": False}
        settings |= {"calls": ["chat", "search"]} if self.by_flag else {}
        settings |= {"planned_days": 4} if rng.random() < 0.25 else {}
        self.logs, self.unit = Logs(ZoneInfo(rng.choice(["UTC", "Asia/Tokyo"])), settings), unit
        self.has_status, self.steps = rng.random() < 0.8, self._steps()
        draws = [rng.random() for _ in range(25)]
        for number in range(rng.choice([60, 330])):
            account = rng.choice([*range(25), None])
            by_account = unit == "account" and account is not None and rng.random() < 0.99
            self._use(f"u{number}", account, draws[account] if by_account else rng.random())

    def _steps(self):
        hours, shares = [0, *sorted(self.rng.sample(range(20, 130), self.rng.choice([0, 2, 3])))], [0.3, 0.5, 0.6, 0.4]
        steps = [(START + timedelta(hours=hour), share) for hour, share in zip(hours, shares, strict=False)]
        steps += [(START + timedelta(hours=140), 1)] if self.rng.random() < 0.5 else []
        self.logs.routing += [
            {"time": time, "feature": "test", "variant": name, "weight": round(10 * weight)}
            | {"origin": name == ("b" if share == 1 else "a"), "restart": False}
            for time, share in steps
            for name, weight in (("a", 1 - share), ("b", share))
        ]
        return steps

    def _use(self, user, account, draw):
        rng = self.rng
        who = {"user_id": user, "account_id": None if account is None else f"account{account}"}
        for time in sorted(START + timedelta(days=DAYS * rng.random()) for _ in range(rng.choice([1, 2, 3, 5]))):
            share = next(share for start, share in reversed(self.steps) if start <= time)
            draw = rng.random() if self.unit in ("run", "request") or rng.random() < 0.01 else draw
            assigned = who | {"variant": "b" if draw < share else "a", "segment.os": rng.choice(["ios", "web"])}
            if self.by_flag and rng.random() < 0.8:
                exposed = time + timedelta(seconds=rng.choice([0, -1, 5]))
                self.logs.exposures.append({"time": exposed, "feature": "test", **assigned})
            run = f"run{len(self.logs.requests)}"
            for step in range(rng.choice([1, 2, 3])):
                self._request(time + step * timedelta(seconds=rng.choice([10, 2000])), who, assigned, run)
            self._react(time, user)

    def _request(self, time, who, assigned, run):
        rng, number = self.rng, len(self.logs.requests)
        row = {"feature": rng.choice(["chat", "search", "other"]), **who}
        row = row if self.by_flag else {"feature": rng.choices(["test", "other"], [9, 1])[0], **assigned}
        row |= {"time": time + timedelta(microseconds=number), "request_id": f"r{number}", "run_id": run}
        row |= {"status": rng.choices(["ok", "timeout", "cancelled"], [10, 1, 1])[0]} if self.has_status else {}
        row |= {"latency_ms": float(rng.randrange(200, 1500)), "ttft_ms": rng.choice([None, rng.randrange(20, 400)])}
        row |= {"cost_usd": rng.random(), "node": rng.choice(["plan", "answer"])}
        self.logs.requests.append(row | {"purpose": "shadow" if rng.random() < 0.03 else None})
        link = rng.choices([{"request_id": f"r{number}"}, {"run_id": run}, {"request_id": "lost"}], [8, 2, 1])[0]
        for name, chance in (("judge", 0.5), ("judge", 0.05), ("label", 0.3)):
            if rng.random() < chance:
                arrives = row["time"] + timedelta(hours=rng.choice([0.001, 3, 50]) + rng.random())
                sender = rng.choice([None, who["user_id"]])
                self.logs.events.append(
                    {"time": arrives, "name": name, "value": rng.randrange(2), "user_id": sender} | link
                )

    def _react(self, time, user):
        rng = self.rng
        while rng.random() < 0.5:
            self.logs.events.append({
                "time": time + timedelta(hours=rng.choice([0.1, 5, 60]) * rng.random()),
                "user_id": user,
                "name": rng.choices(["buy", "refund"], [4, 1])[0],
                "value": round(rng.lognormvariate(2, 1), 2),
                "plan": rng.choice(["pro", "Pro", "free", None]),
                "feature": rng.choices([None, "test", "other", "dark mode"], [6, 1, 1, 1])[0],
            })  # fmt: skip
