"""The answer about all of an experiment's variants.

The better buy is the cheapest variant that has not lost on merge rate, once it beats each of the others that are left.
"""

from collections.abc import Callable
from functools import cache
from math import inf

from pipeline.cards.figures import ExperimentFigures
from pipeline.cards.pair_answer import by_cost, cheapest, pair_answer
from pipeline.cards.wording import against
from reports.formats import some
from reports.models.experiment import CardAction, CardAnswer

_MOST_NAMED = 5
# Of the pairs that stand in the way of a better buy, the answer tells of the one whose action comes first here.
_URGENCY: tuple[CardAction, ...] = ("check_data", "trade_off", "keep_running", "use_either", "adopt")

PairAnswers = Callable[[str, str], CardAnswer]


def pair_answers(figures: ExperimentFigures) -> PairAnswers:
    """Returns a function that works out each pair's answer once, and only when it is asked for."""
    in_name_order = cache(lambda *names: pair_answer(figures, list(names)))
    return lambda one, other: in_name_order(*sorted([one, other]))


def overall_answer(figures: ExperimentFigures, names: list[str], between: PairAnswers, has_cards: bool) -> CardAnswer:
    """`names` are the variants that have a card which counts."""
    if len(names) < 2:
        return _answer_without_a_pair(names, has_cards)
    if len(names) == 2:
        return between(*names)
    losses = _losses(figures, names, between)
    left = [name for name in by_cost(figures, names) if name not in losses]
    while any(between(left[0], rival).better_buy == rival for rival in left[1:]):
        beaten = left.pop(0)
        losses[beaten] = next(each for rival in left if (each := between(beaten, rival)).better_buy == rival)
    others = sorted((between(left[0], rival) for rival in left[1:]), key=_urgency)
    deciding = next(each for each in (*others, *losses.values()) if left[0] in each.deciding_pair)

    lost = sorted(losses)
    if deciding.better_buy:
        answer = pair_answer(figures, deciding.deciding_pair, title=f"the better buy of the {len(names)} variants")
    else:
        answer = _without_a_winner(deciding, lost, len(names))
        if answer.action == "trade_off" and len(left) > 2:
            answer.recommendation += f" If you turn {left[0]} down, compare {some(left[1:], _MOST_NAMED)} first."
    rest = [each for each in (*losses.values(), *others) if each is not deciding]
    answer.reasons += [_in_passing(figures, each) for each in rest[:_MOST_NAMED]]
    answer.lost = lost
    answer.cheaper, answer.saving = cheapest(figures, names)
    return answer


def _losses(figures: ExperimentFigures, names: list[str], between: PairAnswers) -> dict[str, CardAnswer]:
    """Finds the variants that have lost, cheapest first. The hardest rival is the one whose merge rate is surest."""
    leader = max(names, key=lambda name: figures.metrics["merge_rate"].variants[name].low or 0)
    answers = {name: between(name, leader) for name in by_cost(figures, names) if name != leader}
    return {name: answer for name, answer in answers.items() if name in answer.lost}


def _urgency(answer: CardAnswer) -> tuple[int, float]:
    return _URGENCY.index(answer.action), -(answer.more_cards or inf)


def _without_a_winner(deciding: CardAnswer, lost: list[str], variants: int) -> CardAnswer:
    answer = deciding.model_copy(deep=True)
    if not lost:
        answer.headline = f"None of the {variants} variants beats all the others. {deciding.headline}"
        return answer
    losers = some(lost, _MOST_NAMED)
    answer.headline = f"{losers} {'has' if len(lost) == 1 else 'have'} lost on merge rate. {deciding.headline}"
    answer.recommendation = f"Stop giving cards to {losers}. {deciding.recommendation}"
    if answer.action == "keep_running":
        answer.action = "drop_losers"
    return answer


def _in_passing(figures: ExperimentFigures, answer: CardAnswer) -> str:
    """Retells another pair's answer, so that its winner does not pass for the winner of all."""
    if answer.better_buy is None:
        return answer.headline
    (beaten,) = set(answer.deciding_pair) - {answer.better_buy}
    if answer.lost:
        rates = against(figures.metrics["merge_rate"], beaten, answer.better_buy)
        return f"{beaten} merges far fewer of its cards than {answer.better_buy} {rates}."
    return pair_answer(figures, answer.deciding_pair, title=f"a better buy than {beaten}").headline


def _answer_without_a_pair(names: list[str], has_cards: bool) -> CardAnswer:
    answer = CardAnswer(
        action="keep_running",
        state="collecting",
        cheaper=None,
        saving=None,
        better_buy=None,
        headline="It has no cards yet.",
        recommendation="Give cards to at least two variants, and keep each card on one variant from its first run.",
    )
    if names:
        answer.headline = f"Only {names[0]} has cards that count so far, so there is nothing to compare."
    elif has_cards:
        answer.headline = "Every card is left out, so there is nothing to compare."
    return answer
