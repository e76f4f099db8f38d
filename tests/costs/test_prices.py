import random
from datetime import UTC, datetime, timedelta

import genai_prices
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
        "voice": {"input": 1, "output": 2, "input_audio": 10, "output_audio": 20},
        "gpt-5": [
            {"from": "2026-06-01", "input": 1, "output": 1},
            {"service_tier": "batch", "input": 0.5, "output": 0.5},
        ],
        "tiered": {
            "input": 1,
            "output": 10,
            "cache_write": 2,
            "cache_write_1h": 5,
            "tiers": [{"above": 1000, "output": 20}, {"above": 100, "input": 3}],
        },
    },
)
NOW = datetime(2026, 11, 1, tzinfo=UTC)
MILLION = {"input_tokens": 1_000_000, "output_tokens": 1_000_000}


def cost(**row):
    rows = pl.DataFrame([{"time": NOW} | row], schema_of(TABLES["requests"]))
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
        {"model": "full", "status": "ok", "input_tokens": 0, "output_tokens": 0},
        {"model": "full", "output_tokens": 5},
        {"model": "full", "cache_write_tokens": 5, **MILLION},
    ],
)
def test_a_cost_that_cannot_be_worked_out_stays_unknown(row):
    assert cost(**row) is None


def tokens(prompt, written=1000, **others):
    return {"input_tokens": prompt, "output_tokens": written, **others}


def test_a_long_prompt_has_its_own_list_price_and_cached_tokens_count_towards_it():
    assert cost(model="claude-sonnet-4-5", **tokens(200_000)) == pytest.approx(0.615)
    assert cost(model="claude-sonnet-4-5", **tokens(300_000)) == pytest.approx(1.8225)
    assert cost(model="claude-sonnet-4-5", **tokens(1, 0, cache_read_tokens=200_000)) == pytest.approx(0.120006)


def test_a_list_price_is_that_of_the_rows_date():
    assert cost(model="o3", time=datetime(2025, 6, 9, 23, tzinfo=UTC), **MILLION) == pytest.approx(50)
    assert cost(model="o3", time=datetime(2025, 6, 10, tzinfo=UTC), **MILLION) == pytest.approx(10)


@pytest.mark.parametrize(
    ("model", "provider", "dollars"),
    [
        ("gpt-4o", None, 2.5),
        ("GPT-4o-2024-08-06", "openai.chat", 2.5),
        ("openai/gpt-4o", "litellm", 2.5),
        ("openai:gpt-4o", "openai", 2.5),
        ("claude-haiku-4-5-20251001", None, 1),
        ("claude-3-5-haiku-latest", "anthropic", 0.8),
        ("vertex_ai/claude-3-5-sonnet@20240620", None, 3),
        ("us.anthropic.claude-sonnet-4-5-20250929-v1:0", None, 3.3),
        ("bedrock/global.anthropic.claude-sonnet-4-5-20250929-v1:0", "aws.bedrock", 3),
        ("gemini/gemini-2.5-flash", "gcp.gemini", 0.3),
        ("claude-sonnet-4-5-ours", None, None),
        ("claude-sonnet-4-50", None, None),
        ("ft:gpt-4o-2024-08-06:shop::abc", "openai", None),
        ("claude", None, None),
        ("prod/gpt-4o", None, None),
        ("gpt-4o", "ollama", None),
        ("gpt-oss-120b", None, None),
        ("deepseek-r1", None, None),
        ("gpt-4o-realtime-preview", None, None),
    ],
)
def test_only_a_model_that_is_beyond_doubt_has_a_list_price(model, provider, dollars):
    found = cost(model=model, provider=provider, **tokens(100_000, 0))
    assert found == (dollars and pytest.approx(dollars / 10))


@pytest.mark.parametrize(("tier", "dollars"), [("default", 12.5), ("flex", None), ("batch", None), ("priority", None)])
def test_only_the_standard_service_tier_has_a_list_price(tier, dollars):
    assert cost(model="gpt-4o", service_tier=tier, **MILLION) == dollars


def test_the_projects_prices_win_from_their_date_and_for_their_service_tier():
    assert cost(model="gpt-5", **MILLION) == pytest.approx(2)
    assert cost(model="gpt-5", service_tier="flex", **MILLION) == pytest.approx(2)
    assert cost(model="gpt-5", service_tier="batch", **MILLION) == pytest.approx(1)
    assert cost(model="gpt-5", time=datetime(2026, 1, 1, tzinfo=UTC), **MILLION) == pytest.approx(11.25)


def test_the_projects_tiers_and_one_hour_cache_writes():
    writes = {"cache_write_tokens": 30, "cache_write_1h_tokens": 10}
    assert cost(model="tiered", **tokens(70, 1, **writes)) == pytest.approx((70 + 10 + 20 * 2 + 10 * 5) / 1e6)
    assert cost(model="tiered", **tokens(71, 1, **writes)) == pytest.approx((71 * 3 + 10 + 20 * 2 + 10 * 5) / 1e6)
    assert cost(model="tiered", **tokens(2000, 1)) == pytest.approx((2000 * 3 + 20) / 1e6)


def test_the_estimated_part_of_each_cost_is_given():
    rows = [{"model": "full", "cost_usd": 1.0}, {"model": "full"}, {"model": "unheard-of"}]
    rows = pl.DataFrame([{"time": NOW, **MILLION, **row} for row in rows], schema_of(TABLES["requests"]))
    assert with_prices(rows, price_list(PROJECT)).select("cost_usd", "estimated_usd").rows() == [
        (1, 0),
        (18, 18),
        (None, 0),
    ]


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ({"model": "gemini-2.0-flash"}, 0.6 * 0.1 + 0.4 * 0.7 + 0.4),
        ({"model": "gemini-2.0-flash", "cache_read_tokens": 5}, None),
        ({"model": "gemini-2.0-flash", "output_audio_tokens": 5}, None),
        ({"model": "full"}, None),
        ({"model": "voice", "output_audio_tokens": 500_000}, 0.6 + 0.4 * 10 + 0.5 * 2 + 0.5 * 20),
    ],
)
def test_sound_has_its_own_price_or_none(row, expected):
    assert cost(input_audio_tokens=400_000, **MILLION, **row) == pytest.approx(expected)


def test_cache_keys_change_with_the_list_prices(monkeypatch):
    before = repr(price_list(PROJECT))
    monkeypatch.setattr("pipeline.costs.prices._list_prices_version", lambda: "another")
    assert repr(price_list(PROJECT)) != before


def test_many_rows_at_once_cost_what_the_library_says_of_each():
    rng = random.Random(0)
    models = ["claude-sonnet-4-5", "claude-opus-4-6", "o3", "gpt-4o-mini", "gemini-2.5-pro", "deepseek-chat"]
    rows, expected = [], []
    for _ in range(300):
        model, moment = rng.choice(models), NOW - timedelta(rng.uniform(0, 600))
        fresh, read, short, long = (rng.choice([0, rng.randrange(150_000)]) for _ in range(4))
        cached = {"cache_read_tokens": read, "cache_write_tokens": short + long, "cache_write_1h_tokens": long}
        rows.append({"time": moment, "model": model, **tokens(fresh, **cached)})
        usage = genai_prices.Usage(**tokens(fresh + read + short + long, **cached))
        expected.append(float(genai_prices.calc_price(usage, model, genai_request_timestamp=moment).total_price))
    found = with_prices(pl.DataFrame(rows, schema_of(TABLES["requests"])), price_list(PROJECT))
    assert found["cost_usd"].to_list() == pytest.approx(expected)
