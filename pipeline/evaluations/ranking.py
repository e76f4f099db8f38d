"""The order of the variants, the best of them, the cost frontier and the best value. Variants are row numbers."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from pipeline.evaluations.pairs import PairMatrix
from pipeline.evaluations.scores import ScoreMatrix, ratio, row_means
from pipeline.stats.moments import Floats, Ints
from pipeline.stats.task_scores import ALPHA

# A run that stopped early is no random sample of the tasks. With less than this share of them, a variant is compared
# with the others but is not recommended on cost.
COMPLETE_SHARE = 0.9
_DIGITS = 10  # figures that differ only beyond these are equal


@dataclass(frozen=True)
class Ranking:
    scores: ScoreMatrix
    pairs: PairMatrix
    margin: float

    @cached_property
    def task_counts(self) -> Ints:
        counts: Ints = (self.scores.attempts > 0).sum(axis=1)
        return counts

    @cached_property
    def reference(self) -> int:
        """The best of the variants that ran the usual number of tasks. The others are placed by their gap to it."""
        usual = np.sort(self.task_counts)[len(self.task_counts) // 2]
        return int(np.where(self.task_counts == usual, row_means(self.scores.shares), -1).argmax())

    @cached_property
    def shares(self) -> Floats:
        own = row_means(self.scores.shares[self.reference])
        return np.clip(own + self.pairs.gaps[:, self.reference], 0, 1).round(_DIGITS)

    @cached_property
    def costs(self) -> Floats:
        return self._per_task(self.scores.costs)

    @cached_property
    def cost_bounds(self) -> list[Floats]:
        """The least and the most, where only those are known."""
        return [self._per_task(end) for end in self.scores.cost_bounds()]

    def _per_task(self, costs: Floats) -> Floats:
        """Per task of the reference. A variant that skipped some is scaled by what they cost the one that ran most."""
        costs = np.where(np.isnan(self.scores.shares[self.reference]), np.nan, costs)
        is_priced = ~np.isnan(costs)
        fullest = costs[is_priced.sum(axis=1).argmax()]
        dearness = ratio(row_means(np.where(is_priced, fullest, np.nan)), row_means(fullest))
        return ratio(row_means(costs), np.nan_to_num(dearness, nan=1)).round(_DIGITS)

    @cached_property
    def is_complete(self) -> NDArray[np.bool_]:
        complete = self.pairs.shared_tasks[self.reference] >= COMPLETE_SHARE * self.task_counts[self.reference]
        complete[self.reference] = True
        return np.asarray(complete)

    @cached_property
    def _by_score(self) -> list[int]:
        """Then by tasks run, cost and name."""
        return [int(row) for row in np.lexsort((self.costs, -self.task_counts, -self.shares))]

    @cached_property
    def _unbeaten(self) -> list[int]:
        """On different tasks each may beat the next, and then none stands out."""
        return [row for row in self._by_score if not self.pairs.beats[:, row].any()] or self._by_score

    @cached_property
    def leader(self) -> int:
        """A high score on a few tasks does not lead, unless it is confirmed."""
        return next((row for row in self._unbeaten if self.is_complete[row]), self._unbeaten[0])

    @cached_property
    def order(self) -> list[int]:
        return sorted(self._by_score, key=lambda row: row != self.leader)

    @cached_property
    def best(self) -> list[int]:
        return [row for row in self.order if row in self._unbeaten]

    @cached_property
    def rank_ranges(self) -> tuple[Ints, Ints]:
        return 1 + self.pairs.beats.sum(axis=0), len(self.order) - self.pairs.beats.sum(axis=1)

    @cached_property
    def on_frontier(self) -> NDArray[np.bool_]:
        """No other scores as well for less, or better for the same."""
        counts = self.is_complete & ~np.isnan(self.costs)
        gain, saving = self.shares[:, None] - self.shares, self.costs - self.costs[:, None]
        dominates = counts[:, None] & (gain >= 0) & (saving >= 0) & ((gain > 0) | (saving > 0))
        return np.asarray(counts & ~dominates.any(axis=0))

    @cached_property
    def cheaper(self) -> list[int]:
        """Those that surely cost less than the leader, or have a cost while it has none, cheapest first."""
        limit = np.nan_to_num(np.fmin(self.costs, self.cost_bounds[0])[self.leader], nan=np.inf)
        rows = [row for row in self.order if self.is_complete[row] and self.costs[row] < limit]
        return sorted(rows, key=lambda row: self.costs[row])

    @property
    def value_alpha(self) -> float:
        """Each cheaper variant is a chance to pass the margin by luck, so they share one 5% in a one-sided test."""
        return min(ALPHA, 2 * ALPHA / max(len(self.cheaper), 1))

    @cached_property
    def _lowest_gaps(self) -> Floats:
        return self.pairs.lowest_gaps(self.value_alpha)

    @cached_property
    def largest_losses(self) -> Floats:
        """How far behind the leader each may be."""
        losses: Floats = -self._lowest_gaps[:, self.leader]
        return losses

    @cached_property
    def smallest_losses(self) -> Floats:
        """How far behind the leader each is, at the least."""
        losses: Floats = self._lowest_gaps[self.leader]
        return losses

    @cached_property
    def all_failed(self) -> bool:
        """That more likely shows a broken harness than equal variants."""
        return not np.nansum(self.scores.shares)

    @cached_property
    def best_value(self) -> int | None:
        if not self.pairs.shared_tasks[self.leader].any() or self.all_failed:
            return None
        shown = [row for row in self.cheaper if self.largest_losses[row] <= self.margin]
        chosen = next((row for row in (*shown, self.leader) if not np.isnan(self.costs[row])), None)
        if chosen is None:
            return None
        # A variant whose cost has only bounds may be the cheaper.
        is_close = (self.is_complete & (self.largest_losses <= self.margin)) | (
            np.arange(len(self.order)) == self.leader
        )
        return None if (is_close & (self.cost_bounds[0] < self.costs[chosen])).any() else chosen

    @cached_property
    def is_settled(self) -> bool:
        """Whether the best value, or else the leader, is shown to be within the margin of all that may be best."""
        chosen = self.leader if self.best_value is None else self.best_value
        is_close = self.pairs.lowest_gaps(ALPHA)[chosen, self.best] >= -self.margin
        return len(self.order) > 1 and not self.all_failed and bool(is_close.all())

    def tasks_to_show_within_margin(self, row: int) -> int | None:
        room = self.margin + self.pairs.gaps[row, [self.leader]]
        return self.pairs.more_tasks(self.pairs.places[row, [self.leader]], room, self.value_alpha)[0]
