from itertools import combinations

import numpy as np
import polars as pl
import pytest

from pipeline.config.evaluations import Evaluation
from pipeline.config.project import Project
from pipeline.demo.trials import CONTENDERS, trials_table
from pipeline.errors import UserError
from pipeline.evaluations.report import evaluation_reports
from reports.models.evaluation import EvaluationReport
from reports.site import SiteInfo, render_report
from tests.evaluations.trials import close_models, evaluate, rows, solves, table


def frontier(report):
    return {name for name, each in report.variants.items() if each.on_frontier}


def test_pairing_tells_close_models_apart_though_their_ranges_overlap():
    report = evaluate(*close_models())
    (pair,) = report.pairs
    assert report.variants["small"].high > report.variants["big"].low
    assert (pair.first, pair.second, pair.difference) == ("big", "small", pytest.approx(-0.044))
    assert (pair.better, pair.first_wins, pair.second_wins, pair.more_tasks) == ("big", 30, 8, None)
    assert (report.answer.best, report.answer.best_value) == (["big"], "big")
    assert [(each.rank_low, each.rank_high) for each in report.leaderboard.values()] == [(1, 1), (2, 2)]
    assert "$18.18 per extra task solved" in report.answer.reasons[1]


def test_repeating_the_same_attempt_does_not_narrow_a_range():
    once, often = (evaluate(rows("a", np.tile(solves(30, 80), (n, 1)).T)).variants["a"] for n in (1, 5))
    assert (often.trials, often.low, often.high) == (400, once.low, once.high)
    assert "If the rows are copies" in evaluate(*[rows("a", solves(30, 80))] * 2).warnings[0]


@pytest.mark.parametrize("marked_by", ["no score", "error", "agent_timeout"])
def test_an_error_counts_as_failed_and_the_score_without_errors_is_beside_it(marked_by):
    task = np.arange(200)
    crashy = rows("crashy", np.where(task % 2, np.nan, task % 20 > 0))
    if marked_by != "no score":
        crashy = rows("crashy", task % 20 > 0, status=np.where(task % 2, marked_by, "ok"))
    report = evaluate(rows("steady", task % 10 < 7), crashy)
    found = report.variants["crashy"]
    assert (found.value, found.value_without_errors, found.errors) == (0.45, 0.9, 100)
    assert report.answer.best == ["steady"]
    assert "Without them crashy would lead" in report.warnings[0]


@pytest.mark.parametrize("status", ["failed", "no_error", "completed"])
def test_a_wrong_answer_is_no_error(status):
    assert evaluate(rows("a", [0, 1], status=status)).variants["a"].errors == 0


def test_equal_models_share_the_lead_and_the_cheaper_is_the_best_value():
    top = solves(700, 1000)
    report = evaluate(
        rows("dear", top, 3.0),
        rows("fair", top, 1.0),
        rows("poor", solves(400, 1000), 2.0),
        rows("tiny", solves(200, 1000), 0.1),
    )
    assert (report.answer.best, report.answer.best_value, report.answer.settled) == (["fair", "dear"], "fair", True)
    assert frontier(report) == {"fair", "tiny"}
    assert report.variants["fair"].cost_per_solved == pytest.approx(1 / 0.7)


@pytest.mark.parametrize(
    ("tasks", "margin", "chosen"), [(100, "2%", "dear"), (3000, "2%", "cheap"), (100, "10%", "cheap")]
)
def test_the_best_value_must_be_shown_to_be_within_the_margin(tasks, margin, chosen):
    report = evaluate(
        rows("dear", solves(0.7 * tasks, tasks), 3.0), rows("cheap", solves(0.69 * tasks, tasks), 1.0), margin=margin
    )
    assert report.answer.best_value == chosen
    assert ("more tasks would show" in report.answer.reasons[-1]) == (chosen == "dear")


