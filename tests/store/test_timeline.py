import pickle
from datetime import date, timedelta

import polars as pl
import pytest

from pipeline.errors import UserError
from pipeline.store.keys import stored_schema
from pipeline.tables import TABLES
from tests.support.logs import ALWAYS, START, request, requests


def window(logs, start, end):
    return logs.store.timeline("requests").between(START + timedelta(hours=start), START + timedelta(hours=end))


def test_an_empty_timeline_has_every_column_and_no_rows(logs):
    timeline = logs.store.timeline("requests")
    assert (timeline.first, timeline.last, timeline.days) == (None, None, [])
    assert timeline.between(*ALWAYS).read().schema == stored_schema(TABLES["requests"]) | {"order": pl.UInt64}
    assert timeline.between(*ALWAYS).user_ids().is_empty()


def test_a_window_holds_its_start_but_not_its_end_and_needs_no_catalog(logs):
    logs.write("a.jsonl", requests(1, 2, 3, 25, 26))
    logs.sync()
    sent = pickle.dumps(window(logs, 2, 26))
    (logs.folder / ".readout/catalog.sqlite").unlink()
    assert sorted(pickle.loads(sent).read(["latency_ms"])["latency_ms"]) == [2, 3, 25]
    assert pickle.loads(sent).read(["latency_ms"], where=pl.col("latency_ms") > 3).rows() == [(25,)]


def test_columns_keep_their_types_whichever_parts_have_them(logs):
    logs.write("a.jsonl", [request(1, output_tokens=5, **{"segment.plan": "pro"})])
    logs.sync()
    logs.write("b.jsonl", [request(25, output_tokens=2**31, **{"segment.os": "ios"})])
    logs.sync()
    assert logs.rows("output_tokens", "segment.").drop("order").to_dicts() == [
        {"output_tokens": 5, "segment.os": None, "segment.plan": "pro"},
        {"output_tokens": 2**31, "segment.os": "ios", "segment.plan": None},
    ]
    assert window(logs, 0, 24).read().schema.items() >= stored_schema(TABLES["requests"]).items()


def test_order_follows_the_files_names_and_then_their_lines(logs):
    logs.write("b.jsonl", requests(4, 1))
    logs.sync()
    logs.write("a.jsonl", requests(3, 26))
    logs.sync()
    assert window(logs, 0, 48).read().sort("order")["latency_ms"].to_list() == [3, 26, 4, 1]


def test_a_windows_key_changes_with_its_own_rows_and_their_order_only(logs):
    logs.write("b.jsonl", requests(1))
    logs.write("c.jsonl", requests(2))
    logs.sync()
    key = window(logs, 0, 24).key
    logs.write("a.jsonl", requests(25))
    logs.move("c.jsonl", "d.jsonl")
    logs.sync()
    assert window(logs, 0, 24).key == key
    logs.move("b.jsonl", "e.jsonl")
    logs.sync()
    assert window(logs, 0, 24).key != key


def test_a_users_id_is_stored_once_a_part_and_survives_the_loss_of_that_row(logs):
    logs.write("a.jsonl", [request(1, user_id="ann"), request(2, user_id=None)])
    logs.write("b.jsonl", [request(3, user_id="ann"), request(4, user_id="ann"), request(5, user_id=None)])
    logs.sync()
    assert sum(logs.store.blobs.get(key).count(b"ann") for key in logs.parts()) == 1
    assert logs.rows("user_id")["user_id"].to_list() == ["ann", None, "ann", "ann", None]
    logs.write("a.jsonl", [request(1, user_id="bob"), request(2, user_id=None)])
    logs.sync()
    assert logs.rows("user_id")["user_id"].to_list() == ["bob", None, "ann", "ann", None]
    assert sorted(window(logs, 0, 5).user_ids()["user_id"]) == ["ann", "bob"]


def test_rows_stored_under_another_time_zone_are_found_on_their_new_days(logs):
    logs.write("a.jsonl", requests(1, 23))
    logs.sync()
    logs.path("a.jsonl").unlink()
    logs.configure("logs/*", timezone="America/New_York")
    logs.sync()
    assert logs.store.timeline("requests").days == [date(2026, 2, 28), date(2026, 3, 1)]


@pytest.mark.parametrize("harm", [None, lambda _: b"", lambda data: data[:-40], lambda data: bytes(len(data))])
def test_a_missing_or_damaged_part_is_explained(placed_logs, harm):
    placed_logs.write("a.jsonl", requests(1, 2))
    placed_logs.sync()
    blobs, [key] = placed_logs.store.blobs, placed_logs.parts()
    if harm:
        blobs.put(key, harm(blobs.get(key)))
    else:
        blobs.delete([key])
    for read in (window(placed_logs, 0, 24).read, window(placed_logs, 0, 24).user_ids):
        with pytest.raises(UserError, match="missing or damaged"):
            read()


@pytest.mark.parametrize(
    ("seconds", "cuts"),
    [([1, 2, 3], []), ([1, 2, 3, 4, 5, 6, 7], [4, 7]), ([5, 5, 5, 5, 9], [6]), ([1, 5, 5, 5, 5], [5]), ([9] * 5, [])],
)
def test_a_window_is_cut_between_seconds_into_slices_that_each_have_rows(logs, seconds, cuts):
    logs.write("a.jsonl", [request(second / 3600) for second in seconds])
    logs.sync()
    assert window(logs, 0, 24).cuts(3) == cuts
