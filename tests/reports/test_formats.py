import re
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reports import formats


@pytest.mark.parametrize(
    ("value", "unit", "printed"),
    [
        (0.125, "share", "12.5%"),
        (0.00402, "share", "0.40%"),
        (0.0000031, "share", "0.0003%"),
        (0.99996, "share", "99.99%"),
        (1, "share", "100.0%"),
        (0, "share", "0%"),
        (0.0004, "usd", "$0.0004"),
        (0.020004, "usd", "$0.0200"),
        (0.05, "usd", "$0.05"),
        (140.19, "usd", "$140.19"),
        (12345.6, "usd", "$12,346"),
        (-2.5, "usd", "−$2.50"),
        (850.2, "ms", "850 ms"),
        (999.7, "ms", "1.00 s"),
        (210_000, "ms", "3.5 min"),
        (3.5, "hours", "3.5 h"),
        (1200, "tokens", "1,200 tokens"),
        (2.6004, "number", "2.60"),
        (100, "number", "100"),
        (-0.0, "number", "0"),
    ],
)
def test_a_figure_has_its_unit_and_a_sensible_precision(value, unit, printed):
    assert formats.number(value, unit) == printed


@pytest.mark.parametrize("unknown", [None, float("nan"), float("inf")])
def test_unknown_is_a_dash(unknown):
    printed = {formats.number(unknown, "usd"), formats.change(unknown), formats.likely_range(1, unknown)}
    assert printed == {formats.DASH}


@settings(derandomize=True)
@given(st.floats(1e-9, 1e14), st.sampled_from(["share", "usd", "tokens", "number"]))
def test_a_figure_that_is_not_zero_never_reads_as_zero_or_far_from_itself(value, unit):
    read = float(re.search(r"[\d,.]+(e[+-]\d+)?", formats.number(value, unit))[0].replace(",", ""))
    assert read == pytest.approx(value * (100 if unit == "share" else 1), rel=0.5 if unit == "share" else 0.05)


@pytest.mark.parametrize(
    ("values", "unit", "printed"),
    [
        ([0.0667, 0.16, 0.19], "number", "0.067|0.160|0.190"),
        ([1.42, 0.653, None], "number", "1.42|0.65|—"),
        ([40, 2, 0], "number", "40|2|0"),
        ([2_000_000, 3.5], "number", "2,000,000|3.5"),
        ([1090, 933], "ms", "1.09 s|0.93 s"),
        ([0.0044, 0.011], "usd", "$0.0044|$0.0110"),
        ([11.072, 0.071, 0.0004], "usd", "$11.07|$0.07|$0.0004"),
        ([1360.4, 547.2], "usd", "$1,360|$547"),
        ([0.013, 0.0057], "share", "1.30%|0.57%"),
        ([0.9997, 0.5], "share", "99.97%|50.0%"),
        ([0, 0], "share", "0%|0%"),
    ],
)
def test_figures_that_are_compared_share_a_unit_and_decimals_unless_one_would_be_lost(values, unit, printed):
    assert "|".join(formats.number(value, formats.alike(values, unit)) for value in values) == printed


@settings(derandomize=True)
@given(st.lists(st.floats(1e-12, 1e18), min_size=1), st.sampled_from(["share", "usd", "tokens", "number"]))
def test_among_any_others_a_figure_never_reads_as_zero_or_far_from_itself(values, unit):
    printed = formats.number(values[0], formats.alike(values, unit))
    read = float(re.search(r"[\d,.]+(e[+-]\d+)?", printed)[0].replace(",", ""))
    assert 0.5 <= read / (values[0] * (100 if unit == "share" else 1)) <= 2


def test_changes_have_a_sign_and_differences_of_shares_are_in_points():
    assert formats.change_range(-0.01, 0.042) == "−1.0% to +4.2%"
    assert formats.difference_range(-0.012, 0.02, "share") == "−1.2 to +2.0 pp"


@pytest.mark.parametrize(
    ("printed", "expected"),
    [
        (formats.change_range(0.000004, 0.391), "+0.1% to +39.1%"),
        (formats.change_range(-0.391, -0.000004, formats.alike([0.5], "share")), "−39.1% to −0.1%"),
        (formats.likely_range(0.000757, 0.0903, formats.alike([0.16, 0.067])), "0.001 to 0.090"),
        (formats.likely_range(0.00012, 0.00034, formats.alike([120.5])), "0.00012 to 0.00034"),
        (formats.likely_range(0, 0), "0 to 0"),
    ],
)
def test_a_range_has_one_precision_and_its_ends_keep_their_signs(printed, expected):
    assert printed == expected


def test_a_range_says_its_unit_once():
    assert formats.likely_range(3, 5, "hours") == "3 to 5 h"
    assert formats.likely_range(900, 1500, "ms") == "0.9 to 1.5 s"


def test_words_agree_with_their_counts():
    assert [formats.count(n, "card") for n in (0, 1, 1200)] == ["0 cards", "1 card", "1,200 cards"]
    assert [formats.wait(days) for days in (0.2, 12, 400)] == ["about 1 more day", "about 12 more days", "over a year"]
    assert [formats.listed(words) for words in ("", "a", "abc")] == ["", "a", "a, b and c"]
    assert [formats.some(words, 2) for words in ("ab", "abcd")] == ["a and b", "a, b and 2 more"]


def test_a_forecast_is_rounded():
    assert [formats.rough(value, "usd") for value in (386.08, 1364.2, None)] == ["$386", "$1,360", formats.DASH]


def test_times_are_in_the_given_zone():
    moment = datetime(2026, 10, 4, 23, 30, tzinfo=UTC)
    assert formats.minute(moment, ZoneInfo("Europe/Berlin")) == "5 Oct 2026, 01:30 CEST"


@settings(derandomize=True, max_examples=300)
@given(
    st.lists(st.none() | st.floats() | st.floats(-2, 2) | st.integers(-(10**6), 10**6), max_size=8),
    st.sampled_from(["share", "usd", "ms", "hours", "tokens", "number"]),
    st.integers(0, 8),
)
def test_a_column_is_printed_as_its_figures_would_be_one_by_one(values, unit, known):
    like = formats.alike(values[:known], unit)
    assert formats.numbers(values, like) == [formats.number(value, like) for value in values]
    assert formats.differences(values, like) == [formats.difference(value, like) for value in values]
