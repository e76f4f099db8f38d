import json
from datetime import UTC

import polars as pl
import pytest

from pipeline.publish.diff.decisions import compare_decision
from pipeline.publish.diff.field_diff import FieldDiff
from pipeline.traffic.report import feature_reports
from reports.site import SiteInfo, render_report, summarise
from tests.cards.boards import board_of
from tests.decisions.made import COSTS, RATES, decided, listed, write_logs
from tests.evaluations.trials import evaluate, rows, solves
from tests.publish.diff.reports import diff_sites
from tests.support.projects import synced_store

SPLIT = {"old": 1, "new": 1}


def about(usd):
    return pytest.approx(usd, rel=0.03)


def rollouts(report):
    return [each.rollout for each in report.decisions]


def test_a_saving_counts_only_once_the_variant_has_the_traffic(running, shipped):
    record = decided(running, "new")
    waiting, live = listed([record], running), listed([record], shipped)
    assert (rollouts(waiting), waiting.monthly_saving_usd, waiting.pending_saving_usd) == (
        ["pending"],
        None,
        about(4500),
    )
    assert (rollouts(live), live.monthly_saving_usd, live.pending_saving_usd) == (["live"], about(4500), None)
    assert live.decisions[0].figures == waiting.decisions[0].figures
    assert summarise(live).decided == ["features/chat/index.html"]


@pytest.mark.slow
def test_the_logs_outweigh_the_routing(running, report_of):
    record, shipping = decided(running, "new"), {0: SPLIT, 5: {"new": 1}}
    assert listed([record], report_of(shipping, 7, served={0: SPLIT})).monthly_saving_usd is None
    assert listed([record], report_of({0: SPLIT}, 7, served=shipping)).monthly_saving_usd == about(4500)


@pytest.mark.slow
def test_a_saving_stops_when_the_variant_is_taken_back_or_the_feature_is_gone(running, shipped, report_of):
    record = decided(running, "new")
    taken_back = listed([record], report_of({0: SPLIT, 5: {"new": 1}, 6: {"old": 1}}, 8))
    for report in (taken_back, listed([record], shipped, retired={"chat"}), listed([record])):
        assert (report.monthly_saving_usd, report.pending_saving_usd) == (None, None)


@pytest.mark.slow
def test_a_holdback_saves_nothing(running, report_of):
    report = report_of({0: SPLIT, 5: {"old": 5, "new": 95}}, 7)
    assert listed([decided(running, "new")], report).monthly_saving_usd == about(4500 * 0.95)


def test_a_second_decision_on_a_test_replaces_the_first(running, shipped):
    twice = listed([decided(running, "new", 101), decided(running, "new")], shipped)
    assert (rollouts(twice), twice.monthly_saving_usd) == (["live", "replaced"], about(4500))


@pytest.mark.slow
def test_savings_add_up_along_a_chain_and_not_for_a_repeat(running, report_of):
    first, steps = decided(running, "new"), {0: SPLIT, 5: {"new": 1, "newer": 1}}
    during = report_of(steps, 10)
    assert listed([first], during).monthly_saving_usd == about(4500)
    assert summarise(listed([first], during)).decided == []
    chain = listed([decided(during, "newer", 101), first], report_of(steps | {10: {"newer": 1}}, 11))
    assert (rollouts(chain), chain.monthly_saving_usd) == (["live", "live"], about(9000 - 900))
    again = report_of({0: SPLIT, 5: {"old": 1}, 6: SPLIT, 11: {"new": 1}}, 12)
    assert listed([decided(again, "new", 101), first], again).monthly_saving_usd == about(4500)


def test_two_flags_on_the_same_calls_do_not_save_the_same_dollar(running, shipped):
    def flag(report):
        return report.model_copy(update={"name": "flag"})

    def total(**settings):
        records = [decided(flag(running), "new", 101, **settings), decided(running, "new")]
        return listed(records, shipped, flag(shipped)).monthly_saving_usd

    assert (total(), total(calls=["chat"])) == (about(9000), about(9000 * 0.75))
    records = [decided(flag(running), "new", 101, calls=["chat"]), decided(running, "new")]
    assert listed(records, running, flag(running)).pending_saving_usd == about(9000 * 0.75)


@pytest.mark.slow
def test_an_extra_cost_counts_against_the_total_and_an_unknown_one_is_not_zero(report_of):
    steps = {0: SPLIT, 5: {"new": 1}}
    dearer, unknown = (report_of(steps, 6, costs=COSTS | {"new": cost}) for cost in (2.0, None))
    assert summarise(listed([decided(dearer, "new")], dearer)).answer.startswith("Shipped decisions cost $9,0")
    report = listed([decided(unknown, "new")], unknown)
    assert (report.monthly_saving_usd, report.decisions[0].saving_note) == (None, "The cost was not known.")


