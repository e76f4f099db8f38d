"""What runs and trials cost when a model's price depends on the length of the prompt, or on the service tier."""

import random

import pytest
from pytest import approx

from pipeline.config.project import Project
from pipeline.costs.usage import usage_per_run
from pipeline.dashboards.sources import stored_runs
from pipeline.store.linking import linked
from pipeline.store.linking.sessions import CALL_PROVIDER, CALL_TIME
from pipeline.tables import TABLES
from tests.cards.boards import Board
from tests.evaluations.trials import evaluate, rows, solves
from tests.ingest.tools.exports import answer, published
from tests.ingest.tools.test_agents import counted, described, turn
from tests.spend.logs import START, report_of, steady, table
from tests.support.projects import encode_rows, synced_store, write_project
from tests.support.reading import read
from tests.support.runs import ask, runs_of

SONNET = "claude-sonnet-4-5"  # $3 for a million input tokens, and $6 in a prompt of over 200,000


def used(tokens, model=SONNET):
    return {"model": model, "input_tokens": tokens, "output_tokens": 0}


@pytest.mark.parametrize(
    ("run", "expected"),
    [
        (used(200_000), (0.6, None, None)),
        (used(1_000_000), (None, 3, 6)),
        (used(1_000_000) | {"cost_usd": 4}, (4, None, None)),
        (used(1_000_000, "claude-haiku-4-5"), (1, None, None)),
        (used(100) | {"service_tier": "batch"}, (None, None, None)),
    ],
)
def test_a_total_has_a_cost_only_if_it_shows_which_price_applies(run, expected):
    runs = table("runs", [{"run_id": "r", "time": START} | run])
    found = usage_per_run(Project(), runs, table("usage")).collect()
    assert found.select("cost_usd", "least_usd", "most_usd").row(0) == approx(expected)


def test_a_price_without_tiers_settles_it():
    project = Project(prices={SONNET: {"input": 3, "output": 15}})
    assert runs_of(used(1_000_000), project=project).column("total_cost_usd").to_list() == [3]


@pytest.mark.parametrize("source", ["runs", "usage"])
def test_a_session_costs_the_sum_of_its_calls_at_todays_prices(tmp_path, source):
    lines = [
        *(answer(n, 0, SONNET, {"input_tokens": 250_000}) for n in (1, 1, 2)),
        answer(3, 0, SONNET, {"input_tokens": 100_000}),
        answer(4, 0, "claude-haiku-4-5", {"input_tokens": 100_000}),
        answer(5, 0, SONNET, {"input_tokens": 100_000}, session="s2"),
        answer(6, 0, SONNET, {"input_tokens": 100_000, "service_tier": "priority"}, session="s2"),
    ]
    files = {"a.jsonl": lines, "runs.csv": "run_id,time\ns1,2026-03-01\ns2,2026-03-01\n"}
    sources = {"runs": "runs.csv", source: {"path": "a.jsonl", "format": "claude-code"}}

    def costs(**settings):
        project = write_project(tmp_path, {"sources": sources, **settings}, files)
        return stored_runs(project, synced_store(project)).column("total_cost_usd").to_list()

    assert costs() == approx([3 + 0.3 + 0.1, None])
    own = {"input": 1, "output": 1, "tiers": [{"above": 50_000, "input": 2}], "from": "2026-03-02T12:00:02Z"}
    assert costs(prices={SONNET: own}) == approx([1.5 + 0.5 + 0.2 + 0.1, 0.4])


def test_usage_that_was_stored_without_its_times_is_priced_at_the_runs(tmp_path):
    lines = [answer(n, 0, SONNET, {"input_tokens": 250_000}) for n in (1, 2)]
    stored = read(tmp_path, "a.jsonl", encode_rows("a.jsonl", lines), "usage", format="claude-code").rows
    usage = linked(stored.drop(CALL_TIME, CALL_PROVIDER, strict=False), TABLES["usage"]).rows
    runs = table("runs", [{"run_id": "s1", "time": START}])
    assert usage_per_run(Project(), runs, usage).collect()["cost_usd"].to_list() == [3]