@pytest.mark.parametrize("cost", [None, 0.0, *(np.where(np.arange(1000) < 500, 0.01, n) for n in (np.nan, 0))])
def test_an_unknown_cost_is_never_cheap(cost):
    report = evaluate(rows("known", solves(700, 1000), 3.0), rows("unknown", solves(700, 1000), cost))
    assert (report.answer.best_value, frontier(report)) == ("known", {"known"})
    assert report.variants["unknown"].cost_per_task is None
    assert "best value" not in report.answer.headline


def test_tokens_are_priced_by_the_model_or_else_the_variant():
    project = Project(prices={"a": {"input": 1, "output": 2}})
    (report,) = evaluation_reports(project, table(rows("a", [1, 0], input_tokens=10**6, output_tokens=10**6)))
    assert report.variants["a"].cost_per_task == pytest.approx(3)
    assert report.notes == ["100% of the cost is estimated from tokens and prices."]


def test_a_variant_that_ran_only_the_easy_cheap_tasks_gains_nothing_by_it():
    solved, cost = solves(160, 400), np.where(np.arange(400) < 200, 1.0, 9.0)
    report = evaluate(rows("whole", solved, cost), rows("partial", solved[:200], cost[:200] * 0.9))
    found = report.variants["partial"]
    assert (found.value, found.ranked_value, found.partial, found.incomplete) == (0.8, 0.4, True, True)
    assert (found.cost_per_task, found.ranked_cost) == pytest.approx((0.9, 4.5))
    assert (report.pairs[0].difference, report.answer.leader, report.answer.best_value) == (0, "whole", "whole")


def test_a_lucky_few_tasks_do_not_lead():
    report = evaluate(rows("a", solves(60, 100)), rows("b", solves(40, 100)), rows("lucky", [1, 1], first_task=98))
    assert (report.answer.leader, next(iter(report.leaderboard))) == ("a", "a")
    assert report.answer.headline == "a leads, at 60.0%. lucky ran too few of its tasks to tell."


def test_variants_with_no_task_in_common_are_not_compared():
    report = evaluate(rows("a", solves(90, 100), 2.0), rows("b", solves(10, 100), 1.0, first_task=100))
    assert (report.pairs[0].difference, report.answer.best_value, report.answer.settled) == (None, None, False)
    assert "cannot be compared" in report.answer.headline


def test_related_tasks_widen_the_ranges_unless_groups_are_only_categories():
    groups = [f"g{task // 20}" for task in range(200)]
    variants = rows("a", solves(140, 200), group=groups), rows("b", solves(100, 200), group=groups)
    clustered, plain = evaluate(*variants), evaluate(*variants, cluster=False)
    assert (clustered.answer.best, plain.answer.best) == (["a", "b"], ["a"])
    assert clustered.groups.scores["b"] == [1] * 5 + [0] * 5


def test_one_id_in_two_groups_is_two_tasks():
    report = evaluate(rows("a", [1, 1], group="x"), rows("a", [0, 0], group="y"))
    assert report.tasks.names == ["x/t00000", "x/t00001", "y/t00000", "y/t00001"]


def test_pass_rates_equal_a_count_over_every_choice_of_attempts():
    scores = np.random.default_rng(1).random((30, 5)) < 0.5
    for rate in evaluate(rows("a", scores)).variants["a"].pass_rates:
        chosen = scores[:, list(combinations(range(5), rate.k))]
        assert (rate.any_passes, rate.all_pass) == pytest.approx((chosen.any(2).mean(), chosen.all(2).mean()))
    assert rate.k == 5


def test_running_only_failures_again_is_pointed_out():
    report = evaluate(rows("a", solves(50, 100)), rows("a", solves(25, 50), first_task=50))
    assert "more attempts at the tasks that went badly" in report.warnings[0]


