"""The errors for queries and dashboards that cannot be used, and the limits behind some of them."""

from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from pipeline.config.validation import findings
from pipeline.errors import UserError

MAX_ROWS = 5_000  # of a result
MAX_VALUES = 200  # offered for a dimension
MAX_RUNS = 5_000_000  # in a cohort


class Refusal(UserError):
    """`field` is the part of the query at fault, such as `group_by.0`, so that the builder can point at it."""

    def __init__(self, message: str, field: str = "") -> None:
        super().__init__(message)
        self.field = field

    def within(self, chart: str) -> "Refusal":
        """A query's refusal, with its field as a path in the dashboard that holds the query at `chart`."""
        is_shared = self.field.startswith("dashboard.")
        return Refusal(str(self), self.field.removeprefix("dashboard.") if is_shared else f"{chart}.{self.field}")


class TooManyRuns(Refusal):
    pass


class Invalid(Refusal):
    """Something of the wrong shape, with a refusal for each mistake in it."""

    def __init__(self, mistakes: list[Refusal]) -> None:
        super().__init__(" ".join(dict.fromkeys(map(str, mistakes))), mistakes[0].field)
        self.mistakes = mistakes


class Unanswerable(Invalid):
    """A dashboard of the right shape, which asks for what the runs do not have."""


Shape = TypeVar("Shape", bound=BaseModel)


def checked(model: type[Shape], value: Any) -> Shape:
    try:
        return model.model_validate(value)
    except ValidationError as error:
        found = [(".".join(map(str, place)), message) for place, message in findings(error, model, None)]
        raise Invalid([Refusal(_sentence(field, message), field) for field, message in found[:20]]) from None


def _sentence(field: str, message: str) -> str:
    # Our own messages are sentences. The general ones need their subject.
    if message[:1].isupper() and message.endswith((".", "?")):
        return message
    return (f"`{field}`: " if field else "") + message + ("" if message.endswith((".", "?")) else ".")
