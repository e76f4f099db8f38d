import json

from tests.evaluations.trials import close_models, evaluate, rows, solves
from tests.publish.diff.reports import diff_sites, told


def changes(old, new):
    return told(json.loads(old.to_json()), json.loads(new.to_json()), "evaluations/bench")


def test_a_new_regression_and_a_new_answer_are_told():
    big, small = close_models()
    found = changes(
        evaluate(big, rows("small", solves(280, 500), 0.2), baseline="big"), evaluate(big, small, baseline="big")
    )
    assert ("verdict", "small", "confirmed worse than the baseline") in found
    assert ("answer", "best", "big, small → big") in found
    assert ("answer", "best value", "small → big") in found


def test_two_of_the_best_that_swap_places_change_only_figures():
    old, new = (evaluate(rows("a", solves(50, 100)), rows("b", solves(count, 100))) for count in (49, 51))
    assert [kind for kind, _, _ in changes(old, new)] == ["figure"]


def test_a_regression_in_a_new_evaluation_is_told():
    report = json.loads(evaluate(*close_models(), baseline="big").to_json())
    found = [change.text for change in diff_sites({}, {"evaluations/bench": report}).changes]
    assert sorted(found) == ["confirmed worse than the baseline", "evaluation added"]
