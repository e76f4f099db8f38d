"""What models cost."""

from datetime import datetime
from typing import Annotated

from pydantic import BeforeValidator, Field, field_validator

from pipeline.config.base import Settings

Dollars = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class TokenPrices(Settings):
    """Dollars per million tokens."""

    input: Dollars | None = None
    output: Dollars | None = None
    cache_read: Dollars | None = None
    cache_write: Dollars | None = None
    cache_write_1h: Dollars | None = None
    """For tokens that are cached for an hour. Without it, they cost what other cache writes do."""
    input_audio: Dollars | None = None
    """For the input tokens that are sound. Without it, the cost of a call that has any is unknown."""
    output_audio: Dollars | None = None
    """The same for output tokens."""


class PriceTier(TokenPrices):
    """Dollars per million tokens for a long prompt. A price that is left out stays as it is for shorter ones."""

    above: Annotated[int, Field(ge=0, le=10**12)]
    """Every token of a call has these prices once its prompt, cached tokens included, is longer than this."""


class Price(TokenPrices):
    """Dollars per million tokens."""

    since: datetime | None = Field(None, alias="from")
    """When this price took effect. Without it, the price holds from the beginning."""
    service_tier: Annotated[str, Field(pattern=r"^[a-z0-9_]+$")] | None = None
    """Holds only for calls of this service tier, such as batch or flex. Without it, for any tier that has no price."""
    tiers: list[PriceTier] = []
    """Prices for long prompts."""

    @field_validator("tiers")
    @classmethod
    def _in_order(cls, tiers: list[PriceTier]) -> list[PriceTier]:
        if len({tier.above for tier in tiers}) < len(tiers):
            raise ValueError("two tiers have the same `above`")
        return sorted(tiers, key=lambda tier: tier.above)


PriceHistory = Annotated[
    list[Price], BeforeValidator(lambda value: value if isinstance(value, list) else [value], Price | list[Price])
]
