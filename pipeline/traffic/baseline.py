"""Which variant is the baseline of a test: the one that was in use before it."""

import re
from collections.abc import Mapping, Sequence

from reports.models.feature import BaselineSource

# The surest first, so that `Old page` wins over `Plan A`.
_BASELINE_WORDS = (
    *("control", "baseline", "ctrl", "holdout", "original", "old", "before", "current", "existing", "legacy"),
    *("default", "a"),
)
_BASELINE_NAMES = ("off", "false", "no", "none", "0", "main", "master", "prod", "production")


def choose_baseline(
    shares: Mapping[str, float], origins: Sequence[str | None], setting: str | None, earlier: str | None
) -> tuple[str | None, BaselineSource]:
    """By the best evidence that there is. `shares` are the first step's, and `origins` come oldest first."""
    largest = [name for name, share in shares.items() if share == max(shares.values())]
    evidence: list[tuple[str | None, BaselineSource]] = [
        *((origin, "origin") for origin in reversed(origins)),
        (setting, "setting"),
        (earlier, "earlier"),
        (baseline_by_name(list(shares)), "name"),
        (largest[0] if len(largest) == 1 else None, "weight"),
    ]
    return next((each for each in evidence if each[0] in shares), (min(shares, default=None), "nothing"))


def baseline_by_name(variants: list[str]) -> str | None:
    """The one variant whose name is, or has, a usual word for a baseline. Or else the lowest of v1, v2 and so on."""
    words = {
        variant: re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", variant).lower()) for variant in variants
    }
    for usual in (*_BASELINE_WORDS, *_BASELINE_NAMES):
        exact = [variant for variant in variants if words[variant] == [usual]]
        partly = [variant for variant in variants if usual in words[variant] and "new" not in words[variant]]
        if len(found := exact or partly * (usual in _BASELINE_WORDS)) == 1:
            return found[0]
    versions = [match for name in variants if (match := re.fullmatch(r"(?i)(|.*[\W_])v(\d{1,9})", name))]
    if len(versions) == len(variants) and len({each[1] for each in versions}) == 1:
        return min(versions, key=lambda each: int(each[2]))[0]
    return None
