import pytest

from tests.cards.boards import Board, around


def fair():
    return Board().cards("a", around(4)).cards("b", around(1))


def with_runs(board, cards, variant, **columns):
    for card in range(cards):
        board.run(f"{variant}{card}", variant, **columns)
    return board


def test_a_sound_experiment_has_no_cautions():
    assert fair().report().cautions == []


@pytest.mark.parametrize(
    ("board", "caution"),
    [
        (fair().cards("b", [None] * 5), "The cost is unknown for 5 of 25 finished cards of b."),
        (with_runs(fair(), 15, "b", switched_from="a"), "larger share of cards is left out for b than for a"),
        (with_runs(fair(), 2, "b"), "The `cards` table lacks 2 cards"),
        (with_runs(fair(), 5, "c", at=500), "a got its last card before c got its first"),
        (fair().cards("b", [1] * 9, merged=False, column="cancelled"), "`board.terminal_columns`"),
        (with_runs(Board(), 2, "a", at=-5), "`board.history_start`"),
    ],
)
def test_data_that_could_mislead_is_pointed_out(board, caution):
    assert caution in " ".join(board.report().cautions)
