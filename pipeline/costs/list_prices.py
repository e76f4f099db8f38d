"""Providers' list prices, from the data that is bundled with genai-prices. Nothing here uses the network.

The library matches ids loosely, so that `claude-sonnet-4-5-ours` would get Sonnet's price. A wrong price is worse than
none, so a match is kept only if the id names the model exactly and it is clear who served it.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta
from decimal import Decimal
from functools import lru_cache

from genai_prices import types
from genai_prices.data import providers
from genai_prices.data_snapshot import find_provider_by_id

from pipeline.costs.schedule import Rates

_BY_ID = {provider.id: provider for provider in providers}
# How gateways and SDKs name a provider before the model, where that is not its id.
_PREFIXES = _BY_ID | {
    prefix: _BY_ID[provider]
    for provider, prefixes in {
        "aws": ("bedrock", "bedrock_converse"),
        "azure": ("azure_ai",),
        "fireworks": ("fireworks_ai",),
        "google": ("gemini", "vertex_ai", "google-gla", "google-vertex"),
        "together": ("together_ai",),
        "x-ai": ("xai", "x_ai"),
    }.items()
    for prefix in prefixes
}
# Ids that tell who served them. Anyone can host open weights, at any price, so those need a provider.
_SERVED_BY = {
    "anthropic": r"claude-",
    "aws": r"([a-z-]+\.)?(anthropic|amazon)\.",
    "cohere": r"command-",
    "deepseek": r"deepseek-(chat|reasoner)$",
    "fireworks": r"accounts/fireworks/",
    "google": r"gemini-",
    "mistral": r"[a-z]+(stral|xtral)(-[a-z0-9]+)?-latest$",
    "openai": r"(chat)?gpt-(?!oss)|o\d|text-embedding-(3|ada)-",
    "voyageai": r"voyage-",
    "x-ai": r"grok-",
}
_GATEWAYS = (None, "", "litellm")
_STANDARD_TIERS = (None, "", "auto", "default", "on_demand", "standard", "standard_only")
_RELEASE = re.compile(r"([-@](\d{8}|\d{4}-\d\d-\d\d|\d\d-\d{4}|\d\d-\d\d|00\d|latest))?(-v\d:\d)?$")
# Logs do not say which tokens were sound or pictures, and these models charge far more for them.
_NOT_TEXT = re.compile(r"audio|realtime|transcribe|tts|image|live|sonic")
_EXTRA_CHARGES = ("requests_kcount", "output_audio_mtok", "output_image_mtok", "output_video_mtok")


@dataclass(frozen=True)
class ListedModel:
    """The price schedule of a model that genai-prices knows."""

    model: types.ModelInfo

    def changes(self, first: datetime, last: datetime) -> Iterator[datetime]:
        for each in self.model.prices if isinstance(self.model.prices, list) else ():
            if isinstance(each.constraint, types.StartDateConstraint):
                yield datetime.combine(each.constraint.start_date, time(), UTC)
            elif each.constraint:
                for days in range(-1, (last - first).days + 2):
                    for edge in (each.constraint.start_time, each.constraint.end_time):
                        yield datetime.combine(first.date() + timedelta(days), edge, edge.tzinfo or UTC)

    def thresholds(self) -> Iterator[int]:
        for prices in _history(self.model):
            for price in vars(prices).values():
                yield from (tier.start for tier in price.tiers) if isinstance(price, types.TieredPrices) else ()

    def rates(self, moment: datetime, prompt_tokens: int) -> Rates:
        prices = self.model.get_prices(moment)
        rates = Rates(*(_rate(getattr(prices, f"{kind}_mtok"), prompt_tokens) for kind in Rates._fields))
        # A provider that lists no price for its cache charges those tokens as input.
        return rates._replace(**dict.fromkeys(_uncharged_apart(rates), rates.input))


@lru_cache(maxsize=10_000)
def listed_model(model: str, provider: str | None, service_tier: str | None) -> ListedModel | None:
    """None unless the model, who served it and the tier's price are all beyond doubt."""
    if service_tier not in _STANDARD_TIERS:
        return None
    seller, name = _seller(model.strip().lower(), provider and provider.strip().lower())
    found = seller and seller.find_model(name, all_providers=providers)
    if not found or not _names_exactly(found, name) or _NOT_TEXT.search(name):
        return None
    history = _history(found)
    if any(each.input_mtok is None or any(getattr(each, key) for key in _EXTRA_CHARGES) for each in history):
        return None
    return ListedModel(found)


def _seller(model: str, provider: str | None) -> tuple[types.Provider | None, str]:
    """Who served the model, and the model's id without that provider's prefix."""
    prefix, *rest = re.split("[/:]", model, maxsplit=1)
    prefixed = _PREFIXES.get(prefix) if rest else None
    if provider not in _GATEWAYS:
        seller = _PREFIXES.get(str(provider)) or find_provider_by_id(providers, str(provider))
        return seller, rest[0] if prefixed and prefixed is seller else model
    if prefixed:
        return prefixed, rest[0]
    return next((_BY_ID[name] for name, ids in _SERVED_BY.items() if re.match(ids, model)), None), model


def _names_exactly(model: types.ModelInfo, name: str) -> bool:
    """Whether the name is one of the model's own, give or take the date of a release."""
    spellings = {_RELEASE.sub("", spelling.lower().rstrip("@-:")) for spelling in (model.id, *_spellings(model.match))}
    return _RELEASE.sub("", name) in spellings


def _spellings(clause: types.MatchLogic) -> Iterator[str]:
    match clause:
        case types.ClauseOr(clauses) | types.ClauseAnd(clauses):
            for each in clauses:
                yield from _spellings(each)
        case types.ClauseEquals(text) | types.ClauseStartsWith(text) | types.ClauseContains(text):
            yield text


def _history(model: types.ModelInfo) -> list[types.ModelPrice]:
    return [each.prices for each in model.prices] if isinstance(model.prices, list) else [model.prices]


def _rate(price: Decimal | types.TieredPrices | None, prompt_tokens: int) -> float | None:
    if isinstance(price, types.TieredPrices):
        price = next((tier.price for tier in reversed(price.tiers) if prompt_tokens > tier.start), price.base)
    return None if price is None else float(price)


def _uncharged_apart(rates: Rates) -> list[str]:
    writes = ["cache_write", "cache_write_1h"] if rates.cache_write is None else []
    return [kind for kind in ("cache_read", *writes) if getattr(rates, kind) is None]
