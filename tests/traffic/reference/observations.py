"""The observations of a test, and their values, one row at a time."""

from dataclasses import dataclass, field
from datetime import timedelta
from statistics import fmean

import numpy as np

from tests.traffic.reference.results import cap_of
from tests.traffic.reference.rows import ERRORS, between, grouped

DAY = timedelta(days=1)
WINDOWS = {"soon": (0 * DAY, 1.5 * DAY), "kept": (DAY, 3 * DAY), "first_day": (0 * DAY, DAY)}


@dataclass(eq=False)
class Observation:
    unit: str
    step: int
    variant: str
    assignment: dict  # its first
    requests: list = field(default_factory=list)
    events: list = field(default_factory=list)


def named(events, name):
    return [event for event in events if event["name"] == name]


def total(events, name):
    return sum(event["value"] for event in named(events, name))


def is_answered(request):
    return request.get("status") in (None, "ok")


def calibration(events):
    by_request = grouped(events, lambda event: event["link"]).values()
    both = [[fmean(e["value"] for e in named(own, name)) for name in ("label", "judge")]
            for own in by_request if named(own, "judge") and named(own, "label")]  # fmt: skip
    sums = [sum(label for label, _ in both), sum(score for _, score in both), len(both)]
    scores = [fmean(e["value"] for e in named(own, "judge")) for own in by_request if named(own, "judge")]
    return sum(scores), len(scores), *sums, sum(abs(a - b) for a, b in both), sum(a == b for a, b in both)


# Each gives an observation's columns from its requests and events.
COLUMNS = {
    "bought": lambda _, events: (bool(named(events, "buy")), 1),
    "net": lambda _, events: (total(events, "buy") - total(events, "refund"), 1),
    "soon": lambda _, events: (total(events, "buy"), 1),
    "kept": lambda requests, _: (bool(requests), 1),
    "large": lambda _, events: (any(e["value"] >= 8 and e["plan"] in ("pro", "Pro") for e in named(events, "buy")), 1),
    "slow": lambda requests, _: (sum(each["latency_ms"] > 900 for each in requests), len(requests)),
    "judged": lambda _, events: (total(events, "judge"), len(named(events, "judge"))),
    "quality": lambda _, events: calibration(events),
    "cost_per_user": lambda requests, _: (sum(each["cost_usd"] for each in requests), 1),
    "error_rate": lambda requests, _: (
        sum(each.get("status") in ERRORS for each in requests),
        sum("status" in each for each in requests),
    ),
}
CAPPED = ("net", "soon", "slow", "judged")


