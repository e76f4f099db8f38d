"""Gaps in the logs that fall more on one variant, and would pass for a change in a metric."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import sqrt

import numpy as np

from pipeline.config.terms import Term
from pipeline.traffic.inference.comparisons import MOST_LACKING, Comparisons
from pipeline.traffic.inference.pairs import Pair
from pipeline.traffic.inference.shares import Shares
from pipeline.traffic.inference.specs import MetricSpec
from pipeline.traffic.inference.wording import name_of_column
from pipeline.traffic.sufficient import MetricStatistics
from reports.formats import listed, number, percent
from reports.labels import named

_USUALLY_LOGGED = 0.1  # of rows that may lack a value, before it is taken to be logged only where it applies
_LOPSIDED = 2  # times as many scores on one side
_NOTABLE_REPEATS = 0.05  # further scores, per scored request


@dataclass(frozen=True)
class Gap:
    finding: str
    is_serious: bool  # whether it can rule out a verdict, or is only a caution
    push: int  # 1 if it raises the variant's figure against the baseline's, -1 if it lowers it, 0 for neither

    def withholds(self, direction: int) -> bool:
        """A rise or a fall that is confirmed in spite of the gap can stand."""
        return self.is_serious and direction * self.push >= 0


def uneven_scores(event: str, shares: Shares, pair: Pair) -> str:
    own, base = map(percent, shares.of(pair))
    return f"“{event}” covers {own} of {named(pair.variant)}'s requests, and {base} of {named(pair.baseline)}'s."


def gaps_in(comparisons: Comparisons, spec: MetricSpec) -> dict[Pair, list[Gap]]:
    stats = comparisons.stats
    gaps: dict[Pair, list[Gap]] = {pair: [] for pair in comparisons.pairs}
    formula = spec.settings.formula if spec.settings else None
    for place, term in enumerate(spec.settings.all_terms if spec.settings else ()):
        sign = -1 if place and formula and formula.operator in ("-", "/") else 1
        found = [*_unknown_values(comparisons, term, stats.unknown[str(term)])] if str(term) in stats.unknown else []
        if not spec.score and term.where and "value" in term.columns and term.event in stats.scored:
            found += _missing_scores(comparisons, term.event)
        if term.aggregate == "avg" and term.event in stats.scored and not (spec.is_calibrated or spec.has_window):
            found += _repeated_scores(comparisons, spec.key, term.event)
        for pair, gap in found:
            gaps[pair].append(replace(gap, push=sign * gap.push))
    return gaps


def _unknown_values(comparisons: Comparisons, term: Term, data: MetricStatistics) -> Iterator[tuple[Pair, Gap]]:
    """A column such as `error_code` is empty where it does not apply, so gaps in it may be the very result."""
    shares = Shares(comparisons, data)
    columns = (
        term.columns if term.event is None or term.aggregate == "count" or term.column else ["value", *term.columns]
    )
    what = listed(map(name_of_column, dict.fromkeys(columns)), "or")
    rows = "requests" if term.event is None else f"“{term.event}” events"
    is_numeric = term.aggregate == "sum" or bool(term.where and any(each.is_numeric for each in term.where.comparisons))
    for pair in comparisons.pairs:
        (own, base), (fewer, more) = shares.of(pair), sorted(shares.of(pair))
        finding = (
            f"{percent(own)} of {named(pair.variant)}'s {rows} and {percent(base)} of {named(pair.baseline)}'s have no "
            f"{what} on record, and count for nothing here."
        )
        push = 1 if own < base else -1
        differs = pair in shares.differing and more - fewer > MOST_LACKING
        if fewer == 1 and is_numeric:
            yield pair, Gap(f"None of the {rows} has its {what} on record.", True, 0)
        elif differs and (fewer <= _USUALLY_LOGGED or (more == 1 and is_numeric)):
            yield pair, Gap(f"{finding} Log it for both, or rule those out with `is not null` in `where`.", True, push)
        elif is_numeric and more > MOST_LACKING:
            yield pair, Gap(finding, False, push)


def _repeated_scores(comparisons: Comparisons, key: str, event: str) -> Iterator[tuple[Pair, Gap]]:
    """Each score counts in an average, so judging one variant's worst answers again would pass for a decline."""
    stats = comparisons.stats
    scored = stats.scored[event].uncapped_mean[:, 0]
    repeats = np.fmax(stats.metrics[key].uncapped_mean[:, 1] / np.where(scored > 0, scored, np.nan) - 1, 0)
    senders = np.maximum(stats.scored[event].senders[:, -1], 1)
    for pair, *sides in zip(comparisons.pairs, *comparisons.sides, strict=True):
        own, base = repeats[sides]
        if max(own, base) <= _NOTABLE_REPEATS:
            continue
        finding = (
            f"A scored request has {number(1 + own)} “{event}” events on {named(pair.variant)} and {number(1 + base)} "
            f"on {named(pair.baseline)}, and each of them counts."
        )
        chance = 3 * sqrt((repeats * (1 + repeats) / senders)[sides].sum())
        if abs(own - base) > _NOTABLE_REPEATS + chance:
            advice = f"Keep one for each request or, if all should count, write `sum({event}) / count({event})`."
            yield pair, Gap(f"{finding} {advice}", True, 0)
        else:
            yield pair, Gap(finding, False, 0)


def _missing_scores(comparisons: Comparisons, event: str) -> Iterator[tuple[Pair, Gap]]:
    """A count of high or low scores follows the number of scores, as when the judge is down for one variant."""
    shares = Shares(comparisons, comparisons.stats.scored[event])
    for pair in shares.differing:
        own, base = shares.of(pair)
        finding = (
            f"{uneven_scores(event, shares, pair)} That alone moves this figure, and would not move `avg({event})`."
        )
        yield pair, Gap(finding, max(own, base) > _LOPSIDED * min(own, base), 1 if own > base else -1)
