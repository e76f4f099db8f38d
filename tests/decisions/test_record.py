import pytest

from pipeline.decisions.advice import advice_on
from pipeline.errors import UserError
from reports.decision_wording import on_recommendation
from tests.cards.boards import board_of
from tests.decisions.made import day, decided
from tests.evaluations.trials import evaluate, rows, solves


def test_a_decision_holds_the_figures_of_the_latest_test_even_once_it_has_ended(shipped):
    record = decided(shipped, "new")
    figures, paid = record.figures, shipped.tests[-1].metrics["paid"].variants["new"]
    assert (record.recommended, record.against_recommendation) == ("ready_to_ship", False)
    assert (figures.start, figures.as_of, figures.baseline) == (day(0), day(5), "old")
    assert (figures.metrics[0].role, figures.metrics[0].variants["new"].change) == ("primary", paid.change)
    assert figures.monthly_saving_usd == pytest.approx(4500, rel=0.01)


def test_shipping_the_baseline_is_keeping_it(running):
    record = decided(running, "old")
    assert (record.ship, record.figures.monthly_saving_usd) == (None, None)
    assert on_recommendation(record) == "This goes against the recommendation, which was to ship new."


@pytest.mark.parametrize(
    ("action", "against_shipping", "against_keeping"),
    [
        ("ready_to_ship", False, True),
        ("trade_off", False, False),
        ("keep_running", True, True),
        ("inconclusive", True, False),
        ("roll_back", True, False),
    ],
)
def test_what_goes_against_each_recommendation(running, action, against_shipping, against_keeping):
    report = running.model_copy(deep=True)
    report.tests[-1].recommendations["new"].action = action
    assert [advice_on(report, ship).is_against for ship in ("new", None)] == [against_shipping, against_keeping]


def test_a_wrong_variant_or_no_test_is_refused(running):
    with pytest.raises(UserError, match="Did you mean 'new'"):
        decided(running, "neww")
    with pytest.raises(UserError, match="nothing to decide"):
        decided(running.model_copy(update={"tests": []}), "new")


def test_an_evaluation_recommends_its_best_value_once_that_is_settled():
    report = evaluate(
        rows("big", solves(400, 500), 1.0),
        rows("small", solves(400, 500), 0.2),
        rows("bad", solves(99, 500), 0.1),
        baseline="big",
    )
    assert [decided(report, ship).against_recommendation for ship in ("small", None, "bad")] == [False, True, True]
    assert decided(report, "bad").recommended == "roll_back"
    unsettled = evaluate(rows("big", solves(11, 20)), rows("small", solves(10, 20)))
    assert (decided(unsettled, "big").recommended, decided(unsettled, "big").against_recommendation) == (
        "keep_running",
        True,
    )


def test_a_card_experiment_recommends_its_better_buy():
    report = board_of(dear=(400, 360, 5.0), cheap=(400, 364, 1.0)).report()
    assert [decided(report, ship).against_recommendation for ship in ("cheap", "dear", None)] == [False, True, True]
    assert {each.role for each in decided(report, "cheap").figures.metrics} == {"primary", "cost", None}


def test_of_many_variants_only_a_few_are_recorded():
    report = evaluate(*(rows(f"v{number}", solves(number, 30)) for number in range(12)))
    figures = decided(report, "v0").figures
    assert len(figures.counts) == 12 and list(figures.metrics[0].variants) == ["v0", "v11", "v10", "v9", "v8"]
