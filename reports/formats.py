"""How figures and times are printed, on pages and in sentences alike. Unknown is a dash, never zero."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta, tzinfo
from functools import cached_property
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # `readout --help` loads this module, and must not wait for Pydantic
    from reports.models.base import Unit

DASH = "—"
MINUS = "−"

_DWARFED = 1000  # a figure this many times smaller than its neighbour keeps a precision of its own


@dataclass(frozen=True)
class Alike:
    """One unit and one number of decimals for figures that a reader compares. It goes wherever a unit does."""

    unit: Unit
    largest: float
    places: int

    @cached_property
    def measure(self) -> tuple[str, float]:
        return _measure(self.largest, self.unit)

    @property
    def last_digit(self) -> float:
        """What the last printed digit is worth. Zero where there is no shared precision."""
        return 10.0**-self.places / self.measure[1] if self.largest else 0


def alike(values: Iterable[float | None], unit: Unit = "number") -> Alike:
    """The decimals that the largest would have alone, or one more if the smallest needs it: 1.42 and 0.65."""
    sizes = [abs(value) for value in values if value and math.isfinite(value)]
    largest = max(sizes, default=0)
    if not 1e-9 <= largest < 1e15:
        return Alike(unit, 0, 0)
    factor = _measure(largest, unit)[1]
    sizes = [size * factor for size in sizes if size * _DWARFED >= largest]
    places = _shared_places(min(sizes), max(sizes), unit)
    fewest = {"share": 1, "usd": 2}.get(unit, 0)
    while places > fewest and all(math.isclose(round(size, places - 1), size) for size in sizes):
        places -= 1
    return Alike(unit, largest, places)


def number(value: float | None, unit: Unit | Alike = "number") -> str:
    """A figure with its unit: 12.5%, $0.0004, 850 ms, 3.5 h, 1,200 tokens, 0.42."""
    if value is None or not math.isfinite(value):
        return DASH
    size = abs(value)
    return (MINUS if value < 0 else "") + (_among(size, unit) if isinstance(unit, Alike) else _alone(size, unit))


def numbers(values: Iterable[float | None], like: Alike) -> list[str]:
    """`number` of each. Most of a page's figures are in columns like this, and nearly all need only their digits."""
    pattern, factor = like.measure
    (before, after), digits = pattern.split("{}"), f",.{like.places}f"
    least, most = max(like.last_digit, like.largest / _DWARFED * 2), 0.99 if like.unit == "share" else math.inf
    if not like.largest:
        most = 0
    return [
        f"{MINUS if value < 0 else ''}{before}{abs(value) * factor:{digits}}{after}"
        if value and least < abs(value) < most
        else number(value, like)
        for value in values
    ]


def changes(values: Sequence[float | None], like: Alike) -> list[str]:
    """`change` of each."""
    return [_plus(value) + text for value, text in zip(values, numbers(values, like), strict=True)]


def differences(values: Sequence[float | None], like: Alike) -> list[str]:
    """`difference` of each."""
    return [text.replace("%", " pp") for text in changes(values, like)]


def unrounded(value: float | None) -> str:
    """A number as a spreadsheet reads it: unrounded and with no unit. Unknown is empty."""
    if isinstance(value, float):
        return f"{value:.12g}" if math.isfinite(value) else ""
    return "" if value is None else str(value)


def rough(value: float | None, unit: Unit = "number") -> str:
    """A forecast, which deserves no more than three significant digits: $386, $1,360."""
    return number(value and float(f"{value:.3g}"), unit)


def count(value: float | None, noun: str = "", plural: str = "") -> str:
    """A whole number, and its noun if given: 1 card, 1,200 cards."""
    text = DASH if value is None else f"{value:,.0f}"
    if not noun:
        return text
    return f"{text} {noun if text == '1' else plural or noun + 's'}"


def percent(value: float | None) -> str:
    """A setting or a share in running text, without a needless decimal: 5%, 12.5%."""
    return trimmed(number(value, "share"))


def trimmed(printed: str) -> str:
    """Without decimals that are all zero: 5.0% as 5%, $2.00 as $2."""
    return re.sub(r"\.0+(?!\d)", "", printed)


def change(value: float | None, unit: Unit | Alike = "share") -> str:
    """A relative change, with its sign: +4.2%."""
    return _plus(value) + number(value, unit)


def difference(value: float | None, unit: Unit | Alike = "number") -> str:
    """A difference, with its sign. Between two shares it is in percentage points: +1.2 pp."""
    return _plus(value) + number(value, unit).replace("%", " pp")


def span(low: str, high: str) -> str:
    """A range from its printed ends. A unit word that they share is said once: 3 to 5 h."""
    if DASH in (low, high):
        return DASH
    _, space, word = high.rpartition(" ")
    return f"{low.removesuffix(space + word) if space else low} to {high}"


def likely_range(low: float | None, high: float | None, unit: Unit | Alike = "number") -> str:
    return _range(low, high, unit, number)


def change_range(low: float | None, high: float | None, unit: Unit | Alike = "share") -> str:
    return _range(low, high, unit, change)


def difference_range(low: float | None, high: float | None, unit: Unit | Alike = "number") -> str:
    return _range(low, high, unit, difference)


