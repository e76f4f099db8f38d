import math
import statistics

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipeline.config.project import Project
from pipeline.dashboards.refusals import MAX_ROWS, Refusal
from pipeline.store.dtypes import schema_of
from pipeline.tables import TABLES
from tests.support.runs import ask, runs_of, sweep, values


def scored(*scores, **knobs):
    return [{"metrics": {"m": score}, "knobs": knobs} for score in scores]


def knobbed(*cells):
    return runs_of(*({"knobs": {"k": cell}, "metrics": {"m": 1}} for cell in cells), {"metrics": {"m": 1}})


def test_a_missing_value_is_dropped_and_counted_and_a_zero_is_kept():
    (row,) = ask(runs_of(*scored(0, 4, None, float("nan")), {}), "m:mean").rows
    assert row.run_count == 5
    assert dict(row.cells[0]) == {"value": 2, "observation_count": 2, "missing_count": 3}


def test_over_no_values_count_is_zero_and_all_else_is_null():
    aggregates = ["count", "sum", "mean", "median", "min", "max", "stddev", "sem"]
    (row,) = ask(runs_of(*scored(None)), *(f"m:{name}" for name in aggregates)).rows
    assert [cell.value for cell in row.cells] == [0] + [None] * 7


def test_a_spread_needs_two_values_and_may_be_zero():
    runs = runs_of(*scored(3, k="one"), *scored(*[0.1] * 7, k="same"))
    assert values(ask(runs, "m:sem", group_by=["knob.k"])) == {"one": None, "same": 0}


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.sampled_from("ab"), st.none() | st.integers(-50, 50)), min_size=1, max_size=12))
def test_aggregates_agree_with_the_standard_library(rows):
    by_hand = {
        "mean": statistics.mean,
        "median": statistics.median,
        "sum": sum,
        "min": min,
        "max": max,
        "stddev": lambda known: statistics.stdev(known) if known[1:] else None,
        "sem": lambda known: statistics.stdev(known) / math.sqrt(len(known)) if known[1:] else None,
    }
    runs = runs_of(*({"knobs": {"k": key}, "metrics": {"m": score}} for key, score in rows))
    for row in ask(runs, *(f"m:{name}" for name in by_hand), group_by=["knob.k"]).rows:
        known = [score for key, score in rows if [key] == row.group_values and score is not None]
        assert [cell.value for cell in row.cells] == pytest.approx(
            [f(known) if known else None for f in by_hand.values()]
        )


def test_groups_are_text_with_numbers_first_then_blank_then_words():
    result = ask(knobbed(10, 2.0, 2, -0.5, None, "", True, "b", [2, {"y": 1, "x": 0}]), "m:count", group_by=["knob.k"])
    assert list(values(result).items()) == [
        ("-0.5", 1), ("2", 2), ("10", 1), ("", 3), ("True", 1), ('[2,{"x":0,"y":1}]', 1), ("b", 1),
    ]  # fmt: skip


@pytest.mark.parametrize(("sort", "order"), [("measure_ascending", "bdac"), ("measure_descending", "abdc")])
def test_sorting_by_a_measure_puts_nulls_last_and_ties_in_group_order(sort, order):
    runs = runs_of(*scored(1, k="d"), *scored(None, k="c"), *scored(1, k="b"), *scored(2, k="a"))
    assert "".join(values(ask(runs, "m:count", "m:mean", group_by=["knob.k"], sort=sort, sort_measure=1))) == order


def test_rows_are_cut_after_sorting():
    runs = runs_of(*scored(*range(MAX_ROWS + 1)))
    result = ask(runs, "m:max", group_by=["run_id"], sort="measure_descending")
    assert (result.truncated, len(result.rows), result.group_count) == (True, MAX_ROWS, MAX_ROWS + 1)
    assert (result.rows[0].cells[0].value, result.rows[-1].cells[0].value) == (MAX_ROWS, 1)


@pytest.mark.parametrize(
    ("condition", "kept"),
    [
        ("in:1,Ab", ["1", "Ab"]),
        ("in:ab", []),
        ("in:1.0, Ab", ["1", "Ab"]),
        (r"in:x\,y", ["x,y"]),
        ("in:,", [""]),
        ("not_in:1,20,Ab", ["", "x,y"]),
        ("contains:aB", ["Ab"]),
        ("contains:.*", []),
        ("gte:2", ["20"]),
        ("lte:20", ["1", "20"]),
        ("is_empty", [""]),
        ("is_not_empty", ["1", "20", "Ab", "x,y"]),
    ],
)
def test_filters(condition, kept):
    result = ask(knobbed(1, 20, "Ab", "x,y"), "m:count", group_by=["knob.k"], filters=[f"knob.k:{condition}"])
    assert list(values(result)) == kept
    assert result.run_count == len(kept)


