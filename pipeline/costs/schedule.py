"""One model's prices over time and by the length of the prompt."""

from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple, Protocol


class Rates(NamedTuple):
    """Dollars per million tokens. None is a kind of token that has no price."""

    input: float | None = None
    output: float | None = None
    cache_read: float | None = None
    cache_write: float | None = None
    cache_write_1h: float | None = None
    input_audio: float | None = None
    output_audio: float | None = None


class PriceSchedule(Protocol):
    def changes(self, first: datetime, last: datetime) -> Iterable[datetime]:
        """At least every moment between these two at which the rates change."""

    def thresholds(self) -> Iterable[int]:
        """The prompt lengths above which the rates change."""

    def rates(self, moment: datetime, prompt_tokens: int) -> Rates | None:
        """None where the schedule does not apply."""
