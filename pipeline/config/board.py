"""Settings of card experiments."""

from datetime import datetime
from typing import Annotated

from pydantic import AfterValidator, Field

from pipeline.config.base import ONE_OR_MANY, Described, Settings
from pipeline.config.features import Fraction
from pipeline.config.spelling import snake_case

Column = Annotated[str, AfterValidator(snake_case)]
MergeMargin = Annotated[Fraction, Field(le=1)]


class Board(Settings):
    terminal_columns: Annotated[list[Column], ONE_OR_MANY] = ["done"]
    """The columns in which a card is finished, merged or not."""
    history_start: datetime | None = None
    """Since when the board's history is complete. By default, the time of the earliest card event."""
    merge_margin: MergeMargin = 0.1
    """How much lower a better buy's merge rate may be. 10% is 10 points, as from 80% to 70%."""


class CardExperiment(Described):
    merge_margin: MergeMargin | None = None
    """This experiment's own margin, in place of the board's."""


class Analyst(Settings):
    command: Annotated[list[str], Field(min_length=1)]
    """A program and its arguments, run without a shell. It reads a brief and a report, and prints an analysis."""
    timeout_seconds: float = Field(120, gt=0, le=3600)
    """How long it may take over one experiment."""
