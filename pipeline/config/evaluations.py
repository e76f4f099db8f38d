"""Settings of evaluations."""

import math
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, FiniteFloat

from pipeline.config.base import Described

_MARGIN_ADVICE = "needs a share of the score's scale between 0 and 100%, written as 2% or 0.02"


def _margin(value: object) -> float:
    text = str(value).strip().replace(",", ".")
    try:
        share = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        share = math.nan
    if not 0 < share < 1:
        raise ValueError(_MARGIN_ADVICE)
    return share


def _rising(ends: tuple[float, float]) -> tuple[float, float]:
    if ends[0] >= ends[1]:
        raise ValueError("needs the lowest score and then the highest, such as [1, 5]")
    return ends


class Evaluation(Described):
    margin: Annotated[float, BeforeValidator(_margin, str | float)] = 0.02
    """How far behind the leader the best value may be, as a share of the scale. 2% is 2 points of a pass rate."""
    baseline: str | None = None
    """The variant in use today. One that is confirmed worse than it is reported as a regression."""
    score: str | None = None
    """A `metric.*` column to rank by, in place of `score`."""
    better: Literal["higher", "lower"] = "higher"
    """Which way the score is better."""
    scale: Annotated[tuple[FiniteFloat, FiniteFloat], AfterValidator(_rising)] | None = None
    """The lowest and highest possible score. By default 0 and 1, stretched to hold every score."""
    cluster: bool = True
    """Whether the tasks of a `group` are related, which widens the ranges. Set false if groups are only categories."""
