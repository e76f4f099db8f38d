import json
import random

import numpy as np
import pytest

from benchmarks.card_decisions import BAR, CARD_SCENARIOS, NOBODY, draw_cards, named_after_each_card, outcomes
from reports.models.experiment import ExperimentReport
from tests.cards.boards import Board, around, board_of


def answer_of(**agents):
    return board_of(**agents).report().answer


def test_a_cheaper_variant_that_is_shown_to_merge_nearly_as_many_is_the_better_buy():
    answer = answer_of(a=(300, 254, 4), b=(300, 254, 1))
    assert (answer.cheaper, answer.saving, answer.better_buy, answer.action) == ("b", pytest.approx(0.75), "b", "adopt")
    assert "75% less per merged card than a ($1.00 against $4.00)" in answer.headline


@pytest.mark.parametrize("merged", [17, 24])
def test_until_then_it_is_cheaper_so_far_and_the_cards_asked_for_would_settle_it(merged):
    answer = answer_of(dear=(30, 24, 2), cheap=(30, merged, 1))
    assert (answer.cheaper, answer.better_buy, answer.action) == ("cheap", None, "keep_running")
    assert answer.headline.startswith("cheap is cheaper so far")
    assert f"about {answer.more_cards} more finished cards" in answer.recommendation

    def after(more):
        cards = 30 + more
        return answer_of(dear=(cards, round(cards * 0.8), 2), cheap=(cards, round(cards * merged / 30), 1)).better_buy

    assert (after(answer.more_cards), after(answer.more_cards // 2)) == ("cheap" if merged == 24 else "dear", None)


def test_the_margin_is_the_experiments_or_else_the_boards():
    board, wide = board_of(a=(60, 48, 4), b=(60, 48, 1)), {"merge_margin": "25%"}
    assert board.report().answer.better_buy is None
    assert board.report(board=wide).answer.better_buy == "b"
    assert board.report(board=wide, experiments={"test": {"owner": "QA"}}).answer.better_buy == "b"
    assert board.report(board=wide, experiments={"test": {"merge_margin": "5%"}}).answer.better_buy is None


@pytest.mark.parametrize("merged", [25, 10])
def test_a_variant_that_never_merges_has_lost(merged):
    answer = answer_of(a=(30, merged, 2), b=(30, 0, 1))
    assert (answer.better_buy, answer.lost, answer.recommendation) == ("a", ["b"], "Give new cards to a.")


def test_it_has_lost_even_with_cards_open_if_those_could_not_save_it():
    board = board_of(a=(60, 55, 2), b=(30, 0, 1)).cards("b", [1] * 12, merged=False, column="doing")
    assert board.report().answer.better_buy == "a"


def test_a_cheaper_loser_is_said_to_be_cheaper():
    answer = answer_of(a=(60, 54, 9), b=(60, 20, 1))
    assert (answer.better_buy, answer.cheaper) == ("a", "b")
    assert "raise `merge_margin`" in answer.reasons[0]


def test_at_the_same_cost_more_merges_win_and_as_many_tie():
    assert answer_of(a=(300, 250, 2), b=(300, 280, 2.02)).better_buy == "b"
    assert answer_of(a=(300, 260, 2), b=(300, 260, 2.02)).action == "use_either"


def test_a_gap_too_near_the_margin_is_a_trade_off_only_once_it_is_clear():
    assert answer_of(a=(500, 353, 9), b=(500, 299, 1)).action == "trade_off"
    early = answer_of(a=(10, 8, 9), b=(10, 7, 1))
    assert (early.action, early.more_cards) == ("keep_running", None)


def test_an_unclear_cost_names_the_cheaper_variant_but_no_better_buy():
    answer = answer_of(a=(3, 3, 4), b=(3, 3, 1))
    assert (answer.cheaper, answer.better_buy, answer.state) == ("b", None, "collecting")
    assert "could be chance" in answer.headline


@pytest.mark.parametrize("costs", [around(2), [None] * 20])
def test_equal_or_unknown_costs_have_no_cheaper_variant(costs):
    answer = Board().cards("a", around(2)).cards("b", costs).report().answer
    assert (answer.cheaper, answer.saving, answer.better_buy) == (None, None, None)


@pytest.mark.parametrize(
    ("more_of_b", "action", "catch"),
    [
        ({"costs": around(1, 40), "fixes": 3}, "trade_off", "needs more fix rounds"),
        ({"costs": [900], "merged": False}, "trade_off", "once its failed cards are paid for"),
        ({"costs": [1] * 20, "merged": False, "column": "parked"}, "check_data", "unfinished cards clearly differ"),
        ({"costs": [1] * 7, "merged": False, "column": "parked"}, "keep_running", "if no unfinished card merges"),
        ({"costs": [None] * 90}, "check_data", "the cost of most merged cards of b is unknown"),
    ],
)
def test_a_cheaper_variant_with_a_catch_is_no_better_buy(more_of_b, action, catch):
    answer = board_of(a=(80, 80, 4), b=(80, 80, 1)).cards("b", **more_of_b).report().answer
    assert (answer.cheaper, answer.better_buy, answer.action) == ("b", None, action)
    assert catch in answer.headline


@pytest.mark.parametrize("merged_by_a", [80, 30])
def test_a_variant_does_not_win_by_handing_its_hard_cards_over(merged_by_a):
    board = board_of(a=(80, merged_by_a, 4), b=(80, 80, 1))
    for card in range(20):
        board.run(f"hard{card}", "a", switched_from="b")
    answer = board.report().answer
    assert (answer.better_buy, answer.action) == (None, "trade_off")
    assert "hands more of its cards over" in answer.headline


def test_cards_from_before_the_history_do_not_hold_a_winner_back():
    board = board_of(a=(80, 80, 4), b=(80, 80, 1))
    for card in range(40):
        board.run(f"early{card}", "b", at=-1)
    assert board.report().answer.better_buy == "b"


def test_a_board_on_which_nothing_merges_is_to_be_checked():
    board = board_of(a=(20, 0, 4), b=(20, 0, 1))
    assert board.report().answer.action == "check_data"
    assert "no card has a moved event" in board.event("c0000", "pr_merged").report().answer.headline


def test_the_spend_per_merge_takes_in_failed_cards_but_not_open_ones():
    board = Board().cards("a", [1, 3]).cards("a", [6], merged=False).cards("a", [50], merged=False, column="doing")
    variant = board.report().variants["a"]
    assert (variant.spend_per_merge, variant.cost_usd, variant.unfinished) == (5, 60, {"doing": 1})


@pytest.mark.parametrize(("failed", "spend"), [([6, None], 8), ([None], None)])
def test_a_failed_card_of_unknown_cost_is_not_free(failed, spend):
    assert Board().cards("a", [1, 3]).cards("a", failed, merged=False).report().variants["a"].spend_per_merge == spend


@pytest.mark.parametrize("costs", [(9, 4, 1), (1, 9, 4), (4, 1, 9)])
def test_the_answer_is_about_every_variant(costs):
    answer = answer_of(**{name: (50, 50, cost) for name, cost in zip("abc", costs, strict=True)})
    assert answer.better_buy == "abc"[costs.index(1)]
    assert answer.headline.startswith(f"{answer.better_buy} is the better buy of the 3 variants")
    assert answer.saving == pytest.approx(0.75)


def test_the_answer_covers_variants_beyond_those_that_are_paired():
    assert answer_of(**{f"v{n:02}": (40, 40, 2**-n) for n in range(18)}).better_buy == "v17"


def test_one_open_pair_keeps_the_winner_of_another_from_winning_all():
    answer = answer_of(a=(50, 35, 4), b=(50, 46, 1), c=(6, 6, 2))
    assert (answer.better_buy, answer.deciding_pair) == (None, ["b", "c"])
    assert any(reason.startswith("b is a better buy than a") for reason in answer.reasons)


def test_a_loser_is_dropped_while_the_others_go_on():
    answer = answer_of(a=(30, 25, 4), b=(30, 0, 1), c=(30, 25, 2))
    assert (answer.action, answer.lost, answer.better_buy) == ("drop_losers", ["b"], None)
    assert answer.recommendation.startswith("Stop giving cards to b. Keep the experiment running")


def test_margins_do_not_add_up_along_a_chain():
    report = board_of(a=(300, 300, 9), b=(300, 240, 4), c=(300, 180, 1)).report(board={"merge_margin": "30%"})
    assert [pair.answer.better_buy for pair in report.pairs] == ["b", "a", "c"]
    assert (report.answer.better_buy, report.answer.lost) == ("b", ["c"])


@pytest.mark.parametrize("seed", range(30))
def test_any_board_gets_an_action_and_chips_that_agree_with_their_ranges(seed):
    draw, board = random.Random(seed), Board()
    for name in "abcd"[: draw.randint(1, 4)]:
        price, cards = draw.choice([0, 1, 1, 5, None]), draw.choice([1, 4, 12, 70])
        merged = round(cards * draw.choice([0, 0.5, 0.9, 1, 1]))
        costs = [price and price * draw.lognormvariate(0, 0.5) for _ in range(cards)]
        board.cards(name, costs[:merged], fixes=draw.choice([0, 0, 1]))
        board.cards(name, costs[merged:], merged=False, column=draw.choice(["done", "done", "doing"]))
    report = board.report()
    for answer in (report.answer, *(pair.answer for pair in report.pairs)):
        assert answer.recommendation
        assert (answer.action == "adopt") == (answer.better_buy is not None)
        assert answer.better_buy not in answer.lost
        assert not {"nan", "None", "—"} & set(
            " ".join([answer.headline, *answer.reasons]).replace("None of", "").split()
        )
    for pair in report.pairs:
        for key, found in pair.metrics.items():
            first, second = (report.metrics[key].variants[name] for name in pair.variants)
            excludes_zero = found.low is not None and (found.low > 0 or found.high < 0)
            are_apart = min(first.n, second.n) >= 5 and (first.high < second.low or second.high < first.low)
            assert (found.clarity == "differs") == excludes_zero == are_apart


@pytest.mark.parametrize("name", [name for name in CARD_SCENARIOS if "65%" in name or "Two equal" in name])
def test_a_wrong_better_buy_is_rare_although_the_report_is_read_after_every_card(name):
    assert outcomes(CARD_SCENARIOS[name], 200, 150, np.random.default_rng(3))[0] <= BAR


@pytest.mark.parametrize("name", ["Half the price, merges 50% against 80%", "All merge 85%, at prices of 9, 4 and 1"])
def test_the_simulation_names_a_better_buy_at_the_same_card_as_the_report(name):
    merged, costs = draw_cards(CARD_SCENARIOS[name], 1, 500, np.random.default_rng(1))
    (named,), agents = named_after_each_card(merged, costs), len(merged)
    first = (named != NOBODY).argmax()
    board = Board()
    for card in range(first + 1):
        if card == first:
            assert board.report().answer.better_buy is None
        at = (card % agents, 0, card // agents)
        board.cards(str(card % agents), [costs[at]], merged=merged[at])
    assert board.report().answer.better_buy == str(named[first])


def test_a_report_from_before_actions_still_opens():
    old = json.loads(board_of(a=(50, 50, 4), b=(50, 50, 1)).report().to_json())
    for key in ("action", "lost", "more_cards", "deciding_pair", "recommendation"):
        del old["answer"][key]
    assert ExperimentReport.model_validate(old).answer.action == "adopt"


def test_a_gap_that_may_be_chance_does_not_set_the_wait_alone():
    answer = answer_of(a=(50, 45, 4), b=(50, 41, 1))
    assert "about 150 more finished cards per variant if the true merge rates are equal" in answer.recommendation
    assert f"about {answer.more_cards:,} if today’s gap is real" in answer.recommendation