def test_labels_split_at_the_first_equals_sign_and_the_first_in_sorted_order_wins():
    runs = runs_of({"labels": ["p=z", "p=a=b", "base"], "metrics": {"m": 1}}, {"labels": ["p=c"]})
    assert list(values(ask(runs, "m:count", group_by=["label.p", "label_flag.base"]))) == [("a=b", "True"), ("c", "")]


def test_a_day_is_the_projects_and_a_time_is_utc():
    runs = runs_of({"time": "2026-09-01T23:30:00Z", "cost_usd": 1}, project=Project(timezone="Asia/Tokyo"))
    result = ask(runs, "run_column:total_cost_usd:sum", group_by=["day", "time"])
    assert values(result) == {("2026-09-02", "2026-09-01T23:30:00Z"): 1}


def test_a_runs_cost_is_that_of_its_usage_rows_and_unknown_if_any_is():
    usage = [("r0", "a", 1.0, None), ("r0", "b", None, 1_000_000), ("r1", "a", 1.0, None), ("r1", "c", None, 5)]
    rows = [
        dict(zip(("run_id", "model", "cost_usd", "output_tokens"), row, strict=True), input_tokens=0) for row in usage
    ]
    table = pl.DataFrame(rows, schema_of(TABLES["usage"]))
    project = Project(prices={"b": {"input": 1, "output": 2}})
    runs = runs_of({"cost_usd": 9}, {"cost_usd": 9}, {"cost_usd": 0}, {}, project=project, read_usage=lambda: table)
    result = ask(runs, "run_column:total_cost_usd:sum", group_by=["run_id"])
    assert values(result) == {"r0": 3, "r1": None, "r2": 0, "r3": None}


GRAINED = (
    {
        "cost_usd": 2,
        "agents": [{"id": "a", "role": "A"}, {"id": "idle", "role": "I"}],
        "metrics": {
            "x": {"score": 1, "unit": "u", "per_round": {"1": 1, "2": 0}, "per_agent": {"a": 5, "ghost": 7}},
            "y": {"per_round": {"2": 3, "10": 4}, "keyed": [{"keys": {"k": "p"}, "value": 1}]},
            "z": {"keyed": [{"keys": {"k": "p"}, "value": 9}, {"keys": {"k": "q"}, "value": "no number"}]},
            "only_run": 1,
        },
    },
    {"cost_usd": 5},
)


def test_a_round_is_a_row_only_where_one_of_the_querys_metrics_reported():
    runs = runs_of(*GRAINED)
    assert values(ask(runs, "x:sum", grain="round", group_by=["round_number"])) == {"1": 1, "2": 0}
    assert values(ask(runs, "x:sum", "y:sum", grain="round", group_by=["round_number"])) == {"1": 1, "2": 0, "10": None}


def test_below_the_run_grain_a_runs_score_is_missing_and_its_columns_repeat():
    result = ask(runs_of(*GRAINED), "only_run:sum", "run_column:total_cost_usd:sum", "x:count", grain="round")
    assert [cell.value for cell in result.rows[0].cells] == [None, 4, 2]
    assert (result.run_count, result.observation_count) == (1, 2)


def test_agents_are_the_roster_and_those_that_the_querys_metrics_name():
    runs, keys = runs_of(*GRAINED), ["agent_id", "agent_role"]
    assert values(ask(runs, "x:sum", grain="agent", group_by=keys)) == {
        ("a", "A"): 5,
        ("ghost", ""): 7,
        ("idle", "I"): None,
    }
    assert list(values(ask(runs, "y:sum", grain="agent", group_by=keys))) == [("a", "A"), ("idle", "I")]


def test_keyed_rows_belong_to_one_metric_and_claim_no_unit():
    rows = ask(runs_of(*GRAINED), "y:sum", "z:sum", grain="keyed", group_by=["key.k"]).rows
    (row,) = (row for row in rows if row.cells[0].value is not None)
    assert sum(row.observation_count for row in rows) == 3  # The number without a value counts as missing.
    assert [(cell.value, cell.missing_count) for cell in row.cells] == [(1, 1), (9, 1)]
    assert [ask(runs_of(*sweep()), "success:sum", grain=g).measures[0].score_unit for g in ("run", "keyed")] == [
        "fraction",
        "",
    ]