class Observed:
    """Of the steps of one test, or of one period. `until` is a planned end."""

    def __init__(self, logs, steps, until=None):
        self.logs, self.unit, self.starts = logs, logs.settings["unit"], [step["start"] for step in steps]
        self.sources = logs.settings.get("calls", ["test"])
        traffic = [each for each in logs.requests if not each["purpose"]]
        self._by_id = grouped(traffic, lambda each: each["request_id"]) | grouped(traffic, lambda each: each["run_id"])
        self.start, self.end = steps[0]["start"], until or steps[-1]["end"]
        calls = sorted((each for each in traffic if each["feature"] in self.sources), key=lambda each: each["time"])
        self._times = {"requests": max(each["time"] for each in calls), "events": max(e["time"] for e in logs.events)}
        assignments = sorted(logs.exposures or calls, key=lambda each: each["time"])
        self._assigned, self.all = self._observe(between(assignments, self.start, self.end))
        self._of_request = {}
        for request in between(calls, self.start, self.end):
            if observation := self._latest(request["user_id"], request["time"]):
                self._of_request[request["request_id"]] = observation
                observation.requests.append(request)
        self.unmatched_ids = 0
        for event in between(logs.events, self.start, until):
            self._attribute(event)
        self._by_unit = grouped(self.all, lambda each: each.unit)
        self.kept = self._kept()

    def first(self, observation):
        return self._by_unit[observation.unit][0]

    def cluster(self, observation):
        return self.first(observation).assignment["account_id"] if self.unit == "account" else observation.unit

    def entry(self, observation):
        own = self.all if self.unit == "account" else self._by_unit[observation.unit]
        return min(each.step for each in own if self.cluster(each) == self.cluster(observation))

    def came_back(self, observation):
        return self._by_unit[observation.unit][-1].step > observation.step

    def logged_until(self, table):
        now = max(*self._times.values(), *(each["time"] for each in self.logs.exposures))
        until = now if now - self._times[table] <= DAY else self._times[table]
        return min(until, self.end or until)

    def counted(self, key, among):
        """Each observation that counts for a metric, with its requests and events."""
        if key not in WINDOWS:
            return [(each, each.requests, each.events) for each in among]
        (after, within), found = WINDOWS[key], []
        for first in (each for each in among if each is self.first(each)):
            own, exposed = self._by_unit[first.unit], first.assignment["time"]
            if exposed + within <= self.logged_until("requests" if key == "kept" else "events"):
                rows = ([row for each in own for row in getattr(each, table)] for table in ("requests", "events"))
                found.append((first, *(between(each, exposed + after, exposed + within) for each in rows)))
        return found

    def caps(self, key):
        """The floor, and the caps of the numerator and the denominator."""
        if key not in CAPPED:
            return None, None, None
        values = [COLUMNS[key](*rows) for _, *rows in self.counted(key, self.kept)]
        sizes = [abs(each[0]) for each in values if each[0]]
        floor = -np.percentile(sizes, 99.9, method="lower") if key == "net" and sizes else None
        return floor, *(cap_of([each[place] for each in values]) for place in (0, 1))

    def rows(self, key, among=None):
        """For each observation of what was randomised: one of its users', and the sums of their columns."""
        (floor, *caps), sums = self.caps(key), {}
        for each, *rows in self.counted(key, self.kept if among is None else among):
            columns = np.array(COLUMNS[key](*rows) if key in COLUMNS else (self.came_back(each), 1), float)
            columns[:2] = np.clip(columns[:2], [floor or -np.inf, -np.inf], [cap or np.inf for cap in caps])
            place = self.cluster(each), each.step
            sums[place] = each, columns + sums.get(place, (None, 0))[1]
        return list(sums.values())

    def _observe(self, assignments):
        observations, by_user = {}, grouped([], None)
        for row in assignments:
            unit = row["user_id" if self.unit == "account" else f"{self.unit}_id"]
            step = sum(start <= row["time"] for start in self.starts) - 1
            place = unit, step, row["variant"]
            by_user[row["user_id"]].append((row["time"], observations.setdefault(place, Observation(*place, row))))
        return by_user, list(observations.values())

    def _latest(self, user, time):
        return next((observation for start, observation in reversed(self._assigned[user]) if start <= time), None)

    def _attribute(self, event):
        if event.get("feature") == "other":
            return
        link = event.get("request_id") or event.get("run_id")
        day = event["time"].astimezone(self.logs.zone).date()
        if requests := [each for each in self._by_id[link] if each["time"].astimezone(self.logs.zone).date() <= day]:
            for source in self.sources:
                own = sorted((each for each in requests if each["feature"] == source), key=lambda each: each["time"])
                request = next((each for each in reversed(own) if each["time"] <= event["time"]), own and own[0])
                if observation := request and self._of_request.get(request["request_id"]):
                    observation.events.append(event | {"link": link, "time": max(event["time"], request["time"])})
        elif self.end is None or event["time"] < self.end:
            self.unmatched_ids += bool(link)
            if observation := self._latest(event["user_id"], event["time"]):
                observation.events.append(event | {"link": link})

    def _kept(self):
        kept = [own[0] for own in grouped(self.all, lambda each: (each.unit, each.step)).values() if len(own) == 1]
        clusters = grouped(kept, lambda each: (self.cluster(each), each.step))
        return [
            each
            for (cluster, _), own in clusters.items()
            for each in own
            if cluster is not None and len({other.variant for other in own}) == 1
        ]
