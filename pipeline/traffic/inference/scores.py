"""How many requests a judge has scored, and how well it agrees with the labels."""

import math

import numpy as np

from pipeline.stats.calibration import AGREED, GAP, LABEL, LABELLED, LABELLED_SCORE, SCORE, SCORED, labels_growth
from pipeline.stats.estimates import ratio
from pipeline.stats.sequential import detectable
from pipeline.traffic.inference.comparisons import Comparisons
from pipeline.traffic.inference.estimators import Estimates, labels_alone
from pipeline.traffic.inference.gaps import uneven_scores
from pipeline.traffic.inference.pairs import Pair
from pipeline.traffic.inference.readings import known
from pipeline.traffic.inference.shares import Shares
from pipeline.traffic.inference.specs import MetricSpec
from pipeline.traffic.sufficient import MetricStatistics
from reports.formats import count
from reports.models.results import Check, Comparison, JudgeAgreement


class ScoredShares(Shares):
    """Of each variant's requests, those that one kind of score names."""

    def __init__(self, comparisons: Comparisons, event: str) -> None:
        super().__init__(comparisons, comparisons.stats.scored[event])
        self.uneven = {pair: uneven_scores(event, self, pair) for pair in self.differing}


def scored_shares(comparisons: Comparisons, specs: list[MetricSpec]) -> dict[str, ScoredShares]:
    """By event."""
    events = dict.fromkeys(spec.score for spec in specs)
    return {event: ScoredShares(comparisons, event) for event in events if event and event in comparisons.stats.scored}


def scored_check(comparisons: Comparisons, scored: dict[str, ScoredShares]) -> Check:
    title = "Share of requests scored"
    uneven = [
        each.uneven[pair] for each in scored.values() for pair in comparisons.default_pairs if pair in each.uneven
    ]
    if not uneven:
        return Check(status="pass", title=title, finding="No variant is shown to be scored more often than another.")
    advice = "If the judge fails or skips more on one variant, the scored requests are no fair sample of it."
    return Check(status="warn", title=title, finding=" ".join(uneven), advice=advice)


def judge_agreement(variants: list[str], data: MetricStatistics) -> dict[str, JudgeAgreement]:
    mean, n = data.moments.mean[:, -1], data.moments.n[:, -1]
    agreed, gap, score, label = (ratio(mean, each, LABELLED)[0] for each in (AGREED, GAP, LABELLED_SCORE, LABEL))
    rows = known(np.column_stack([ratio(mean, SCORE, SCORED)[0], agreed, gap, score - label]))
    names = ("judge_mean", "agreement", "mean_gap", "bias")
    return {
        variant: JudgeAgreement(labels=round(labels), **dict(zip(names, row, strict=True)))
        for variant, labels, row in zip(variants, mean[:, LABELLED] * n, rows, strict=True)
    }


def add_labels_needed(
    comparisons: Comparisons, data: MetricStatistics, estimates: Estimates, results: dict[Pair, Comparison]
) -> None:
    """How many more labels would confirm the change in sight, or the smallest that matters if that is larger."""
    now, (variants, baselines) = estimates.contrast.latest(), comparisons.sides
    totals = data.moments.mean[:, -1] * data.moments.n[:, -1, None]
    labels, scored = (totals[variants, column] + totals[baselines, column] for column in (LABELLED, SCORED))
    size = np.maximum(np.abs(now.difference), comparisons.stats.feature.smallest_change * np.abs(now.baseline))
    target = (size / detectable(np.ones_like(size), comparisons.boundary.width(now.effective_users))) ** 2
    alone = labels_alone(comparisons, data).contrast.latest().variance
    growth = labels_growth(now.variance, alone, labels / np.maximum(scored, 1), target)
    for found, more in zip(results.values(), (growth - 1) * labels, strict=True):
        if found.outlook and math.isnan(more):
            found.outlook += " Labelling every scored request would not settle it yet."
        elif found.outlook and more >= 1:
            found.labels_needed = math.ceil(float(f"{more:.2g}"))
            found.outlook += f" About {count(found.labels_needed, 'more label')}, drawn at random, would settle it now."