def test_what_happened_since_compares_like_with_like(running, shipped, report_of):
    record = decided(running, "new")
    assert listed([record], running).decisions[0].since is None
    windowed = report_of(
        {0: SPLIT, 5: {"new": 1}}, 9, feature={"metrics": {"paid": {"conversion": "paid", "within": "1d"}}}
    )
    for report, label in ((shipped, "Paid"), (windowed, "Paid, as now defined")):
        paid, cost = listed([record], report).decisions[0].since.values
        assert (paid.label, paid.before, paid.after) == (
            label,
            pytest.approx(0.3, abs=0.05),
            pytest.approx(0.5, abs=0.05),
        )
        assert (cost.label, cost.before, cost.after) == ("Cost per user", about(1), about(0.5))


@pytest.mark.slow
def test_returning_users_do_not_pass_for_a_rise_in_cost(tmp_path):
    project = write_logs(tmp_path, {0: SPLIT, 3: {"new": 1}}, 10)
    path = tmp_path / "requests.csv"
    regulars = pl.format("{}-{}", "variant", pl.col("user_id").str.tail(2))
    pl.read_csv(path).with_columns(user_id=regulars).write_csv(path)
    (report,) = feature_reports(project, synced_store(project))
    _, per_user, lately = listed([decided(report, "new")], report).decisions[0].since.values
    # Over equal days, each of these users makes twice the requests, at half the cost.
    assert (per_user.after, lately.before, lately.after) == (pytest.approx(per_user.before, rel=0.1), 1, about(0.5))


def test_a_test_awaits_a_decision_again_when_its_answer_turns(running, report_of):
    turned = listed([decided(running, "new")], report_of({0: SPLIT}, 5, rates=RATES | {"new": 0.1}))
    assert turned.decisions[0].answer_now.startswith("Roll back new")
    assert (summarise(turned).decided, summarise(turned).tone) == ([], "warn")
    assert summarise(listed([decided(running, None)], running)).decided, "overruling an answer settles it too"


def test_a_harm_that_shows_after_shipping_is_told_but_not_one_that_was_weighed(running):
    harmed = running.model_copy(deep=True)
    harmed.tests[-1].recommendations["new"].action = "trade_off"
    assert listed([decided(running, "new")], harmed).decisions[0].answer_now
    (weighed,) = listed([decided(harmed, "new")], harmed).decisions
    assert (weighed.answer_now, weighed.against_recommendation) == (None, False)


def test_the_first_decision_is_named_among_the_changes(running):
    report = json.loads(listed([decided(running, "new")], running).to_json())
    assert "Ship new, decided by Team" in [each.text for each in diff_sites({}, {"decisions": report}).changes]


def test_cards_are_followed_from_the_decision_on():
    board = board_of(dear=(20, 18, 5.0), cheap=(20, 18, 1.0))
    record = decided(board.report(), "cheap")
    for card, column in (("x", "done"), ("y", "done"), ("z", "doing")):
        board.add("cards", card_id=card, column=column).run(card, "cheap", at=50, cost_usd=3.0)
    since = listed([record], board.event("x", "moved", "merged", at=51).report()).decisions[0].since
    assert [(each.before, each.after) for each in since.values] == [(0.9, 0.5), (pytest.approx(1), 3)]


def test_an_evaluation_with_a_new_variant_awaits_a_new_decision():
    variants = rows("a", solves(90, 100), 1.0), rows("b", solves(20, 100), 1.0)
    record = decided(evaluate(*variants), "a")
    assert summarise(listed([record], evaluate(*variants))).decided == ["evaluations/bench/index.html"]
    assert summarise(listed([record], evaluate(*variants, rows("c", solves(10, 100))))).decided == []


def test_the_page_escapes_what_people_typed_and_marks_what_is_observational(running, shipped):
    record = decided(running, None).model_copy(update={"why": "<script>x</script>", "link": "javascript:x"})
    report = listed([decided(running, "new", 101), record], shipped)
    page = render_report(report, SiteInfo())["decisions/index.html"].decode()
    assert "<script>x" not in page and "javascript:" not in page
    assert all(words in page for words in ("Against the recommendation", "Observational", "saves $4,500 a month"))


def test_the_diff_tells_of_decisions_and_their_rollout(running, shipped):
    def changes(old, new):
        diff = FieldDiff(*(json.loads(each.to_json()) for each in (old, new)), "Decisions", "decisions/index.html", [])
        compare_decision(diff, UTC)
        return [(each.change.kind, each.change.text, each.change.alarming) for each in diff.found]

    nothing, kept = listed([], running), listed([decided(running, None)], running)
    assert changes(nothing, kept) == [("decision", "Keep old, decided by Team, against the recommendation", False)]
    assert changes(kept, nothing) == [("decision", "the decision “Keep old” is gone", True)]
    before, after = (listed([decided(running, "new")], each) for each in (running, shipped))
    assert ("part", "Not rolled out yet → In use", False) in changes(before, after)