def test_a_month_of_good_nights_does_not_hide_the_first_bad_one():
    nights = [rows(name, solves(70, 100), day=day) for name in ("main", "nightly") for day in range(30)]
    steady = evaluate(*nights, rows("nightly", solves(68, 100), day=30), baseline="main")
    assert (steady.variants["nightly"].trials, steady.answer.regressions) == (3100, [])
    broken = evaluate(*nights, rows("nightly", solves(40, 100), day=30), baseline="main")
    assert (broken.variants["nightly"].value, broken.answer.regressions) == (0.4, ["nightly"])
    assert "nightly went from 70.0% to 40.0%" in broken.warnings[0]


def test_a_later_run_of_only_the_failures_replaces_nothing():
    report = evaluate(rows("a", solves(50, 100), day=0), rows("a", np.ones(50), first_task=50, day=20))
    assert report.variants["a"].trials == 150


def test_one_extreme_score_does_not_widen_the_margin():
    seconds = np.append(np.full(1999, 2.0), 100)
    report = evaluate(rows("fast", seconds, 1.0), rows("slow", np.minimum(seconds + 1, 100), 0.9), better="lower")
    assert (report.answer.best_value, report.margin) == ("fast", pytest.approx(0.12, abs=0.01))


def test_on_a_very_hard_benchmark_solving_almost_nothing_is_no_best_value():
    variants = rows("a", solves(30, 2000), 1.0), rows("b", solves(3, 2000), 0.1)
    assert (evaluate(*variants).answer.best_value, evaluate(*variants, margin="2%").answer.best_value) == ("a", "b")


def test_when_every_trial_fails_nothing_is_recommended():
    answer = evaluate(*(rows(name, np.zeros(500), cost) for name, cost in (("a", 1.0), ("b", 0.1))), margin="2%").answer
    assert (answer.best_value, answer.settled, "cannot be compared" in answer.headline) == (None, False, True)


def test_shares_beside_percentages_are_pointed_out():
    report = evaluate(rows("a", np.linspace(0.5, 1, 30)), rows("b", np.linspace(20, 60, 30)))
    assert "No score of a is above 1" in report.warnings[0]


def test_a_leader_that_ran_few_tasks_is_said_to_have():
    report = evaluate(rows("whole", solves(50, 400)), rows("partial", solves(95, 100)))
    assert report.answer.headline == "partial scores best, at 95.0% on the 100 of 400 tasks that it ran."


def test_the_most_that_the_best_value_is_behind_is_the_end_of_its_range():
    poor = (rows(name, solves(100, 1000), 0.1) for name in "wxyz")
    report = evaluate(rows("dear", solves(700, 1000), 3.0), rows("fair", solves(695, 1000), 1.0), *poor)
    assert f"fair is at most {-100 * report.pairs[0].low:.1f} pp behind" in " ".join(report.answer.reasons)


def test_another_scale_and_direction_give_the_same_verdicts():
    plain = evaluate(*close_models())
    turned = evaluate(
        *(each.with_columns(score=5 - 4 * pl.col("score")) for each in close_models()), better="lower", scale=(1, 5)
    )
    assert (turned.answer.best, turned.margin, turned.unit) == (["big"], 0.08, "number")
    assert turned.variants["big"].low == pytest.approx(5 - 4 * plain.variants["big"].high)
    assert turned.pairs[0].high == pytest.approx(-4 * plain.pairs[0].low)
    assert "ahead of small" in turned.answer.reasons[0]


def test_a_variant_worse_than_the_baseline_is_a_regression():
    assert evaluate(*close_models(), baseline="big").answer.regressions == ["small"]
    assert evaluate(*close_models(), baseline="small").answer.regressions == []


def test_a_range_that_leaves_out_zero_but_is_not_confirmed_is_explained():
    report = evaluate(rows("a", solves(57, 100)), *(rows(name, solves(50, 100)) for name in "bcde"))
    assert (report.pairs[0].high < 0, report.pairs[0].better, len(report.answer.best)) == (True, None, 5)
    assert "Among 10 pairs" in report.answer.reasons[1]


