"""From logged rows to requests, events and periods, one row at a time. Nothing here shares code with the product."""

from collections import defaultdict
from datetime import timedelta
from fnmatch import fnmatchcase
from fractions import Fraction

ERRORS = {"provider_error", "timeout", "connection_error", "internal_error"}
MS = timedelta(milliseconds=1)


def grouped(rows, key):
    groups = defaultdict(list)
    for row in rows:
        groups[key(row)].append(row)
    return groups


def last_wins(rows, *key):
    """Rows without an id are never merged."""
    keyed = {tuple(row[column] for column in key): row for row in rows if row[key[0]] is not None}
    return [*keyed.values(), *(row for row in rows if row[key[0]] is None)]


def requests_of(rows):
    attempts = grouped(last_wins(rows, "request_id", "attempt"), lambda row: row["request_id"] or id(row))
    requests = [_request(sorted(each, key=lambda row: row["attempt"])) for each in attempts.values()]
    return sorted(requests, key=lambda request: request["time"])


def _request(attempts):
    first, last = attempts[0], attempts[-1]
    latency = None if last["latency_ms"] is None else (last["time"] - first["time"]) / MS + last["latency_ms"]
    request = first | {"status": last["status"], "latency_ms": latency}
    for column in ("cost_usd", "output_tokens"):
        known = [row[column] for row in attempts if row[column] is not None]
        success_lacks_it = any(row["status"] == "ok" and row[column] is None for row in attempts)
        request[column] = sum(known) if known and not success_lacks_it else None
    return request


def without_users(rows, patterns):
    return [row for row in rows if not any(row["user_id"] and fnmatchcase(row["user_id"], each) for each in patterns)]


def periods_of(routing, requests):
    if not routing:
        seen = sorted({request["variant"] for request in requests})
        return [{"start": requests[0]["time"], "end": None, "routed": seen, "shares": None, "baseline": seen[0]}]
    periods = []
    for time, rows in sorted(grouped(routing, lambda row: row["time"]).items()):
        total = sum(row["weight"] for row in rows)
        shares = {row["variant"]: Fraction(row["weight"], total) for row in rows if row["weight"]}
        origin = next((row["variant"] for row in rows if row["origin"]), None)
        if not periods or shares != periods[-1]["shares"] or any(row["restart"] for row in rows):
            if periods:
                periods[-1]["end"] = time
            goes_on = periods and periods[-1]["routed"] == sorted(shares) and not any(row["restart"] for row in rows)
            origins = periods[-1]["origins"] if goes_on else []  # the steps of one test share this list
            periods.append({"start": time, "end": None, "routed": sorted(shares), "shares": shares, "origins": origins})
        periods[-1]["origins"].append(origin)
    last = {"routed": [], "baseline": None}
    for period in periods:
        kept = [name for name in last["routed"] if name in period["routed"]]
        choices = (*reversed(period["origins"]), *(kept if len(kept) == 1 else [last["baseline"]]), *period["routed"])
        period["baseline"] = next((name for name in choices if name in period["routed"]), None)
        last = period if period["routed"] else last
    return periods


def between(rows, start, end):
    return [row for row in rows if start <= row["time"] and (end is None or row["time"] < end)]


def with_events(requests, events):
    """Copies of the requests, each with the events that followed it before its user's next request."""
    requests = [request | {"events": []} for request in requests]
    by_user = grouped(requests, lambda request: request["user_id"])
    for event in events:
        if earlier := [request for request in by_user[event["user_id"]] if request["time"] <= event["time"]]:
            earlier[-1]["events"].append(event)
    return requests


def units_of(requests, unit):
    """The requests of each user, run or request."""
    units = grouped(requests, id if unit == "request" else lambda request: request[f"{unit}_id"])
    return [own for key, own in units.items() if key is not None]
