"""What a plan is asked for."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from pipeline.errors import UserError
from pipeline.traffic.limits import LIMITS

_SMALLEST_SHARE = 1e-4
_SMALLEST_CHANGE, _LARGEST_CHANGE = 1e-4, 100


@dataclass(frozen=True)
class PlanRequest:
    change: float | None = None  # by default, the feature's `smallest_change`
    is_signed: bool = False  # otherwise the change is for the better
    shares: tuple[float, ...] = (0.5, 0.5)  # the baseline's comes first
    metric: str | None = None  # by default, the primary one


def plan_request(change: str | float | None, weights: Sequence[float], metric: str | None) -> PlanRequest:
    """A change is written as 10%, +10%, -10% or 0.1."""
    if len(weights) > LIMITS["variant"]:
        raise UserError(f"A test has at most {LIMITS['variant']} variants.")
    total = sum(weights)
    if len(weights) < 2 or not math.isfinite(total) or total <= 0 or min(weights) < _SMALLEST_SHARE * total:
        raise UserError("A test needs two or more weights, each at least 0.01% of their sum, such as 90,10.")
    shares = tuple(weight / total for weight in weights)
    if change is None:
        return PlanRequest(shares=shares, metric=metric)
    text = str(change).strip().replace("−", "-")
    return PlanRequest(_fraction(text), text.startswith(("+", "-")), shares, metric)


def _fraction(text: str) -> float:
    try:
        number = float(text.removesuffix("%"))
    except ValueError:
        number = math.nan
    if not text.endswith("%") and 1 <= abs(number) < math.inf:
        raise UserError(f"A change of {text} could mean {number:g}% or {number * 100:g}%. Write it with a % sign.")
    fraction = number / 100 if text.endswith("%") else number
    if not _SMALLEST_CHANGE <= abs(fraction) <= _LARGEST_CHANGE:
        raise UserError("The change must be a share of today's value, of at least 0.01%. From 30% to 33% is 10%.")
    return fraction
