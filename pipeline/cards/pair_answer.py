"""The answer for two variants: which is the better buy or why none is named, and what to do."""

from dataclasses import dataclass
from functools import cached_property
from math import inf, isclose

from pipeline.cards.comparison import cards_until, contrast
from pipeline.cards.faults import DataFault, faults_of
from pipeline.cards.figures import ExperimentFigures
from pipeline.cards.metrics import share_of_cards
from pipeline.cards.rules import VariantIntervals, are_tied, has_lost, is_better_buy, worst_shortfall
from pipeline.cards.wording import against, side_by_side
from reports.formats import count, listed, number, percent
from reports.models.experiment import ACTION_STATES, FEWEST_CARDS, CardAction, CardAnswer, in_points

_STANDING = {
    "differs": "clearly differs",
    "about_the_same": "is about the same",
    "close_so_far": "is close so far",
    "too_few_cards": "is not yet clear",
}
_LONG_WAIT = 500  # cards per variant, from which the reader is offered a way to decide sooner


def cheapest(figures: ExperimentFigures, names: list[str]) -> tuple[str | None, float | None]:
    """Returns the variant that costs least per merged card, and the share that it saves on the next cheapest."""
    costs = sorted((cost, name) for name in names if (cost := figures.cost(name)) is not None)
    if len(costs) < 2 or isclose(costs[0][0], costs[1][0]):
        return None, None
    return costs[0][1], 1 - costs[0][0] / costs[1][0]


def by_cost(figures: ExperimentFigures, names: list[str]) -> list[str]:
    """Sorts variants from the cheapest. An unknown cost comes last."""
    return sorted(names, key=lambda name: (inf if (cost := figures.cost(name)) is None else cost, name))


def pair_answer(figures: ExperimentFigures, names: list[str], title: str = "the better buy") -> CardAnswer:
    """`title` is what the headline calls a winner."""
    cheap, dear = by_cost(figures, names)
    if is_better_buy(figures.intervals(dear), figures.intervals(cheap), figures.margin)[0]:
        return _Pair(figures, dear, cheap, title).answer()
    return _Pair(figures, cheap, dear, title).answer()


