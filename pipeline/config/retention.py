"""How long rows are kept."""

from datetime import timedelta
from typing import Annotated

from pydantic import AfterValidator

from pipeline.config.operations import Limit


def _whole_days(span: timedelta | None) -> timedelta | None:
    if span and span % timedelta(days=1):
        raise ValueError("needs whole days or weeks, such as 400d or 52w. An `m` stands for minutes")
    return span


Retention = Annotated[Limit, AfterValidator(_whole_days)]
