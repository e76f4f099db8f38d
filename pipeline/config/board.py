"""Settings of card experiments."""

from datetime import datetime
from typing import Annotated

from pydantic import AfterValidator, Field

from pipeline.config.base import ONE_OR_MANY, Settings
from pipeline.config.spelling import snake_case

Column = Annotated[str, AfterValidator(snake_case)]


class Board(Settings):
    terminal_columns: Annotated[list[Column], ONE_OR_MANY] = ["done"]
    """The columns in which a card is finished, merged or not."""
    history_start: datetime | None = None
    """Since when the board's history is complete. By default, the time of the earliest card event."""


class Analyst(Settings):
    command: Annotated[list[str], Field(min_length=1)]
    """A program and its arguments, run without a shell. It reads a brief and a report, and prints an analysis."""
    timeout_seconds: float = Field(120, gt=0, le=3600)
    """How long it may take over one experiment."""