def day(moment: datetime | None, zone: tzinfo) -> str:
    """5 Oct 2026"""
    if moment is None:
        return DASH
    local = moment.astimezone(zone)
    return f"{local.day} {local:%b %Y}"


def minute(moment: datetime | None, zone: tzinfo) -> str:
    """5 Oct 2026, 14:30 CEST"""
    return DASH if moment is None else f"{day(moment, zone)}, {moment.astimezone(zone):%H:%M %Z}"


def wait(days: float) -> str:
    """Beyond a year, a count of days is false precision."""
    return "over a year" if days > 365 else f"about {count(max(days, 1), 'more day')}"


def in_words(span: timedelta) -> str:
    """In whole minutes, hours or days, rounded down."""
    minutes = max(int(span.total_seconds() // 60), 0)
    if minutes < 120 and minutes != 60:
        return count(minutes, "minute")
    return count(minutes // 60, "hour") if minutes < 48 * 60 else count(minutes // (24 * 60), "day")


def listed(words: Iterable[str], joiner: str = "and") -> str:
    """a, b and c"""
    *others, last = list(words) or [""]
    return f"{', '.join(others)} {joiner} {last}" if others else last


def some(words: Iterable[str], most: int) -> str:
    """a, b and 7 more"""
    every = list(words)
    return listed([*every[:most], f"{len(every) - most:,} more"] if len(every) > most else every)


def _range(low: float | None, high: float | None, unit: Unit | Alike, printed: Callable[[float, Alike], str]) -> str:
    """Both ends have the same decimals. One that would round to zero keeps its sign: +0.1% to +39.1%."""
    if low is None or high is None or not math.isfinite(low + high):
        return DASH
    reach = max(abs(low), abs(high))
    like = unit if isinstance(unit, Alike) else alike((low, high), unit)
    if reach < 2 * like.last_digit:
        like = alike((low, high), like.unit)
    ends = (end and math.copysign(max(abs(end), like.last_digit), end) for end in (low, high))
    return span(*(printed(end, like) for end in ends))


def _plus(value: float | None) -> str:
    return "+" if value is not None and 0 < value < math.inf else ""


def _measure(size: float, unit: Unit) -> tuple[str, float]:
    """Where the digits go, and what a figure of this size is multiplied by."""
    match unit:
        case "share":
            return "{}%", 100
        case "usd":
            return "${}", 1
        case "ms" if size < 999.5:
            return "{} ms", 1
        case "ms" if size < 120_000:
            return "{} s", 1 / 1000
        case "ms" if size < 7_200_000:
            return "{} min", 1 / 60_000
        case "ms":
            return "{} h", 1 / 3_600_000
        case "hours":
            return "{} h", 1
        case "tokens":
            return "{} tokens", 1
        case _:
            return "{}", 1


def _alone(size: float, unit: Unit) -> str:
    pattern, factor = _measure(size, unit)
    digits = _percentage if unit == "share" else _dollars if unit == "usd" else _plain
    return pattern.format(digits(size * factor))


def _shared_places(smallest: float, largest: float, unit: Unit) -> int:
    if unit == "usd" and largest >= 1:
        return 0 if smallest >= 100 and largest >= 1000 else 2
    if unit == "share" and largest < 1000:
        usual = max(1, _places(largest, 2))
    else:
        usual = 2 if unit == "usd" and largest >= 0.1 else _places(largest, 3)
    return usual + (_places(smallest, 2) > usual)


def _among(size: float, others: Alike) -> str:
    """As the others are printed, unless a little would then read as nothing, or nearly all as all."""
    pattern, factor = others.measure
    shown = f"{size * factor:,.{others.places}f}"
    is_lost = size and (not shown.strip("0.") or size * _DWARFED < others.largest)
    if is_lost or not others.largest or (others.unit == "share" and size < 1 and shown.startswith("100")):
        return _alone(size, others.unit)
    return pattern.format(shown)


def _plain(size: float) -> str:
    """Three significant digits, but every digit before the point."""
    if size >= 1e15 or 0 < size < 1e-9:
        return f"{size:.3g}"
    if size >= 99.95 or size == 0:
        return f"{size:,.0f}"
    return _decimals(size, _places(size, 3))


def _places(size: float, digits: int) -> int:
    """The decimals that show so many significant digits."""
    return max(0, digits - 1 - math.floor(math.log10(size * (1 + 0.5 / 10**digits))))  # 0.9997 rounds up to 1.00


def _decimals(size: float, places: int) -> str:
    """Zeros at the end stay, so that figures line up, unless the figure is exact without them."""
    text = f"{size:.{places}f}"
    return text.rstrip("0").rstrip(".") if math.isclose(float(text), size) else text


def _percentage(points: float) -> str:
    if points >= 999.95 or points < 1e-9:
        return _plain(points)
    if points < 0.01:
        return f"{points:.{-math.floor(math.log10(points))}f}"
    if points < 0.995:
        return _decimals(points, 2)
    if 99.95 <= points < 100 - 1e-9:
        # Nearly all must not read as all.
        return f"{min(points, 99.99):.2f}"
    return f"{points:.1f}"


def _dollars(size: float) -> str:
    if size >= 999.995 or size < 1e-9 or (size >= 100 and size == round(size)):
        return _plain(size)
    if size >= 0.1:
        return f"{size:.2f}"
    whole, _, cents = _plain(size).partition(".")
    return f"{whole}.{cents:0<2}"
