"""What an evaluation's page opens with: the best variants, the best value, and what would settle the rest."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pipeline.evaluations.ranking import COMPLETE_SHARE, Ranking
from pipeline.stats.moments import Floats
from pipeline.stats.task_scores import ALPHA
from reports import formats
from reports.formats import count, some
from reports.models.base import Unit
from reports.models.evaluation import EvaluationAnswer, PairedDifference, VariantScore, gap_unit

_NAMES_SHOWN = 4
_ALTERNATIVES_SHOWN = 3


@dataclass(frozen=True)
class AnswerWriter:
    ranking: Ranking
    variants: list[VariantScore]  # by row
    pairs: list[PairedDifference]
    unit: Unit
    baseline: str | None

    def answer(self) -> EvaluationAnswer:
        ranking, names = self.ranking, self._names
        beaten = ranking.pairs.beats[names.index(self.baseline)] if self.baseline else np.zeros(len(names), bool)
        regressions = [names[row] for row in ranking.order if beaten[row]]
        state = "one_variant" if len(names) == 1 else "winner" if len(ranking.best) == 1 else "tied"
        headline = [self._best_sentence(), self._value_sentence()]
        if regressions:
            verb = "is" if len(regressions) == 1 else "are"
            headline.insert(0, f"{some(regressions, _NAMES_SHOWN)} {verb} worse than the baseline, {self.baseline}.")
        reasons = [*self._score_reasons(), *self._baseline_reasons(), *self._cost_reasons()]
        if ranking.all_failed:
            reasons = ["Check that the trials ran, and that the right column is the score."]
        return EvaluationAnswer(
            state="regression" if regressions else state,
            leader=names[ranking.leader],
            best=[names[row] for row in ranking.best],
            best_value=None if ranking.best_value is None else names[ranking.best_value],
            regressions=regressions,
            settled=ranking.is_settled,
            headline=" ".join(filter(None, headline)),
            reasons=reasons,
        )

    @property
    def _names(self) -> list[str]:
        return self.ranking.scores.variants

    @cached_property
    def _leader(self) -> str:
        return self._names[self.ranking.leader]

    def _best_sentence(self) -> str:
        best = [self._names[row] for row in self.ranking.best]
        leader = self.variants[self.ranking.leader]
        score = formats.number(leader.value, self.unit)
        if leader.tasks < COMPLETE_SHARE * (total := len(self.ranking.scores.tasks)):
            score += f" on the {count(leader.tasks)} of {count(total, 'task')} that it ran"
        if len(self._names) == 1:
            return f"{self._leader} scores {score}. Run another variant on the same tasks to compare."
        if not self.ranking.pairs.differences.n.any():
            return "No two variants ran the same task, so they cannot be compared."
        if self.ranking.all_failed:
            return "Every trial errored or has the worst score, so the variants cannot be compared."
        if len(best) == 1:
            return f"{self._leader} scores best, at {score}."
        if not self.ranking.is_complete[self.ranking.best[1:]].any():
            return f"{self._leader} leads, at {score}. {some(best[1:], _NAMES_SHOWN)} ran too few of its tasks to tell."
        if len(best) == len(self._names) > 2:
            return f"None of the {len(best)} variants is confirmed better than another."
        if len(best) > _NAMES_SHOWN:
            return f"{self._leader} leads, at {score}, but {len(best) - 1} others cannot yet be told from it."
        return f"{formats.listed(best)} share the lead: the tasks so far cannot tell them apart."

    def _value_sentence(self) -> str:
        ranking, row = self.ranking, self.ranking.best_value
        if row is None or np.isnan(np.delete(ranking.costs, row)).all():
            return ""
        if row != ranking.leader:
            return f"{self._names[row]} is the best value, with {self._saving(row, ranking.leader)}."
        if any(ranking.smallest_losses[other] <= ranking.margin for other in ranking.cheaper):
            return f"No cheaper variant is shown to be within {self._margin} of the leader."
        if not ranking.is_settled:
            return f"So far, {self._leader} is the best value."
        if len(ranking.best) > 1:
            return f"{self._leader} is the best value."
        if ranking.cheaper:
            return f"Every cheaper variant is more than {self._margin} behind it."
        return "It is also the best value."

    def _score_reasons(self) -> list[str]:
        ranking = self.ranking
        others = [row for row in (*ranking.best, *ranking.order) if ranking.pairs.shared_tasks[ranking.leader, row]]
        if not others:
            return []
        rival = next((row for row in others if ranking.is_complete[row]), others[0])
        pair = self._pair(ranking.leader, rival)
        gap = self._gap(ranking.leader, rival, self._names[rival])
        reasons = [f"The leader, {self._leader}, is {gap} on {count(pair.tasks, 'shared task')}."]
        if pair.more_tasks and not ranking.is_settled:
            reasons[0] += f" About {count(pair.more_tasks, 'more task')} would settle it."
        if behind := [
            self._names[row] for row in ranking.best[1:] if self._pair(ranking.leader, row).is_clear_only_alone
        ]:
            reasons.append(
                f"Taken alone, the leader's gap to {some(behind, _NAMES_SHOWN)} would be confirmed. Among "
                f"{count(len(self.pairs), 'pair')} of variants, a gap that size can still be chance."
            )
        return reasons

    def _baseline_reasons(self) -> list[str]:
        if self.baseline is None or len(self._names) <= 2:
            return []
        base, ranking = self._names.index(self.baseline), self.ranking
        better = [self._names[row] for row in ranking.order if ranking.pairs.beats[row, base]]
        subject = f"{some(better, _NAMES_SHOWN)} {'is' if len(better) == 1 else 'are'}" if better else "No variant is"
        return [f"{subject} confirmed better than the baseline, {self.baseline}."]

    def _cost_reasons(self) -> list[str]:
        ranking, chosen, reasons = self.ranking, self.ranking.best_value, []
        if chosen is not None and chosen != ranking.leader:
            # This is the plain range's end, as printed elsewhere. The stricter one is within the margin too.
            loss = self._size(max(self._plain_losses[chosen], 0), self._gap_unit)
            reasons.append(f"{self._names[chosen]} is at most {loss} behind {self._leader}. You allow {self._margin}.")
        elif chosen is not None and (
            dearer := [row for row in ranking.best if ranking.costs[row] > ranking.costs[chosen]]
        ):
            reasons.append(f"Beside {self._names[dearer[0]]}, {self._leader} has {self._saving(chosen, dearer[0])}.")
        cheaper = ranking.cheaper[: ranking.cheaper.index(chosen)] if chosen in ranking.cheaper else ranking.cheaper
        alternatives = [
            row for row in reversed(cheaper) if ranking.on_frontier[row] and self._pair(row, ranking.leader).tasks
        ]
        for row in alternatives[:_ALTERNATIVES_SHOWN]:
            gap = self._gap(row, ranking.leader, "the leader")
            reason = f"{self._names[row]} has {self._saving(row, ranking.leader)}, and is {gap}."
            if self._plain_losses[row] <= ranking.margin:
                reason += f" Among {len(ranking.cheaper)} cheaper variants, one may come this close by chance."
            if more := ranking.tasks_to_show_within_margin(row):
                reason += f" About {count(more, 'more task')} would show whether it is within {self._margin}."
            elif price := self._cost_per_extra_task(row):
                reason += f" Paying for the leader comes to {formats.number(price, 'usd')} per extra task solved."
            reasons.append(reason)
        return reasons

    def _cost_per_extra_task(self, row: int) -> float | None:
        """What the leader's confirmed lead over this variant costs."""
        ranking = self.ranking
        if not (ranking.scores.is_pass_or_fail and ranking.pairs.beats[ranking.leader, row]):
            return None
        price = (ranking.costs[ranking.leader] - ranking.costs[row]) / ranking.pairs.gaps[ranking.leader, row]
        return None if np.isnan(price) else float(price)

    def _saving(self, row: int, other: int) -> str:
        own, others = (float(self.ranking.costs[each]) for each in (row, other))
        if np.isnan(others):
            return f"a cost per task of {formats.number(own, 'usd')}"
        both = (formats.number(cost, formats.alike((own, others), "usd")) for cost in (own, others))
        saving = formats.percent(min(round(1 - own / others, 2), 0.99) or 1 - own / others)
        return f"a cost per task that is {saving} lower ({' against '.join(both)})"

    def _gap(self, row: int, other: int, other_name: str) -> str:
        gap, low, high = self._pair(row, other).seen_from(self._names[row])
        way = "ahead of" if self.ranking.pairs.gaps[row, other] > 0 else "behind"
        size = f"{formats.difference(abs(gap), self._gap_unit).removeprefix('+')} {way}" if gap else "level with"
        return f"{size} {other_name} (likely range {formats.difference_range(low, high, self._gap_unit)})"

    def _pair(self, row: int, other: int) -> PairedDifference:
        return self.pairs[int(self.ranking.pairs.places[row, other])]

    @cached_property
    def _plain_losses(self) -> Floats:
        losses: Floats = -self.ranking.pairs.lowest_gaps(ALPHA)[:, self.ranking.leader]
        return losses

    @cached_property
    def _gap_unit(self) -> formats.Alike:
        return gap_unit(self.pairs, self.unit)

    @cached_property
    def _margin(self) -> str:
        return formats.trimmed(self._size(self.ranking.margin, self.unit))

    def _size(self, share: float, unit: Unit | formats.Alike) -> str:
        return formats.difference(share * abs(self.ranking.scores.scale.span), unit).removeprefix("+")