def test_only_keyed_queries_load_keyed_data():
    runs, loaded = runs_of(*sweep()), set()
    read, runs.read_lists = runs.read_lists, lambda family: loaded.add(family) or read(family)
    for grain in ("run", "round", "agent"):
        ask(runs, "success:mean", grain=grain, group_by=["knob.noise"])
    assert "keyed_scores" not in loaded
    ask(runs, "success:mean", grain="keyed")
    assert "keyed_scores" in loaded


@pytest.mark.parametrize("grain", ["run", "round", "agent", "keyed"])
def test_answers_do_not_depend_on_the_memory_budget(grain):
    question = {"grain": grain, "group_by": ["knob.noise", "label.phase"], "cohort": {"knob": ["mode=strict"]}}
    tight = runs_of(*sweep(), cache_bytes=6_000)
    assert ask(tight, "success:sum", **question) == ask(runs_of(*sweep()), "success:sum", **question)
    assert 0 < tight.cache.currsize <= 6_000


@pytest.mark.parametrize(
    ("measure", "query", "field", "words"),
    [
        ("success:mean", {"group_by": ["knob.mode", "knob.nosie"]}, "group_by.1", "'knob.nosie'.*'knob.noise'"),
        ("success:mean", {"group_by": ["noise"]}, "group_by.0", "Did you mean 'knob.noise'"),
        ("success:mean", {"filters": ["round_number:gte:1"]}, "filters.0", "belongs to the round grain"),
        ("success:mean", {"grain": "keyed", "group_by": ["key.topik"]}, "group_by.0", "'key.topic'"),
        ("sucess:mean", {}, "measures.0", "'sucess'.*'success'"),
        ("total_cost_usd:sum", {}, "measures.0", "run_column:total_cost_usd:sum"),
        ("run_column:total_cost:sum", {}, "measures.0", "'total_cost_usd'"),
        ("success:meen", {}, "measures.0", "'mean'"),
        ("success:mean", {"filters": ["knob.noise:gte:lots"]}, "filters.0", "'lots'"),
        ("success:mean", {"filters": ["knob.noise:in"]}, "filters.0", "needs a value"),
        ("success:mean", {"group_by": ["a", "b", "c"]}, "group_by", "at most two"),
        ("success:mean", {"sort_measure": 1}, "sort_measure", "counts from 0"),
        ("run_column:current_round:sum", {"grain": "round"}, "measures", "at least one metric"),
    ],
)
def test_a_refusal_names_the_key_and_its_place(measure, query, field, words):
    with pytest.raises(Refusal, match=words) as refused:
        ask(runs_of(*sweep()), measure, **query)
    assert refused.value.field == field


def test_a_key_that_only_runs_outside_the_cohort_carry_is_refused():
    runs = runs_of({"labels": ["a"], "knobs": {"k": 1}}, {"labels": ["b"]})
    with pytest.raises(Refusal, match=r"knob\.k"):
        ask(runs, "m:mean", group_by=["knob.k"], cohort={"label": "b"})


@pytest.mark.parametrize("question", [{"cohort": {"label": "none"}}, {"grain": "round"}, {"grain": "keyed"}])
def test_without_runs_or_rows_any_key_gives_an_empty_result(question):
    result = ask(runs_of(*scored(1)), "m:mean", group_by=["knob.any"], **question)
    assert (result.rows, result.run_count) == ([], 0)


def test_runs_that_all_lack_evaluations_give_nulls_for_any_metric():
    assert values(ask(runs_of({}, {}), "anything:mean")) == {(): None}


def test_a_flat_column_is_found_by_its_headers_own_spelling():
    runs = runs_of({"Knob.Top-K": 5, "Metric.Pass Rate": 1})
    assert values(ask(runs, "Pass Rate:sum", group_by=["knob.Top-K"], cohort={"knob": "Top-K>1"})) == {"5": 1}


@pytest.mark.parametrize(
    ("units", "shown"),
    [
        (["share (1/2)", None], "share (1/2)"),
        (["share (1/2)", "share (3/4)"], "share"),
        (["s", "ms"], "mixed units: ms, s"),
    ],
)
def test_a_unit_is_what_the_cohorts_runs_agree_on(units, shown):
    runs = runs_of(*({"metrics": {"m": {"score": 1, "unit": unit}}} for unit in units))
    assert ask(runs, "m:mean").measures[0].score_unit == shown
