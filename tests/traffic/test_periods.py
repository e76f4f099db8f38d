from datetime import UTC, datetime

import polars as pl
import pytest

from pipeline.store.splits import with_split_times
from pipeline.traffic.periods import periods_of, splits_of, steps_of_tests


def periods(*splits):
    return periods_of(splits_from(*splits))


def splits_from(*splits):
    """Each split is (weights, origin) or (weights, origin, restart), saved on the 1st, the 2nd, and so on."""
    rows = [
        (datetime(2026, 11, day, tzinfo=UTC), variant, weight, variant == origin, bool(restart))
        for day, (weights, origin, *restart) in enumerate(splits, 1)
        for variant, weight in weights.items()
    ]
    return splits_of(
        pl.DataFrame(rows, ["time", "variant", "weight", "origin", "restart"], orient="row").with_columns(
            feature=pl.lit("chat")
        )
    )["chat"]


def test_a_period_lasts_until_the_shares_change_or_a_split_restarts_it():
    found = periods(
        ({"a": 50, "b": 50}, "a"),
        ({"a": 1, "b": 1, "off": 0}, "a"),
        ({"a": 1, "b": 1}, "a", True),
        ({"a": 3, "b": 1}, "a"),
    )
    assert [(each.start.day, each.end and each.end.day) for each in found] == [(1, 3), (3, 4), (4, None)]
    assert found[-1].shares == {"a": 0.75, "b": 0.25}


def test_the_baseline_is_the_latest_origin_of_the_periods_own_test_or_else_the_variant_that_was_in_use():
    ramp, shipped = [({"b": 1, "a": 1}, "a"), ({"a": 1, "b": 2}, "b")], ({"c": 1}, "c")
    found = periods(*ramp, ({"c": 1, "b": 1}, None), shipped)
    assert [each.baseline for each in found] == ["b", "b", "b", "c"]


@pytest.mark.parametrize(
    ("weights", "baseline", "source"),
    [
        ([{"new": 1, "old": 1}], "old", "name"),
        ([{"prompt-v10": 1, "prompt-v9": 1}], "prompt-v9", "name"),
        ([{"control": 1, "bold": 9}], "control", "name"),
        ([{"atlas": 1, "zephyr": 9}, {"atlas": 9, "zephyr": 1}], "zephyr", "weight"),
        ([{"zephyr": 1}, {"zephyr": 0}, {"atlas": 1, "zephyr": 1}], "zephyr", "earlier"),
        ([{"a": 1, "z": 1}, {"c": 1, "z": 1}], "z", "earlier"),
        ([{"x": 1, "z": 9}, {"x": 1, "y": 1, "z": 1}], "z", "earlier"),
        ([{"x": 1, "z": 1}, {"x": 1, "y": 1, "z": 1}], "x", "nothing"),
        ([{"atlas": 1, "zephyr": 1}], "atlas", "nothing"),
    ],
)
def test_with_no_origin_the_baseline_is_by_the_best_evidence(weights, baseline, source):
    last = periods(*((each, None) for each in weights))[-1]
    assert (last.baseline, last.baseline_from) == (baseline, source)


def test_shipping_the_winner_with_a_holdback_leaves_the_baseline_alone():
    found = periods(({"x": 1, "z": 1}, "z"), ({"x": 95, "z": 5}, "x"))
    assert [each.baseline for each in found] == ["z", "z"]


def test_rows_that_are_saved_seconds_apart_are_one_split():
    saves = [(0, "b", 1), (2, "a", 1), (3, "c", 2), (30, "b", 3), (31, "a", 1)]
    rows = [(datetime(2026, 11, 1, 9, 0, at, tzinfo=UTC), name, w, name == "a", False) for at, name, w in saves]
    saved = pl.DataFrame(rows, ["time", "variant", "weight", "origin", "restart"], orient="row")
    both = with_split_times(pl.concat(saved.with_columns(feature=pl.lit(name)) for name in ("chat", "search")))
    splits = splits_of(both)["search"]
    assert [(each.time.second, each.weights, each.origin, each.period) for each in splits] == [
        (0, {"a": 1, "b": 1, "c": 2}, "a", 0),
        (30, {"a": 1, "b": 3}, "a", 1),
    ]


def test_a_test_lasts_until_its_variants_change_or_a_split_restarts_it():
    splits = splits_from(
        ({"a": 1}, "a"),
        ({"a": 9, "b": 1}, "a"),
        ({"a": 1, "b": 1, "off": 0}, "a"),
        ({"a": 1, "b": 1}, "a", True),
        ({"a": 1, "b": 1, "c": 1}, "a"),
        ({"c": 1}, "c"),
    )
    assert [list(each) for each in steps_of_tests(splits, periods_of(splits))] == [[1, 2], [3], [4]]


def test_a_split_that_routes_nothing_has_no_baseline():
    (off,) = periods(({"a": 0}, "a"))
    assert (off.routed, off.baseline) == ([], None)