def test_a_metric_can_be_the_score():
    report = evaluate(rows("a", [0, 0], **{"metric.judge": [1.0, 0.5]}), score="Judge")
    assert (report.score, report.variants["a"].value) == ("metric.judge", 0.75)


@pytest.mark.parametrize(
    ("scores", "settings", "message"),
    [
        ([np.nan], {}, "No trial has a `score`"),
        ([1], {"score": "judge"}, "No trial has 'judge'"),
        ([7], {"scale": (1, 5)}, "7 lies outside"),
        ([1], {"baseline": "modle"}, "Did you mean 'model'"),
    ],
)
def test_a_mistake_is_named(scores, settings, message):
    with pytest.raises(UserError, match=message):
        evaluate(rows("model", scores), **settings)


@pytest.mark.parametrize("margin", [2, "0%", "lots", "nan"])
def test_a_margin_that_is_no_share_is_refused(margin):
    with pytest.raises(ValueError, match="written as 2%"):
        Evaluation(margin=margin)


def test_too_many_variants_fail_only_their_own_evaluation():
    ids = table(rows("a", np.ones(101))).with_columns(
        variant=pl.col("task_id").cast(pl.Categorical), evaluation=pl.lit("ids", pl.Categorical)
    )
    failed = {}
    reports = evaluation_reports(Project(), pl.concat([ids, table(rows("a", [1]))]), failed.__setitem__)
    assert [report.name for report in reports] == ["bench"]
    assert "101 variants" in str(failed["ids"])


def test_the_demo_finds_its_truth():
    trials = trials_table(np.random.default_rng(1)).drop("time", "evaluation")
    report = evaluate(trials)
    assert (sorted(report.answer.best), report.answer.best_value) == (["atlas-large", "birch-2"], "birch-2")
    assert all(each.low < CONTENDERS[name].score < each.high for name, each in report.variants.items())


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("seed", range(25))
def test_any_trials_give_a_consistent_report_and_a_page(seed):
    rng = np.random.default_rng(seed)
    variants = []
    for name in range(rng.integers(1, 6)):
        shape = rng.choice([1, 2, 40]), rng.integers(1, 4)
        scores = [rng.random(shape) < rng.random(), rng.normal(3, 9, shape), np.ones(shape), np.zeros(shape)][
            rng.choice(4, p=[0.6, 0.1, 0.15, 0.15])
        ]
        scores = np.where(rng.random(shape) < rng.choice([0, 0.3, 1]) * (name > 0), np.nan, scores)
        groups = [f"g{task % 3}" if seed % 2 and task % 5 else None for task in range(shape[0])]
        variants.append(
            rows(f"<{name}>", scores, rng.choice([None, 0.001, 2.0]), first_task=rng.choice([0, 0, 30]), group=groups)
        )
    settings = {"better": rng.choice(["higher", "lower"]), "baseline": rng.choice([None, "<0>"])}
    report = evaluate(*variants, **settings)
    for name, each in report.variants.items():
        assert each.low <= each.value <= each.high
        assert (each.rank_low == 1) == (name in report.answer.best)
    for pair in filter(lambda pair: pair.tasks, report.pairs):
        assert pair.low <= pair.difference <= pair.high
        assert pair.better is None or pair.low * pair.high > 0
    text = report.to_json()
    assert text == evaluate(pl.concat(variants, how="diagonal_relaxed").reverse(), **settings).to_json()
    page = render_report(EvaluationReport.model_validate_json(text), SiteInfo())["evaluations/bench/index.html"]
    assert b"<0>" not in page
    assert b"nan" not in page


def test_a_trials_tokens_include_the_cached_ones():
    report = evaluate(rows("a", [1, 0], input_tokens=10, output_tokens=5, cache_read_tokens=900))
    assert report.variants["a"].tokens == 915
