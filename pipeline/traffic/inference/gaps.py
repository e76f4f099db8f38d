"""Gaps in the logs that fall more on one variant, and would pass for a change in a metric."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from pipeline.config.terms import Term
from pipeline.traffic.inference.comparisons import MOST_LACKING, Comparisons
from pipeline.traffic.inference.pairs import Pair
from pipeline.traffic.inference.shares import Shares
from pipeline.traffic.inference.specs import MetricSpec
from pipeline.traffic.inference.wording import name_of_column
from pipeline.traffic.sufficient import MetricStatistics
from reports.formats import listed, percent
from reports.labels import named

_USUALLY_LOGGED = 0.1  # of rows that may lack a value, before it is taken to be logged only where it applies
_LOPSIDED = 2  # times as many scores on one side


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


def _missing_scores(comparisons: Comparisons, event: str) -> Iterator[tuple[Pair, Gap]]:
    """A count of high or low scores follows the number of scores, as when the judge is down for one variant."""
    shares = Shares(comparisons, comparisons.stats.scored[event])
    for pair in shares.differing:
        own, base = shares.of(pair)
        finding = (
            f"{uneven_scores(event, shares, pair)} That alone moves this figure, and would not move `avg({event})`."
        )
        yield pair, Gap(finding, max(own, base) > _LOPSIDED * min(own, base), 1 if own > base else -1)
