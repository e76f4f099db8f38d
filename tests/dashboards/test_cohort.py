import pytest

from pipeline.dashboards import cohort
from pipeline.dashboards.definition import Cohort
from pipeline.dashboards.refusals import Refusal, TooManyRuns, checked
from tests.support.runs import runs_of

RECORDED = {
    "five": 5,
    "half": 0.5,
    "text5": "5",
    "word": "Strict",
    "yes": True,
    "no": False,
    "null": None,
    "list": [1, 2],
}


def chosen(runs, **conditions):
    return " ".join(runs.ids.filter(cohort.select(runs, checked(Cohort, conditions)).chosen))


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("k=5", "five text5"),
        ("k = 5.0", "five"),
        ("knob.k>=0.5", "five half"),
        ("k<5", "half"),
        ("k!=5", "half word null"),
        ("k=STRICT", "word"),
        ("k=on", "yes"),
        ("k=0", "no"),
        ("k!=yes", "text5 word no null"),
        ("k=null", "null"),
        ("k!=null", "five half text5 word yes no list"),
        ("k=[1, 2]", "list"),
        ("other!=1", ""),
    ],
)
def test_a_knob_condition_is_read_in_the_type_that_each_run_recorded(condition, expected):
    runs = runs_of(*({"run_id": name, "knobs": {"k": value}} for name, value in RECORDED.items()), {"run_id": "lacks"})
    assert chosen(runs, knob=[condition]) == expected


def test_long_seeds_are_compared_exactly():
    runs = runs_of({"knobs": {"seed": 2**62}}, {"knobs": {"seed": 2**62 + 1}})
    assert chosen(runs, knob=[f"seed={2**62 + 1}"]) == "r1"


def test_a_value_may_hold_an_operator():
    assert chosen(runs_of({"knobs": {"judge": {"model": "m>=5"}}}), knob=["judge.model=m>=5"]) == "r0"


@pytest.mark.parametrize("condition", ["budget>high", "budget=high", "mode>1", "safe=maybe", "budget", ">=5"])
def test_a_comparison_that_no_run_could_meet_is_refused(condition):
    with pytest.raises(Refusal) as refused:
        chosen(runs_of({"knobs": {"budget": 5, "mode": "a", "safe": True}}), knob=["budget=5", condition])
    assert refused.value.field.endswith("knob.1")


@pytest.mark.parametrize(
    ("conditions", "expected"),
    [
        ({"scenario": ["a", "c"]}, "Run-1 run-3"),
        ({"label": ["x", "p=1"]}, "Run-1"),
        ({"label": "p"}, ""),
        ({"run_id_contains": "RUN-1"}, "Run-1"),
        ({"run_id_contains": "."}, ""),
        ({"status": "Timed Out"}, "run-2"),
        ({"contains_agent_id": "scout"}, "run-2"),
        ({"label": "x", "scenario": "b"}, "run-2"),
    ],
)
def test_conditions(conditions, expected):
    runs = runs_of(
        {"run_id": "Run-1", "scenario_name": "a", "labels": ["x", "p=1"]},
        {"run_id": "run-2", "scenario_name": "b", "labels": ["x"], "status": "timed_out", "agents": [{"id": "scout"}]},
        {"run_id": "run-3", "scenario_name": "c"},
    )
    assert chosen(runs, **conditions) == expected


def test_named_runs_that_are_gone_are_reported():
    selection = cohort.select(runs_of({}, {}), Cohort(run_id=["gone", "r1", "gone"]))
    assert (selection.size, selection.missing_run_ids) == (1, ["gone"])


def test_run_ids_cannot_be_mixed_with_conditions():
    with pytest.raises(Refusal, match="`run_id` is mixed with `label`"):
        checked(Cohort, {"run_id": "r0", "label": "x"})


def test_a_cohort_over_the_ceiling_is_refused(monkeypatch):
    monkeypatch.setattr(cohort, "MAX_RUNS", 1)
    with pytest.raises(TooManyRuns, match="2 runs, and the limit is 1"):
        chosen(runs_of({}, {}))
