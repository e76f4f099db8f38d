"""What every report model shares."""

import math
from functools import lru_cache
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict
from pydantic_core import to_json

# How a figure is printed: 12.5%, $0.0004, 850 ms, 3.5 h, 1,200 tokens, or a bare number.
Unit = Literal["share", "usd", "ms", "hours", "tokens", "number"]
# How clear a difference between coding agents is. The guide of every site explains it.
Clarity = Literal["differs", "about_the_same", "close_so_far", "too_few_cards"]

_PLAIN = {str, int, bool, type(None)}


class Model(BaseModel):
    model_config = ConfigDict(extra="forbid")

    def to_json(self) -> bytes:
        """Sorted, indented, free of NaN, and the same bytes for the same figures."""
        return to_json(_canonical(self.model_dump(mode="json")), indent=1) + b"\n"


def _canonical(value: Any) -> Any:
    if isinstance(value, float):
        return _rounded(value)
    if isinstance(value, list):
        return [each if type(each) in _PLAIN else _canonical(each) for each in value]
    return {key: each if type(each := value[key]) in _PLAIN else _canonical(each) for key in sorted(value)}


@lru_cache(1024)
def _rounded(value: float) -> float | None:
    """Twelve digits drop the noise that the order of a sum leaves behind. Adding 0.0 turns -0.0 into 0.0."""
    return float(f"{value:.12g}") + 0.0 if math.isfinite(value) else None