@dataclass(frozen=True)
class _Pair:
    figures: ExperimentFigures
    favourite: str  # the winner by the rules, or else the cheaper so far
    other: str
    title: str

    @cached_property
    def names(self) -> list[str]:
        return sorted([self.favourite, self.other])

    @cached_property
    def intervals(self) -> tuple[VariantIntervals, VariantIntervals]:
        return self.figures.intervals(self.favourite), self.figures.intervals(self.other)

    def answer(self) -> CardAnswer:
        own, others = self.intervals
        margin = self.figures.margin
        other_has_lost = bool(has_lost(others.merge_rate, own.merge_rate, margin)[0])
        if faults := list(faults_of(self.figures, self.favourite, self.other, other_has_lost)):
            return self._held_back(faults)
        if other_has_lost:
            return self._trade_off(catches) if (catches := self._handovers()) else self._won_on_merges()
        wins, ties = is_better_buy(own, others, margin), are_tied(own, others, margin)
        if wins[0]:
            return self._won()
        if ties[0]:
            return self._tied()
        more = cards_until(wins | ties | is_better_buy(others, own, margin))
        if more is None and self._is_ahead(self.favourite, "cost") and self._is_ahead(self.other, "merge_rate"):
            return self._trade_off([f"merges fewer of its cards {self._against('merge_rate')}"])
        return self._undecided(more)

    def _held_back(self, faults: list[DataFault]) -> CardAnswer:
        first, *more = faults
        answer = self._answer("check_data", f"There is no answer yet: {first.finding}.", first.remedy)
        answer.reasons = [f"Also, {fault.finding}. {fault.remedy}" for fault in more]
        return answer

    def _won_on_merges(self) -> CardAnswer:
        rates = against(self.figures.metrics["merge_rate"], self.other, self.favourite)
        answer = self._adopt(f"{self.other} merges far fewer of its cards {rates}")
        answer.lost = [self.other]
        if answer.cheaper == self.other:
            answer.reasons = [
                f"{self.other} costs {percent(answer.saving)} less per merged card, but its merge rate is shown to be "
                f"over {in_points(self.figures.margin)} lower. If you would accept that, raise `merge_margin`."
            ]
        return answer

    def _won(self) -> CardAnswer:
        if catches := self._catches():
            return self._trade_off(catches)
        if not self._is_ahead(self.favourite, "cost"):
            return self._adopt(f"it merges more of its cards {self._against('merge_rate')} at about the same cost")
        if self._is_ahead(self.favourite, "merge_rate"):
            return self._adopt(f"it {self._costs()}, and merges more of its cards")
        return self._adopt(f"it {self._costs()}, and its merge rate is at worst {self._shortfall()}")

    def _adopt(self, why: str) -> CardAnswer:
        answer = self._answer(
            "adopt", f"{self.favourite} is {self.title}: {why}.", f"Give new cards to {self.favourite}."
        )
        answer.better_buy = self.favourite
        return answer

    def _tied(self) -> CardAnswer:
        return self._answer(
            "use_either",
            f"{self.favourite} and {self.other} cost about the same per merged card {self._against('cost')}, and their "
            f"merge rates are within {in_points(self.figures.margin)}.",
            f"Use either {listed(self.names, 'or')}, and choose on speed or fix rounds.",
        )

    def _trade_off(self, catches: list[str]) -> CardAnswer:
        merit = self._costs() if self._is_ahead(self.favourite, "cost") else f"merges more cards than {self.other}"
        return self._answer(
            "trade_off",
            f"{self.favourite} {merit}, but {listed(catches)}.",
            f"Choose {self.favourite} if you can accept that, and otherwise {self.other}.",
        )

    def _undecided(self, more: int | None) -> CardAnswer:
        running = "Keep the experiment running"
        finished = min(self.figures.variants[name].finished for name in self.names)
        if_equal = self._cards_if_they_merge_equally()
        if if_equal and (more or inf) >= 2 * if_equal:
            # A gap that may be chance can make the wait look many times longer than it will be.
            longer = f"about {more:,}" if more else "many more"
            advice = (
                f"{running}. It needs about {count(if_equal, 'more finished card')} per variant if the true merge "
                f"rates are equal, and {longer} if today’s gap is real."
            )
        elif more is None:
            again = count(max(finished, 2 * FEWEST_CARDS), "more finished card")
            advice = f"{running}, and look again after {again} per variant. How many it will take cannot be told yet."
        else:
            advice = f"{running} for about {count(more, 'more finished card')} per variant."
        if min(more or finished, if_equal or inf) >= _LONG_WAIT:
            advice += " If that is too long, choose on the figures as they stand, knowing that they are not proof."
        answer = self._answer("keep_running", self._so_far(), advice)
        answer.more_cards = more
        if self._is_ahead(self.favourite, "cost"):
            answer.reasons = [f"{self.favourite} {catch}." for catch in self._catches()]
        if answer.cheaper and not worst_shortfall(*self.intervals)[0] <= self.figures.margin:
            answer.reasons.append(
                f"To be the better buy, {self.favourite} must be shown to have a merge rate at most "
                f"{in_points(self.figures.margin)} lower than {self.other}’s."
            )
        return answer

    def _cards_if_they_merge_equally(self) -> int | None:
        variants = [self.figures.variants[name] for name in self.names]
        finished = sum(each.finished for each in variants)
        if not finished or self.figures.contrasts(self.names)["merge_rate"].clarity == "differs":
            return None
        pooled = sum(each.merged for each in variants) / finished
        own, others = (self.figures.intervals(name, pooled) for name in (self.favourite, self.other))
        return cards_until(is_better_buy(own, others, self.figures.margin))

    def _so_far(self) -> str:
        ahead = [name for name in self.names if self._is_ahead(name, "merge_rate")]
        merges = f"; {ahead[0]} merges more of its cards" if ahead else ""
        if unknown := [name for name in self.names if self.figures.cost(name) is None]:
            return f"There is no cost per merged card for {listed(unknown, 'or')} yet{merges}."
        if cheapest(self.figures, self.names)[0] is None:
            return f"{listed(self.names)} cost the same per merged card so far{merges}."
        if not self._is_ahead(self.favourite, "cost"):
            doubt = f"that could be chance{merges}"
        elif ahead == [self.other]:
            doubt = f"it merges fewer of its cards {self._against('merge_rate')}"
        else:
            doubt = f"its merge rate may be up to {self._shortfall()}"
        return f"{self.favourite} is cheaper so far: it {self._costs()}, but {doubt}."

    def _catches(self) -> list[str]:
        """Returns what speaks against the favourite, apart from its merge rate."""
        catches = self._handovers()
        if self._is_ahead(self.other, "fix_rounds"):
            catches.append(f"needs more fix rounds per merged card {self._against('fix_rounds')}")
        own, others = (self.figures.variants[name].spend_per_merge for name in (self.favourite, self.other))
        if self._is_ahead(self.favourite, "cost") and own is not None and others is not None and own > others:
            amounts = f"({number(own, 'usd')} against {number(others, 'usd')})"
            catches.append(f"costs more per merge once its failed cards are paid for {amounts}")
        return catches

    def _handovers(self) -> list[str]:
        """A card that changes variant is left out, so one that gives up its hard cards looks better than it is."""
        variants = {name: self.figures.variants[name] for name in (self.favourite, self.other)}
        shares = {
            name: share_of_cards(each.handed_over, each.cards + each.handed_over) for name, each in variants.items()
        }
        if contrast(shares, higher_is_better=False).better != self.other:
            return []
        amounts = " against ".join(number(share.sample.value, "share") for share in shares.values())
        return [f"hands more of its cards over to another variant ({amounts}), and those are in no figure"]

    def _answer(self, action: CardAction, headline: str, recommendation: str) -> CardAnswer:
        cheaper, saving = cheapest(self.figures, self.names)
        return CardAnswer(
            action=action,
            state=ACTION_STATES[action],
            cheaper=cheaper,
            saving=saving,
            better_buy=None,
            deciding_pair=self.names,
            headline=headline,
            recommendation=recommendation,
            details=self._details(),
        )

    def _details(self) -> list[str]:
        details = []
        for key, subject in {"merge_rate": "The merge rate", "fix_rounds": "The number of fix rounds"}.items():
            found = self.figures.contrasts(self.names)[key]
            values = "" if found.difference is None else f": {side_by_side(self.figures.metrics[key], self.names)}"
            details.append(f"{subject} {_STANDING[found.clarity]}{values}.")
        if not self.figures.has_fix_rounds:
            details[-1] = "No card has a fix round on record: either none was sent back, or the board does not log it."
        variants = {name: self.figures.variants[name] for name in self.names}
        spends = {name: each.spend_per_merge for name, each in variants.items() if each.spend_per_merge is not None}
        if known := [f"{number(spend, 'usd')} for {name}" for name, spend in spends.items()]:
            details.append(f"With the failed cards paid for too, a merge costs {listed(known)}.")
            if any(variants[name].cards_without_cost for name in spends):
                details.append("There, a card of unknown cost counts at the average.")
        return details

    def _is_ahead(self, name: str, metric: str) -> bool:
        return self.figures.contrasts(self.names)[metric].better == name

    def _against(self, metric: str) -> str:
        return against(self.figures.metrics[metric], self.favourite, self.other)

    def _costs(self) -> str:
        saving = cheapest(self.figures, self.names)[1]
        return f"costs {percent(saving)} less per merged card than {self.other} {self._against('cost')}"

    def _shortfall(self) -> str:
        """Says how much lower the favourite's merge rate may be, and whether that is for its unfinished cards."""
        own, others = self.intervals
        worst, of_finished = worst_shortfall(own, others)[0], (others.merge_rate - own.merge_rate).high[0]
        if of_finished <= self.figures.margin < worst:
            return f"{in_points(worst)} lower if no unfinished card merges"
        return f"{in_points(of_finished)} lower"
