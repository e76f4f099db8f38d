"""Settings of card experiments."""

from datetime import datetime
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field

from pipeline.config.base import Settings
from pipeline.config.spelling import snake_case

Column = Annotated[str, AfterValidator(snake_case)]
_ONE_OR_MANY = BeforeValidator(lambda value: [value] if isinstance(value, str) else value, str | list[str])


class Board(Settings):
    terminal_columns: Annotated[list[Column], _ONE_OR_MANY] = ["done"]
    """The columns in which a card is finished, merged or not."""
    history_start: datetime | None = None
    """Since when the board's history is complete. By default, the time of the earliest card event."""


class Analyst(Settings):
    command: Annotated[list[str], Field(min_length=1)]
    """A program and its arguments, run without a shell. It reads a brief and a report, and prints an analysis."""
    timeout_seconds: float = Field(120, gt=0, le=3600)
    """How long it may take over one experiment."""
