"""What an evaluation's page opens with: the best variants, the best value, and what would settle the rest."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pipeline.evaluations.ranking import Ranking
from reports import formats
from reports.formats import count, some
from reports.models.base import Unit
from reports.models.evaluation import EvaluationAnswer, PairedDifference, VariantScore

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
        return EvaluationAnswer(
            state="regression" if regressions else state,
            leader=names[ranking.leader],
            best=[names[row] for row in ranking.best],
            best_value=None if ranking.best_value is None else names[ranking.best_value],
            regressions=regressions,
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
        score = formats.number(self.variants[self.ranking.leader].value, self.unit)
        if len(self._names) == 1:
            return f"{self._leader} scores {score}. Run another variant on the same tasks to compare."
        if not self.ranking.pairs.differences.n.any():
            return "No two variants ran the same task, so they cannot be compared."
        if len(best) == 1:
            return f"{self._leader} scores best, at {score}."
        if len(best) == len(self._names) > 2:
            return f"None of the {len(best)} variants is confirmed better than another."
        return f"{some(best, _NAMES_SHOWN)} share the lead: the tasks so far cannot tell them apart."

    def _value_sentence(self) -> str:
        ranking, row = self.ranking, self.ranking.best_value
        if row is None or np.isnan(np.delete(ranking.costs, row)).all():
            return ""
        if row != ranking.leader:
            return f"{self._names[row]} is the best value, at {self._cost_against_leader(row)}."
        if not ranking.cheaper:
            is_all_known = not np.isnan(ranking.costs).any() and ranking.is_complete.all()
            return f"Choose {self._leader}, which {'also ' * (len(ranking.best) == 1)}costs least." * bool(is_all_known)
        return f"No cheaper variant is shown to be within {self._margin} of {self._leader}."

    def _score_reasons(self) -> list[str]:
        ranking = self.ranking
        others = [row for row in (*ranking.best, *ranking.order) if ranking.pairs.shared_tasks[ranking.leader, row]]
        if not others:
            return []
        rival = next((row for row in others if ranking.is_complete[row]), others[0])
        pair = self._pair(ranking.leader, rival)
        reason = f"{self._leader} scores {self._gap(ranking.leader, rival)}, on {count(pair.tasks, 'shared task')}."
        if pair.more_tasks:
            reason += f" About {count(pair.more_tasks, 'more task')} would settle it."
        return [reason]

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
            loss = self._size(max(ranking.largest_losses[chosen], 0))
            reasons.append(f"{self._names[chosen]} is at most {loss} behind {self._leader}. You allow {self._margin}.")
        cheaper = ranking.cheaper[: ranking.cheaper.index(chosen)] if chosen in ranking.cheaper else ranking.cheaper
        alternatives = [
            row for row in reversed(cheaper) if ranking.on_frontier[row] and self._pair(row, ranking.leader).tasks
        ]
        for row in alternatives[:_ALTERNATIVES_SHOWN]:
            reason = f"{self._names[row]} has {self._cost_against_leader(row)}, and scores "
            reason += f"{self._gap(row, ranking.leader)}."
            if more := ranking.tasks_to_show_within_margin(row):
                reason += f" About {count(more, 'more task')} would show whether it is within {self._margin}."
            reasons.append(reason)
        return reasons

    def _cost_against_leader(self, row: int) -> str:
        own, leaders = (float(self.ranking.costs[each]) for each in (row, self.ranking.leader))
        if np.isnan(leaders):
            return f"a cost per task of {formats.number(own, 'usd')}"
        both = (formats.number(cost, "usd") for cost in (own, leaders))
        saving = formats.percent(min(round(1 - own / leaders, 2), 0.99) or 1 - own / leaders)
        return f"a {saving} lower cost per task ({' against '.join(both)})"

    def _gap(self, row: int, other: int) -> str:
        gap, low, high = self._pair(row, other).seen_from(self._names[row])
        unit = formats.alike((low, high), self.unit)
        way = "better" if self.ranking.pairs.gaps[row, other] > 0 else "worse"
        size = f"{formats.difference(abs(gap), unit).removeprefix('+')} {way} than" if gap else "the same as"
        return f"{size} {self._names[other]} (likely range {formats.difference_range(low, high, unit)})"

    def _pair(self, row: int, other: int) -> PairedDifference:
        return self.pairs[int(self.ranking.pairs.places[row, other])]

    @cached_property
    def _margin(self) -> str:
        return formats.trimmed(self._size(self.ranking.margin))

    def _size(self, share: float) -> str:
        return formats.difference(share * abs(self.ranking.scores.scale.span), self.unit).removeprefix("+")
