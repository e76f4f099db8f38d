"""Data that would make a plain group-by mislead."""

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm

from pipeline.config.project import Project
from pipeline.dashboards.refusals import Refusal
from pipeline.store.dtypes import schema_of
from pipeline.tables import TABLES
from reports import dashboard_table
from reports.charts.dashboard import draw
from reports.models.dashboard import ChartReport, DashboardReport
from reports.pages.dashboard import summarise
from tests.support.runs import ask, runs_of, values


def with_rounds(scores, **columns):
    return {"metrics": {"m": {"per_round": {str(n): float(score) for n, score in enumerate(scores, 1)}}}, **columns}


@pytest.mark.parametrize("seed", range(3))
def test_sem_below_the_run_grain_is_clustered_by_run_as_statsmodels_does_it(seed):
    rng = np.random.default_rng(seed)
    runs = [rng.normal(rng.normal(5, 2), 0.5, rng.integers(1, 20)) for _ in range(16)]
    rows = [with_rounds(scores, model="ab"[place % 2]) for place, scores in enumerate(runs)]
    found = values(ask(runs_of(*rows), "m:sem", "m:mean", grain="round", group_by=["model"]))
    for model, own in (("a", runs[::2]), ("b", runs[1::2])):
        scores, clusters = np.concatenate(own), np.repeat(range(len(own)), list(map(len, own)))
        fit = sm.OLS(scores, np.ones(len(scores))).fit(cov_type="cluster", cov_kwds={"groups": clusters})
        assert found[model] == pytest.approx(fit.bse[0])


def test_sem_of_one_round_of_each_run_is_the_plain_one_and_equal_values_have_none():
    runs = runs_of(with_rounds([1, 0.1]), with_rounds([3, 0.1]), with_rounds([5, 0.1, 9]))
    found = values(ask(runs, "m:sem", grain="round", group_by=["round_number"]))
    assert found == {"1": pytest.approx(2 / 3**0.5), "2": 0, "3": None}


def test_within_one_run_a_score_has_a_sem_and_a_run_column_has_none():
    runs = runs_of(with_rounds([1, 3], cost_usd=2))
    (row,) = ask(runs, "m:sem", "run_column:total_cost_usd:sem", grain="round").rows
    assert [cell.value for cell in row.cells] == [pytest.approx(1), None]


def evaluated(model, scores):
    keyed = [{"keys": {"sample_id": place}, "value": score} for place, score in enumerate(scores)]
    known = [score for score in scores if score is not None]
    match = {"score": sum(known) / len(known), "keyed": keyed}
    return {"model": model, "metrics": {"match": match, "errored_samples": scores.count(None)}}


@pytest.mark.parametrize(("grain", "said"), [("keyed", "2 of 4 missing"), ("run", "2 errored samples left out")])
def test_a_model_that_leads_by_crashing_is_shown_to_have_crashed(grain, said):
    runs = runs_of(evaluated("crashy", [1, None, 1, None]), evaluated("steady", [1, 1, 1, 0]))
    result = ask(runs, "match:mean", grain=grain, group_by=["model"])
    head, rows = dashboard_table.printed(result)
    assert (head[-1], [row[-1] for row in rows]) == ("errored samples", ["2", "0"])
    assert "2 samples of these runs ended in an error" in result.warnings[0]
    chart = ChartReport(title="Match", kind="bar", result=result)
    assert f"crashy ({said})" in draw(chart, light=False).notes[-1]
    report = DashboardReport(group="g", id="a", name="A", as_of=None, run_count=2, charts=[chart])
    assert said in summarise(report).answer
    assert ask(runs, "match:mean", grain=grain, filters=["model:in:steady"]).warnings == []


def twins(**options):
    return runs_of(
        {"run_id": "1", "experiment": "first", "cost_usd": 1},
        {"run_id": "1", "experiment": "second", "cost_usd": 10},
        {"run_id": "2", "experiment": "second", "cost_usd": 100},
        **options,
    )


def test_runs_that_share_an_id_keep_their_own_cost_and_group():
    found = values(ask(twins(), "run_column:total_cost_usd:sum", group_by=["run_id"]))
    assert found == {"1 (first)": 1, "1 (second)": 10, "2": 100}
    assert ask(twins(), "run_column:total_cost_usd:sum", filters=["run_id:in:1"]).run_count == 2


def test_usage_of_a_shared_id_makes_the_cost_unknown_and_says_why():
    rows = [{"run_id": run_id, "model": "m", "cost_usd": 5.0} for run_id in "12"]
    usage = pl.DataFrame(rows, schema=schema_of(TABLES["usage"]))
    result = ask(twins(read_usage=lambda: usage), "run_column:total_cost_usd:sum", group_by=["run_id"])
    assert values(result) == {"1 (first)": None, "1 (second)": None, "2": 5}
    assert "share an id, such as '1'" in result.warnings[0]


@pytest.mark.parametrize(
    ("filters", "days"),
    [
        (["day:gte:2026-09-02"], "23"),
        (["day:gte:2026-09-02", "day:lte:2026-09-02"], "2"),
        (["time:lte:2026-09-02"], "12"),
        (["time:gte:2026-09-02T12:00:00Z"], "23"),
        (["time:gte:2026-09-02 14:01+02:00"], "3"),
        (["model:gte:2026-09-02"], ""),
    ],
)
def test_days_and_times_are_filtered_by_a_range_that_includes_its_ends(filters, days):
    runs = runs_of(*({"time": f"2026-09-0{day}T12:00:00Z", "model": "m"} for day in "123"))
    result = ask(runs, "run_column:total_cost_usd:count", group_by=["day"], filters=filters)
    assert "".join(day[-1] for day in values(result)) == days


@pytest.mark.parametrize("bound", ["2026", "2026-13-01", "1/9/2026"])
def test_a_day_is_compared_only_with_a_date(bound):
    with pytest.raises(Refusal, match="2026-09-01"):
        ask(runs_of({}), "run_column:total_cost_usd:count", filters=[f"day:gte:{bound}"])


def test_the_share_of_a_cost_that_comes_from_prices_is_said():
    project = Project.model_validate({"prices": {"m": {"input": 1, "output": 1}}})
    runs = runs_of({"cost_usd": 3}, {"model": "m", "input_tokens": 1_000_000, "output_tokens": 0}, project=project)
    result = ask(runs, "run_column:total_cost_usd:sum")
    assert result.estimated_cost_share == 0.25
    assert "of the cost is estimated" in dashboard_table.basis(result)


@pytest.mark.parametrize(
    ("costs", "ending"),
    [
        ([1, None], "is $1.00 for model-0, and unknown for 1 other group."),
        ([1, 2, None], "It is unknown for 1 other group."),
    ],
)
def test_the_headline_says_when_a_group_has_no_figure(costs, ending):
    runs = runs_of(*({"model": f"model-{n}", "cost_usd": cost} for n, cost in enumerate(costs)))
    chart = ChartReport(
        title="Cost", kind="bar", result=ask(runs, "run_column:total_cost_usd:mean", group_by=["model"])
    )
    report = DashboardReport(group="g", id="a", name="A", as_of=None, run_count=2, charts=[chart])
    assert summarise(report).answer.endswith(ending)
