import pytest

from pipeline.cards.comparison import contrast
from pipeline.cards.metrics import Measurement
from pipeline.stats.small_samples import Mean, Proportion


def rate(hits, trials):
    return Measurement(Proportion(hits, trials), trials, trials)


def mean(n, value=0.0, deviation=0.0, finished=None, **more):
    return Measurement(Mean(n, value, deviation, **more), n, finished or n)


def between(a, b):
    return contrast({"a": a, "b": b}, higher_is_better=True)


@pytest.mark.parametrize(
    ("a", "b", "clarity"),
    [
        (rate(0, 5), rate(5, 5), "differs"),
        (mean(4, 1, 0.01), mean(50, 9, 0.01), "too_few_cards"),
        (rate(5, 10), rate(8, 10), "too_few_cards"),
        (rate(4, 5), rate(4, 5), "close_so_far"),
        (rate(18, 25), rate(20, 25), "close_so_far"),
        (rate(800, 1000), rate(810, 1000), "about_the_same"),
        (mean(500, 1, 0.1), mean(500, 1.05, 0.1), "differs"),
        (mean(5, of_counts=True), mean(5, of_counts=True), "close_so_far"),
        (mean(5, 1, of_counts=True), mean(5, 1, of_counts=True), "close_so_far"),
        (mean(5, 0.1 + 0.2), mean(5, 0.3), "about_the_same"),
    ],
)
def test_which_kind_of_clear(a, b, clarity):
    assert between(a, b).clarity == between(b, a).clarity == clarity


def test_the_difference_is_the_second_minus_the_first():
    found = between(rate(10, 100), rate(60, 100))
    assert (found.difference, found.better) == (0.5, "b")
    assert found.low < 0.5 < found.high


def test_the_cards_asked_for_would_settle_it_and_half_as_many_would_not():
    more = between(rate(10, 20), rate(14, 20)).more_cards

    def after(cards):
        return between(rate(0.5 * (20 + cards), 20 + cards), rate(0.7 * (20 + cards), 20 + cards)).clarity

    assert (after(more), after(more // 2)) == ("differs", "too_few_cards")


def test_the_cards_asked_for_allow_for_those_that_will_not_merge():
    assert between(mean(2, 1, 0.1, finished=4), mean(9, 1, 0.1)).more_cards == 6


def test_more_cards_are_not_asked_for_a_figure_that_is_never_logged():
    found = between(mean(0, finished=100), mean(50, 1, 1))
    assert (found.more_cards, found.note) == (None, "No card of a gives this figure yet.")


def test_too_few_cards_never_stands_beside_a_range_that_excludes_zero():
    found = between(rate(20, 40), rate(30, 40))  # A test for one look would call this significant.
    assert (found.clarity, found.low < 0) == ("too_few_cards", True)
    assert between(mean(4, 1, 0.01), mean(50, 9, 0.01)).low is None
