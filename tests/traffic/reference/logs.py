"""Small random logs, crowded around midnights and splits, with retries, duplicates and gaps."""

import random
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

METRICS = {
    "copied": {"conversion": {"copy": 1}},
    "engaged": {"conversion": {"copy": 1, "buy": 3}},
    "net": {"value": "sum(buy) - sum(refund)"},
    "actions": {"value": "count(copy) + count(buy)"},
    "kept_buys": {"value": "count(buy) - count(refund)"},
    "basket": {"value": "avg(buy)"},
    "copies_per_call": {"value": "count(copy) / count(call)"},
    "spend": {"value": "sum(call.cost_usd)", "better": "lower"},
    "tokens": {"value": "avg(call.output_tokens)", "better": "lower"},
    "latency": {"value": "avg(call.latency_ms)", "better": "lower"},
}
# Each of these begins shortly before its zone's clocks change, if they do.
PLACES = [
    ("UTC", datetime(2026, 5, 1)),
    ("Asia/Kolkata", datetime(2026, 5, 1)),
    ("America/New_York", datetime(2026, 3, 6)),
    ("Europe/Berlin", datetime(2025, 10, 24)),
]
FAILURES = ["provider_error", "timeout", "rate_limited", "bad_request", "cancelled"]


@dataclass
class Logs:
    zone: ZoneInfo
    settings: dict
    routing: list = field(default_factory=list)
    requests: list = field(default_factory=list)
    events: list = field(default_factory=list)
    exposures: list = field(default_factory=list)


def random_logs(seed):
    return _Writer(seed).logs


class _Writer:
    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        name, start = rng.choice(PLACES)
        zone, days = ZoneInfo(name), rng.choice([2, 5, 5])
        self.midnights = [(start + timedelta(days=day)).replace(tzinfo=zone).astimezone(UTC) for day in range(days + 1)]
        unit = ["user", "run", "user", "request"][seed % 4]
        settings = {"metrics": METRICS, "unit": unit, "variance_reduction": False, "exclude_users": ["qa-*", "u7"]}
        self.logs, self.splits, self.taken = Logs(zone, settings), [], set()
        self.gaps, self.drift = rng.choice([0, 0.004, 0.05]), rng.choice([0, 0.02, 0.02, 0.2])
        self.refused = rng.choice([None, None, "b"])
        self._split(rng.choice([0, 1, 2, 3]))
        for user in range(rng.choice([30, 500, 500, 700])):
            self._use(rng.choices([f"u{user}", f"qa-{user}", None], [30, 1, 1])[0])
        self._repeat(self.logs.requests, {"status": "timeout", "cost_usd": 0.5})
        self._repeat(self.logs.events, {"value": 77.0})

    def _moment(self):
        """Often at, or just before, a midnight or a split."""
        rng, edges = self.rng, [*self.midnights[1:-1], *(time for time, _ in self.splits)]
        if rng.random() < 0.25:
            return rng.choice(edges) - timedelta(milliseconds=rng.choice([0, 1, rng.randrange(5000)]))
        return self.midnights[0] + timedelta(seconds=rng.randrange(86_400 * (len(self.midnights) - 1)))

    def _split(self, count):
        rng, hours = self.rng, 24 * (len(self.midnights) - 1)
        for hour in sorted([rng.choice([0, 5]), *rng.sample(range(hours // 2, hours), 2)][:count]):
            time = self.midnights[0] + timedelta(hours=hour, minutes=rng.choice([0, 17]))
            weights = dict(zip("abc", rng.choice([(1, 1), (50, 50), (2, 1, 0), (1, 1, 1), (0, 1)]), strict=False))
            origin, restart = rng.choice([*weights, None]), rng.random() < 0.3
            self.splits.append((time, weights))
            self.logs.routing += [
                {"time": time, "feature": "chat", "variant": name, "weight": weight}
                | {"origin": name == origin, "restart": restart}
                for name, weight in weights.items()
            ]

    def _variant(self, time, draw):
        weights = next((each for start, each in reversed(self.splits) if start <= time), {"a": 1, "b": 1})
        if self.rng.random() < self.drift:
            return self.rng.choices("abc", [5, 5, 1])[0]
        tickets = [name for name, weight in weights.items() for _ in range(weight)]
        return tickets[int(draw * len(tickets))]

    def _use(self, user):
        rng, draw = self.rng, self.rng.random()
        for _ in range(rng.choice([1, 1, 2, 3])):
            time, run = self._moment(), rng.choice([None, *[f"run{len(self.logs.requests)}"] * 9])
            for _ in range(rng.choice([1, 1, 2, 4])):
                # Of two requests by one user at one instant, neither is the first.
                if (user, time) not in self.taken:
                    self.taken.add((user, time))
                    variant = self._variant(time, draw)
                    self._request(time, user, run, variant)
                    self._react(time, user, 0.65 if variant == "b" else 0.35)
                time += timedelta(milliseconds=rng.choice([900, 4000, 3 * 3_600_000]))

    def _request(self, time, user, run, variant):
        rng = self.rng
        attempts = rng.choice([1] * 8 + [2, 3])
        row = {
            "feature": rng.choices(["chat", "other"], [20, 1])[0],
            "variant": variant,
            "request_id": None if attempts == 1 and rng.random() < 0.1 else f"r{len(self.logs.requests)}",
            "user_id": user,
            "run_id": run,
            "node": rng.choice(["plan", "answer", None]),
            "segment.plan": rng.choices(["free", "pro", "team", "edu", None], [10, 8, 1, 1, 4])[0],
        }
        for attempt in range(1, attempts + 1):
            fails = attempt < attempts or rng.random() < (0.5 if variant == self.refused else 0.06)
            figures = {
                "latency_ms": float(round(rng.lognormvariate(6.5, 0.6))),
                "cost_usd": rng.lognormvariate(-5, 1) * (2 if variant == "b" else 1),
                "output_tokens": rng.randrange(900),
            }
            figures |= {column: None for column in figures if rng.random() < (0.4 if fails else self.gaps)}
            status = rng.choice(FAILURES) if fails else "ok"
            self.logs.requests.append({"time": time, "attempt": attempt, "status": status, **row, **figures})
            time += timedelta(milliseconds=rng.randrange(1, 6000))
            row |= {"variant": rng.choice([variant, "fallback"])}

    def _react(self, time, user, keenness):
        rng = self.rng
        while user and rng.random() < keenness:
            name = rng.choices(["copy", "buy", "refund"], [5, 4, 1])[0]
            self.logs.events.append({
                "time": time + timedelta(seconds=rng.choice([0, 2, 30, -30, rng.randrange(100_000)])),
                "user_id": rng.choices([user, "stranger"], [30, 1])[0],
                "name": name,
                "event_id": rng.choice([None, f"e{len(self.logs.events)}"]),
                "value": None if name == "copy" or rng.random() < 0.1 else round(rng.lognormvariate(2, 1), 2),
            })  # fmt: skip

    def _repeat(self, rows, correction):
        """Some rows come twice: as they were, corrected, or stamped a moment earlier."""
        for row in self.rng.sample(rows, len(rows) // 15):
            earlier = {"time": row["time"] - timedelta(microseconds=self.rng.randrange(1, 900))}
            has_id = row.get("request_id") or row.get("event_id")
            rows.append(row | self.rng.choice([{}, correction, earlier] if has_id else [{}]))
        self.rng.shuffle(rows)
