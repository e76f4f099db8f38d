"""Faults in an experiment's data that are serious enough to hold back its answer."""

from collections.abc import Iterator
from typing import NamedTuple

from pipeline.cards.comparison import contrast
from pipeline.cards.figures import ExperimentFigures
from pipeline.cards.metrics import share_of_cards
from pipeline.cards.rules import has_lost
from reports.formats import listed, number
from reports.models.experiment import FEWEST_CARDS


class DataFault(NamedTuple):
    finding: str  # a clause, which follows "There is no answer yet: "
    remedy: str


def faults_of(figures: ExperimentFigures, favourite: str, other: str, other_has_lost: bool) -> Iterator[DataFault]:
    """Yields what stands in the way of choosing between two variants, of which `favourite` is ahead."""
    variants = {name: figures.variants[name] for name in sorted([favourite, other])}
    if figures.merges_go_unrecorded:
        yield DataFault(
            "pull requests were merged, but no card has a moved event with the reason merged",
            "Add those moves to the card events, or map your board’s word for them with the source’s `values`.",
        )
    elif all(each.finished >= 2 * FEWEST_CARDS and not each.merged for each in variants.values()):
        yield DataFault(
            f"no finished card of {listed(variants, 'or')} has merged",
            "Check that the card events record merges, and then why the agents fail.",
        )
    open_cards = {name: share_of_cards(each.cards - each.finished, each.cards) for name, each in variants.items()}
    if contrast(open_cards, False).clarity == "differs" and not _loses_anyway(figures, other, favourite):
        shares = listed(f"{number(side.sample.value, 'share')} for {name}" for name, side in open_cards.items())
        yield DataFault(
            f"the shares of unfinished cards clearly differ ({shares})",
            "Let those cards finish. If they are failures, add their column to `board.terminal_columns`.",
        )
    costed = figures.metrics["cost"].variants
    unpriced = [name for name, each in variants.items() if each.merged >= max(FEWEST_CARDS, 2 * costed[name].n + 1)]
    if unpriced and not other_has_lost:
        yield DataFault(
            f"the cost of most merged cards of {listed(unpriced)} is unknown",
            "Log each run’s cost or tokens, or add the model to `prices`.",
        )


def _loses_anyway(figures: ExperimentFigures, name: str, rival: str) -> bool:
    """Says whether a variant has lost even if all its unfinished cards merge, and none of its rival's do."""
    own, others = figures.variants[name], figures.variants[rival]
    at_best, at_worst = (
        share_of_cards(own.merged + own.cards - own.finished, own.cards),
        share_of_cards(others.merged, others.cards),
    )
    return bool(has_lost(at_best.projected, at_worst.projected, figures.margin)[0])
