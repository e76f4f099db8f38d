"""What one metric's ranges say now, for every pair of variants at once."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from pipeline.stats.contrast import Contrast
from pipeline.stats.gate import MIN_SENDERS
from pipeline.stats.moments import Floats
from pipeline.stats.sequential import detectable
from pipeline.traffic.inference.comparisons import Comparisons
from pipeline.traffic.inference.estimators import Estimates
from pipeline.traffic.inference.pace import days_left
from pipeline.traffic.inference.shares import Shares
from pipeline.traffic.inference.specs import MetricSpec

_MOST_DILUTED = 0.95


class Side(NamedTuple):
    name: str
    users: int
    senders: int
    denominator: float  # its mean per unit
    value: float | None
    uncapped_value: float | None
    waiting: int = 0
    lowest: float = 0  # the smallest numerator of any one user, if that is negative and was left as it is


class Reading(NamedTuple):
    """Of one pair."""

    ready: bool
    direction: int  # 1 where shown better, -1 where shown worse
    direction_among_all: int  # the same, had all the feature's metrics shared one allowance for false verdicts
    direction_if_thin: int  # the same, allowing for a side whose ratio rests on a handful of senders
    against_margin: int  # 1 where shown within a guardrail's margin, -1 where shown beyond it
    variance: float  # of the difference
    dilution: float  # the most that users who changed variant can have taken off a real change
    figures: dict[str, float | None]  # by the name of their field in a Comparison


def readings_of(comparisons: Comparisons, spec: MetricSpec, estimates: Estimates) -> Iterator[Reading]:
    now, boundary = estimates.contrast.latest(), comparisons.boundary
    width = boundary.width(now.effective_users)
    among_all = boundary.shared_by(comparisons.metric_count).width(now.effective_users)
    fewer, more = np.sort(estimates.senders[np.array(comparisons.sides)], axis=0)
    if_thin = width * np.sqrt(np.where(spec.is_ratio & (fewer < MIN_SENDERS), more / np.maximum(fewer, 1), 1))
    directions = [spec.sign * now.direction(each) for each in (width, among_all, if_thin)]

    figures, dilution = range_figures(now, width), _dilution(comparisons, spec)
    for name in ("difference", "change"):
        for end, outermost in ((f"{name}_low", np.minimum), (f"{name}_high", np.maximum)):
            figures[end] = outermost(figures[end], figures[end] / (1 - dilution))
    size = np.where(np.isfinite(figures["change"]), np.abs(now.baseline), np.nan)
    figures["variance_removed"] = 1 - now.variance / np.where(now.variance < now.raw_variance, now.raw_variance, np.nan)
    figures["detectable_change"] = detectable(np.sqrt(now.variance), width) / size
    figures["days_left"] = days_left(comparisons, spec, now, _to_detect(comparisons, spec, now, size))

    flags = np.stack([estimates.ready[:, -1], *directions, _against_margin(spec, now, if_thin, dilution)]).T.tolist()
    rows = known(np.stack(list(figures.values()), axis=1))
    for (ready, direction, among, thin, margin), variance, diluted, row in zip(
        flags, now.variance, dilution, rows, strict=True
    ):
        yield Reading(
            bool(ready), direction, among, thin, margin, variance, diluted, dict(zip(figures, row, strict=True))
        )


def range_figures(contrast: Contrast, width: Floats) -> dict[str, Floats]:
    """By the name of their field in a Comparison."""
    names = ("difference", "difference_low", "difference_high", "change", "change_low", "change_high")
    figures = (contrast.difference, *contrast.difference_range(width), *contrast.change_range(width))
    return dict(zip(names, figures, strict=True))


def known(values: Floats) -> Any:
    """As nested lists, with None for what is not known."""
    return np.where(np.isfinite(values), values.astype(object), np.array(None)).tolist()


def _dilution(comparisons: Comparisons, spec: MetricSpec) -> Floats:
    """Per pair. At worst, all of a mover's outcome came after the move, and so belongs to the other side."""
    stats = comparisons.stats
    moved = np.full(len(comparisons.pairs), stats.ramp.carried_over if stats.ramp and stats.ramp.hides_moves else 0.0)
    if not spec.built_in and (data := stats.moved.get(spec.key)):
        shares = Shares(comparisons, data)
        moved = np.maximum(moved, [sum(shares.of(pair)) for pair in comparisons.pairs])
    return np.asarray(np.minimum(moved, _MOST_DILUTED))


def _against_margin(spec: MetricSpec, now: Contrast, width: Floats, dilution: Floats) -> np.ndarray:
    margin = spec.margin or 0
    if not spec.built_in:
        plain, diluted = (
            spec.sign * now.side_of(-spec.sign * each, width) for each in (margin, margin * (1 - dilution))
        )
        return np.asarray((diluted > 0).astype(int) - (plain < 0))
    low, high = now.difference_range(width)
    return np.asarray((high < margin * (1 - dilution)).astype(int) - (low > margin))


def _to_detect(comparisons: Comparisons, spec: MetricSpec, now: Contrast, size: Floats) -> Floats:
    """The difference that would settle it: for a guardrail, the way from the estimate to the margin."""
    if spec.margin is None:
        return (spec.tolerance or comparisons.stats.feature.smallest_change) * size
    distance = np.abs(spec.sign * now.difference + spec.margin * (1 if spec.in_points else size))
    return np.where(distance > 0, distance, np.nan)
