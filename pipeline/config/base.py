"""What every part of the project file shares."""

from typing import Annotated

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict

ONE_OR_MANY = BeforeValidator(lambda value: [value] if isinstance(value, str) else value, str | list[str])


class Settings(BaseModel):
    """An unknown key is an error, and a number where text is due is that text.

    The docstring under a setting describes it in the JSON Schema. Pydantic is not asked to read those, since it would
    parse our source code at the start of every run.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)


def _web_address(link: str) -> str:
    if not link.lower().startswith(("https://", "http://")):
        raise ValueError("needs an address that starts with https:// or http://")
    return link


class Described(Settings):
    """What a feature, a card experiment or an evaluation shows at the top of its page."""

    hypothesis: str | None = None
    """What the team expects, and why."""
    owner: str | None = None
    """Whom to ask about it."""
    link: Annotated[str, AfterValidator(_web_address)] | None = None
    """The address of its ticket or design document."""
