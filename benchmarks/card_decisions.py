"""How often a card experiment ever names the wrong better buy, when it is read after every card.

python -m benchmarks.card_decisions [--trials 1000]

Cards go to the agents in turn and finish at once, and costs are log-normal. The checks that can only hold an answer
back, such as that on fix rounds, are left out.
"""

import argparse
import sys
from dataclasses import dataclass

import numpy as np

from pipeline.cards.rules import VariantIntervals, has_lost, is_better_buy
from pipeline.config.board import Board
from pipeline.stats.moments import Floats, Ints
from pipeline.stats.small_samples import Intervals, skewed_student, wilson
from reports.models.experiment import FEWEST_CARDS

MARGIN = Board().merge_margin
BAR = 0.05
NOBODY = -1


@dataclass(frozen=True)
class CardScenario:
    agents: list[tuple[float, float]]  # each one's merge rate and relative cost
    right: tuple[int, ...]  # the agents that it would be no mistake to name


CARD_SCENARIOS = {
    "Half the price, merges 50% against 80%": CardScenario([(0.8, 1), (0.5, 0.5)], (0,)),
    "Half the price, merges 65% against 80%": CardScenario([(0.8, 1), (0.65, 0.5)], (0,)),
    "Half the price, merges 69% against 80%": CardScenario([(0.8, 1), (0.69, 0.5)], (0,)),
    "Half the price, merges 39% against 50%": CardScenario([(0.5, 1), (0.39, 0.5)], (0,)),
    "Half the price, merges 75% against 80%": CardScenario([(0.8, 1), (0.75, 0.5)], (1,)),
    "Half the price, both merge 80%": CardScenario([(0.8, 1), (0.8, 0.5)], (1,)),
    "Half the price, both merge 90%": CardScenario([(0.9, 1), (0.9, 0.5)], (1,)),
    "Half the price, merges 90% against 80%": CardScenario([(0.8, 1), (0.9, 0.5)], (1,)),
    "Never merges, against 80%": CardScenario([(0.8, 1), (0, 0.5)], (0,)),
    "Two equal agents": CardScenario([(0.8, 1)] * 2, ()),
    "Five equal agents": CardScenario([(0.8, 1)] * 5, ()),
    "Four at half the price merge 65%, one merges 80%": CardScenario([(0.8, 1), *[(0.65, 0.5)] * 4], (0,)),
    "All merge 85%, at prices of 9, 4 and 1": CardScenario([(0.85, 9), (0.85, 4), (0.85, 1)], (2,)),
}


def draw_cards(scenario: CardScenario, trials: int, cards: int, rng: np.random.Generator) -> tuple[np.ndarray, Floats]:
    """Returns whether each card merged and what it cost, by agent, trial and card."""
    rates, prices = np.array(scenario.agents).T[:, :, None, None]
    shape = (len(scenario.agents), trials, cards)
    return rng.random(shape) < rates, prices * rng.lognormal(0, 0.8, shape)


def named_after_each_card(merged: np.ndarray, costs: Floats) -> Ints:
    """Returns the better buy, or `NOBODY`, by trial and card. Card `n` goes to agent `n % agents`."""
    agents, trials, cards = merged.shape
    looks = np.arange(agents - 1, agents * cards)
    sides = [_so_far(merged[agent], costs[agent], (looks - agent) // agents) for agent in range(agents)]
    lost = [np.any([has_lost(one.merge_rate, other.merge_rate, MARGIN) for other in sides], axis=0) for one in sides]
    named = np.full((trials, agents * cards), NOBODY)
    for agent, one in enumerate(sides):
        beats = [lost[rival] | is_better_buy(one, other, MARGIN) for rival, other in enumerate(sides) if rival != agent]
        named[:, agents - 1 :][~lost[agent] & np.all(beats, axis=0)] = agent
    return named


def _so_far(merged: np.ndarray, costs: Floats, last_cards: Ints) -> VariantIntervals:
    """Works out one agent's ranges from running sums, for each trial and look."""
    cards = np.arange(1.0, merged.shape[1] + 1)
    n, first, second, third = (np.cumsum(merged * costs**power, axis=1) for power in range(4))
    with np.errstate(divide="ignore", invalid="ignore"):
        mean = first / n
        variance = second / n - mean**2
        skew = (third / n - 3 * mean * variance - mean**3) / variance**1.5 * np.sqrt(n * (n - 1)) / (n - 2)
        cost = skewed_student(n, mean, np.sqrt(variance * n / (n - 1)), skew).known_where(n >= FEWEST_CARDS)
    rate = wilson(n / cards, cards).known_where(cards >= FEWEST_CARDS)
    rate, cost = (
        Intervals(*(part[:, last_cards] for part in (each.value, each.low, each.high))) for each in (rate, cost)
    )
    return VariantIntervals(merge_rate=rate, merged_of_all=rate, cost=cost)


def outcomes(scenario: CardScenario, trials: int, cards: int, rng: np.random.Generator) -> tuple[float, Floats]:
    """Returns the share of trials that ever name a wrong agent, and each one's cards per agent until a right one."""
    named = named_after_each_card(*draw_cards(scenario, trials, cards, rng))
    is_right = np.isin(named, scenario.right)
    wait = np.where(is_right.any(axis=1), (is_right.argmax(axis=1) + 1) / len(scenario.agents), np.inf)
    return float((~is_right & (named != NOBODY)).any(axis=1).mean()), wait


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000)
    parser.add_argument("--cards", type=int, default=500, help="per agent")
    args, rng, worst = parser.parse_args(), np.random.default_rng(0), 0.0
    print("| Truth | Ever names a wrong one | Names the right one | Median cards per agent |\n|---|--:|--:|--:|")
    for name, scenario in CARD_SCENARIOS.items():
        wrong, wait = outcomes(scenario, args.trials, args.cards, rng)
        median = f"{np.median(wait):.0f}" if np.isfinite(np.median(wait)) else f"over {args.cards}"
        right = f"{np.isfinite(wait).mean():.0%} | {median}" if scenario.right else "— | —"
        print(f"| {name} | {wrong:.1%} | {right} |", flush=True)
        worst = max(worst, wrong)
    return int(worst > BAR)


if __name__ == "__main__":
    sys.exit(main())
