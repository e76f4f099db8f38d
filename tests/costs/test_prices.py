from datetime import UTC, datetime

import polars as pl
import pytest

from pipeline.config.project import Project
from pipeline.costs.prices import price_list, with_prices
from pipeline.store.dtypes import schema_of
from pipeline.tables import TABLES

PROJECT = Project(
    timezone="Europe/Berlin",
    prices={
        "full": {"input": 3, "output": 15, "cache_read": 0.3},
        "cut": [{"from": "2026-10-01", "input": 1, "output": 4}, {"input": 2, "output": 8}],
        "new": {"from": "2026-12-01", "input": 1, "output": 1},
        "embedding": {"input": 0.1},
    },
)
MILLION = {"input_tokens": 1_000_000, "output_tokens": 1_000_000}


def cost(**row):
    rows = pl.DataFrame([{"time": datetime(2026, 11, 1, tzinfo=UTC)} | row], schema_of(TABLES["requests"]))
    return with_prices(rows, price_list(PROJECT))["cost_usd"].item()


def test_each_kind_of_token_has_its_price():
    assert cost(model="full", cache_read_tokens=2_000_000, **MILLION) == pytest.approx(18.6)
    assert cost(model="embedding", input_tokens=1_000_000) == pytest.approx(0.1)


def test_a_logged_cost_stays_even_when_it_is_zero():
    assert cost(model="full", cost_usd=0.0, **MILLION) == 0


def test_a_new_price_starts_at_the_projects_midnight_and_leaves_the_past_alone():
    assert cost(model="cut", time=datetime(2026, 9, 30, 21, 59, tzinfo=UTC), **MILLION) == pytest.approx(10)
    assert cost(model="cut", time=datetime(2026, 9, 30, 22, tzinfo=UTC), **MILLION) == pytest.approx(5)


@pytest.mark.parametrize(
    "row",
    [
        {"model": "unheard-of", **MILLION},
        {"model": None, **MILLION},
        {"model": "new", **MILLION},
        {"model": "full"},
        {"model": "full", "output_tokens": 5},
        {"model": "full", "cache_write_tokens": 5, **MILLION},
    ],
)
def test_a_cost_that_cannot_be_worked_out_stays_unknown(row):
    assert cost(**row) is None
