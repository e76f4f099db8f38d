import polars as pl
import pytest

from tests.support.reading import conformed, reason_for, values_of


@pytest.mark.parametrize(
    ("status", "cells"),
    [
        ("ok", ["OK", " success ", "200", "204", "200 OK", "HTTP 200", "200.0", "", None]),
        ("provider_error", ["Provider-Error", "error", "FAILURE", "500", "529"]),
        ("timeout", ["408", "504"]),
        ("rate_limited", ["Rate Limited", "429"]),
        ("auth_error", ["401", "403"]),
        ("bad_request", ["400", "422"]),
        ("cancelled", ["canceled", "499"]),
    ],
)
def test_statuses_are_read_in_any_spelling(status, cells):
    assert set(values_of("requests", "status", cells)) == {status}


def test_http_codes_may_be_numbers():
    assert values_of("requests", "status", [200.0, None, 503.0]) == ["ok", "ok", "provider_error"]


def test_an_unknown_word_points_to_values():
    assert "is not one of" in reason_for("requests", "status", "Refused")
    assert "`values`" in reason_for("requests", "status", "302")
    assert "`values`" in reason_for("card_events", "kind", "closed")


def test_a_reason_never_quotes_a_cell():
    for cells in (["ann@example.com"], ["user_123"], ["what is my pin"], ["done"]):
        assert "'" not in "".join(conformed("requests", {"status": cells}).rejected["reason"]).replace("source's", "")


def test_flags_are_read_in_any_spelling():
    cells = ["TRUE", "yes", "1", "x", "False", "No", "0", ""]
    assert values_of("routing", "origin", cells) == [True] * 4 + [False] * 3 + [None]
    assert "true or false" in reason_for("routing", "origin", "maybe")


def test_names_keep_their_case_and_words_lose_it():
    assert values_of("requests", "variant", [" No E-Mail ", "cafe\u0301"]) == ["No E-Mail", "café"]
    assert values_of("runs", "column", ["In Review"]) == ["in_review"]


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical, pl.Enum(["a", "b", "rare"])])
@pytest.mark.parametrize("last", ["b", "rare", None])
def test_a_long_column_keeps_a_value_that_occurs_once(dtype, last):
    cells = ["a", "b", "a"] * 10_000 + [last]
    assert values_of("requests", "node", pl.Series(cells, dtype=dtype)) == cells


def test_an_essay_is_no_name():
    assert "too long" in reason_for("events", "name", "x" * 501)
