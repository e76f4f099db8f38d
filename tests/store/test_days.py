import pickle
import random
import shutil
from collections import defaultdict

import polars as pl
import pytest

from pipeline.store import days
from pipeline.store.status import Place, Repeats
from tests.support.logs import request, requests
from tests.support.projects import synced_store, write_project

MINUTE = 1 / 60


def attempt(hour, number, **changes):
    return request(hour, request_id="r", attempt=number, user_id="ann", status="ok") | changes


def test_attempts_are_one_request_of_the_day_on_which_it_began(logs):
    first = attempt(24 - MINUTE, 1, status="timeout", model="large", cost_usd=1, retries=1, latency_ms=5)
    logs.write("a.jsonl", [attempt(24, 2, variant="b", model="small", cost_usd=2, latency_ms=7), first])
    logs.sync()
    columns = ["variant", "status", "model", "latency_ms", "cost_usd", "failed_usd", "retries"]
    assert [day.read(columns).rows() for day in logs.store.days("requests")] == [
        [("a", "ok", "small", 60_007, 3, 1, 2)],
        [],
    ]


def test_each_attempt_is_priced_before_they_are_merged_and_a_success_without_a_cost_leaves_it_unknown(logs):
    logs.write("a.jsonl", [attempt(1, 1, status="timeout", cost_usd=1), attempt(1.1, 2), request(2, request_id="q")])
    logs.sync()
    [day] = logs.store.days("requests")
    assert day.read(["cost_usd"])["cost_usd"].to_list() == [None, None]
    priced = day.read(["cost_usd"], lambda rows: rows.fill_null(10), where=pl.col("request_key").is_not_null())
    assert priced["cost_usd"].to_list() == [10, 11]


@pytest.mark.parametrize(
    ("hour", "changes", "count"),
    [
        (23.5, {}, 1),
        (24.5, {"user_id": None}, 1),
        (23, {"user_id": "bob"}, 1),
        (23, {"feature": "search"}, 2),
        (23.5, {"user_id": "bob"}, 2),
        (25, {}, 2),
        (26, {"attempt": 2}, 2),
        (47, {}, 2),
    ],
)
def test_two_rows_with_one_request_id_are_one_only_if_nothing_says_otherwise(logs, hour, changes, count):
    logs.write("a.jsonl", [attempt(23, 1), attempt(hour, 1, **changes)])
    logs.sync()
    assert len(logs.hours()) == count


def test_events_share_an_id_only_under_one_name_and_exposures_have_none(tmp_path):
    def event(day, name):
        return {"time": f"2026-03-0{day}", "user_id": "ann", "name": name, "event_id": "1"}

    exposure = {"time": "2026-03-01", "feature": "chat", "variant": "a", "user_id": "ann"}
    files = {"e.csv": [event(1, "buy"), event(1, "view"), event(1, "buy"), event(2, "buy")], "x.csv": [exposure] * 2}
    store = synced_store(write_project(tmp_path, {"sources": {"events": "e.csv", "exposures": "x.csv"}}, files))
    assert [sorted(day.read(["name"])["name"]) for day in store.days("events")] == [["buy", "view"], ["buy"]]
    assert [len(day.read(["user_key"])) for day in store.days("exposures")] == [2]


def test_repeats_that_differ_are_counted_apart_and_a_file_that_exists_wins(logs):
    logs.write("z.csv", [attempt(1, 1, cost_usd=1), *requests(2, 3, 4)])
    logs.sync()
    logs.path("z.csv").unlink()
    logs.write("a.csv", [attempt(1.1, 1, cost_usd=2)] * 2)
    assert logs.sync().repeats == Repeats(2, 1, (Place("logs/z.csv", 2), Place("logs/a.csv", 3)))
    assert logs.rows("cost_usd")["cost_usd"].drop_nulls().to_list() == [2]


def test_a_days_key_changes_only_when_the_next_day_reaches_into_it(logs):
    def first_key():
        logs.sync()
        return logs.store.days("requests")[0].key

    logs.write("a.jsonl", [attempt(23.9, 1), *requests(1, 1, request_id="q")])
    key = first_key()
    logs.write("b.jsonl", requests(24.1, request_id="other"))
    assert first_key() == key
    logs.append("b.jsonl", [attempt(24.2, 2)])
    assert first_key() != key


def test_a_day_needs_neither_the_catalog_nor_the_cache(logs):
    logs.write("a.jsonl", [attempt(23.9, 1), attempt(24.1, 2), *requests(1, 1, request_id="q")])
    logs.sync()
    sent = pickle.dumps(logs.store.days("requests"))
    (logs.folder / ".readout/catalog.sqlite").unlink()
    shutil.rmtree(logs.folder / ".readout/cache")
    assert [day.read(["retries"])["retries"].to_list() for day in pickle.loads(sent)] == [[None, 1], []]


@pytest.mark.parametrize("seed", range(4))
def test_any_requests_cost_what_their_attempts_did_whatever_the_zone_and_the_batches(logs, monkeypatch, seed):
    draw, rows, costs = random.Random(seed), [], defaultdict(int)
    for number in range(60):
        hour = draw.choice([draw.uniform(0, 96), 24 * draw.randint(1, 3) - draw.random()])
        for nth in range(1, draw.choice([2, 2, 3, 5])):
            row = attempt(hour, nth, request_id=f"r{number}", user_id=f"u{number % 7}", cost_usd=draw.randint(1, 99))
            rows += [row] * draw.choice([1, 1, 2])
            costs[number] += row["cost_usd"]
            hour += draw.uniform(0, 1.9)
    draw.shuffle(rows)
    monkeypatch.setattr(days, "_ROWS_AT_ONCE", [1, 90][seed % 2])
    logs.write("a.jsonl", rows)
    logs.sync()
    logs.configure("logs/*", timezone=["UTC", "Asia/Tokyo"][seed // 2])
    assert sorted(logs.rows("cost_usd")["cost_usd"]) == sorted(costs.values())
