"""An experiment's figures, in the form that its answers are worked out from."""

from dataclasses import dataclass, field

import numpy as np

from pipeline.cards.comparison import contrast
from pipeline.cards.metrics import Measurement
from pipeline.cards.rules import VariantIntervals
from pipeline.stats.small_samples import wilson
from reports.models.experiment import CardContrast, CardMetric, CardVariant


@dataclass(frozen=True)
class ExperimentFigures:
    variants: dict[str, CardVariant]
    metrics: dict[str, CardMetric]
    measured: dict[str, dict[str, Measurement]]  # by metric, then variant
    margin: float
    merges_go_unrecorded: bool
    has_fix_rounds: bool
    _contrasts: dict[tuple[str, ...], dict[str, CardContrast]] = field(default_factory=dict, init=False)

    def cost(self, name: str) -> float | None:
        return self.metrics["cost"].variants[name].value

    def contrasts(self, names: list[str]) -> dict[str, CardContrast]:
        """Returns each metric's comparison of two variants, in name order."""
        pair = tuple(sorted(names))
        if pair not in self._contrasts:
            self._contrasts[pair] = {
                key: contrast({name: self.measured[key][name] for name in pair}, metric.better == "higher")
                for key, metric in self.metrics.items()
            }
        return self._contrasts[pair]

    def intervals(self, name: str, merge_rate: float | None = None) -> VariantIntervals:
        """Returns a variant's ranges now and after each of `MORE_CARDS`, if as many cards stay unfinished as now.

        `merge_rate` stands in for the variant's own, to ask what would happen if that were the true one.
        """
        variant, measured = self.variants[name], self.measured["merge_rate"][name]
        finished = max(variant.finished, 1) * measured.growth
        rate = measured.projected if merge_rate is None else wilson(np.full_like(finished, merge_rate), finished)
        cards = finished + variant.cards - variant.finished
        return VariantIntervals(
            rate, wilson(rate.value * finished / cards, cards), self.measured["cost"][name].projected
        )