@pytest.mark.parametrize(("provider", "expected"), [("openai", 0.0001575), ("ollama", None)])
def test_a_codex_session_keeps_its_provider_in_usage(tmp_path, provider, expected):
    lines = [described(0), turn(1, "gpt-5"), counted(3, 1)]
    lines[0]["payload"]["model_provider"] = provider
    sources = {name: {"path": "a.jsonl", "format": "codex"} for name in ("runs", "usage")}
    project = write_project(tmp_path, {"sources": sources}, {"a.jsonl": lines})
    assert stored_runs(project, synced_store(project)).column("total_cost_usd").item() == approx(expected)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2))
def test_spend_is_the_same_from_the_requests_or_the_runs_of_transcripts(tmp_path, seed):
    draw = random.Random(seed)

    def usage():
        tokens = {"input_tokens": draw.randint(1, 150_000), "cache_read_input_tokens": draw.randint(0, 150_000)}
        return tokens | {"service_tier": draw.choice(["standard"] * 9 + ["priority"])}

    models = [SONNET, "claude-haiku-4-5"]
    lines = [answer(n * 9000, 99, draw.choice(models), usage(), session=f"s{n // 2}") for n in range(60)]

    def spend(*tables):
        sources = {name: {"path": "a.jsonl", "format": "claude-code"} for name in tables}
        return published(write_project(tmp_path / tables[-1], {"sources": sources}, {"a.jsonl": lines}), "spend")

    totals = [spend(*tables)["total_usd"] for tables in (["requests"], ["runs"], ["runs", "usage"])]
    assert totals == approx([totals[0]] * 3)


def test_caching_saves_more_in_a_long_prompt():
    def saved(tokens):
        week = report_of(steady(7, **used(0), cache_read_tokens=tokens, cost_usd=1.0)).windows[0]
        return week.cache_saved_usd / week.requests / tokens * 1e6

    assert (saved(200_000), saved(200_001)) == approx((3 - 0.3, 6 - 0.6))


def test_spend_gives_the_bounds_and_compares_nothing_by_the_small_runs_alone():
    small, large = (
        steady(14, run_id=lambda days, size=size: [f"{size}-{day}" for day in days], **used(0), cache_read_tokens=size)
        for size in (1000, 1_000_000)
    )
    week = report_of(runs=[small, large]).windows[0]
    assert (week.unknown_runs, week.cost_per_run, week.change) == (168, None, None)
    assert week.cache_unpriced_share == approx(1000 / 1001)
    assert "between $50.40 and $100.80 for 168 runs of claude-sonnet-4-5" in week.cautions[0]


def test_spend_is_still_compared_if_those_runs_could_not_change_the_answer():
    requests = steady(14, 100, cost_usd=lambda days: 1.0 + (days >= 7))
    large = steady(14, 1, run_id=lambda days: list(map(str, days)), **used(1_000_000))
    assert report_of(requests, runs=[large]).windows[0].change == approx(1)


def test_a_group_of_a_dashboard_has_no_cost_from_its_small_runs_alone():
    runs = runs_of(used(1000), used(1_000_000), used(1_000_000, "claude-haiku-4-5"))
    result = ask(runs, "run_column:total_cost_usd:mean", group_by=["model"])
    assert [row.cells[0].value for row in result.rows] == [1, None]
    assert "between $3.00 and $6.00 for 1 run" in result.warnings[0]


def test_no_variant_is_the_better_buy_for_its_small_cards():
    board = Board().cards("flat", [1 + n / 1000 for n in range(200)]).cards("tiered", [None] * 200)
    for n, run in enumerate(board.rows["runs"][200:]):
        run |= used(100_000 + n if n % 10 else 10_000_000)
    report = board.report()
    assert (report.answer.action, report.answer.cheaper, report.variants["tiered"].cost_usd) == (
        "check_data",
        None,
        None,
    )
    assert [each[:54] for each in report.cautions] == ["The cost is between $3.27 and $6.27 for a finished car"]
    assert sum(card.cost_usd is not None for card in report.cards) == 380


@pytest.mark.parametrize(("rival_cost", "best_value"), [(0.2, "rival"), (0.5, None)])
def test_a_best_value_is_named_only_if_it_holds_at_either_price(rival_cost, best_value):
    tokens = [10_000] * 475 + [2_000_000] * 25
    report = evaluate(rows(SONNET, solves(300, 500), **used(tokens)), rows("rival", solves(299, 500), rival_cost))
    assert (report.answer.best_value, report.variants[SONNET].cost_per_task) == (best_value, None)
    assert "between $0.33 and $0.63 for a task of claude-sonnet-4-5" in report.warnings[0]
